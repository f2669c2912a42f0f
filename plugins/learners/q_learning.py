"""LQL, MQL and NetworkMQL (Bizon Monroc, Bušić, Dubuc and Zhu 2024, hal-04560319)."""

import math
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Change,
    Neighbourhoods,
    Observation,
    Options,
    Reporting,
    Saved,
    Setup,
    hooks,
    within_hops,
)
from wakegrid.controller.api.change import renumbered
from wakegrid.controller.api.protocols import Learner
from wakegrid.controller.api.results import Map, Results
from wakegrid.controller.api.saved import require_indices
from wakegrid.controller.arrays import Floats, Floats2, Ints, Ints2, State
from wakegrid.controller.numerics import agent_streams
from wakegrid.plugins.learners import q_update, ranks, side_trials
from wakegrid.plugins.task_parts.sides import HasSides


class QOptions(Options):
    # The paper gives only the gain. The other defaults are ours; benchmarks/learning.py has them.
    discount: float = Field(0.3, ge=0, lt=1)
    gain: float = Field(2.0, gt=0, le=1e6)
    """The gain of the learning rate."""
    temperature: float = Field(0.0003, gt=0, le=1e6)
    """Of the softmax, in units of reward."""
    floor: float = Field(0.05, ge=0, le=1)
    """The least softmax weight, so that one unlucky sample does not bar an action for good."""
    stay_weight: float = Field(25, gt=0, le=1e6)
    """Multiplies the weight of not moving. Rare moves are seldom confused with a neighbour's."""
    optimism: float = Field(0.1, ge=0, le=1e6)
    """The initial value of the actions to try first. With 0, no side is tried or preferred."""


@dataclass(frozen=True)
class Plan:
    """What follows from one graph."""

    ranks: Ints
    exponents: Floats
    neighbourhoods: Neighbourhoods  # empty: the whole site's reward


