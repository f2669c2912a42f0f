"""The `turbine_status` guard: turbines that should not steer."""

from typing import Any

import numpy as np
from pydantic import Field

from wakegrid.controller import options
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.compiled import kernel
from wakegrid.controller.protocols import Trip
from wakegrid.controller.saved import Saved
from wakegrid.controller.setup import Setup
from wakegrid.controller.step import Response, Step
from wakegrid.plugins.guards.verdicts import trip_each
from wakegrid.plugins.tasks.wake_steering.kernels import LIMIT, OFFSET, POWER, SPEED, STATUS

RATED_W, RATED_MS, TOLERANCE_DEG, PATIENCE = range(4)
_REASONS = (
    (Response.OUT, "the turbine is stopped"),
    (Response.OUT, "the turbine is curtailed"),
    (Response.OUT, "the wind is above rated"),
    (Response.SAFE, "the turbine is not following its command"),
)


class TurbineStatus(Saved):
    """Zero offset for a turbine that is stopped, curtailed, above rated or not following."""

    class Options(options.Options):
        follow_tolerance_deg: float = Field(10, gt=0)
        """The gap between command and measured offset that counts as not following."""
        follow_within_s: float = Field(600, ge=0, le=604_800)
        """How long that gap may last."""

    saved = ("astray",)

    def __init__(self, options: Any, setup: Setup) -> None:
        if not hasattr(setup.task, "farm"):
            raise ValueError("this guard is for wake steering")
        farm, count = setup.task.farm, len(setup.agents)
        patience = max(options.follow_within_s / setup.period_s, 2)
        rows = (farm.rated_power_w, farm.rated_speed_ms, options.follow_tolerance_deg, patience)
        self._limits = np.array([np.broadcast_to(row, count) for row in rows], float)
        self._verdict = np.zeros(count, dtype=np.int64)
        self.astray = np.zeros(count, dtype=np.int64)  # periods in a row

    def inspect(self, step: Step, trip: Trip) -> None:
        if _judge(
            step.readings, step.previous, step.applied, self._limits, self.astray, self._verdict
        ):
            trip_each(self._verdict, _REASONS, trip)


@kernel
def _judge(
    readings: Floats2,
    previous: Floats,
    applied: Bools,
    limits: Floats2,
    astray: Ints,
    verdict: Ints,
) -> bool:
    found = False
    for agent in range(len(verdict)):
        power, limit = readings[POWER, agent], readings[LIMIT, agent]
        gap = abs(readings[OFFSET, agent] - previous[agent])
        astray[agent] = (
            astray[agent] + 1 if applied[agent] and gap > limits[TOLERANCE_DEG, agent] else 0
        )
        if power <= 0 or readings[STATUS, agent] < 1 or readings[STATUS, agent] > 1:
            verdict[agent] = 1
        elif limit < 0.99 * limits[RATED_W, agent] and power > 0.8 * limit:
            verdict[agent] = 2
        elif readings[SPEED, agent] > limits[RATED_MS, agent]:
            verdict[agent] = 3
        else:
            verdict[agent] = 4 if astray[agent] > limits[PATIENCE, agent] else 0
        found |= verdict[agent] > 0
    return found
