"""The range and rate of every command. Applied last, by the core, so no plugin can undo them."""

import math

import numpy as np

from wakegrid.controller.arrays import Floats, Floats2, Ints
from wakegrid.controller.compiled import kernel
from wakegrid.controller.saved import Saved
from wakegrid.controller.step import Command, Step


class Limits(Saved):
    saved = ("clamped",)

    def __init__(self, command: Command, period_s: float) -> None:
        self._bounds = np.array([command.low, command.high, command.rate_per_s * period_s], float)
        self.clamped = np.zeros(3, dtype=np.int64)  # counts: not a number, range, rate

    def apply(self, step: Step) -> None:
        _clamp(step.command, step.previous, self._bounds, self.clamped)

    def within_range(self, values: Floats) -> Floats:
        return np.clip(values, self._bounds[0], self._bounds[1])


@kernel
def _clamp(command: Floats, previous: Floats, bounds: Floats2, clamped: Ints) -> None:
    for agent in range(len(command)):
        wanted, last, change = command[agent], previous[agent], bounds[2, agent]
        if not math.isfinite(wanted):
            wanted = last
            clamped[0] += 1
        in_range = min(max(wanted, bounds[0, agent]), bounds[1, agent])
        command[agent] = min(max(in_range, last - change), last + change)
        clamped[1] += in_range != wanted
        clamped[2] += command[agent] != in_range