class QLearning(
    Saved,
    Learner,
    hooks.Neighbourhood,
    hooks.Preferences,
    hooks.Inherit,
    hooks.CarryOver,
    Reporting,
):
    """Each agent's table is kept as rows of one pool, made on a state's first visit."""

    actions = "discrete"
    neighbourhood_hops: int | None = None  # each agent is paid the whole site's reward
    _rule = "topological"
    saved = ("time", "last_row", "streams")

    def __init__(self, options: QOptions, setup: Setup) -> None:
        self._task = setup.task
        self._count, spaces = len(setup.agents), setup.task.spaces
        given = {name: each for name, each in options if name in q_update.QSettings.__annotations__}
        log_floor = math.log(options.floor) if options.floor else -math.inf
        stay = -1 if spaces.stay is None else spaces.stay
        self._settings = q_update.QSettings.array(
            self._count, log_floor=log_floor, stay=stay, **given
        )
        shape = spaces.states, spaces.actions
        self._initial = np.zeros((3, *shape))  # by side, from −1 to 1
        self._trials, self._no_sides = None, np.zeros(self._count, dtype=np.int64)
        if options.optimism and stay >= 0 and hooks.offers(task := setup.task, HasSides):
            self._trials = side_trials.SideTrials(task, self._count, stay)
            for side in (-1, 1):
                self._initial[side + 1] = self._trials.first_values(side, shape, options.optimism)
        for state, action in spaces.try_first:
            self._initial[:, state, action] = options.optimism
        self.time, self._used = 0, 1
        self._pool = np.zeros((64 * self._count, 3, spaces.actions))
        self._rows: dict[int, Ints2] = {}  # by context
        self._plans: dict[nx.Graph, Plan] = {}
        self.last_row = np.zeros(self._count, dtype=np.int64)
        self.streams = agent_streams(setup.seed, setup.agents)
        self._policy = np.zeros(spaces.actions)
        self._actions = np.zeros(self._count, dtype=np.int64)
        self._everyone = Neighbourhoods.of([()] * self._count)

    def act(self, observation: Observation) -> Ints:
        plan = self._plans.get(observation.graph) or self.plan(observation.graph)
        sides = self._no_sides
        if self._trials:
            if (chosen := self._trials.chosen(observation.context)) is None:
                self._trials.step(observation, plan.neighbourhoods, self._actions)
                self.last_row[:] = 0  # the tables did not choose these moves
                return self._actions
            sides = chosen
        rows = self._rows.get(observation.context)
        if rows is None:
            shape = (self._count, self._task.spaces.states)
            rows = self._rows[observation.context] = np.zeros(shape, dtype=np.int64)
        if self._used + self._count > len(self._pool):
            self._pool = np.concatenate([self._pool, np.zeros_like(self._pool)])
        self.time += 1
        self._used = q_update.learn_and_act(
            self.time,
            self._used,
            self._pool,
            rows,
            self.last_row,
            observation.state,
            observation.action,
            observation.reward,
            observation.valid,
            plan.neighbourhoods.starts,
            plan.neighbourhoods.members,
            plan.exponents,
            self._settings,
            self._initial,
            sides,
            self.streams,
            self._policy,
            self._actions,
        )
        return self._actions

    def plan(self, graph: nx.Graph) -> Plan:
        if graph not in self._plans:
            ranked = ranks.RULES[self._rule](ranks.acyclic(graph))
            self._plans[graph] = self._plan(graph, ranked)
        return self._plans[graph]

    def _plan(self, graph: nx.Graph, ranked: Ints) -> Plan:
        return Plan(ranked, ranks.exponents(ranked), self._everyone)

    def contexts(self) -> list[int]:
        return sorted(self._rows)

    def preferences(self, context: int) -> tuple[np.ndarray, Floats2]:
        """Learned Q values by agent, state and action, and visits by agent and state."""
        table = self._pool[self._rows[context]]
        visits = table[:, :, q_update.VISITS]
        return np.where(visits > 0, table[:, :, q_update.VALUE], 0.0), visits.sum(axis=2)

    def state(self) -> State:
        rows = np.array(list(self._rows.values()), dtype=np.int64)
        pool = self._pool[: self._used]
        tables = {"contexts": list(self._rows), "rows": rows, "pool": pool}
        trials = {"side_trials": self._trials.state()} if self._trials else {}
        return super().state() | tables | trials

    def restore(self, state: State) -> None:
        super().restore(state)
        rows = state["rows"].astype(np.int64).reshape(-1, self._count, self._task.spaces.states)
        pool = state["pool"].astype(float).reshape(-1, *self._pool.shape[1:])
        require_indices("a row of the Q tables", np.append(rows, self.last_row), len(pool))
        self._rows, self._used = dict(zip(state["contexts"], rows, strict=True)), len(pool)
        self._pool = np.pad(pool, ((0, self._count), (0, 0), (0, 0)))
        if self._trials and "side_trials" in state:
            self._trials.restore(state["side_trials"])
        elif self._trials:
            self._trials.assume_positive(state["contexts"])

    def inherit(self, state: State) -> None:
        """Take another run's tables, and keep this run's random streams."""
        self.restore(state | {"streams": self.streams, "last_row": self.last_row})

    def carry_over(self, state: State, change: Change) -> None:
        """Each agent keeps its values of the states and actions that are still there."""
        if not change.keeps_tables or change.states.max() < 0:
            raise ValueError("its states have another meaning")
        shape = (-1, len(change.agents_before), len(change.before.states))
        rows = renumbered(change.by_agent(state["rows"].reshape(shape), 0, 1), change.states, 0, 2)
        pool = renumbered(state["pool"], change.actions, 0.0, 2)
        own = {
            "streams": change.by_agent(state["streams"], self.streams),
            "last_row": self.last_row,
        }
        if "side_trials" in state:
            state = state | {"side_trials": side_trials.carried(state["side_trials"], change)}
        self.restore(state | own | {"rows": rows, "pool": pool})

    def report(self, results: Results) -> None:
        if not hooks.offers(with_graph := self._task, hooks.Graph):
            return
        graph = with_graph.graph
        oriented, plan = ranks.acyclic(graph), self.plan(graph)
        if oriented is not graph:
            results.notes.append(
                "This graph is not a DAG. Its edges were pointed away from the first agent to rank "
                "it, and the paper's convergence guarantee does not cover that."
            )
        if hooks.offers(task := self._task, hooks.Positions):
            x, y = task.positions()
            results.maps.append(
                Map(
                    title="Influence graph and ranks",
                    names=list(self._task.agents),
                    x=x.tolist(),
                    y=y.tolist(),
                    values=plan.ranks.tolist(),
                    value_label="Rank",
                    edges=list(nx.transitive_reduction(oriented).edges),
                    directed=True,
                    caption=f"At the last step. Rank 0 learns slowest: the exponents run from "
                    f"{plan.exponents.max():.2f} to {plan.exponents.min():.2f}. An edge that a "
                    "longer path implies is not drawn.",
                )
            )


class LocalQ(QLearning):
    """Independent Q-learning: the whole site's reward, and one learning rate for all."""

    class Options(QOptions):
        exponent: float = Field(1.0, gt=0.5, le=1)

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        self._exponent = options.exponent

    def _plan(self, graph: nx.Graph, ranked: Ints) -> Plan:
        return Plan(0 * ranked, np.full(self._count, self._exponent), self._everyone)


class MultiScaleQ(QLearning):
    """Multi-scale Q-learning: the whole site's reward, and a time scale for each agent."""

    Options = QOptions


class NetworkMultiScaleQ(QLearning):
    """Multi-scale Q-learning on the neighbours' rewards, with a time scale for each rank."""

    class Options(QOptions):
        ranks: Literal["appendix_d", "tree", "topological"] = "appendix_d"

    neighbourhood_hops = 1

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        self._rule = options.ranks

    def _plan(self, graph: nx.Graph, ranked: Ints) -> Plan:
        return Plan(ranked, ranks.exponents(ranked), within_hops(graph, 1))
