"""The `turbine_status` guard: turbines that should not steer."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.protocols import Trip
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Response, Step
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics.compiled import in_place
from wakegrid.plugins.guards import following
from wakegrid.plugins.guards.following import is_astray, known_gap
from wakegrid.plugins.guards.verdicts import trip_each
from wakegrid.plugins.wind.task.kernels import LIMIT, OFFSET, POWER, SPEED, is_stopped

RATED_W, RATED_MS, TOLERANCE_DEG = range(3)
FINE, STOPPED, CURTAILED, ABOVE_RATED, ASTRAY = range(5)
_REASONS = (
    (Response.OUT, "the turbine is stopped"),
    (Response.OUT, "the turbine is curtailed"),
    (Response.OUT, "the wind is above rated"),
    (Response.SAFE, "the turbine is not following its command"),
)


class TurbineStatus(Portable):
    """Zero offset for a turbine that is stopped, curtailed, above rated or not following."""

    class Options(options.Options):
        follow_tolerance_deg: float = Field(10, gt=0)
        """The gap between command and measured offset that counts as not following.

        Never more than 60 % of `max_offset_deg`, or no gap could reach it.
        """
        follow_within_s: float = Field(600, ge=0, le=604_800)
        """How long that gap may last."""

    saved = added = ("record",)
    agent_axes: ClassVar = {"record": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        if not hasattr(setup.task, "farm"):
            raise ValueError("this guard is for wake steering")
        farm, count = setup.task.farm, len(setup.agents)
        tolerance_deg = setup.task.reachable_gap_deg(options.follow_tolerance_deg)
        rows = (farm.rated_power_w, farm.rated_speed_ms, tolerance_deg)
        self._limits = np.array([np.broadcast_to(row, count) for row in rows], float)
        self._timing = following.timing(options.follow_within_s, setup.period_s)
        self._verdict = np.zeros(count, dtype=np.int64)
        self.record = following.new_record(count)

    def inspect(self, step: Step, trip: Trip) -> None:
        if _judge(
            step.readings,
            step.previous,
            step.applied,
            step.dropped,
            self._limits,
            self._timing,
            self.record,
            self._verdict,
        ):
            trip_each(self._verdict, _REASONS, trip)


@in_place
def _judge(
    readings: Floats2,
    previous: Floats,
    applied: Bools,
    dropped: Bools,
    limits: Floats2,
    timing: Floats,
    record: Floats2,
    verdict: Ints,
) -> bool:
    found = False
    for agent in range(len(verdict)):
        power, limit = readings[POWER, agent], readings[LIMIT, agent]
        limited = limit < 0.99 * limits[RATED_W, agent]  # then it may rightly ignore its command
        if is_stopped(readings, agent):
            verdict[agent] = STOPPED
        elif limited and power > 0.8 * limit:
            verdict[agent] = CURTAILED
        elif readings[SPEED, agent] > limits[RATED_MS, agent]:
            verdict[agent] = ABOVE_RATED
        else:
            verdict[agent] = FINE
        asked = previous[agent] / limits[TOLERANCE_DEG, agent]
        gap = readings[OFFSET, agent] / limits[TOLERANCE_DEG, agent] - asked
        gap = known_gap(gap, applied[agent], dropped[agent]) if verdict[agent] == FINE else math.nan
        strikes = not limited and (abs(asked) > 0.5 or dropped[agent])
        if is_astray(record, agent, gap, asked, timing, strikes) and verdict[agent] == FINE:
            verdict[agent] = ASTRAY
        found |= verdict[agent] != FINE
    return found
