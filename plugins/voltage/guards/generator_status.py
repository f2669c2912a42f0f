"""The `generator_status` guard: a DG that does not follow, or whose voltage reading is stuck."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.protocols import Trip
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Response, Step
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints2
from wakegrid.controller.numerics.compiled import in_place, inline
from wakegrid.plugins.guards import following
from wakegrid.plugins.guards.following import is_astray, known_gap
from wakegrid.plugins.guards.suspicion import TRUSTED, Case, Finding, Suspicion, weigh
from wakegrid.plugins.voltage.guards.electrical import network_of, spare_var
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, SOURCE, VOLTAGE, Network

NEIGHBOURS, SOLVED_TOGETHER = 4, 128
MOVED_PU = 0.02  # several steps of the coarsest meter, which shows whole volts of 230
FEEDER_TOLERANCE, ISLAND_TOLERANCE_PU = 0.1, 0.02
STUCK = 1
_FINDINGS = (Finding("voltage_pu", "is frozen, while the neighbours' moves", Response.OUT),)
RATING_VA, DROOP, TOLERANCE = range(3)
LAST, STILL = range(2)


class GeneratorStatus(Portable):
    """The safe law for a DG that misses its command, or that has a frozen voltage reading."""

    class Options(options.Options):
        follow_tolerance: float | None = Field(None, gt=0)
        """The miss that counts. Left out: 0.1 of the rating on a feeder, 0.02 pu in an island."""
        follow_within_s: float = Field(30, ge=0, le=604_800)
        """How long that miss may last."""

    saved = ("record", "suspicion", "voltage", "then")
    agent_axes: ClassVar = {"record": -1, "voltage": -1, "then": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        network, count = network_of(setup), len(setup.agents)
        self._islanded = network.islanded
        usual = ISLAND_TOLERANCE_PU if network.islanded else FEEDER_TOLERANCE
        unit = np.ones(count) if network.islanded else network.rating_va
        tolerance = (options.follow_tolerance or usual) * unit
        self._limits = np.array([network.rating_va, network.droop_pu_per_var, tolerance])
        self._timing = following.timing(options.follow_within_s, setup.period_s)
        self._neighbours, self._coupling = _coupling(network)
        self._astray = np.zeros(count, dtype=np.bool_)
        self.record = following.new_record(count)
        self.suspicion = Suspicion(1, _FINDINGS, setup)
        self.voltage = np.full((STILL + 1, count), np.nan)
        self.then = np.full((NEIGHBOURS, count), np.nan)  # theirs, when its own last changed

    def inspect(self, step: Step, trip: Trip) -> None:
        suspicion = self.suspicion
        if _check_voltages(
            step.readings,
            self._neighbours,
            self._coupling,
            suspicion.weight,
            self.voltage,
            self.then,
            suspicion.score,
            suspicion.finding,
            suspicion.accused,
        ):
            suspicion.act(trip)
        if _check_following(
            step.readings,
            step.previous,
            step.applied,
            step.dropped,
            self._islanded,
            self._limits,
            self._timing,
            self.record,
            self._astray,
        ):
            trip(self._astray, Response.SAFE, "the DG is not following its command")

    def forget_recent(self) -> None:
        self.voltage[:] = np.nan

    def report(self, results: Results) -> None:
        self.suspicion.report(results)


def _coupling(network: Network) -> tuple[Ints2, Floats2]:
    """Each DG's neighbours, and the share of a change at their buses that must reach its own."""
    count, grid = len(network.names), network.switched()
    neighbours = np.arange(count).repeat(NEIGHBOURS).reshape(count, NEIGHBOURS)  # itself: none
    for agent in range(count):
        adjacent = list(network.graph[agent])[:NEIGHBOURS]
        neighbours[agent, : len(adjacent)] = adjacent
    coupling = np.zeros(neighbours.shape)
    for first in range(0, count, SOLVED_TOGETHER):
        moved = np.arange(first, min(first + SOLVED_TOGETHER, count))
        slopes = grid.sensitivity(moved).voltage
        agents, places = np.nonzero(np.isin(neighbours, moved))
        others = neighbours[agents, places]
        own = slopes[others, others - first]
        shares = slopes[agents, others - first] / np.where(own > 0, own, np.inf)
        coupling[agents, places] = shares.clip(0, 1) * (agents != others)
    return neighbours, coupling


@inline
def _must_have_moved(
    agent: int, readings: Floats2, neighbours: Ints2, coupling: Floats2, then: Floats2
) -> bool:
    """Between one neighbour that rises and one that falls, a bus can stand still."""
    implied = weights = 0.0
    for place in range(neighbours.shape[1]):
        change = readings[VOLTAGE, neighbours[agent, place]] - then[place, agent]
        if not math.isnan(change):
            implied += coupling[agent, place] ** 2 * change
            weights += coupling[agent, place]
    return abs(implied) > MOVED_PU * weights


@in_place
def _check_voltages(
    readings: Floats2,
    neighbours: Ints2,
    coupling: Floats2,
    weight: float,
    voltage: Floats2,
    then: Floats2,
    score: Floats2,
    finding: Ints2,
    accused: Floats2,
) -> bool:
    """True if a finding stands, or stood before."""
    found = False
    for agent in range(len(neighbours)):
        now, evidence = readings[VOLTAGE, agent], TRUSTED
        found |= finding[0, agent] != TRUSTED
        voltage[STILL, agent] = voltage[STILL, agent] + 1 if now == voltage[LAST, agent] else 0.0
        if voltage[STILL, agent] == 1:
            for place in range(neighbours.shape[1]):
                then[place, agent] = voltage[LAST, neighbours[agent, place]]
        elif voltage[STILL, agent] and _must_have_moved(
            agent, readings, neighbours, coupling, then
        ):
            evidence = STUCK
        if not math.isnan(now):
            weigh(Case(score, finding, accused, weight), 0, agent, evidence, now, now, 1.0)
    for agent in range(len(neighbours)):
        voltage[LAST, agent] = readings[VOLTAGE, agent]
        if finding[0, agent] != TRUSTED:
            readings[VOLTAGE, agent], found = math.nan, True
    return found


@in_place
def _check_following(
    readings: Floats2,
    previous: Floats,
    applied: Bools,
    dropped: Bools,
    islanded: bool,
    limits: Floats2,
    timing: Floats,
    record: Floats2,
    astray: Bools,
) -> bool:
    """An island's DG shows its set-point through its droop. A feeder's gives what it can spare."""
    found = False
    for agent in range(len(astray)):
        reactive, tolerance = readings[REACTIVE, agent], limits[TOLERANCE, agent]
        if islanded:
            asked = previous[agent] - 1
            given = readings[SOURCE, agent] + limits[DROOP, agent] * reactive - 1
            gap = given - asked
        else:
            spare = spare_var(limits[RATING_VA, agent], readings[ACTIVE, agent])
            asked = min(max(previous[agent], -spare), spare)
            gap = min(abs(reactive - asked), abs(reactive - previous[agent]))
        gap = known_gap(abs(gap) / tolerance, applied[agent], dropped[agent])
        astray[agent] = is_astray(record, agent, gap, asked / tolerance, timing, True)
        found |= astray[agent]
    return found
