"""The `readings` guard: missing and implausible values."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import Inspector, Portable, Response, Setup, Step, Trip, api
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics import in_place
from wakegrid.plugins.guards.verdicts import trip_each


class Readings(Portable, Inspector):
    """Blanks implausible values; an agent without a reading is held, then given the safe law."""

    class Options(api.Options):
        hold_periods: int = Field(3, ge=0, le=1000)
        """How many periods an agent is held before it gets the safe law."""

    saved = ("missed",)
    agent_axes: ClassVar = {"missed": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        count, signals = len(setup.agents), setup.task.signals
        self._low, self._high = np.zeros((2, len(signals), count))
        for row, signal in enumerate(signals):
            self._low[row], self._high[row] = signal.low, signal.high
        self._required = np.array([not signal.optional for signal in signals], dtype=np.bool_)
        self._hold_periods = options.hold_periods
        self._verdict = np.zeros(count, dtype=np.int64)
        self.missed = np.zeros(count)
        self._reasons = [
            (response, f"{signal.name} is {fault}{duration}")
            for signal in signals
            for fault in ("missing", "implausible")
            for response, duration in ((Response.HOLD, ""), (Response.OUT, ", and has stayed so"))
        ]

    def inspect(self, step: Step, trip: Trip) -> None:
        low, high, required, verdict = self._low, self._high, self._required, self._verdict
        if _screen(step.readings, low, high, required, self._hold_periods, self.missed, verdict):
            trip_each(verdict, self._reasons, trip)


@in_place
def _screen(
    readings: Floats2,
    low: Floats2,
    high: Floats2,
    required: Bools,
    hold_periods: int,
    missed: Floats,
    verdict: Ints,
) -> bool:
    """A verdict counts into the reasons, of which each signal has four."""
    verdict[:] = 0
    for signal in range(len(required) - 1, -1, -1):
        for agent in range(len(verdict)):
            value = readings[signal, agent]
            if not low[signal, agent] <= value <= high[signal, agent] or math.isinf(value):
                readings[signal, agent] = math.nan
                if required[signal]:
                    verdict[agent] = 1 + 4 * signal + (0 if math.isnan(value) else 2)
    found = False
    for agent in range(len(verdict)):
        if verdict[agent]:
            missed[agent], found = min(missed[agent] + 1, hold_periods + 1), True
            verdict[agent] += missed[agent] > hold_periods
        else:  # a good reading pays back a quarter, so a device that flickers is not held for ever
            missed[agent] = max(missed[agent] - 0.25, 0)
    return found
