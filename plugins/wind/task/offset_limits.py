"""The offsets that each turbine may take, by side, wind speed and sector."""

import math
from collections.abc import Sequence

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints, Step
from wakegrid.controller.errors import suggest
from wakegrid.controller.numerics import Record, Records, in_place, inline
from wakegrid.plugins.wind.interface import OffsetLimit
from wakegrid.plugins.wind.readings import mean_direction
from wakegrid.plugins.wind.signals import SPEED
from wakegrid.sim_backends.wind.model.farm import Farm


class TurbineRange(Record):
    max_offset_deg: float
    rated_ms: float
    first_rule: int
    end_rule: int  # one past its last


class Rule(Record):
    """One `OffsetLimit`, for one turbine."""

    low_deg: float
    high_deg: float
    from_deg: float
    width_deg: float
    from_ms: float
    to_ms: float


class OffsetLimits:
    def __init__(self, farm: Farm, max_offset_deg: float) -> None:
        self._numbers = {name: number for number, name in enumerate(farm.names)}
        self._turbines = TurbineRange.array(
            len(farm.names), max_offset_deg=max_offset_deg, rated_ms=farm.rated_speed_ms
        )
        self._by_turbine: list[list[OffsetLimit]] = [[] for _ in farm.names]
        self._rules = Rule.array(0)
        self._by_sector = False

    def add(self, limits: Sequence[OffsetLimit]) -> None:
        for place, limit in enumerate(limits, 1):
            for name in limit.turbines or self._numbers:
                if name not in self._numbers:
                    raise ValueError(
                        f"entry {place} of offset_limits names the turbine '{name}', which the "
                        f"farm does not have; {suggest(name, self._numbers)}"
                    )
                self._by_turbine[self._numbers[name]].append(limit)
        ends: Ints = np.cumsum([len(own) for own in self._by_turbine])
        self._turbines["first_rule"], self._turbines["end_rule"] = np.append(0, ends[:-1]), ends
        flat = [limit for own in self._by_turbine for limit in own]
        self._rules = Rule.array(
            len(flat),
            low_deg=[each.low_deg for each in flat],
            high_deg=[each.max_offset_deg for each in flat],
            from_deg=[each.from_deg for each in flat],
            width_deg=[(each.to_deg - each.from_deg) % 360 or 360 for each in flat],
            from_ms=[each.from_ms for each in flat],
            to_ms=[each.to_ms or math.inf for each in flat],
        )
        self._by_sector = bool((self._rules["width_deg"] < 360).any())

    def bounds(self, direction_deg: float, speeds_ms: Floats) -> tuple[Floats, Floats]:
        count = len(self._numbers)
        if len(speeds_ms) != count:
            raise ValueError(f"{len(speeds_ms)} wind speeds were given for {count} turbines")
        low, high = np.empty(count), np.empty(count)
        speeds_ms = np.ascontiguousarray(speeds_ms, np.float64)
        _bounds(float(direction_deg), speeds_ms, self._turbines, self._rules, low, high)
        return low, high

    def confine(self, step: Step) -> bool:
        direction_deg = mean_direction(step.readings) if self._by_sector else math.nan
        return _confine(
            direction_deg, step.readings, step.previous, self._turbines, self._rules, step.command
        )

    def cut(self, table: Floats2) -> Floats2:
        """Rows of direction, speed and offsets, as if every turbine had the row's speed."""
        table, speeds_ms = np.array(table, np.float64), np.empty(len(self._numbers))
        for row in np.flatnonzero(table[:, 2:].any(axis=1)):
            speeds_ms[:] = table[row, 1]
            table[row, 2:] = table[row, 2:].clip(*self.bounds(table[row, 0], speeds_ms))
        return table


@inline
def _applies(rule: Rule, direction_deg: float, speed_ms: float) -> bool:
    """The ends of a sector and of a band of speeds belong to it, and so does an unknown wind."""
    outside = (direction_deg - rule.from_deg) % 360 > rule.width_deg + 1e-9
    return not (outside or speed_ms < rule.from_ms or speed_ms > rule.to_ms)


@inline
def _range_of(
    turbine: TurbineRange, rules: Records[Rule], direction_deg: float, speed_ms: float
) -> tuple[float, float]:
    if speed_ms > turbine.rated_ms:
        return 0.0, 0.0
    low, high = -turbine.max_offset_deg, turbine.max_offset_deg
    for place in range(turbine.first_rule, turbine.end_rule):
        rule = rules[place]
        if _applies(rule, direction_deg, speed_ms):
            low, high = max(low, rule.low_deg), min(high, rule.high_deg)
    return low, high


@in_place
def _bounds(
    direction_deg: float,
    speeds_ms: Floats,
    turbines: Records[TurbineRange],
    rules: Records[Rule],
    low: Floats,
    high: Floats,
) -> None:
    for each in range(len(low)):
        low[each], high[each] = _range_of(turbines[each], rules, direction_deg, speeds_ms[each])
        if math.isnan(speeds_ms[each]):  # it may be above rated
            low[each] = high[each] = 0.0


@in_place
def _confine(
    direction_deg: float,
    readings: Floats2,
    previous: Floats,
    turbines: Records[TurbineRange],
    rules: Records[Rule],
    command: Floats,
) -> bool:
    """Returns whether any turbine has less than the whole range, which the core sees to.

    Whether a turbine without a wind speed may stay where it is, is left to the guards.
    """
    narrowed = False
    for each in range(len(command)):
        turbine = turbines[each]
        low, high = _range_of(turbine, rules, direction_deg, readings[SPEED, each])
        if low > -turbine.max_offset_deg or high < turbine.max_offset_deg:
            narrowed = True
            # In place of a command that is not a number, the core would repeat the last one.
            wanted = command[each] if math.isfinite(command[each]) else previous[each]
            if not low <= wanted <= high:
                command[each] = min(max(wanted, low), high)
    return narrowed
