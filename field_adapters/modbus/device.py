"""One device: polling it, commanding it, and knowing what it holds."""

import math
from contextlib import suppress

from wakegrid.field_adapters.modbus import emulator_clock, sunspec
from wakegrid.field_adapters.modbus.layout import (
    Layout,
    Registers,
    Span,
    Write,
    decode,
    exponent,
    joined,
)
from wakegrid.field_adapters.modbus.link import Fault, Illegal, Late, Link, NoReply
from wakegrid.field_adapters.modbus.settings import DeviceOptions
from wakegrid.field_adapters.modbus.stillness import Stillness

IDLE_SHARE = 0.01  # of a DG's rating
LONGEST_WAIT = 256  # commands, before a setting that the device drops is tried again
NO_WATCHDOG = (
    "nothing would return it to neutral if the controller died; "
    "to steer it all the same, give it `steer_without_watchdog: true`"
)


class Withheld(Fault):
    """Not sent, because the device is not safe to steer."""


class Device:
    def __init__(
        self,
        options: DeviceOptions,
        layout: Layout,
        link: Link,
        period_s: float,
        speed: float | None,
        neutral: float,
    ) -> None:
        """`speed` is the emulator's that the site expects, or None for a real device."""
        self.name, self.unit, self.layout, self.link = options.name, options.unit, layout, link
        self._options, self._template, self._speed, self._neutral = (
            options,
            layout.map,
            speed,
            neutral,
        )
        self._marked: int | None = None  # the link's epoch in which it showed the emulator's mark
        self._located: int | None = None  # and in which its SunSpec models were last seen in place
        self._walked: dict[Span, list[int]] = {}  # so that a slow bus can take several cycles
        self.stillness = Stillness(layout.map, period_s, IDLE_SHARE * (options.rating_va or 0))
        self._registers: Registers = {}
        self._write_only: set[Span] = set()
        self._last: tuple[list[int], float] | None = None  # the set-point as written, and its value
        self._beat = 0
        self._drops = self._wait = 0  # of settings, in a row; commands until the next try
        self._dropped = ""  # the cause, while the device will not keep a setting
        self.away = True  # may it hold a set-point other than neutral?
        self.delivered = False  # did the last cycle's command arrive?
        self.unfit: str | None = None  # it answers, and its models do not fit
        self.impostor = False  # it answers, but not as the emulator that the site expects

    @property
    def reply_s(self) -> float:
        return self.link.reply_s.get(self.unit, 0.0)

    @property
    def revert_after_s(self) -> float | None:
        """On the wall clock."""
        timer_s = self.layout.map.revert_after_s
        return timer_s and timer_s / (self._speed or 1)

    @property
    def unsafe(self) -> str | None:
        """Why it must not be steered, if it must not."""
        if self._options.steer_without_watchdog:
            return None
        if not self.layout.has_watchdog:
            return f"it has no heartbeat or reversion timer, so {NO_WATCHDOG}"
        return f"{self._dropped}, so {NO_WATCHDOG}" if self._dropped else None

    def reach(self) -> tuple[float, float]:
        """The commands that it can be sent."""
        if self.unsafe:
            return self._neutral, self._neutral
        if self.layout.by_heading or self._is_lost:
            return -math.inf, math.inf
        return self.layout.command.reach(exponent(self.layout.command, self._registers))

    @property
    def _is_lost(self) -> bool:
        return self._template.discover is not None and self._located is None

    async def poll(self, time_s: float, deadline: float = math.inf) -> dict[str, float]:
        async with self.link.turn(self.unit):
            self._forget(self.layout.command_span)
            await self._verify(deadline)
            await self._read_all(deadline)
        return self.stillness.blank_frozen(self.layout.decode(self._registers), time_s)

    async def _read_all(self, deadline: float) -> None:
        if self._is_lost:
            await self._discover(deadline)
        layout, registers = self.layout, Registers()
        try:
            for span in layout.reads:
                registers |= await self._read(span, deadline)
            if any(
                registers["holding", span.address] != each for span, each in layout.blocks.items()
            ):
                raise Illegal("its SunSpec models have moved")
        except Illegal:
            self._located = None
            raise
        for span in layout.enable_reads:
            registers |= await self._read_back(span, deadline)
        self._registers, self._located = registers, self.link.epoch

    async def _discover(self, deadline: float) -> None:
        async def read(span: Span) -> list[int]:
            if span not in self._walked:
                self._walked[span] = list((await self._read(span, deadline)).values())
            return self._walked[span]

        try:
            self.layout, self.unfit = (
                await sunspec.discover(read, self._template, self._options),
                None,
            )
        except Late:
            raise
        except Fault as fault:
            self._walked, self.unfit = {}, str(fault) if isinstance(fault, sunspec.Unfit) else None
            raise
        self._walked, self._registers, self._last = {}, {}, None

    async def _read(self, span: Span, deadline: float) -> Registers:
        words = await self.link.read(self.unit, span, self.layout.map.pause_s, deadline)
        return {(span.table, span.address + i): word for i, word in enumerate(words)}

    async def _read_back(self, span: Span, deadline: float) -> Registers:
        """Nothing, for registers that can only be written."""
        if span not in self._write_only:
            try:
                return await self._read(span, deadline)
            except Illegal:
                self._write_only.add(span)
        return {}

    async def held(self, deadline: float) -> float:
        """The set-point in force. NaN if it cannot be read, or if the device is on its own law."""
        layout, registers = self.layout, self._registers
        if self._is_lost or any(self._differs(gate) is True for gate in layout.gates):
            self.away &= self._is_lost
            return math.nan if self._last is None else self._neutral
        if not layout.polls_command:
            async with self.link.turn(self.unit):
                if not (found := await self._read_back(layout.command_span, deadline)):
                    return math.nan
            registers |= found
        if self._last and self._differs((layout.command.address, self._last[0])) is False:
            return self._last[1]  # without the register's rounding
        value = decode(layout.command, registers)
        self.away = value != self._neutral
        return value

    async def lacking(self) -> str | None:
        """Reads the command and heartbeat registers, and says if the device has no such ones."""
        spans = [self.layout.command_span]
        spans += (
            [] if self.layout.heartbeat is None else [Span("holding", self.layout.heartbeat, 1)]
        )
        try:
            async with self.link.turn(self.unit):
                for span in spans:
                    await self._read(span, math.inf)
        except Fault as fault:
            return f"{self.name}: a register that would be written is wrong or write-only: {fault}"
        return None

    async def tick(self) -> int:
        async with self.link.turn(self.unit):
            return await self._read_mark(math.inf)

    async def is_emulated(self) -> bool:
        async with self.link.turn(self.unit):
            with suppress(Illegal):
                mark = await self._read(emulator_clock.SPAN, math.inf)
                return emulator_clock.is_mark(list(mark.values()))
        return False

    async def skip_step(self) -> None:
        """Tell a lockstep emulator that this device gets no command in this step."""
        async with self.link.turn(self.unit):
            await self._verify(math.inf)
            await self._write((emulator_clock.SKIP_REGISTER, [1]), math.inf)

    async def _verify(self, deadline: float) -> None:
        """A real device may have taken the emulator's address since it last showed its mark."""
        if self._speed is not None and not self._is_current(self._marked):
            await self._read_mark(deadline)

    def _is_current(self, epoch: int | None) -> bool:
        return epoch == self.link.epoch and self.link.connected

    async def _read_mark(self, deadline: float) -> int:
        assert self._speed is not None
        try:
            mark = await self._read(emulator_clock.SPAN, deadline)
            tick = emulator_clock.tick_of(list(mark.values()), self._speed)
        except Illegal:
            tick = None
        self.impostor = tick is None
        self._marked = None if self.impostor else self.link.epoch
        if tick is None:
            raise Fault("it is not a Wakegrid emulator with the site's `clock`")
        return tick

    def can_take(self, value: float, *, was_read: bool) -> bool:
        """An unread device holds the last command only if it got that, and has not been away.

        Otherwise it may be at neutral by now, and no other value is near to both.
        """
        if self._is_lost:
            return False
        present = self.delivered and self.link.answering.get(self.unit, False)
        known = was_read or present or not self.layout.has_watchdog
        return known or (value == self._neutral and not self.layout.by_heading)

    async def command(self, value: float, deadline: float) -> None:
        """Arm the reversion, send an absolute set-point, enable it, then feed the watchdog.

        Raises Fault. A device that is unsafe to steer is only ever led back to neutral.
        """
        async with self.link.turn(self.unit):
            await self._verify(deadline)
            if self._template.discover and not self._is_current(self._located):
                await self._read_all(deadline)  # another device may have taken its address
            layout, was_safe = self.layout, not self.unsafe
            if layout.has_watchdog:
                await self._arm(deadline)
            if self.unsafe and (was_safe or not self.away):
                raise Withheld(f"it is not steered: {self.unsafe}")
            words = self._encoded(value)
            changed = self._differs((layout.command.address, words)) is not False
            writes = [(layout.command.address, words)] if changed or not layout.map.flash else []
            gates = (
                []
                if self.unsafe
                else [each for each in layout.gates if self._is_due(each, changed)]
            )
            self.away = True
            if gates:
                await self._write_all([*writes, *gates], deadline)
                if dropped := await self._not_kept(gates, deadline):
                    raise Fault(f"the command is not in force: {dropped}")
                writes = []
            await self._finish(writes, words, value, deadline)

    async def _finish(
        self, writes: list[Write], words: list[int], value: float, deadline: float
    ) -> None:
        """The set-point is in force even if the heartbeat after it fails."""
        layout = self.layout
        writes, beats = [*writes, *layout.strobes], []
        if layout.heartbeat is not None:
            self._beat = self._beat % 0x7FFF + 1
            beats = [(layout.heartbeat, [self._beat])]
        requests, needed = self._joined(writes + beats), len(self._joined(writes))
        for write in requests[:needed]:
            await self._write(write, deadline)
        self.delivered, self._last = True, (words, value)
        self.away = layout.by_heading or words != self._encoded(self._neutral)
        for write in requests[needed:]:
            await self._write(write, deadline)

    async def _arm(self, deadline: float) -> None:
        """Write the settings that differ, and see that they stay. They may be kept in flash."""
        due = [each for each in self.layout.settings if self._differs(each) is not False]
        self._wait -= 1
        if not due:
            self._dropped, self._drops = "", 0
        elif self._wait <= 0:
            try:
                await self._write_all(due, deadline)
                self._dropped = await self._not_kept(due, deadline)
            except Illegal as refusal:
                self._dropped = f"it refuses a setting ({refusal})"
            self._drops = self._drops + 1 if self._dropped else 0
            self._wait = min(2 ** min(self._drops, 16), LONGEST_WAIT) if self._dropped else 0

    def _is_due(self, gate: Write, changed: bool) -> bool:
        return self._differs(gate) is not False or (changed and gate in self.layout.latches)

    async def _not_kept(self, writes: list[Write], deadline: float) -> str:
        """Reads back what was just written, as devices acknowledge values that they drop."""
        for write in writes:
            address, words = write
            found = await self._read_back(Span("holding", address, len(words)), deadline)
            self._registers |= found
            if found and self._differs(write):
                return f"it acknowledges register {address}, and does not keep the value"
        return ""

    def _forget(self, span: Span) -> None:
        for address in range(span.address, span.address + span.count):
            self._registers.pop((span.table, address), None)

    def _differs(self, write: Write) -> bool | None:
        """None where it is not known what the registers hold."""
        address, words = write
        held = [self._registers.get(("holding", address + i)) for i in range(len(words))]
        return None if None in held else held != words

    def _encoded(self, value: float) -> list[int]:
        command = self.layout.command
        if self.layout.by_heading:
            value = round(value, 6) % 360
            low, high = command.reach()
            if high < value:  # a register that runs from −180° to 180°, or stops short of 360°
                value -= 360
                if low - command.resolution() < value < low:
                    value = low
        try:
            is_zero = value == command.point.offset  # at any scale
            return command.encode(value, 0 if is_zero else exponent(command, self._registers))
        except ValueError as error:
            raise Fault(f"no command was sent: its scale factor is missing, or {error}") from None

    def _joined(self, writes: list[Write]) -> list[Write]:
        settings = self.layout.map
        return joined(
            writes, 1 if settings.write_function == 6 else min(settings.max_registers, 123)
        )

    async def _write_all(self, writes: list[Write], deadline: float) -> None:
        for write in self._joined(writes):
            await self._write(write, deadline)

    async def _write(self, write: Write, deadline: float) -> None:
        """Only to the peer that showed the emulator's mark, or its SunSpec models."""
        (address, words), settings = write, self.layout.map
        await self._verify(deadline)
        epoch = self._located if self._speed is None and self._template.discover else self._marked
        self._forget(Span("holding", address, len(words)))
        try:
            await self.link.write(
                self.unit,
                settings.write_function,
                address,
                words,
                settings.pause_s,
                deadline,
                epoch,
            )
        except NoReply as unknown:
            try:
                held = await self._read(Span("holding", address, len(words)), deadline)
            except Fault:
                raise unknown from None
            if list(held.values()) != words:
                raise Fault(f"{unknown}, and the value did not arrive") from None
        self._registers.update((("holding", address + i), word) for i, word in enumerate(words))
