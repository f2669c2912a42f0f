"""The data that flows around the loop. Arrays have one entry per agent; NaN means missing."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from typing import TYPE_CHECKING, Self

import numpy as np

from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, Ints
from wakegrid.controller.errors import suggest

if TYPE_CHECKING:
    import networkx as nx

UNNAMED = ""  # in `suspended_by`: Wakegrid 0.1 did not save which advisor had suspended control


class UnknownName(ValueError):
    """A part asked for a signal or a feature that this site does not have."""


def place_of(name: str, names: Sequence[str], what: str) -> int:
    try:
        return names.index(name)
    except ValueError:
        raise UnknownName(f"this site has no {what} '{name}'; {suggest(name, names)}") from None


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
    scales: tuple[float, ...] = ()  # each feature's usual size; inf hides it from a policy
    shared: tuple[str, ...] = ()  # the features that are the same for every agent


class Response(IntEnum):
    """What a guard asks for. An agent that is not OK learns nothing; the highest value wins."""

    OK = 0
    HOLD = 1  # repeat the last command
    SAFE = 2  # follow the task's safe law
    OUT = 3  # the safe law, and neighbours leave this agent out of their rewards


class _Reused:
    __slots__: tuple[str, ...] = ()

    def copy(self) -> Self:
        """With arrays of its own."""
        other = copy.copy(self)
        for name in self.__slots__:
            if isinstance(value := getattr(self, name), np.ndarray | dict):
                setattr(other, name, value.copy())
        return other


class Step(_Reused):
    """One cycle. The loop reuses this object and its arrays, so copy whatever you keep."""

    __slots__ = (
        *("agents", "signals", "index", "time_s", "readings", "previous", "applied", "dropped"),
        *("moved", "command", "wanted", "tracking", "response", "reasons", "suspended_by"),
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
        self.suspended_by: frozenset[str] = frozenset()  # each is "advisor." and its kind

    def __getitem__(self, signal: str) -> Floats:
        """One signal's readings: `step["power_w"]`."""
        return self.readings[place_of(signal, self.signals, "signal")]


class Observation(_Reused):
    """What a task shows its learners at a decision. Reused, like `Step`."""

    __slots__ = (
        *("features", "raw", "state", "context", "graph", "reward", "action", "setpoint", "valid"),
        *("readings", "consensus"),
    )

    def __init__(self, agents: int, spaces: Spaces, graph: nx.Graph) -> None:
        self.features = spaces.features
        self.raw: Floats2 = np.zeros((len(spaces.features), agents))
        self.state: Ints = np.zeros(agents, dtype=np.int64)  # the binned local state
        self.context = 0  # the binned state that all agents share, such as the weather
        self.graph = graph  # nodes 0 to agents - 1; the same object while the context lasts
        self.reward: Floats = np.full(agents, np.nan)  # local, for the last action
        self.action: Ints = np.zeros(agents, dtype=np.int64)  # the action really applied
        self.setpoint: Floats = np.zeros(agents)  # the set-point really in force
        self.valid: Bools = np.zeros(agents, dtype=np.bool_)  # may the agent learn from this?
        self.readings: Floats2 = np.zeros((0, agents))  # signals by agents, if the task shows them
        self.consensus: Floats = np.zeros(0)  # what the learner's hook of that name returned

    def __getitem__(self, feature: str) -> Floats:
        """One feature's row of `raw`: `observation["relative_power"]`."""
        return self.raw[place_of(feature, self.features, "feature")]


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
        return self.readings[:, place_of(signal, self.signals, "signal")]


@dataclass(frozen=True)
class Advice:
    """An advisor's word between two steps."""

    prior: object = None  # handed to the learner's `adopt`, with `version`
    version: int = 0
    suspend: bool | None = None  # True: every agent follows the safe law, until a False
