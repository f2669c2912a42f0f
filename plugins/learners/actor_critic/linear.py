"""The form that scales: linear critics, and policies over ordered actions.

Policy. Agent i picks action a with softmax weight exp(−(a − μ)² / 2σ²), where μ is linear in its
own features and their means over its neighbours. σ narrows on a schedule.

Critic. Agent j learns, by normalised TD(0), a value that is linear in its features, their squares,
its last reward, and the means of these over its neighbours. Its TD error is a sample of its Q
function less that value.

Actor. The truncated gradient is the policy's score times the sum of the TD errors within k hops.
It is whitened by the features' covariance, which makes it the natural gradient, and divided by the
errors' spread, so that one step size suits any scale of reward.
"""

import math

import networkx as nx
import numpy as np

from wakegrid.controller import Change, Observation, Saved, Setup, within_hops
from wakegrid.controller.api.change import renumbered
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, Ints, State, Streams
from wakegrid.controller.numerics import (
    Record,
    Records,
    choose,
    field_rows,
    inline,
    kernel,
    uniform,
)
from wakegrid.plugins.learners.actor_critic.options import ActorCriticOptions

# The paper has no linear form. These are ours, and benchmarks/microgrid.py measures them.
STEP_SIZE = 0.25  # of the range of actions, at a correlation of 1 between action and TD error
NARROWING_BATCHES = 400  # over which the excess width falls by a factor of e
MEMORY = 0.99  # of the covariances and spreads, per batch
LATCHED_BATCHES = 10  # in a row, before a policy that has stopped exploring starts over
RIDGE = 0.05  # added to the covariance, so that a feature that never varies takes no large step
OUTLIER = 3.0  # root mean squares: a larger TD error or scaled feature counts as this


class AgentNotes(Record):
    """One agent's scalars. Checkpoints rely on their order."""

    score: float  # of the last action: its distance from the policy's mean
    error: float  # the last TD error
    count: float  # this and the two sums of squares fade by MEMORY
    error_squares: float
    score_squares: float
    reward_size: float
    batches: float
    fresh: float  # valid steps in this batch
    earned: float  # in this batch
    certain: float  # steps of this batch in which the policy had no doubt
    usual: float  # the mean reward of earlier batches
    scatter: float  # and its mean deviation
    latched: float  # batches in a row that were certain, and far below usual
    width: float  # σ


