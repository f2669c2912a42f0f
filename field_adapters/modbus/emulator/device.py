"""One emulated device: its registers, its watchdog and its faults."""

import math
from collections import Counter
from contextlib import suppress

from wakegrid.field_adapters.modbus import emulator_clock
from wakegrid.field_adapters.modbus.codec import MAX_EXPONENT, Codec
from wakegrid.field_adapters.modbus.emulator.settings import FAULTS
from wakegrid.field_adapters.modbus.wire_map import (
    ReadMap,
    Registers,
    Span,
    WireMap,
    decode,
    exponent,
    offset_of,
    span_of,
)

WATCHDOG_PERIODS = 3  # for a map without revert_after_s
_FLICKERING = ("wind_direction_deg", "frequency_hz", "active_power_w")


class EmulatedSensor:
    """It shows signals and takes no command, as a meter."""

    def __init__(self, wire_map: ReadMap, *others: Codec) -> None:
        """`others` are more points, which may share a signal's scale factor."""
        self.read_map, self.registers = wire_map, _blank(wire_map)
        self.writable = {emulator_clock.FAULT_REGISTER}
        self.fault: str | None = None  # from the site file; the fault register overrides it
        self.left_behind = False  # lockstep moved on without it, and it has not been read since
        self._values: dict[str, float] = {}
        self._changed_s, self._shown_s, self._flickers = 0.0, -1.0, False
        self._heading_deg = math.nan  # while it is commanded
        points = (*wire_map.signals.values(), *others)
        self._factor_users = Counter(each.scale_factor for each in points)

    @property
    def active_fault(self) -> str | None:
        number = self.registers["holding", emulator_clock.FAULT_REGISTER]
        return FAULTS[number - 1] if 0 < number <= len(FAULTS) else self.fault

    def show(self, values: dict[str, float], time_s: float) -> None:
        """Put the plant's signals in the registers."""
        fault = self.active_fault
        if fault == "frozen" and self._shown_s >= 0:
            return
        if values != self._values:
            self._values, self._changed_s = values, time_s
        elif time_s - self._changed_s >= self.read_map.map.frozen_after_s / 3:
            self._flickers, self._changed_s = not self._flickers, time_s
        self._shown_s, values = time_s, dict(values)
        if {"yaw_offset_deg", "wind_direction_deg"} <= values.keys():
            free_deg = (values["wind_direction_deg"] - values["yaw_offset_deg"]) % 360
            commanded = not math.isnan(self._heading_deg)
            values.setdefault("heading_deg", self._heading_deg % 360 if commanded else free_deg)
            values.setdefault("status", 1)
        # A live sensor flickers. Without that, a steady simulation would look like a frozen device.
        if self._flickers:
            signals = self.read_map.signals
            shown = [each for each in signals if each in values] or list(signals)
            name = next((each for each in _FLICKERING if each in shown), shown[0])
            step = signals[name].resolution(exponent(signals[name], self.registers))
            values[name] = values.get(name, math.nan) + step
        for name, codec in self.read_map.signals.items():
            if codec.scale_factor is not None and self._factor_users[codec.scale_factor] == 1:
                self._rescale(codec, values.get(name, math.nan))
            self._store(codec, math.nan if fault == "sleeping" else values.get(name, math.nan))

    def written(self, address: int, words: list[int], time_s: float) -> None:
        self.registers |= Span("holding", address, len(words)).holding(words)

    def _rescale(self, codec: Codec, value: float) -> None:
        """Like an inverter, choose the finest scale factor at which the value fits."""
        assert codec.scale_factor is not None
        for power in range(-2, MAX_EXPONENT + 1):
            with suppress(ValueError):
                codec.encode(value, power)
                self.registers[codec.table, codec.scale_factor] = power & 0xFFFF
                return

    def _store(self, codec: Codec, value: float) -> None:
        words = codec.sentinel()
        with suppress(ValueError):
            words = codec.encode(value, exponent(codec, self.registers))
        self.registers.update(
            ((codec.table, codec.address + i), word) for i, word in enumerate(words)
        )


