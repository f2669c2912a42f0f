"""The `adaptive_table` learner: offsets rehearsed in a twin, and corrected on the plant.

Whenever a steering turbine moves, it adds a small probe of random sign. The power of the turbine
and of those in its wake, less what the twin expects, then gives a slope, and with the known
curvature of yaw losses, the distance to the best offset. That evidence is shared across nearby
directions and speeds, and a correction is made only by what exceeds two standard errors.
"""

import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import Change, Learner, Neighbourhoods, Observation, Saved, Setup, hooks
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.saved import require_indices
from wakegrid.controller.arrays import (
    Bools,
    Floats,
    Floats2,
    Floats3,
    Floats4,
    Ints,
    State,
    Streams,
)
from wakegrid.controller.numerics import agent_streams, kernel, uniform, wrapped
from wakegrid.plugins.wind.interface import (
    FREE_DIRECTION,
    FREE_SPEED,
    RELATIVE_POWER,
    OffsetTable,
    steering_task,
)
from wakegrid.plugins.wind.learners.follower import (
    Follower,
    FollowerOptions,
    column_of,
    look_up,
    row_of,
)
from wakegrid.sim_backends.wind.search.offset_table import DIRECTIONS_DEG, SPEED_SHARES, speeds_ms

CURVATURE = 1e-3  # of a neighbourhood's power, in one turbine's per degree squared
STEERING_DEG = 5.0  # a smaller offset is neither probed nor corrected
DOUBT_DEG = 3.0  # how far off the twin's offsets are thought to be, before any evidence
NEAR_DEG, NEAR_SPEED, FAR_WEIGHT = 20.0, 0.3, 0.3  # how evidence is shared
LEARNING_SPEEDS = (3, 4, 5)  # of the table's: clear of cut-in and of rated
SAMPLE_S, REFRESH_S, HALF_LIFE_S = 600.0, 86_400.0, 365 * 86_400.0
PULL, WEIGHT, NOISE = range(3)  # the evidence
PROBE, ROW, COLUMN, HELD_S, USUAL = range(5)  # each turbine's trial under way


@dataclass(frozen=True)
class Prior:
    """Arrays by direction, speed and turbine."""

    offsets_deg: Floats3  # true ones; a command is this less the turbine's vane error
    levels: Floats3  # the powers to expect, in one free-standing turbine's
    vane_deg: Floats
    twin: State  # kept for an advisor that starts from this run


class AdaptiveTable(Saved, Learner, OffsetTable, hooks.Adopt[Prior]):
    """Each turbine follows its own part of a calibrated table, and learns what that lacks."""

    class Options(FollowerOptions):
        probe_deg: float = Field(1, ge=0, le=5)
        """The size of a turbine's probes. With 0 it keeps to the calibrated table."""
        settle_s: float = Field(300, ge=0, le=604_800)
        """How long an offset must stand before the power counts: one time for the whole farm."""

    actions, neighbourhood_hops = "setpoint", 1
    default_advisors = ("twin",)
    fits_the_site = True
    saved = (
        "follower",
        "streams",
        "trial",
        "age_s",
        "evidence",
        "offsets_deg",
        "levels",
        "vane_deg",
        "twin",
        "corrections",
    )

    def __init__(self, options: Options, setup: Setup) -> None:
        self._options, self._limit_deg = options, setup.task.command.high
        speeds, count = speeds_ms(steering_task(setup).farm), len(setup.agents)
        shape = (len(DIRECTIONS_DEG), len(speeds), count)
        self.offsets_deg, self.levels, self.corrections = np.zeros((3, *shape))
        self.vane_deg, self.evidence = np.zeros(count), np.zeros((3, *shape))
        self.twin: State = {}
        self.follower = Follower(options, setup, speeds, np.zeros(shape))
        self.streams = agent_streams(setup.seed, setup.agents)
        self.trial, self.age_s = np.zeros((5, count)), 0.0
        self._command = np.zeros(count)
        self._behind: dict[nx.Graph, Neighbourhoods] = {}

    def act(self, observation: Observation) -> Floats:
        follower, graph = self.follower, observation.graph
        if graph not in self._behind:
            self._behind[graph] = Neighbourhoods.of([[node, *graph[node]] for node in graph])
        behind, period_s = self._behind[graph], follower.decision_s
        _learn(
            observation.raw,
            observation.valid,
            behind.starts,
            behind.members,
            follower.speeds_ms,
            self.levels,
            self.corrections,
            period_s,
            self._options.settle_s,
            self.trial,
            self.evidence,
        )
        self.age_s += period_s
        if self.age_s >= REFRESH_S:
            self.evidence *= 0.5 ** (self.age_s / HALF_LIFE_S)
            self.age_s = 0.0
            self._correct()
        aim = follower.follow(observation)
        _probe(
            aim,
            follower.moved,
            follower.wind,
            follower.speeds_ms,
            self.offsets_deg,
            self._limit_deg,
            self._options.probe_deg,
            self.streams,
            self.trial,
            self._command,
        )
        return self._command

    def adopt(self, prior: Prior) -> None:
        """Evidence is a distance from the twin's offset, so it moves with that offset."""
        shift = np.abs(prior.offsets_deg) - np.abs(self.offsets_deg)
        self.evidence[PULL] -= shift * self.evidence[WEIGHT]
        self.evidence[:, np.abs(prior.offsets_deg - self.offsets_deg) > STEERING_DEG] = 0
        self.offsets_deg[:], self.levels[:] = prior.offsets_deg, prior.levels
        self.vane_deg[:], self.twin = prior.vane_deg, prior.twin
        self._correct()

    def _correct(self) -> None:
        pull, weight = (_shared(self.evidence[row], 1) for row in (PULL, WEIGHT))
        error = np.sqrt(_shared(self.evidence[NOISE], 2)) / (weight + 1e-9)
        distance = pull / (weight + 1e-9)
        supported = np.sign(distance) * np.maximum(np.abs(distance) - 2 * error, 0)
        shrunk = supported * DOUBT_DEG**2 / (DOUBT_DEG**2 + error**2)
        size = np.abs(self.offsets_deg)
        self.corrections[:] = np.maximum(shrunk * np.clip(size / STEERING_DEG - 1, 0, 1), -size)
        self._deploy()

    def _deploy(self) -> None:
        commands = self.offsets_deg + np.sign(self.offsets_deg) * self.corrections - self.vane_deg
        self.follower.table[:] = commands.clip(-self._limit_deg, self._limit_deg)
        self.follower.table[:, [0, -1]] = 0

    def restore(self, state: State) -> None:
        super().restore(state)
        for row, size in zip((ROW, COLUMN), self.levels.shape, strict=False):
            require_indices("a probe's wind", self.trial[row], size)
        self._deploy()

    def inherit(self, state: State) -> None:
        """Take another run's prior and evidence, and keep this run's wind and random streams."""
        own = self.state()
        self.restore(state | {name: own[name] for name in ("follower", "streams", "trial")})

    def forget_recent(self) -> None:
        self.follower.forget_recent()
        self.trial[[PROBE, HELD_S]] = 0.0

    def carry_over(self, state: State, change: Change) -> None:
        """The twin rehearses the offsets again, if the farm has changed."""
        kept = ["evidence", "corrections", "offsets_deg", "levels", "vane_deg", "streams"]
        found = {name: change.by_agent(state[name], getattr(self, name)) for name in kept}
        if change.moved:
            found["offsets_deg"] *= 0
        self.restore(self.state() | found | {"age_s": state["age_s"], "twin": state["twin"]})

    def offset_table(self) -> Floats2:
        return self.follower.rows()

    def report(self, results: Results) -> None:
        steering = np.abs(self.offsets_deg) > STEERING_DEG
        size = np.abs(self.corrections[steering]).mean() if steering.any() else 0.0
        results.figures["mean_correction_deg"] = size