class Linear(Saved):
    saved = (
        *("weights", "gradient", "covariance", "critic", "basis"),
        *("features", "notes", "visits", "time"),
    )

    def __init__(
        self, options: ActorCriticOptions, hops: int, graph: nx.Graph, setup: Setup
    ) -> None:
        spaces, count = setup.task.spaces, len(graph)
        self._options, self._choices = options, spaces.actions
        self._near, self._adjacent = within_hops(graph, hops), within_hops(graph, min(hops, 1))
        self._batch = setup.episode_steps or options.batch_steps
        self._scales = 1 / np.array(spaces.scales or [1.0] * len(spaces.features), dtype=float)
        size = len(self._scales) + 1
        self.weights, self.gradient, self.features = np.zeros((3, count, 2 * size - 1))
        self.covariance = np.zeros((count, 2 * size - 1, 2 * size - 1))
        self.critic, self.basis = np.zeros((2, count, 4 * size - 1))
        self._own, self._next = np.zeros((count, 2 * size - 1)), np.zeros(4 * size - 1)
        self._notes, self.visits = AgentNotes.array(count), np.zeros((count, spaces.states))
        self.notes = field_rows(self._notes).T
        self._policy, self._actions = np.zeros(spaces.actions), np.zeros(count, dtype=np.int64)
        self.time = 0
        self._narrow()

    @staticmethod
    def carried(state: State, change: Change) -> State:
        """The same policies and critics, in the units of an edited site."""
        found = {
            name: value if name == "time" else change.by_agent(value, 0.0, axis=0)
            for name, value in state.items()
        }
        before, now = np.array(change.before.actions), np.array(change.now.actions)
        units = np.divide(change.now.units, change.before.units)
        spacing, shift = now[1] - now[0], before.mean() - now.mean()
        found["weights"] *= np.r_[units, units, 1.0] * (before[1] - before[0]) / spacing
        found["weights"][change.agents >= 0, -1] += shift / spacing
        terms = np.r_[units, units**2, 1.0]
        found["critic"] *= np.r_[terms, terms, 1.0]
        found["visits"] = renumbered(found["visits"], change.states, 0.0, 1)
        return found

    def act(self, seen: Observation, streams: Streams, *, follows: bool) -> Ints:
        options, adjacent = self._options, self._adjacent
        _criticise(
            follows,
            options.discount,
            options.critic_rate,
            seen.raw,
            self._scales,
            seen.reward * seen.valid,
            seen.valid,
            adjacent.starts,
            adjacent.members,
            self._own,
            self._next,
            self.basis,
            self.critic,
            self._notes,
        )
        _accumulate(
            seen.valid,
            seen.state,
            seen.reward,
            self._near.starts,
            self._near.members,
            self.features,
            self._notes,
            self.gradient,
            self.covariance,
            self.visits,
        )
        self.time += 1
        if self.time % self._batch == 0:
            self._improve()
        _act(
            self.basis,
            self.weights,
            self.features,
            self._notes,
            self._policy,
            streams,
            self._actions,
        )
        return self._actions

    def _improve(self) -> None:
        notes, step_size = self._notes, self._options.step_size
        squares = notes["error_squares"] * notes["score_squares"]
        ready = np.flatnonzero((notes["fresh"] > 0) & (squares > 0))
        count, ridge = notes["count"][ready], RIDGE * np.eye(self.weights.shape[1])
        covariance = self.covariance[ready] / count[:, None, None] + ridge
        pull = self.gradient[ready] / (np.sqrt(squares[ready]) / count)[:, None]
        natural = np.linalg.solve(covariance, pull[:, :, None] / self._batch)[:, :, 0]
        step = (STEP_SIZE if step_size is None else step_size) * self._choices
        self.weights[ready] += (step / np.sqrt(notes["batches"][ready] + 1))[:, None] * natural
        notes["batches"][ready] += notes["fresh"][ready] / self._batch
        for fading in (notes["count"], notes["error_squares"], notes["score_squares"]):
            fading[ready] *= MEMORY
        self.covariance[ready] *= MEMORY
        self.visits[ready] *= MEMORY
        self._restart_latched(ready)
        self.gradient[:] = notes["fresh"] = notes["earned"] = notes["certain"] = 0
        self._narrow()

    def _restart_latched(self, ready: Ints) -> None:
        """A policy with no doubt has no gradient. If it earns far less than usual, start over."""
        notes, own = self._notes, np.asarray(self._notes)[ready]
        surprise = own["earned"] / own["fresh"] - own["usual"]
        stuck = (own["certain"] == own["fresh"]) & (surprise < -2 * own["scatter"])
        notes["latched"][ready] = stuck * (own["latched"] + 1)
        rate = ~stuck * np.clip(1 / own["batches"], 1 - MEMORY, 1)
        notes["usual"][ready] += rate * surprise
        notes["scatter"][ready] += rate * (np.abs(surprise) - own["scatter"])
        latched = notes["latched"] >= LATCHED_BATCHES
        self.weights[latched] = self.covariance[latched] = self.notes[latched] = 0

    def _narrow(self) -> None:
        final, notes = self._options.final_exploration, self._notes
        excess = max(self._options.exploration * self._choices - final, 0)
        notes["width"] = final + excess * np.exp(-notes["batches"] / NARROWING_BATCHES)


@inline
def _own_terms(
    raw: Floats2, scales: Floats, reward: Floats, notes: Records[AgentNotes], own: Floats2
) -> None:
    """Each agent's scaled features, their squares, and its reward in units of its usual size."""
    size = len(scales)
    for agent in range(len(own)):
        for feature in range(size):
            value = raw[feature, agent] * scales[feature]
            value = math.copysign(OUTLIER, value) if abs(value) > OUTLIER else value
            own[agent, feature], own[agent, size + feature] = value, value * value
        if not math.isnan(reward[agent]):
            usual = notes[agent].reward_size
            notes[agent].reward_size = max(0.9999 * usual, abs(reward[agent]) / 3)
        own[agent, 2 * size] = reward[agent] / (notes[agent].reward_size + 1e-12)


