"""The `generator_status` guard: a DG that does not follow, or whose voltage reading is stuck."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Inspector,
    Portable,
    Reporting,
    Response,
    Setup,
    Step,
    Trip,
    api,
    hooks,
)
from wakegrid.controller.api.results import Results
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints2
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.guards import following
from wakegrid.plugins.guards.following import Following, Timing, is_not_following, known_gap
from wakegrid.plugins.guards.suspicion import TRUSTED, Finding, Scores, Suspicion, add_evidence
from wakegrid.plugins.voltage import voltage_task
from wakegrid.plugins.voltage.echo import Echoes, echoed
from wakegrid.plugins.voltage.sensitivities import in_batches
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    Network,
    droop_setpoint,
    spare_var,
)

# Ours. The tolerances are wide, because a false alarm stops a healthy DG's learning.
NEIGHBOURS = 4
MOVED_PU = 0.02  # several steps of the coarsest meter, which shows whole volts of 230
FEEDER_TOLERANCE, ISLAND_TOLERANCE_PU = 0.1, 0.02
CHECK, STUCK = 0, 1  # the numbers of the only check, and of its only finding
_FINDINGS = (Finding("voltage_pu", "is frozen, while the neighbours' moves", Response.OUT),)


class Generator(Record):
    rating_va: float
    droop_pu_per_var: float
    tolerance: float  # in the command's unit


class Meter(Record):
    last_pu: float
    still: float  # for how many readings it has not changed


class GeneratorStatus(Portable, Inspector, hooks.ForgetRecent, Reporting):
    """The safe law for a DG that misses its command, or that has a frozen voltage reading."""

    class Options(api.Options):
        follow_tolerance: float | None = Field(None, gt=0)
        """The miss that counts. Left out: 0.1 of the rating on a feeder, 0.02 pu in an island."""
        follow_within_s: float = Field(30, ge=0, le=604_800)
        """How long that miss may last."""

    saved = ("record", "suspicion", "voltage", "then", "echoes")
    added = ("echoes",)
    agent_axes: ClassVar = {"record": -1, "voltage": -1, "then": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        network, count = voltage_task(setup).network, len(setup.agents)
        self._islanded = network.islanded
        usual = ISLAND_TOLERANCE_PU if network.islanded else FEEDER_TOLERANCE
        unit = np.ones(count) if network.islanded else network.rating_va
        tolerance = (options.follow_tolerance or usual) * unit
        self._generators = Generator.array(
            count,
            rating_va=network.rating_va,
            droop_pu_per_var=network.droop_pu_per_var,
            tolerance=tolerance,
        )
        self._timing = following.timing(options.follow_within_s, setup.period_s, count)
        self._neighbours, self._coupling = _coupling(network)
        self._astray = np.zeros(count, dtype=np.bool_)
        self._following, self._meters = Following.array(count), Meter.array(count)
        self.record, self.voltage = field_rows(self._following), field_rows(self._meters)
        self.echoes = Echoes(setup.task.command.neutral)
        self.suspicion = Suspicion(1, _FINDINGS, setup)
        self.forget_recent()
        self.then = np.full((NEIGHBOURS, count), np.nan)  # theirs, when its own last changed

    def inspect(self, step: Step, trip: Trip) -> None:
        suspicion = self.suspicion
        if _check_voltages(
            step.readings,
            self._neighbours,
            self._coupling,
            suspicion.weight,
            self._meters,
            self.then,
            suspicion.score,
            suspicion.finding,
            suspicion.stuck_values,
        ):
            suspicion.act(trip)
        if _check_following(
            step.readings,
            step.previous,
            step.applied,
            step.dropped,
            self._islanded,
            self._generators,
            self._timing,
            self._following,
            self.echoes.sent,
            self.echoes.misfit,
            self._astray,
        ):
            trip(self._astray, Response.SAFE, "the DG is not following its command")

    def forget_recent(self) -> None:
        self.voltage[:] = np.nan

    def report(self, results: Results) -> None:
        self.suspicion.report(results)


def _coupling(network: Network) -> tuple[Ints2, Floats2]:
    """Each DG's neighbours, and the share of a change at their buses that must reach its own."""
    count = len(network.names)
    neighbours = np.arange(count).repeat(NEIGHBOURS).reshape(count, NEIGHBOURS)  # itself: none
    for agent in range(count):
        adjacent = list(network.graph[agent])[:NEIGHBOURS]
        neighbours[agent, : len(adjacent)] = adjacent
    coupling = np.zeros(neighbours.shape)
    for moved, found in in_batches(network):
        first, slopes = moved[0], found.voltage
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
    meters: Records[Meter],
    then: Floats2,
    score: Floats2,
    finding: Ints2,
    stuck_values: Floats2,
) -> bool:
    """True if a finding stands, or stood before."""
    found = False
    for agent in range(len(neighbours)):
        now, evidence = readings[VOLTAGE, agent], TRUSTED
        found |= finding[CHECK, agent] != TRUSTED
        meters[agent].still = meters[agent].still + 1 if now == meters[agent].last_pu else 0.0
        if meters[agent].still == 1:
            for place in range(neighbours.shape[1]):
                then[place, agent] = meters[neighbours[agent, place]].last_pu
        elif meters[agent].still and _must_have_moved(agent, readings, neighbours, coupling, then):
            evidence = STUCK
        if not math.isnan(now):
            add_evidence(
                Scores(score, finding, stuck_values, weight), CHECK, agent, evidence, now, now, 1.0
            )
    for agent in range(len(neighbours)):
        meters[agent].last_pu = readings[VOLTAGE, agent]
        if finding[CHECK, agent] != TRUSTED:
            readings[VOLTAGE, agent], found = math.nan, True
    return found


@in_place
def _check_following(
    readings: Floats2,
    previous: Floats,
    applied: Bools,
    dropped: Bools,
    islanded: bool,
    generators: Records[Generator],
    timing: Records[Timing],
    records: Records[Following],
    sent: Floats2,
    misfit: Floats2,
    astray: Bools,
) -> bool:
    """An island's DG shows its set-point through its droop. A feeder's gives what it can spare."""
    found = False
    for agent in range(len(astray)):
        given, tolerance = readings[REACTIVE, agent], generators[agent].tolerance
        if islanded:
            given = droop_setpoint(
                readings[SOURCE, agent], generators[agent].droop_pu_per_var, given
            )
        command = echoed(sent[agent], misfit[agent], previous[agent], given, tolerance)
        asked, gap = command - 1, given - command
        if not islanded:
            spare = spare_var(generators[agent].rating_va, readings[ACTIVE, agent])
            asked = min(max(command, -spare), spare)
            gap = min(abs(given - asked), abs(gap))
        gap = known_gap(abs(gap) / tolerance, applied[agent], dropped[agent])
        astray[agent] = is_not_following(
            records[agent], timing[agent], gap, asked / tolerance, True
        )
        found |= astray[agent]
    return found