class EmulatedDevice(EmulatedSensor):
    def __init__(self, wire_map: WireMap, period_s: float, neutral: float) -> None:
        super().__init__(wire_map, wire_map.command)
        self.wire_map, self._neutral = wire_map, neutral
        self._watchdog_s = wire_map.map.revert_after_s or WATCHDOG_PERIODS * period_s
        self.writable |= {wire_map.command.address + word for word in range(wire_map.command.words)}
        self.writable |= {emulator_clock.SKIP_REGISTER}
        if wire_map.heartbeat is not None:
            self.writable.add(wire_map.heartbeat)
        read_back = (place for span in wire_map.enable_reads for place in span.places())
        for place in (*read_back, *(("holding", at) for at in self.writable)):
            self.registers.setdefault(place, 0)
        for write in wire_map.enables:
            self.writable |= {at for _, at in span_of(write).places()}
            self.registers |= dict.fromkeys(span_of(write).places(), 0)
        self.had_heartbeat = False  # since the last step
        self.reversions = 0
        self._setpoint, self._commanded, self._fed_s = neutral, False, 0.0
        pairs = zip(wire_map.enables, wire_map.map.enables, strict=True)
        self._gates = [write for write, each in pairs if not each.setting]
        self._revert()

    @property
    def deaf(self) -> bool:
        """No heartbeat can be expected."""
        return self.active_fault in ("dead", "slow", "busy", "reboot")

    def written(self, address: int, words: list[int], time_s: float) -> None:
        wire_map = self.wire_map
        touched, was_enabled = range(address, address + len(words)), self._is_enabled()
        super().written(address, words, time_s)
        commanded, had_heartbeat = (
            wire_map.command.address in touched,
            wire_map.heartbeat in touched,
        )
        if had_heartbeat or (commanded and (wire_map.heartbeat is None or not self._commanded)):
            self._fed_s = time_s
        self._commanded |= commanded
        if wire_map.heartbeat is None:  # then a cycle ends when its command takes effect
            gated = any(at in touched for at, _ in self._gates)
            had_heartbeat = (commanded or gated) and self._commanded
            had_heartbeat &= was_enabled or self._is_enabled()
        self.had_heartbeat |= had_heartbeat or emulator_clock.SKIP_REGISTER in touched

    def _is_enabled(self) -> bool:
        return all(
            self.registers["holding", address + i] == word
            for address, words in self._gates
            for i, word in enumerate(words)
        )

    def setpoint(self, time_s: float, direction_deg: float) -> float:
        """What the device now asks of its plant."""
        wire_map, fault = self.wire_map, self.active_fault
        lapsed = self._commanded and time_s - self._fed_s > self._watchdog_s
        if lapsed or fault == "reboot":
            self.reversions += lapsed
            self._revert()
        if fault != "stuck":
            in_force = self._commanded and self._is_enabled()
            value = decode(wire_map.command, self.registers) if in_force else math.nan
            if wire_map.by_heading:
                self._heading_deg, value = value, offset_of(direction_deg, value)
            self._setpoint = self._neutral if math.isnan(value) else value
        return self._setpoint

    def _revert(self) -> None:
        self._commanded = False
        self._store(self.wire_map.command, math.nan if self.wire_map.by_heading else self._neutral)
        for address, words in self._gates:
            self.registers.update((("holding", address + i), 0) for i in range(len(words)))


def _blank(wire_map: ReadMap) -> Registers:
    """The registers that are read. One that a device lacks is illegal, as in a real one."""
    spans = (
        *wire_map.reads,
        emulator_clock.SPAN,
        Span("holding", emulator_clock.FAULT_REGISTER, 1),
    )
    registers = {place: 0 for span in spans for place in span.places()}
    for preset in wire_map.map.presets:
        words = [*preset.values, *[0xFFFF] * preset.fill, *[0] * preset.zeros]
        start = wire_map.map.wire(preset.address)
        registers.update((("holding", start + i), word & 0xFFFF) for i, word in enumerate(words))
    return registers
