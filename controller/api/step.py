"""The data that flows around the loop. Arrays have one entry per agent; NaN means missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Floats3, Ints

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Signal:
    """Something a task reads. A value outside `low` to `high` is implausible."""

    name: str
    unit: str
    low: float | Floats = -inf
    high: float | Floats = inf
    optional: bool = False

    def screen(self, values: np.ndarray) -> None:
        """Make implausible values missing, in place. The last axis is the agents."""
        values[(values < self.low) | (values > self.high)] = np.nan


@dataclass(frozen=True)
class Command:
    """What a task writes, with the limits that the core enforces on it."""

    name: str
    unit: str
    low: Floats
    high: Floats
    rate_per_s: Floats
    neutral: Floats


@dataclass(frozen=True)
class Spaces:
    """The shape of what a task offers to learners."""

    features: tuple[str, ...]  # the rows of Observation.raw
    states: int  # Observation.state is in range(states)
    actions: int  # a discrete action is in range(actions)
    stay: int | None = None  # the action that leaves the set-point where it is, if there is one
    try_first: tuple[tuple[int, int], ...] = ()  # (state, action) pairs to explore before others
    scales: tuple[
        float, ...
    ] = ()  # each feature's usual size, if not 1; inf hides it from a policy


class Response(IntEnum):
    """What a guard asks for. An agent that is not OK learns nothing; the highest value wins."""

    OK = 0
    HOLD = 1  # repeat the last command
    SAFE = 2  # follow the task's safe law
    OUT = 3  # the safe law, and neighbours leave this agent out of their rewards


class Step:
    """One cycle. The loop reuses this object and its arrays, so copy whatever you keep."""

    __slots__ = (
        "agents",
        "applied",
        "command",
        "dropped",
        "index",
        "moved",
        "previous",
        "readings",
        "reasons",
        "response",
        "signals",
        "suspended_by",
        "time_s",
        "tracking",
        "wanted",
    )

    def __init__(self, agents: Sequence[str], signals: Sequence[str]) -> None:
        count = len(agents)
        self.agents = tuple(agents)
        self.signals = tuple(signals)
        self.index = 0
        self.time_s = 0.0
        self.readings: Floats2 = np.full((len(signals), count), np.nan)
        self.previous: Floats = np.zeros(count)  # the set-point that the device is known to hold
        self.applied: Bools = np.zeros(count, dtype=np.bool_)  # did the last command arrive?
        self.dropped: Bools = np.zeros(count, dtype=np.bool_)  # it did, and the device has lost it
        self.moved: Floats = np.zeros(count)  # how far it moved the device
        self.command: Floats = np.zeros(count)
        self.wanted: Floats = np.zeros(count)  # the command before a response replaced it
        self.tracking: Floats = np.zeros(count)  # a converter's own move, which limiters may cut
        self.response: Ints = np.zeros(count, dtype=np.int64)  # a Response each
        self.reasons: dict[int, str] = {}  # by agent, where the response is not OK
        self.suspended_by: frozenset[str] = frozenset()  # such as "advisor.toggle"

    def __getitem__(self, signal: str) -> Floats:
        """One signal's readings: `step["power_w"]`."""
        return self.readings[self.signals.index(signal)]


class Observation:
    """What a task shows its learners at a decision. Reused, like `Step`."""

    __slots__ = ("action", "context", "graph", "raw", "reward", "setpoint", "state", "valid")

    def __init__(self, agents: int, spaces: Spaces, graph: "nx.Graph") -> None:
        self.raw: Floats2 = np.zeros((len(spaces.features), agents))
        self.state: Ints = np.zeros(agents, dtype=np.int64)  # the binned local state
        self.context = 0  # the binned state that all agents share, such as the free-stream wind
        self.graph = graph  # nodes 0 to agents - 1; the same object while the context lasts
        self.reward: Floats = np.full(agents, np.nan)  # local, for the last action
        self.action: Ints = np.zeros(agents, dtype=np.int64)  # the action really applied
        self.setpoint: Floats = np.zeros(agents)  # the set-point really in force
        self.valid: Bools = np.zeros(agents, dtype=np.bool_)  # may the agent learn from this?


@dataclass(frozen=True)
class Block:
    """Consecutive finished steps, as arrays of steps by agents, for a task's figures."""

    first: int
    signals: tuple[str, ...]
    time_s: Floats
    readings: Floats3
    commands: Floats2
    moves: Floats2 | None = None  # on devices: how far each command that arrived moved its device

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, signal: str) -> Floats2:
        return self.readings[:, self.signals.index(signal)]


@dataclass(frozen=True)
class Advice:
    """An advisor's word between two steps."""

    prior: object = None  # handed to the learner's `adopt`, with `version`
    version: int = 0
    suspend: bool | None = (
        None  # True: every agent follows the safe law, until this advisor's False
    )
