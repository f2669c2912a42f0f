"""An agent's device: commanding it, and knowing whether it is safe to steer."""

import math
from contextlib import suppress

from wakegrid.field_adapters.modbus import sunspec
from wakegrid.field_adapters.modbus.link import Fault, Illegal
from wakegrid.field_adapters.modbus.polled import Polled
from wakegrid.field_adapters.modbus.settings import DeviceOptions
from wakegrid.field_adapters.modbus.unit import Unit
from wakegrid.field_adapters.modbus.wire_map import Span, WireMap, Write, decode, exponent

MOST_DOUBLINGS = 8  # of the commands between two tries of a setting that the device drops
NO_WATCHDOG = (
    "nothing would return it to neutral if the controller died; "
    "to steer it all the same, give it `steer_without_watchdog: true`"
)


class Withheld(Fault):
    """The device is not safe to steer, and trying again at once will not help."""


class DroppedWrites:
    """Registers that a device does not keep are tried less and less often. They may be in flash."""

    def __init__(self) -> None:
        self.cause = ""
        self._failures = self._wait = 0

    def is_due(self) -> bool:
        """Asked once for each command."""
        self._wait -= 1
        return self._wait <= 0

    def note(self, cause: str) -> None:
        self._failures = min(self._failures + 1, MOST_DOUBLINGS) if cause else 0
        self.cause, self._wait = cause, 2**self._failures


