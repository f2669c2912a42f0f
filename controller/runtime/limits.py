"""The range and rate of every command. Applied last, by the core, so no plugin can undo them."""

import math

import numpy as np

from wakegrid.controller.api import Command, Floats, Ints, Portable, Step
from wakegrid.controller.numerics import Record, Records, in_place

CAUSES = ("not_a_number", "range", "rate")  # for which a command is clamped
NOT_A_NUMBER, RANGE, RATE = range(len(CAUSES))


class Bounds(Record):
    low: float
    high: float
    reach: float  # the most that a command moves in one step


class Limits(Portable):
    saved = ("clamped",)

    def __init__(self, command: Command, period_s: float) -> None:
        self._command, self.reach = command, command.rate_per_s * period_s
        count = len(command.neutral)
        self._bounds = Bounds.array(count, low=command.low, high=command.high, reach=self.reach)
        self.clamped = np.zeros(len(CAUSES), dtype=np.int64)

    def apply(self, step: Step) -> None:
        _clamp(step.command, step.previous, self._bounds, self.clamped, step.moved)

    def narrow(self, low: Floats | float, high: Floats | float) -> None:
        """From now on, keep within these too. The range always has neutral in it."""
        command = self._command
        self._bounds["low"] = np.clip(low, command.low, command.neutral)
        self._bounds["high"] = np.clip(high, command.neutral, command.high)

    def within_range(self, values: Floats) -> Floats:
        return np.clip(values, self._command.low, self._command.high)


@in_place
def _clamp(
    command: Floats, previous: Floats, bounds: Records[Bounds], clamped: Ints, moved: Floats
) -> None:
    for agent in range(len(command)):
        wanted, last, change = command[agent], previous[agent], bounds[agent].reach
        if not math.isfinite(wanted):
            wanted = last
            clamped[NOT_A_NUMBER] += 1
        in_range = min(max(wanted, bounds[agent].low), bounds[agent].high)
        # The slack lets a ramp end on its target, and not a rounding error short of it.
        if abs(in_range - last) <= change * (1 + 1e-12):
            command[agent] = in_range
        else:
            command[agent] = last + math.copysign(change, in_range - last)
            clamped[RATE] += 1
        clamped[RANGE] += in_range != wanted
        moved[agent] = command[agent] - last
