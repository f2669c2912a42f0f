"""The `adaptive_table` learner: each turbine learns the wakes that reach it, and steers by them."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import Change, Learner, Observation, Results, Saved, Setup, api, hooks
from wakegrid.controller.arrays import Bools, Floats, Floats2, State
from wakegrid.controller.numerics import Records, wrapped
from wakegrid.plugins.wind.interface import FREE_DIRECTION, FREE_SPEED, OffsetTable, steering_task
from wakegrid.plugins.wind.local import findings, format1
from wakegrid.plugins.wind.local.actors import Actors
from wakegrid.plugins.wind.local.critics import Belief, Critics
from wakegrid.plugins.wind.local.flow import Wind
from wakegrid.plugins.wind.local.jumps import DAY_S, EVERY_TURBINE, Jumps
from wakegrid.plugins.wind.local.layout import graph_of, layout_of, other_wake_model
from wakegrid.plugins.wind.local.table import offset_table
from wakegrid.plugins.wind.signals import DIRECTION, SPEED

MEMORY_DAYS = 120.0
SETTLED_S = 7 * DAY_S
FOUND_NORTH_DEG = 3.0  # the error of a north that a search has found


@dataclass(frozen=True)
class Prior:
    """What the `twin` advisor makes of all the turbines' evidence."""

    shared: Belief
    memory_s: float
    north_is_near: bool  # to where the turbines think; if not, they do not steer
    new_north_deg: float | None = None  # where a search has found it instead