class Device(Polled[WireMap]):
    def __init__(
        self, options: DeviceOptions, wire_map: WireMap, unit: Unit, period_s: float, neutral: float
    ) -> None:
        super().__init__(options, wire_map, unit, period_s)
        self._neutral = neutral
        self._last: tuple[Write, float] | None = None  # the set-point as written, and its value
        self._seemed_lost = False  # the last read-back differed from what was written
        self._beat = 0
        self._settings, self._gates = DroppedWrites(), DroppedWrites()
        self.off_neutral = True  # may it hold a set-point other than neutral?
        self.delivered = False  # did the last cycle's command arrive?

    @property
    def revert_after_s(self) -> float | None:
        """On the wall clock."""
        timer_s = self.wire_map.map.revert_after_s
        return timer_s and timer_s / (self.unit.speed or 1)

    @property
    def unsafe(self) -> str | None:
        """Why it must not be steered, if it must not."""
        if self._options.steer_without_watchdog:
            return None
        if not self.wire_map.has_watchdog:
            return f"it has no heartbeat or reversion timer, so {NO_WATCHDOG}"
        return f"{self._settings.cause}, so {NO_WATCHDOG}" if self._settings.cause else None

    def reach(self) -> tuple[float, float]:
        """The commands that it can be sent."""
        if self.unsafe or self.unfit:
            return self._neutral, self._neutral
        if self.wire_map.by_heading or self._is_lost:
            return -math.inf, math.inf
        return self.wire_map.command.reach(exponent(self.wire_map.command, self.unit.known))

    async def _find_points(self, read: sunspec.Read) -> WireMap:
        return await sunspec.discover(read, self._template, self._options)

    async def _poll_in_turn(self, deadline: float) -> None:
        self.unit.forget(self.wire_map.command_span)
        await super()._poll_in_turn(deadline)

    async def _read_all(self, deadline: float) -> None:
        await super()._read_all(deadline)
        for span in self.wire_map.enable_reads:
            await self.unit.read_back(span, deadline)

    async def held(self, deadline: float) -> float:
        """The set-point in force. NaN if it cannot be read, or if the device is on its own law."""
        wire_map, unit = self.wire_map, self.unit
        if any(unit.holds(gate) is False for gate in wire_map.gates):
            self.off_neutral = False
            return math.nan if self._last is None else self._neutral
        if not wire_map.polls_command:
            async with self.link.turn(unit.number):
                if not await unit.read_back(wire_map.command_span, deadline):
                    return math.nan
        if self._last and unit.holds(self._last[0]):
            return self._last[1]  # without the register's rounding
        value = decode(wire_map.command, unit.known)
        self.off_neutral = value != self._neutral
        self._seemed_lost = self._last is not None and not wire_map.polls_command
        return value

    async def lacking(self) -> str | None:
        """Reads the command and heartbeat registers, and says if the device has no such ones."""
        spans = [self.wire_map.command_span]
        spans += (
            [] if self.wire_map.heartbeat is None else [Span("holding", self.wire_map.heartbeat, 1)]
        )
        try:
            async with self.link.turn(self.unit.number):
                for span in spans:
                    await self.unit.read(span)
        except Fault as fault:
            return f"{self.name}: a register that would be written is wrong or write-only: {fault}"
        return None

    def can_take(self, value: float, *, was_read: bool) -> bool:
        """An unread device holds the last command only if it got that, and has not been away.

        Otherwise it may be at neutral by now, and no other value is near to both.
        """
        present = self.delivered and self.unit.answering
        known = was_read or present or not self.wire_map.has_watchdog
        harmless = value == self._neutral and not self.wire_map.by_heading
        return (known or harmless) and not self._is_lost

    async def command(self, value: float, deadline: float) -> None:
        """Arm the reversion, send an absolute set-point, enable it, then feed the watchdog.

        Raises Fault. A device that is unsafe to steer is only ever led back to neutral.
        """
        unit = self.unit
        async with self.link.turn(unit.number):
            if self._template.discover and not unit.is_current(unit.identified):
                await self._read_all(deadline)  # another device may have taken its address
            wire_map, was_safe = self.wire_map, not self.unsafe
            if wire_map.has_watchdog:
                await self._arm(deadline)
            if self.unsafe and (was_safe or not self.off_neutral):
                raise Withheld(f"it is not steered: {self.unsafe}")
            setpoint = (wire_map.command.address, self._encoded(value))
            changed = not unit.holds(setpoint)
            writes = [setpoint] if changed or not wire_map.map.flash else []
            gates = [
                gate
                for gate in (() if self.unsafe else wire_map.gates)
                if not unit.holds(gate) or (changed and gate in wire_map.latches)
            ]
            if gates:
                await self._enable(writes, gates, deadline)
            self._gates.note("")
            await self._finish([] if gates else writes, setpoint, value, deadline)

    async def _enable(self, writes: list[Write], gates: list[Write], deadline: float) -> None:
        """In the wrong mode, an enable would put some other value in force."""
        unit, enable = self.unit, self.wire_map.gates[-1]
        if self._gates.is_due():
            self.off_neutral = True
            for write in writes:
                await unit.write(write, deadline)
            self._gates.note(await unit.write_to_stay(gates, deadline))
            if self._gates.cause and self._template.discover and self._last and unit.holds(enable):
                await unit.write((enable[0], [0]), deadline)
        if self._gates.cause:
            raise Withheld(f"the command is not in force: {self._gates.cause}")

    async def _finish(
        self, writes: list[Write], setpoint: Write, value: float, deadline: float
    ) -> None:
        """The set-point is in force even if the heartbeat after it fails."""
        wire_map, unit = self.wire_map, self.unit
        writes, beats = writes + wire_map.strobes, []
        if wire_map.heartbeat is not None:
            self._beat = self._beat % 0x7FFF + 1
            beats = [(wire_map.heartbeat, [self._beat])]
        requests, needed = unit.requests(writes + beats), len(unit.requests(writes))
        self.off_neutral = True
        for request in requests[:needed]:
            await unit.write(request, deadline)
        self.delivered, self._last = True, (setpoint, value)
        self.off_neutral = wire_map.by_heading or setpoint[1] != self._encoded(self._neutral)
        for request in requests[needed:]:
            await unit.write(request, deadline)
        if self.off_neutral and self._seemed_lost and unit.speed is None:
            with suppress(Fault):  # some registers read as zero, whatever they were sent
                if await unit.read_back(wire_map.command_span, deadline) and not unit.holds(
                    setpoint
                ):
                    unit.write_only.add(wire_map.command_span)
                self._seemed_lost = False

    async def _arm(self, deadline: float) -> None:
        """Write the settings that differ, and see that they stay."""
        due = [each for each in self.wire_map.settings if not self.unit.holds(each)]
        if not due or self._settings.is_due():
            try:
                self._settings.note(await self.unit.write_to_stay(due, deadline))
            except Illegal as refusal:
                self._settings.note(f"it refuses a setting ({refusal})")

    def _encoded(self, value: float) -> list[int]:
        command = self.wire_map.command
        if self.wire_map.by_heading:
            value = round(value, 6) % 360
            low, high = command.reach()
            if high < value:  # a register that runs from −180° to 180°, or stops short of 360°
                value -= 360
                if low - command.resolution() < value < low:
                    value = low
        try:
            is_zero = value == command.point.offset  # at any scale
            return command.encode(value, 0 if is_zero else exponent(command, self.unit.known))
        except ValueError as error:
            raise Fault(f"no command was sent: its scale factor is missing, or {error}") from None
