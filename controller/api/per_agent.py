"""A learner written for one agent, of which the core runs one per device."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from wakegrid.controller.api.change import Change
from wakegrid.controller.api.options import Options
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation
from wakegrid.controller.numerics.arrays import Floats, Ints, State
from wakegrid.controller.numerics.graph import Rewards


class Experience(NamedTuple):
    """What one agent sees at a decision."""

    state: int
    context: int
    features: list[float]  # in the order of the task's `spaces.features`
    reward: float  # summed over the agents within the class's `hops`
    action: int  # the one really applied
    setpoint: float  # the one really in force
    valid: bool  # False: do not learn from this reward


class _Team:
    agent: Any

    def __init__(self, options: Options, setup: Setup) -> None:
        self._rewards = Rewards(getattr(self.agent, "hops", 0))
        own = setup.own
        self._own = np.flatnonzero(own)
        self._generators = [setup.rng(f"agent/{name}") for name in compress(setup.agents, own)]
        self.agents = [self.agent(options, setup, rng) for rng in self._generators]
        self._acts: list[Callable[[Experience], Any]] = [each.act for each in self.agents]
        self._decisions = np.zeros(len(own), np.int64 if self.actions == "discrete" else float)

    actions = "discrete"

    def act(self, seen: Observation) -> Ints | Floats:
        reward, own = self._rewards.of(seen.reward, seen.graph), self._own
        columns = (
            seen.state,
            seen.raw.T,
            reward,
            seen.action,
            seen.setpoint,
            seen.valid & np.isfinite(reward),
        )
        state, *rest = (each[own].tolist() for each in columns)
        experiences = map(Experience, state, [seen.context] * len(own), *rest)
        self._decisions[own] = [
            act(each) for act, each in zip(self._acts, experiences, strict=True)
        ]
        return self._decisions

    def state(self) -> State:
        return {
            "agents": {
                str(index): each.state()
                for index, each in zip(self._own, self.agents, strict=True)
                if hasattr(each, "restore")
            },
            "generators": [rng.bit_generator.state for rng in self._generators],
        }

    def inherit(self, state: State) -> None:
        for index, each in zip(self._own, self.agents, strict=True):
            if hasattr(each, "restore"):
                each.restore(state["agents"][str(index)])

    def carry_over(self, state: State, change: Change) -> None:
        """An agent's own state is a black box, which holds only if its numbers mean the same."""
        if change.before != change.now:
            raise ValueError("its states have another meaning")
        for before, each in zip(change.agents[self._own], self.agents, strict=True):
            if str(before) in state["agents"]:
                each.restore(state["agents"][str(before)])

    def restore(self, state: State) -> None:
        self.inherit(state)
        for rng, saved in zip(self._generators, state["generators"], strict=True):
            rng.bit_generator.state = saved


def per_agent(agent: type) -> type:
    """Turn a class for one agent into a learner.

    The class is built as `Agent(options, setup, rng)` and has `act(experience)`, which returns one
    action. It may set `Options`, `actions` and `hops`, and subclass `Saved` to be checkpointed.
    """
    shared = {name: getattr(agent, name) for name in ("Options", "actions") if hasattr(agent, name)}
    return type(agent.__name__, (_Team,), {"agent": agent, "__doc__": agent.__doc__, **shared})
