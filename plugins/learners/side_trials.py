"""Chooses the side of neutral on which each Q-learner starts to climb.

In a new context, every agent goes a little way to the side that the task thinks likely, and then as
far to the other. All move at once, because the agents of a row gain only on the same side. An agent
changes its side if its neighbourhood did clearly better on the other.
"""

import math
from dataclasses import dataclass

import numpy as np

from wakegrid.controller import Change, Floats, Floats2, Ints, Neighbourhoods, Observation, State
from wakegrid.controller.api.saved import require_indices
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.task_parts.sides import HasSides

SAMPLES = 5  # decisions on each side
STANDARD_ERRORS = 2.0  # by which the other side must be better
LIKELY, OTHER = range(2)  # the halves of a trial


class Evidence(Record):
    """One agent's, in one context."""

    contested: float  # 1 if the other side is tried too
    likely_samples: float
    likely_mean: float
    other_samples: float
    other_mean: float
    squares: float  # of the samples' distances from their side's mean


@dataclass
class Trial:
    decisions: int  # so far
    sides: Ints
    evidence: Records[Evidence]


class SideTrials:
    def __init__(self, task: HasSides, agents: int, stay: int) -> None:
        self._task, self._agents, self._stay = task, agents, stay
        self._half = 2 * task.sides.depth + SAMPLES  # decisions: to cross over, and to stand
        self._trials: dict[int, Trial] = {}  # by context

    def chosen(self, context: int) -> Ints | None:
        """Each agent's side, or None until the trial is over."""
        trial = self._trials.get(context)
        return trial.sides if trial and trial.decisions > 2 * self._half else None

    def step(self, seen: Observation, near: Neighbourhoods, actions: Ints) -> None:
        if seen.context not in self._trials:
            likely, contested = self._task.likely_sides(seen)
            evidence = Evidence.array(self._agents, contested=contested)
            self._trials[seen.context] = Trial(0, likely, evidence)
        trial, sides = self._trials[seen.context], self._task.sides
        merits = _summed(seen[sides.merit], near)
        half, place = divmod(trial.decisions - 1, self._half)  # of the last decision
        if trial.decisions and place >= self._half - SAMPLES:
            there = seen.valid & (seen.state == self._aims(trial, half))
            _weigh(np.where(there, merits, np.nan), half, trial.evidence)
        half, trial.decisions = trial.decisions // self._half, trial.decisions + 1
        if half > OTHER:
            _choose(trial.evidence, trial.sides)
        moves = np.sign(self._aims(trial, half) - seen.state)
        actions[:] = self._stay + moves * ~np.isnan(merits)  # no exploring while blind

    def _aims(self, trial: Trial, half: int) -> Ints:
        sides = trial.sides
        if half == OTHER:
            sides = np.where(trial.evidence["contested"], -sides, sides)
        return self._task.sides.neutral + self._task.sides.depth * sides

    def first_values(self, side: int, shape: tuple[int, int], optimism: float) -> Floats2:
        """Q values by state and action that lead from the trial's end to `side`."""
        values, sides = np.zeros(shape), self._task.sides
        states = sides.neutral + side * np.arange(-sides.depth, sides.depth)
        values[states, self._stay + side] = optimism
        return values

    def state(self) -> State:
        trials = self._trials.values()
        return {
            "contexts": list(self._trials),
            "decisions": [each.decisions for each in trials],
            "sides": np.array([each.sides for each in trials], dtype=np.int64),
            "evidence": np.array([field_rows(each.evidence) for each in trials]),
        }

    def restore(self, state: State) -> None:
        sides, evidence = _by_context(state, self._agents)
        require_indices("a side", sides + 1, 3)
        self._trials = {}
        saved = zip(state["contexts"], state["decisions"], sides, evidence, strict=True)
        for context, decisions, own_sides, rows in saved:
            trial = self._trials[context] = Trial(decisions, own_sides, Evidence.array(len(rows.T)))
            field_rows(trial.evidence)[:] = rows

    def assume_positive(self, contexts: list[int]) -> None:
        """For a checkpoint from before there were trials, when every agent began on that side."""
        done, count = 2 * self._half + 1, self._agents
        self._trials = {
            each: Trial(done, np.ones(count, dtype=np.int64), Evidence.array(count))
            for each in contexts
        }


def carried(state: State, change: Change) -> State:
    """`SideTrials.state`, in the edited site's order of agents. A new agent has no side."""
    sides, evidence = _by_context(state, len(change.agents_before))
    return state | {"sides": change.by_agent(sides, 0), "evidence": change.by_agent(evidence, 0.0)}


def _by_context(state: State, agents: int) -> tuple[np.ndarray, np.ndarray]:
    sides = state["sides"].astype(np.int64).reshape(-1, agents)
    return sides, state["evidence"].reshape(-1, len(Evidence.__annotations__), agents)


def _summed(merits: Floats, near: Neighbourhoods) -> Floats:
    """With no members, every agent's neighbourhood is the whole site."""
    if not len(near.members):
        return np.full(len(merits), merits.sum())
    return np.add.reduceat(merits[near.members], near.starts[:-1])


@inline
def _with_sample(merit: float, samples: float, mean: float, own: Evidence) -> tuple[float, float]:
    """Welford's update."""
    moved = mean + (merit - mean) / (samples + 1)
    own.squares += (merit - mean) * (merit - moved)
    return samples + 1, moved


@in_place
def _weigh(merits: Floats, half: int, evidence: Records[Evidence]) -> None:
    for agent, merit in enumerate(merits):
        own = evidence[agent]
        if math.isnan(merit):
            continue
        if half == LIKELY:
            own.likely_samples, own.likely_mean = _with_sample(
                merit, own.likely_samples, own.likely_mean, own
            )
        else:
            own.other_samples, own.other_mean = _with_sample(
                merit, own.other_samples, own.other_mean, own
            )


@in_place
def _choose(evidence: Records[Evidence], sides: Ints) -> None:
    """Student's test of two means."""
    for agent in range(len(sides)):
        own = evidence[agent]
        if own.contested and min(own.likely_samples, own.other_samples) > 1:
            variance = own.squares / (own.likely_samples + own.other_samples - 2)
            error = math.sqrt(variance * (1 / own.likely_samples + 1 / own.other_samples))
            if own.other_mean - own.likely_mean > STANDARD_ERRORS * error:
                sides[agent] *= -1
