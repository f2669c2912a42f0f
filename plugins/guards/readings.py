"""The `readings` guard: missing and implausible values."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.protocols import Trip
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Response, Step
from wakegrid.controller.numerics.arrays import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics.compiled import in_place
from wakegrid.plugins.guards.verdicts import trip_each


class Readings(Portable):
    """Blanks implausible values; an agent without a reading is held, then given the safe law."""

    class Options(options.Options):
        hold_periods: int = Field(3, ge=0, le=1000)
        """How many periods an agent is held before it gets the safe law."""

    saved = ("missed",)
    agent_axes: ClassVar = {"missed": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        count, signals = len(setup.agents), setup.task.signals
        ends = [(signal.low, signal.high, not signal.optional) for signal in signals]
        self._bounds = np.array(
            [[np.broadcast_to(end, count) for end in each] for each in ends], float
        )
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
        if _screen(step.readings, self._bounds, self._hold_periods, self.missed, self._verdict):
            trip_each(self._verdict, self._reasons, trip)


@in_place
def _screen(
    readings: Floats2, bounds: Floats3, hold_periods: int, missed: Floats, verdict: Ints
) -> bool:
    verdict[:] = 0
    for signal in range(len(bounds) - 1, -1, -1):
        for agent in range(len(verdict)):
            value = readings[signal, agent]
            if not bounds[signal, 0, agent] <= value <= bounds[signal, 1, agent] or math.isinf(
                value
            ):
                readings[signal, agent] = math.nan
                if bounds[signal, 2, agent]:
                    verdict[agent] = 1 + 4 * signal + (0 if math.isnan(value) else 2)
    found = False
    for agent in range(len(verdict)):
        # A good reading pays back only a quarter, so a device that flickers is not held for ever.
        missed[agent] = (
            min(missed[agent] + 1, hold_periods + 1)
            if verdict[agent]
            else max(missed[agent] - 0.25, 0)
        )
        if verdict[agent]:
            found = True
            verdict[agent] += missed[agent] > hold_periods
    return found
