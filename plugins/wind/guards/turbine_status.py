"""The `turbine_status` guard: turbines that should not steer."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import Inspector, Portable, Response, Setup, Step, Trip, api, hooks
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics import Record, Records, field_rows, in_place
from wakegrid.plugins.guards import following
from wakegrid.plugins.guards.following import Following, Timing, is_not_following, known_gap
from wakegrid.plugins.guards.verdicts import trip_each
from wakegrid.plugins.wind.guards.outages import Outages
from wakegrid.plugins.wind.interface import KnownNorth
from wakegrid.plugins.wind.readings import is_curtailed, is_limited, is_stopped, reachable_gap_deg
from wakegrid.plugins.wind.signals import LIMIT, OFFSET, POWER, SPEED
from wakegrid.sim_backends.wind.model.task import wind_task

FINE, STOPPED, CURTAILED, ABOVE_RATED, ASTRAY = range(5)
_REASONS = (
    (Response.OUT, "the turbine is stopped"),
    (Response.OUT, "the turbine is curtailed"),
    (Response.OUT, "the wind is above rated"),
    (Response.SAFE, "the turbine is not following its command"),
)
_NONE_TO_STEER_FOR = "the turbines in its wake are stopped or curtailed"


class TurbineLimits(Record):
    rated_w: float
    rated_ms: float
    tolerance_deg: float


class TurbineStatus(Portable, Inspector):
    """Zero offset for a turbine that is stopped, curtailed, above rated or not following.

    Also for one whose wake falls mainly on stopped or curtailed turbines.
    """

    class Options(api.Options):
        follow_tolerance_deg: float = Field(10, gt=0)
        """The gap between command and measured offset that counts as not following.

        Never more than 60 % of `max_offset_deg`, or no gap could reach it.
        """
        follow_within_s: float = Field(600, ge=0, le=604_800)
        """How long that gap may last."""

    saved = added = ("record", "outages")
    agent_axes: ClassVar = {"record": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        farm, count = wind_task(setup).farm, len(setup.agents)
        gap_deg = reachable_gap_deg(options.follow_tolerance_deg, setup.task.command)
        self._limits = TurbineLimits.array(
            count, rated_w=farm.rated_power_w, rated_ms=farm.rated_speed_ms, tolerance_deg=gap_deg
        )
        self._timing = following.timing(options.follow_within_s, setup.period_s, count)
        self._verdict = np.zeros(count, dtype=np.int64)
        self._following = Following.array(count)
        self.record = field_rows(self._following)
        learner = setup.learner
        self._exempt = hooks.offers(learner, hooks.PlansForOutages) and learner.plans_for_outages
        north_deg = learner.north_deg if hooks.offers(learner, KnownNorth) else 0.0
        self.outages = Outages(farm, north_deg)

    def inspect(self, step: Step, trip: Trip) -> None:
        found = _judge(
            step.readings,
            step.previous,
            step.applied,
            step.dropped,
            self._limits,
            self._timing,
            self._following,
            self._verdict,
        )
        if found:
            trip_each(self._verdict, _REASONS, trip)
        if (found or self.outages.any_out) and not self._exempt:
            in_vain = self.outages.steering_in_vain(step)
            if in_vain is not None:
                trip(in_vain, Response.SAFE, _NONE_TO_STEER_FOR)


@in_place
def _judge(
    readings: Floats2,
    previous: Floats,
    applied: Bools,
    dropped: Bools,
    limits: Records[TurbineLimits],
    timing: Records[Timing],
    records: Records[Following],
    verdict: Ints,
) -> bool:
    found = False
    for agent in range(len(verdict)):
        own, limit_w = limits[agent], readings[LIMIT, agent]
        if is_stopped(readings, agent):
            verdict[agent] = STOPPED
        elif is_curtailed(limit_w, own.rated_w, readings[POWER, agent]):
            verdict[agent] = CURTAILED
        elif readings[SPEED, agent] > own.rated_ms:
            verdict[agent] = ABOVE_RATED
        else:
            verdict[agent] = FINE
        asked = previous[agent] / own.tolerance_deg
        gap = readings[OFFSET, agent] / own.tolerance_deg - asked
        gap = known_gap(gap, applied[agent], dropped[agent]) if verdict[agent] == FINE else math.nan
        limited = is_limited(limit_w, own.rated_w)  # then it may rightly ignore its command
        strikes = not limited and (abs(asked) > 0.5 or dropped[agent])
        astray = is_not_following(records[agent], timing[agent], gap, asked, strikes)
        if astray and verdict[agent] == FINE:
            verdict[agent] = ASTRAY
        found |= verdict[agent] != FINE
    return found
