"""How an edited site differs from the one that a checkpoint was made on."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from wakegrid.controller.arrays import Ints


@dataclass(frozen=True)
class Meanings:
    """What a task's numbers stand for, under one choice of its options."""

    states: Sequence[Hashable]
    actions: Sequence[float]  # evenly spaced
    units: Sequence[float]  # of each feature, as a learner has it after `Spaces.scales`
    rest: Hashable = None  # the contexts and the reward: if these change, no table holds


@dataclass(frozen=True)
class Change:
    """Each array gives, for every number of today, the one that it had before, or −1."""

    agents_before: Sequence[str]
    agents_now: Sequence[str]
    before: Meanings
    now: Meanings
    moved: bool  # has one of the task's `places` changed?
    period_ratio: float  # the old period over the new

    @property
    def agents(self) -> Ints:
        return _numbers(self.agents_before, self.agents_now)

    @property
    def states(self) -> Ints:
        return _numbers(self.before.states if self.keeps_tables else (), self.now.states)

    @property
    def actions(self) -> Ints:
        return _numbers(self.before.actions, self.now.actions)

    @property
    def keeps_agents(self) -> bool:
        return list(self.agents_before) == list(self.agents_now)

    @property
    def keeps_tables(self) -> bool:
        return self.before.rest == self.now.rest

    @property
    def keeps_numbers(self) -> bool:
        return self.keeps_agents and self.before == self.now

    def by_agent(self, old: np.ndarray, fresh: np.ndarray | float, axis: int = -1) -> np.ndarray:
        """`old` in today's order of agents, with `fresh` for a new one."""
        return renumbered(old, self.agents, fresh, axis)


def renumbered(old: np.ndarray, numbers: Ints, fresh: np.ndarray | float, axis: int) -> np.ndarray:
    shape = [1] * old.ndim
    shape[axis] = -1
    found = np.where((numbers >= 0).reshape(shape), old.take(numbers.clip(0), axis), fresh)
    return found.astype(old.dtype)


def _numbers(before: Sequence[Hashable], now: Sequence[Hashable]) -> Ints:
    known = {each: number for number, each in enumerate(before)}
    return np.array([known.get(each, -1) for each in now], dtype=np.int64)
