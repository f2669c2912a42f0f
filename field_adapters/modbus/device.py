"""One device: polling it, commanding it, and knowing what it holds."""

import math
from typing import Any

from wakegrid.field_adapters.modbus import emulator_clock
from wakegrid.field_adapters.modbus.layout import Layout, Registers, Span, Write, exponent, joined
from wakegrid.field_adapters.modbus.link import Fault, Illegal, Late, Link, NoReply
from wakegrid.field_adapters.modbus.settings import DeviceOptions


class Device:
    def __init__(
        self,
        options: DeviceOptions,
        layout: Layout,
        link: Link,
        period_s: float,
        speed: float | None,
    ) -> None:
        """`speed` is the emulator's that the site expects, or None for a real device."""
        self.name, self.unit, self.layout, self.link = options.name, options.unit, layout, link
        self._speed = speed
        self._marked: int | None = None  # the link's epoch in which it showed the emulator's mark
        self._frozen_after_s = max(layout.map.frozen_after_s, 3 * period_s)
        self._registers: Registers = {}
        self._changed: dict[str, tuple[float, float]] = {}  # by signal: a value, and since when
        self._direction_deg = math.nan
        self._beat = 0
        timer_s = layout.map.revert_after_s
        self.revert_after_s = timer_s and timer_s / (speed or 1)  # on the wall clock
        self.frozen = False
        self.impostor = False  # it answers, but not as the emulator that the site expects

    @property
    def reply_s(self) -> float:
        return self.link.reply_s.get(self.unit, 0.0)

    async def poll(self, time_s: float, deadline: float = math.inf) -> dict[str, float]:
        async with self.link.turn(self.unit):
            self._direction_deg, registers = math.nan, Registers()
            await self._verify(deadline)
            for span in self.layout.reads:
                words = await self.link.read(self.unit, span, self.layout.map.pause_s, deadline)
                registers.update(
                    ((span.table, span.address + i), word) for i, word in enumerate(words)
                )
        self._registers = registers
        values = self._thawed(self.layout.decode(registers), time_s)
        self._direction_deg = values.get("wind_direction_deg", math.nan)
        return values

    async def lacking(self) -> str | None:
        """Reads the command and heartbeat registers, and says if the device has no such ones."""
        spans = [Span("holding", self.layout.command.address, self.layout.command.words)]
        spans += (
            [] if self.layout.heartbeat is None else [Span("holding", self.layout.heartbeat, 1)]
        )
        try:
            async with self.link.turn(self.unit):
                for span in spans:
                    await self.link.read(self.unit, span, self.layout.map.pause_s, math.inf)
        except Fault as fault:
            return f"{self.name}: a register that would be written is wrong or write-only: {fault}"
        return None

    async def tick(self) -> int:
        async with self.link.turn(self.unit):
            return await self._read_mark(math.inf)

    async def _verify(self, deadline: float) -> None:
        """A real device may have taken the emulator's address since it last showed its mark."""
        if self._speed is not None and not (
            self._marked == self.link.epoch and self.link.connected
        ):
            await self._read_mark(deadline)

    async def _read_mark(self, deadline: float) -> int:
        assert self._speed is not None
        try:
            tick = emulator_clock.tick_of(
                await self.link.read(
                    self.unit, emulator_clock.SPAN, self.layout.map.pause_s, deadline
                ),
                self._speed,
            )
        except Illegal:
            tick = None
        self.impostor = tick is None
        self._marked = None if self.impostor else self.link.epoch
        if tick is None:
            raise Fault("it is not a Wakegrid emulator with the site's `clock`")
        return tick

    def _thawed(self, values: dict[str, float], time_s: float) -> dict[str, float]:
        """`values`, with NaN for those that have stood still too long."""
        newest, shown = -math.inf, dict(values)
        for name, value in values.items():
            if math.isnan(value):
                continue
            if name not in self._changed or self._changed[name][0] != value:
                self._changed[name] = (value, time_s)
            since = self._changed[name][1]
            newest = max(newest, since)
            point: Any = self.layout.map.signals.get(name)
            if point and point.frozen_after_s and time_s - since > point.frozen_after_s:
                shown[name] = math.nan
        self.frozen = self._frozen_after_s < time_s - newest < math.inf
        return dict.fromkeys(values, math.nan) if self.frozen else shown

    async def command(self, value: float, deadline: float) -> None:
        """Send an absolute set-point, then enable it, then feed the watchdog. Raises Fault."""
        async with self.link.turn(self.unit):
            for write in self._writes(value):
                await self._verify(deadline)
                await self._write(write, deadline)

    def _writes(self, value: float) -> list[Write]:
        layout = self.layout
        writes = [(layout.command.address, self._encoded(value)), *layout.enables]
        if layout.map.flash:
            writes = [write for write in writes if self._held(*write) != write[1]]
        if layout.heartbeat is not None:
            self._beat = self._beat % 0x7FFF + 1
            writes.append((layout.heartbeat, [self._beat]))
        most = 1 if layout.map.write_function == 6 else min(layout.map.max_registers, 123)
        return joined(writes, most)

    def _encoded(self, value: float) -> list[int]:
        if self.layout.by_heading:
            value = round(self._direction_deg - value, 6) % 360
            low, high = self.layout.command.reach()
            if high < value:  # a register that runs from −180° to 180°, or stops short of 360°
                value -= 360
                if low - self.layout.command.resolution() < value < low:
                    value = low
        try:
            return self.layout.command.encode(value, exponent(self.layout.command, self._registers))
        except ValueError as error:
            raise Fault(
                f"no command was sent: a reading that it needs is missing, or {error}"
            ) from None

    def _held(self, address: int, words: list[int]) -> list[int | None]:
        return [self._registers.get(("holding", address + i)) for i in range(len(words))]

    async def _write(self, write: Write, deadline: float) -> None:
        (address, words), settings = write, self.layout.map
        for i in range(len(words)):
            self._registers.pop(("holding", address + i), None)
        try:
            await self.link.write(
                self.unit,
                settings.write_function,
                address,
                words,
                settings.pause_s,
                deadline,
                self._marked,
            )
        except NoReply as unknown:
            try:
                span = Span("holding", address, len(words))
                held = await self.link.read(self.unit, span, settings.pause_s, deadline)
            except Late:
                raise unknown from None
            if held != words:
                raise
        self._registers.update((("holding", address + i), word) for i, word in enumerate(words))
