"""Values to registers and back."""

import math
import struct
import sys
from collections.abc import Sequence
from functools import cache

import numpy as np

from wakegrid.field_adapters.modbus.register_map import (
    CommandPoint,
    Point,
    RegisterMap,
    SignalPoint,
)

_FORMATS = {
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}
MAX_EXPONENT = 10  # SunSpec's range for a scale factor


class Codec:
    """One point of one map. Addresses here are wire addresses."""

    def __init__(self, point: Point, register_map: RegisterMap) -> None:
        self.point, self.table, self.words = point, point.table, point.words
        self.address = register_map.wire(point.address, point.table)
        factor = point.scale_factor
        self.scale_factor = None if factor is None else register_map.wire(factor, point.table)
        self._value = struct.Struct(">" + _FORMATS[point.type])
        big = (point.byte_order or register_map.byte_order) == "high_first"
        self._registers = struct.Struct(f"{'>' if big else '<'}{self.words}H")
        self._step = 1 if (point.word_order or register_map.word_order) == "high_first" else -1
        below_zero = point.scale_below_zero if isinstance(point, CommandPoint) else None
        self._scale_below_zero = below_zero or point.scale
        self._floating = point.type.startswith("float")
        self.low = -math.inf if point.min is None else point.min
        self.high = math.inf if point.max is None else point.max
        span = 1 << 16 * self.words
        self._unsigned = point.type.startswith("u")
        self._sentinel = math.nan if self._floating else span - 1 if self._unsigned else -span // 2
        listed = point.missing if isinstance(point, SignalPoint) else []
        if self._floating:  # as the register would round them
            largest = sys.float_info.max if self.words == 4 else 3.4028235e38
            fitting = (each for each in listed if abs(each) <= largest)
            self._missing = {self._value.unpack(self._value.pack(each))[0] for each in fitting}
            self._raw_range = (-3.4e38, 3.4e38)
        else:  # a sentinel may be written signed or unsigned
            lowest = 0 if self._unsigned else -span // 2
            self._missing = {(each - lowest) % span + lowest for each in (*listed, self._sentinel)}
            self._raw_range = (0, span - 2) if self._unsigned else (lowest + 1, span // 2 - 1)

        self.reach = cache(self._reach)  # asked of every device in every cycle

    def decode(self, registers: Sequence[int], exponent: float = 0) -> float:
        """NaN for a sentinel, a value out of range, or a missing scale factor."""
        (raw,) = self._value.unpack(self._registers.pack(*registers[:: self._step]))
        scale = self._scale_below_zero if raw < 0 else self.point.scale
        unit = scale * 10.0**exponent
        value = raw * scale * 10.0**exponent + self.point.offset
        if raw in self._missing or not math.isfinite(value):
            return math.nan
        slack = 1e-9 * (abs(value) + abs(self.point.offset))
        slack += abs(unit) * (1e-7 * abs(raw) if self._floating else 1e-6)
        return value if self.low - slack <= value <= self.high + slack else math.nan

    def encode(self, value: float, exponent: float = 0) -> list[int]:
        """The nearest registers within min and max, or ValueError if there are none."""
        below_zero = value < self.point.offset
        unit = (self._scale_below_zero if below_zero else self.point.scale) * 10.0**exponent
        raw = (value - self.point.offset) / unit if unit else math.nan  # a scale may underflow
        if not math.isfinite(raw) or not self.low <= value <= self.high:
            raise ValueError(f"{value:g} is outside the register's range")
        low, high = sorted((end - self.point.offset) / unit for end in (self.low, self.high))
        if not self._floating:
            raw, low, high = round(raw), low - 1e-6, high + 1e-6
            raw += (raw < low) - (raw > high)
        elif self.words == 2 and abs(raw) <= self._raw_range[1]:
            raw = float(single := np.float32(raw))
            if not low <= raw <= high:
                raw = float(np.nextafter(single, np.float32(np.inf if raw < low else -np.inf)))
        if not max(low, self._raw_range[0]) <= raw <= min(high, self._raw_range[1]):
            raise ValueError(f"{value:g} does not fit in {self.point.type} at this scale")
        return self._pack(raw)

    def sentinel(self) -> list[int]:
        return self._pack(self._sentinel)

    def resolution(self, exponent: float = 0) -> float:
        return abs(self.point.scale) * 10.0**exponent * (1e-3 if self._floating else 1)

    def _reach(self, exponent: float = 0) -> tuple[float, float]:
        """The values that can be sent, as far as that is known: the exponent may be NaN."""
        if math.isnan(exponent):
            return self.low, self.high
        scales = (self._scale_below_zero, self.point.scale)
        pairs = zip(self._raw_range, scales, strict=True)
        ends = sorted(raw * scale * 10.0**exponent + self.point.offset for raw, scale in pairs)
        return max(self.low, ends[0]), min(self.high, ends[1])

    def inside(self, low: float, high: float) -> tuple[float, float]:
        """The widest range within these in which no value is rounded out of them."""
        if self._floating or self.scale_factor is not None:
            return low, high
        unit, offset = abs(self.point.scale), self.point.offset
        first = math.ceil((low - offset) / unit - 1e-6)
        last = math.floor((high - offset) / unit + 1e-6)
        return max(low, offset + (first - 0.499) * unit), min(high, offset + (last + 0.499) * unit)

    def _pack(self, raw: float) -> list[int]:
        return list(self._registers.unpack(self._value.pack(raw)))[:: self._step]


def exponent_of(register: int) -> float:
    """A scale-factor register as a power of ten, or NaN if it is not a valid one."""
    exponent = register - 0x10000 if register & 0x8000 else register
    return exponent if abs(exponent) <= MAX_EXPONENT else math.nan
