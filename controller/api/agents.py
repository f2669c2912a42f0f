"""A learner written for one agent, of which the core runs one per device."""

from collections.abc import Callable, Sequence
from itertools import compress, repeat
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from wakegrid.controller.api import hooks
from wakegrid.controller.api.change import Change
from wakegrid.controller.api.neighbourhoods import Rewards
from wakegrid.controller.api.options import Options
from wakegrid.controller.api.protocols import Learner
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation, place_of
from wakegrid.controller.arrays import Floats, Ints, State


class Neighbours:
    """The other agents within an agent's `hops`. It always shows the present decision."""

    def __init__(self, names: Sequence[str], agents: Ints, read: Callable[[str], Floats]) -> None:
        self.names, self._agents, self._read = [names[agent] for agent in agents], agents, read

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, feature: str) -> Floats:
        """One feature of each, in the order of `names`: `neighbours["relative_power"]`."""
        return self._read(feature)[self._agents]


class Experience(NamedTuple):
    """What one agent sees at a decision."""

    state: int
    context: int
    features: list[float]  # in the order of `feature_names`
    reward: float  # summed over the agents within the class's `hops`
    action: int  # the one really applied
    setpoint: float  # the one really in force
    valid: bool  # False: do not learn from this reward
    feature_names: tuple[str, ...] = ()
    neighbours: Neighbours = Neighbours((), np.zeros(0, np.int64), lambda _: np.zeros(0))

    def feature(self, name: str) -> float:
        return self.features[place_of(name, self.feature_names, "feature")]


class Agent(Protocol):
    def act(self, experience: Experience, /) -> float:
        """One discrete action, or one set-point."""


AgentClass = Callable[[Any, Setup, np.random.Generator], Agent]


class _Team(Learner, hooks.Stateful, hooks.Inherit, hooks.CarryOver):
    agent: ClassVar[AgentClass]
    actions = "discrete"
    hops = 0
    _seen: Observation

    def __init__(self, options: Options, setup: Setup) -> None:
        self._names, self.neighbourhood_hops = setup.agents, self.hops
        self._rewards, self._own = Rewards(self.hops), np.flatnonzero(setup.own)
        self._generators = [setup.rng(f"agent/{name}") for name in compress(self._names, setup.own)]
        self.agents = [type(self).agent(options, setup, rng) for rng in self._generators]
        self._acts = [each.act for each in self.agents]
        numbered = zip(self._own.tolist(), self.agents, strict=True)
        self._stateful = {n: each for n, each in numbered if hooks.offers(each, hooks.Stateful)}
        self._neighbours: dict[object, list[Neighbours]] = {}  # by graph
        self._decisions = np.zeros(len(self._names), int if self.actions == "discrete" else float)

    def act(self, seen: Observation) -> Ints | Floats:
        self._seen, own, graph = seen, self._own, seen.graph
        if graph not in self._neighbours:
            near = self._rewards.neighbourhoods(graph)
            self._neighbours[graph] = [
                Neighbours(self._names, near[n][near[n] != n], lambda feature: self._seen[feature])
                for n in own.tolist()
            ]
        reward = self._rewards.of(seen.reward, graph)
        valid = seen.valid & np.isfinite(reward)
        columns = (seen.state, seen.raw.T, reward, seen.action, seen.setpoint, valid)
        state, *rest = (each[own].tolist() for each in columns)
        rest += [repeat(seen.features), self._neighbours[graph]]
        fields = zip(state, repeat(seen.context), *rest)
        experiences = map(tuple.__new__, repeat(Experience), fields)  # as `_make`, but all in C
        self._decisions[own] = [
            act(each) for act, each in zip(self._acts, experiences, strict=True)
        ]
        return self._decisions

    def state(self) -> State:
        return {
            "agents": {str(number): each.state() for number, each in self._stateful.items()},
            "generators": [rng.bit_generator.state for rng in self._generators],
        }

    def inherit(self, state: State) -> None:
        for number, each in self._stateful.items():
            each.restore(state["agents"][str(number)])

    def carry_over(self, state: State, change: Change) -> None:
        """An agent's own state is a black box, which holds only if its numbers mean the same."""
        if change.before != change.now:
            raise ValueError("its states have another meaning")
        numbers_before = change.agents
        for number, each in self._stateful.items():
            if (before := str(numbers_before[number])) in state["agents"]:
                each.restore(state["agents"][before])

    def restore(self, state: State) -> None:
        self.inherit(state)
        for rng, saved in zip(self._generators, state["generators"], strict=True):
            rng.bit_generator.state = saved


def per_agent(agent: AgentClass) -> type[_Team]:
    """Turn a class for one agent into a learner.

    The class is built as `Agent(options, setup, rng)` and has `act(experience)`, which returns one
    action. It may set `Options`, `actions` and `hops`, and subclass `Saved` to be checkpointed.
    """
    shared = hooks.declared(agent, ("Options", "actions", "hops"))
    return type(agent.__name__, (_Team,), {"agent": agent, "__doc__": agent.__doc__, **shared})
