"""The range and rate of every command. Applied last, by the core, so no plugin can undo them."""

import math

import numpy as np

from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.step import Command, Step
from wakegrid.controller.numerics.arrays import Floats, Floats2, Ints
from wakegrid.controller.numerics.compiled import in_place

LOW, HIGH, REACH = range(3)


class Limits(Portable):
    saved = ("clamped",)

    def __init__(self, command: Command, period_s: float) -> None:
        self._command = command
        self._bounds = np.array([command.low, command.high, command.rate_per_s * period_s], float)
        self.reach: Floats = self._bounds[REACH]  # the most that a command moves in one step
        self.clamped = np.zeros(3, dtype=np.int64)  # counts: not a number, range, rate

    def apply(self, step: Step) -> None:
        _clamp(step.command, step.previous, self._bounds, self.clamped, step.moved)

    def narrow(self, low: Floats | float, high: Floats | float) -> None:
        """From now on, keep within these too. The range always has neutral in it."""
        command = self._command
        self._bounds[LOW] = np.clip(low, command.low, command.neutral)
        self._bounds[HIGH] = np.clip(high, command.neutral, command.high)

    def within_range(self, values: Floats) -> Floats:
        return np.clip(values, self._command.low, self._command.high)


@in_place
def _clamp(
    command: Floats, previous: Floats, bounds: Floats2, clamped: Ints, moved: Floats
) -> None:
    for agent in range(len(command)):
        wanted, last, change = command[agent], previous[agent], bounds[REACH, agent]
        if not math.isfinite(wanted):
            wanted = last
            clamped[0] += 1
        in_range = min(max(wanted, bounds[LOW, agent]), bounds[HIGH, agent])
        # The slack lets a ramp end on its target, and not a rounding error short of it.
        if abs(in_range - last) <= change * (1 + 1e-12):
            command[agent] = in_range
        else:
            command[agent] = last + math.copysign(change, in_range - last)
            clamped[2] += 1
        clamped[1] += in_range != wanted
        moved[agent] = command[agent] - last