class AdaptiveTable(
    Saved,
    Learner,
    OffsetTable,
    hooks.Consensus,
    hooks.Adopt[Prior],
    hooks.Inherit,
    hooks.CarryOver,
    hooks.ForgetRecent,
    hooks.Snapshot,
    hooks.Describe,
):
    """Each turbine learns the wakes that reach it, and steers by its neighbours' critics."""

    class Options(api.Options):
        retired = ("hysteresis_deg", "probe_deg")

        filter_s: float = Field(60, ge=0, le=604_800)
        """The time constant of the filter on the wind's direction."""
        least_move_deg: float = Field(1.5, ge=0)
        """A smaller change of offset is not made."""
        settle_s: float = Field(300, ge=0, le=604_800)
        """How long offsets must stand before the powers count: one time for the whole farm."""
        learn: bool = True
        """False keeps to what it starts with: the farm file, or the run given with --from."""

    actions, neighbourhood_hops = "setpoint", 4
    default_advisors = ("twin",)
    fits_the_site = plans_for_outages = True
    _CLOCKS = ("age_s", "drifted_s", "pooled_s", "memory_s", "north_held_s")
    saved = ("critics", "actors", "jumps", "north_is_near", *_CLOCKS)

    def __init__(self, options: Options, setup: Setup) -> None:
        self._options, self._task = options, steering_task(setup)
        self._period_s = float(self._task.decision_s)
        self.critics = Critics(layout_of(self._task.farm))
        self.actors = Actors(self.critics, self._period_s, float(options.least_move_deg))
        self.jumps = Jumps(self.critics, setup)
        self.age_s = 0.0  # the time that it has learned for
        self.drifted_s = self.pooled_s = 0.0  # that age, at the last of each
        self.memory_s, self.north_is_near = MEMORY_DAYS * DAY_S, True
        self.north_held_s = 0.0  # for how long searches have found north where the turbines think
        self._others = ~setup.own  # their readings are evidence, whoever commands them
        self._no_offsets = np.zeros(len(setup.agents))
        self._compile()

    def _compile(self) -> None:
        """One step in which nothing is learned, so that no control cycle waits for the compiler."""
        readings = np.full((len(self._task.signals), len(self._others)), np.nan)
        readings[DIRECTION] = 0.0
        winds = self.agree(readings, 0.0, 0.0, 1.0)
        self.critics.learn(readings, self._others, winds, 1.0, 0.0, learning=False)
        self.actors.decide(winds, self._no_offsets, self._no_offsets)
        self.forget_recent()

    @cached_property
    def graph(self) -> nx.Graph:
        return graph_of(self.critics.layout)

    @property
    def north_is_settled(self) -> bool:
        return self.north_held_s > SETTLED_S

    def consensus(self, observation: Observation) -> Floats:
        rough = observation.raw[FREE_DIRECTION, 0], observation.raw[FREE_SPEED, 0]
        winds = self.agree(observation.readings, *rough, self._period_s)
        return np.asarray(winds).view(float)

    def act(self, observation: Observation) -> Floats:
        winds, readings = observation.consensus.view(Wind.dtype), observation.readings
        valid = observation.valid | self._others
        if not self.learn(readings, valid, winds, self._period_s, learning=self._options.learn):
            return self.actors.aim_deg
        if not self.north_is_near:
            return self.actors.decide(winds, self._no_offsets, self._no_offsets)
        bounds = self._task.offset_bounds(observation.raw[FREE_DIRECTION, 0], readings[SPEED])
        return self.actors.decide(winds, *bounds)

    def agree(
        self, readings: Floats2, rough_deg: float, rough_ms: float, period_s: float
    ) -> Records[Wind]:
        return self.critics.agree(readings, rough_deg, rough_ms, period_s, self._options.filter_s)

    def learn(
        self,
        readings: Floats2,
        valid: Bools,
        winds: Records[Wind],
        period_s: float,
        *,
        learning: bool,
    ) -> bool:
        """Returns False if the wind is not known."""
        if math.isnan(winds["direction_deg"][0]):
            return False
        settle_s = float(self._options.settle_s)
        if self.critics.learn(readings, valid, winds, period_s, settle_s, learning=learning):
            self.jumps.answer_alarms(self.age_s)
        self.age_s += learning * period_s
        if self.age_s - self.drifted_s >= DAY_S:
            self.critics.drift((self.age_s - self.drifted_s) / self.memory_s)
            self.drifted_s = self.age_s
            self.jumps.review(self.age_s)
        return True

    def adopt(self, prior: Prior) -> None:
        critics = self.critics
        self.memory_s, self.north_is_near = prior.memory_s, prior.north_is_near
        if prior.new_north_deg is None:
            self.north_held_s += prior.north_is_near * (self.age_s - self.pooled_s)
            critics.share(prior.shared, (self.age_s - self.pooled_s) / self.memory_s)
        else:
            if self.north_is_settled:
                turn_deg = wrapped(prior.new_north_deg - critics.north_deg)
                self.jumps.tell(self.age_s, EVERY_TURBINE, "north", turn_deg)
            critics.start_afresh(prior.new_north_deg, FOUND_NORTH_DEG)
            self.jumps.stop_watching()
            self.north_held_s = 0.0
        self.pooled_s = self.age_s

    def forget_recent(self) -> None:
        self.critics.forget_recent()
        self.actors.forget_recent()

    def restore(self, state: State) -> None:
        if format1.is_learner(state):
            format1.start_critics(self.critics, state, np.asarray)
            self.actors.aim_deg[:] = state["follower"]["aim"]
        else:
            super().restore(state)

    def inherit(self, state: State) -> None:
        self.restore(state)
        self.forget_recent()

    def carry_over(self, state: State, change: Change) -> None:
        if format1.is_learner(state):
            format1.start_critics(self.critics, state, partial(change.by_agent, fresh=0.0))
            return
        self.critics.carry_over(state["critics"], change)
        self.jumps.carry_over(state["jumps"], change)
        parts = {name: getattr(self, name).state() for name in ("critics", "actors", "jumps")}
        self.restore(state | parts)

    def snapshot(self) -> Self:
        other = copy.copy(self)
        other.critics = Critics(self.critics.layout)
        Saved.restore(other.critics, self.critics.state())  # its pairs are in the same order
        other.actors = Actors(other.critics, self._period_s)
        return other

    def offset_table(self) -> Floats2:
        rows = offset_table(self.critics, self.actors, self._task)
        rows[:, 2:] *= self.north_is_near
        return rows

    def describe(self, results: Results) -> None:
        if name := other_wake_model(self._task.farm):
            results.notes.append(
                f"The learners start from FLORIS's default wake model, not the farm file's {name}."
            )

    def report(self, results: Results) -> None:
        self.describe(results)
        findings.show(self.critics, self._task.agents, results)
        self.jumps.report(results)
        if not self.north_is_near:
            results.notes.append(
                "The wakes do not lie where the measured direction puts them, so no turbine "
                "steers until north is found."
            )
