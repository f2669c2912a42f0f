"""The `adaptive_table` learner: each turbine learns the wakes that reach it, and steers by them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import Change, Learner, Observation, Results, Saved, Setup, api, hooks
from wakegrid.controller.arrays import Bools, Floats, Floats2, State
from wakegrid.controller.numerics import Records
from wakegrid.plugins.wind.interface import FREE_DIRECTION, FREE_SPEED, OffsetTable, steering_task
from wakegrid.plugins.wind.local.actors import Actors
from wakegrid.plugins.wind.local.critics import Belief, Critics
from wakegrid.plugins.wind.local.flow import Wind
from wakegrid.plugins.wind.local.jumps import DAY_S, EVERY_TURBINE, Jumps
from wakegrid.plugins.wind.local.layout import graph_of, other_wake_model
from wakegrid.plugins.wind.signals import SPEED, turbine_signals

FOUND_NORTH_DEG = 3.0  # the error of a north that a search has found


@dataclass(frozen=True)
class Prior:
    """What the `twin` advisor makes of all turbines' evidence."""

    shared: Belief
    memory_s: float
    north_is_near: bool  # if not, the turbines do not steer
    new_north_deg: float | None = None  # where a search has found it, far from the turbines' own


class AdaptiveTable(Saved, Learner, OffsetTable, hooks.Consensus, hooks.Adopt[Prior]):
    class Options(api.Options):
        filter_s: float = Field(60, ge=0, le=604_800)
        """The time constant of the filter on the wind's direction."""
        least_move_deg: float = Field(1.5, ge=0)
        """A smaller change of offset is not made."""
        settle_s: float = Field(300, ge=0, le=604_800)
        """How long offsets must stand before the powers count: one time for the whole farm."""
        learn: bool = True
        """False keeps what it starts with: the farm file, or the run given with --from."""

    actions, neighbourhood_hops = "setpoint", 6
    default_advisors = ("twin",)
    fits_the_site = plans_for_outages = True
    saved = ("critics", "actors", "jumps", "age_s", "drifted_s", "pooled_s", "memory_s", "north_is_near")

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options, self._task = options, steering_task(setup)
        self.critics = Critics(self._task.farm)
        self.actors = Actors(self.critics, self._task, float(options.least_move_deg))
        self.jumps = Jumps(self.critics, setup)
        self.age_s = self.drifted_s = self.pooled_s = 0.0  # of learning; at the last of each
        self.memory_s, self.north_is_near = 120 * DAY_S, True
        self._others = ~setup.own
        self._no_offsets = np.zeros(len(setup.agents))

    @cached_property
    def graph(self) -> nx.Graph:
        return graph_of(self.critics.layout)

    def consensus(self, observation: Observation) -> Floats:
        rough = observation.raw[FREE_DIRECTION, 0], observation.raw[FREE_SPEED, 0]
        periods = self._task.decision_s, self.options.filter_s
        return np.asarray(self.critics.agree(observation.readings, *rough, *periods)).view(float)

    def act(self, observation: Observation) -> Floats:
        winds, readings = observation.consensus.view(Wind.dtype), observation.readings
        direction_deg = observation.raw[FREE_DIRECTION, 0]
        if math.isnan(observation.consensus[0]):
            return self.actors.aim_deg
        self.learn(readings, observation.valid | self._others, winds, self._task.decision_s)
        if not self.north_is_near:
            return self.actors.decide(winds, self._no_offsets, self._no_offsets)
        return self.actors.decide(winds, *self._task.offset_bounds(direction_deg, readings[SPEED]))

    def learn(self, readings: Floats2, valid: Bools, winds: Records[Wind], period_s: float) -> None:
        settle_s, learning = float(self.options.settle_s), self.options.learn
        if self.critics.learn(readings, valid, winds, period_s, settle_s, learning=learning):
            self.jumps.answer_alarms(self.age_s)
        self.age_s += learning * period_s
        if self.age_s - self.drifted_s >= DAY_S:
            self.critics.drift((self.age_s - self.drifted_s) / self.memory_s)
            self.drifted_s = self.age_s
            self.jumps.review(self.age_s)

    def adopt(self, prior: Prior) -> None:
        self.memory_s, self.north_is_near = prior.memory_s, prior.north_is_near
        if prior.new_north_deg is None:
            self.critics.share(prior.shared, (self.age_s - self.pooled_s) / self.memory_s)
        else:
            self.critics.start_afresh(prior.new_north_deg, FOUND_NORTH_DEG)
        self.pooled_s = self.age_s

    def offset_table(self) -> Floats2:
        return self.actors.table(self._task.farm.turbulence_intensity, 0.0)
