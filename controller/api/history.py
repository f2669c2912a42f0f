"""The last stretch of some value, for a guard that judges more than one step."""

import math
from typing import ClassVar

import numpy as np

from wakegrid.controller.api.saved import Portable
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Step
from wakegrid.controller.arrays import Floats, Floats2

MAX_VALUES = 10_000_000  # steps times agents: 80 MB, which is moved along at each step


class History(Portable):
    """`values` is steps by agents, oldest first, with NaN for a step at which nothing was added."""

    saved = ("values", "_newest")
    agent_axes: ClassVar = {"values": -1}

    def __init__(self, setup: Setup, seconds: float) -> None:
        shape = max(math.ceil(seconds / setup.period_s - 1e-9), 1), len(setup.agents)
        if math.prod(shape) > MAX_VALUES:
            raise ValueError(f"a history of {seconds:g} s would pass {MAX_VALUES:,} values")
        self.values: Floats2 = np.full(shape, np.nan)
        self._newest = -1  # the step of the last row

    def add(self, step: Step, values: Floats) -> None:
        """A second call in one step replaces the first, as `limit` can be called twice."""
        if passed := min(abs(step.index - self._newest), len(self.values)):
            self.values[:-passed] = self.values[passed:]
            self.values[-passed:] = np.nan
        self.values[-1], self._newest = values, step.index

    def mean(self) -> Floats:
        """Of the values that are known, by agent; NaN where there is none."""
        count = np.count_nonzero(~np.isnan(self.values), axis=0)
        return np.nansum(self.values, axis=0) / np.where(count, count, np.nan)

    def forget_recent(self) -> None:
        self.values[:] = np.nan