def _shared(evidence: Floats3, power: int) -> Floats3:
    apart = wrapped(DIRECTIONS_DEG[:, None] - DIRECTIONS_DEG)
    by_direction = FAR_WEIGHT + (1 - FAR_WEIGHT) * np.exp(-0.5 * (apart / NEAR_DEG) ** 2)
    by_speed = np.exp(-0.5 * ((SPEED_SHARES[:, None] - SPEED_SHARES) / NEAR_SPEED) ** 2)
    return by_speed**power @ np.tensordot(by_direction**power, evidence, 1)


@kernel
def _learn(
    raw: Floats2,
    valid: Bools,
    starts: Ints,
    members: Ints,
    speeds_ms: Floats,
    levels: Floats3,
    corrections: Floats3,
    period_s: float,
    settle_s: float,
    trial: Floats2,
    evidence: Floats4,
) -> None:
    direction, speed = raw[FREE_DIRECTION, 0], raw[FREE_SPEED, 0]
    share = min(period_s / SAMPLE_S, 1.0)
    for turbine in range(len(valid)):
        known = valid[turbine] and not math.isnan(direction + speed)
        trial[HELD_S, turbine] = trial[HELD_S, turbine] + period_s if known else 0.0
        probe = trial[PROBE, turbine]
        if not (known and probe and trial[HELD_S, turbine] >= settle_s):
            continue
        surprise = -trial[USUAL, turbine]
        for other in members[starts[turbine] : starts[turbine + 1]]:
            surprise += raw[RELATIVE_POWER, other] - look_up(
                levels, direction, column_of(speeds_ms, speed), other
            )
        if math.isnan(surprise):
            continue
        surprise = min(max(surprise, -0.6), 0.6)  # a neighbour's stop says nothing of the probe
        trial[USUAL, turbine] += 0.05 * share * surprise
        row, column = int(trial[ROW, turbine]), int(trial[COLUMN, turbine])
        pull = probe * surprise / CURVATURE
        evidence[PULL, row, column, turbine] += share * (
            pull + probe**2 * corrections[row, column, turbine]
        )
        evidence[WEIGHT, row, column, turbine] += share * probe**2
        evidence[NOISE, row, column, turbine] += share * pull**2


@kernel
def _probe(
    aim: Floats,
    moved: Bools,
    wind: Floats,
    speeds_ms: Floats,
    offsets_deg: Floats3,
    limit_deg: Floats,
    size_deg: float,
    streams: Streams,
    trial: Floats2,
    command: Floats,
) -> None:
    """A probe is drawn only with a move, so it starts no motor. Positive is further from zero."""
    for turbine in range(len(aim)):
        draw = uniform(streams, turbine)
        if moved[turbine]:
            row, (below, share) = row_of(offsets_deg, wind[0]), column_of(speeds_ms, wind[1])
            column = below + (share > 0.5)
            probes = (
                column in LEARNING_SPEEDS
                and offsets_deg[row, column, turbine] * aim[turbine] > STEERING_DEG**2
                and abs(aim[turbine]) + size_deg <= limit_deg[turbine]
            )
            trial[PROBE, turbine] = probes * (size_deg if draw < 0.5 else -size_deg)
            trial[ROW, turbine], trial[COLUMN, turbine], trial[HELD_S, turbine] = row, column, 0.0
        command[turbine] = aim[turbine] + math.copysign(1.0, aim[turbine]) * trial[PROBE, turbine]