@kernel
def _criticise(
    follows: bool,
    discount: float,
    rate: float,
    raw: Floats2,
    scales: Floats,
    reward: Floats,
    valid: Bools,
    starts: Ints,
    members: Ints,
    own: Floats2,
    new: Floats,
    basis: Floats2,
    critic: Floats2,
    notes: Records[AgentNotes],
) -> None:
    """One TD step for every critic. A missing reward gives a NaN error; an invalid step gives 0."""
    _own_terms(raw, scales, reward, notes, own)
    terms = own.shape[1]
    for agent in range(len(own)):
        heard = 0
        for term in range(terms):
            new[term], new[terms + term] = own[agent, term], 0.0
        for place in range(starts[agent], starts[agent + 1]):
            other = members[place]
            if other != agent and not math.isnan(own[other, 0] + own[other, terms - 1]):
                heard += 1
                for term in range(terms):
                    new[terms + term] += own[other, term]
        for term in range(terms):
            new[terms + term] /= max(heard, 1)
        new[2 * terms] = 1.0
        before = after = norm = 0.0
        for term in range(len(new)):
            before += critic[agent, term] * basis[agent, term]
            after += critic[agent, term] * new[term]
            norm += basis[agent, term] ** 2
        error = reward[agent] + discount * after - before
        if not follows or math.isnan(error) or not valid[agent]:
            error = math.nan if math.isnan(reward[agent]) or not follows else 0.0
        elif norm:
            for term in range(len(new)):
                critic[agent, term] += rate * error / norm * basis[agent, term]
        notes[agent].error = error
        for term in range(len(new)):
            basis[agent, term] = new[term]


@kernel
def _accumulate(
    valid: Bools,
    state: Ints,
    reward: Floats,
    starts: Ints,
    members: Ints,
    features: Floats2,
    notes: Records[AgentNotes],
    gradient: Floats2,
    covariance: Floats3,
    visits: Floats2,
) -> None:
    for agent in range(len(notes)):
        error, score = 0.0, notes[agent].score
        for place in range(starts[agent], starts[agent + 1]):
            error += notes[members[place]].error
        if not valid[agent] or math.isnan(error + score):
            continue
        if notes[agent].count >= 20:
            most = OUTLIER * math.sqrt(notes[agent].error_squares / notes[agent].count)
            error = min(max(error, -most), most) if most else error
        for row in range(features.shape[1]):
            gradient[agent, row] += error * score * features[agent, row]
            for column in range(features.shape[1]):
                covariance[agent, row, column] += features[agent, row] * features[agent, column]
        notes[agent].count += 1
        notes[agent].fresh += 1
        notes[agent].earned += reward[agent]
        notes[agent].error_squares += error * error
        notes[agent].score_squares += score * score + 1e-3  # a policy at its limit has no score
        notes[agent].certain += abs(score) < 1e-3
        visits[agent, state[agent]] += 1


@kernel
def _act(
    basis: Floats2,
    weights: Floats2,
    features: Floats2,
    notes: Records[AgentNotes],
    policy: Floats,
    streams: Streams,
    actions: Ints,
) -> None:
    last, size, terms = len(policy) - 1, weights.shape[1] // 2, basis.shape[1] // 2
    for agent in range(len(basis)):
        centre, width = last / 2, notes[agent].width
        for feature in range(size):
            features[agent, feature] = basis[agent, feature]
            features[agent, size + feature] = basis[agent, terms + feature]
        features[agent, 2 * size] = 1.0
        for feature in range(2 * size + 1):
            centre += weights[agent, feature] * features[agent, feature]
        draw = uniform(streams, agent)
        if math.isnan(centre):  # a guard is in charge of an agent without readings
            actions[agent], notes[agent].score = last // 2, math.nan
            continue
        nearest = min(max(centre, 0.0), last)
        low = max(math.ceil(nearest - 3 * width - 0.5), 0)
        high = min(math.floor(nearest + 3 * width + 0.5), last)
        total = mean = 0.0
        for action in range(low, high + 1):
            weight = math.exp(
                ((nearest - centre) ** 2 - (action - centre) ** 2) / (2 * width * width)
            )
            policy[action - low] = weight
            total += weight
            mean += weight * action
        actions[agent] = low + choose(policy[: high + 1 - low], draw * total)
        notes[agent].score = actions[agent] - mean / total
