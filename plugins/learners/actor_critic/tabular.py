"""The tabular form, as published: a Q table over each k-hop neighbourhood's states and actions.

One change: an agent's gradient is averaged over its own action exactly, instead of sampled. That
has the same expectation and far less noise.
"""

import math

import networkx as nx
import numpy as np

from wakegrid.controller import Change, Observation, Saved, Setup, within_hops
from wakegrid.controller.api.change import renumbered
from wakegrid.controller.api.saved import require_indices
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, Ints, State, Streams
from wakegrid.controller.numerics import choose, kernel, uniform
from wakegrid.plugins.learners.actor_critic.options import ActorCriticOptions

MAX_ENTRIES = 25_000_000  # 400 MB
STEP_SIZE = 30.0  # ours, as the warm-up is; benchmarks/line_of_eight.py measures both
WARM_UP_STEPS = (10_000, 300_000)  # the critics learn alone for four steps an entry, within these


class Tabular(Saved):
    saved = ("logits", "gradient", "table", "cells", "actions", "visits", "time")

    def __init__(
        self, options: ActorCriticOptions, hops: int, graph: nx.Graph, setup: Setup
    ) -> None:
        spaces, count = setup.task.spaces, len(graph)
        self._near = within_hops(graph, hops)
        pairs = spaces.states * spaces.actions
        sizes = [pairs ** int(size) for size in np.diff(self._near.starts)]
        if sum(sizes) > MAX_ENTRIES:
            raise ValueError(
                f"a tabular critic over {hops} hops needs 1e{math.log10(sum(sizes)):.0f} "
                f"entries, and the limit is {MAX_ENTRIES:,}; use `critic: linear`"
            )
        self._offsets = np.cumsum([0, *sizes])
        # For each member of a neighbourhood: its weight in that table, and ours in its table.
        near = [self._near[agent] for agent in range(count)]
        self._strides = pairs ** np.concatenate([np.arange(len(each)) for each in near])
        ours = [near[other].searchsorted(agent) for agent in range(count) for other in near[agent]]
        self._our_strides = pairs ** np.array(ours)
        self._options, self._episodic = options, setup.episode_steps is not None
        self._batch = setup.episode_steps or options.batch_steps
        self.logits = np.zeros((count, spaces.states, spaces.actions))
        self.gradient, self.visits = np.zeros_like(self.logits), np.zeros((count, spaces.states))
        self._values, self._tries = self.table = np.zeros((2, sum(sizes)))
        self.cells, self.actions = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
        self._policy = np.zeros((count, spaces.actions))
        # A softmax that follows the critics' first noise does not come back.
        self.time, self._warm_up = 0, np.clip(4 * max(sizes), *WARM_UP_STEPS)

    @staticmethod
    def carried(state: State, change: Change) -> State:
        """The policies, for an edited site. The critics' tables have another shape there."""
        logits, visits = (
            renumbered(change.by_agent(state[name], 0.0, axis=0), change.states, 0.0, 1)
            for name in ("logits", "visits")
        )
        return {"logits": renumbered(logits, change.actions, 0.0, 2), "visits": visits}

    def restore(self, state: State) -> None:
        super().restore(state)
        require_indices("a cell of the critic", self.cells, self.table.shape[1])

    def act(self, seen: Observation, streams: Streams, *, follows: bool) -> Ints:
        options, (batches, within) = self._options, divmod(self.time, self._batch)
        weight = 1 / (self._batch * (1 - options.discount))
        if self._episodic:
            weight = options.discount**within
        _step(
            follows,
            options.discount,
            options.critic_rate,
            weight,
            seen.state,
            seen.reward,
            seen.valid,
            self._near.starts,
            self._near.members,
            self._strides,
            self._our_strides,
            self._offsets,
            self._values,
            self._tries,
            self.cells,
            self.logits,
            self.gradient,
            self.visits,
            self._policy,
            streams,
            self.actions,
        )
        self.time += 1
        if within + 1 == self._batch:
            step_size = STEP_SIZE if options.step_size is None else options.step_size
            if self.time > self._warm_up:
                self.logits += step_size / math.sqrt(batches + 1) * self.gradient
            self.gradient[:] = 0
        return self.actions


@kernel
def _step(
    follows: bool,
    discount: float,
    rate: float,
    weight: float,
    state: Ints,
    reward: Floats,
    valid: Bools,
    starts: Ints,
    members: Ints,
    strides: Ints,
    our_strides: Ints,
    offsets: Ints,
    values: Floats,
    tries: Floats,
    cells: Ints,
    logits: Floats3,
    gradient: Floats3,
    visits: Floats2,
    policy: Floats2,
    streams: Streams,
    actions: Ints,
) -> None:
    count, choices = policy.shape
    for agent in range(count):
        own, total = logits[agent, state[agent]], 0.0
        highest = own.max()
        for action in range(choices):
            policy[agent, action] = math.exp(own[action] - highest)
            total += policy[agent, action]
        for action in range(choices):
            policy[agent, action] /= total
        actions[agent] = choose(policy[agent], uniform(streams, agent))
        visits[agent, state[agent]] += valid[agent]
    for agent in range(count):  # the TD update of the truncated Q function
        cell = offsets[agent]
        for place in range(starts[agent], starts[agent + 1]):
            cell += strides[place] * (state[members[place]] * choices + actions[members[place]])
        if follows and valid[agent] and not math.isnan(reward[agent]):
            last = cells[agent]
            tries[last] += 1
            error = reward[agent] + discount * values[cell] - values[last]
            values[last] += max(rate, 1 / tries[last]) * error
        cells[agent] = cell
    for agent in range(count):  # the truncated policy gradient
        if not (valid[agent] or weight == 1):  # an episode's first step has no reward, but counts
            continue
        for action in range(choices):
            value = 0.0
            for place in range(starts[agent], starts[agent + 1]):
                taken = cells[members[place]]
                instead = taken + our_strides[place] * (action - actions[agent])
                if tries[taken] and tries[instead]:  # an untried entry says nothing
                    value += values[instead] - values[taken]
            pull = weight * policy[agent, action] * value / count
            gradient[agent, state[agent], action] += pull
            for other in range(choices):
                gradient[agent, state[agent], other] -= pull * policy[agent, other]
