"""Scalable Actor-Critic: local softmax policies, with critics truncated to k hops."""

from typing import Any, Literal

import networkx as nx
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Change
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.saved import Saved
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation
from wakegrid.controller.numerics.arrays import Floats2, Ints, State
from wakegrid.controller.numerics.streams import agent_streams
from wakegrid.plugins.learners.actor_critic.linear import Linear
from wakegrid.plugins.learners.actor_critic.tabular import Tabular


class ScalableActorCritic(Saved):
    """A local softmax policy per agent, improved by the critics within `hops` of it."""

    class Options(options.Options):
        hops: int | None = Field(None, ge=0, le=5000)
        """k. Left out: what the task's measured influence suggests, or else 1."""
        critic: Literal["linear", "tabular"] = "linear"
        discount: float = Field(0.5, ge=0, lt=1)
        batch_steps: int = Field(100, ge=2, le=10**9)
        """T, the steps between two changes of policy. With `episode_steps`, it is an episode."""
        step_size: float | None = Field(None, ge=0, le=1e6)
        """η: the mth change has step η / √(m + 1)."""
        critic_rate: float = Field(0.05, gt=0, le=1)
        exploration: float = Field(0.15, gt=0, le=1000)
        """Linear form: the policy's first width, as a share of the actions."""
        final_exploration: float = Field(0.12, ge=0.1, le=1000)
        """Linear form: the width that it narrows to, in actions."""

    actions: Literal["discrete"] = "discrete"
    saved = ("streams",)

    def __init__(self, options: Any, setup: Setup) -> None:
        self._options, self._setup, task = options, setup, setup.task
        self.hops = options.hops
        if self.hops is None:
            self.hops = task.decay.hops if hasattr(task, "decay") else 1
        self.streams = agent_streams(setup.seed, setup.agents)
        self._form = Linear if options.critic == "linear" else Tabular
        self.parts: dict[int, Linear | Tabular] = {}  # by context
        self._waiting: dict[int, State] = {}  # restored, and built when their graph is next seen
        self._context: int | None = None
        if graph := getattr(task, "graph", None):
            self._build(graph)  # a table that is too large is refused at start-up

    def _build(self, graph: nx.Graph) -> Linear | Tabular:
        return self._form(self._options, self.hops, graph, self._setup)

    def act(self, observation: Observation) -> Ints:
        context = observation.context
        if context not in self.parts:
            self.parts[context] = self._build(observation.graph)
            if context in self._waiting:
                part = self.parts[context]
                part.restore(part.state() | self._waiting.pop(context))
        follows, self._context = context == self._context, context
        return self.parts[context].act(observation, self.streams, follows=follows)

    def _states(self) -> dict[int, State]:
        return self._waiting | {context: part.state() for context, part in self.parts.items()}

    def contexts(self) -> list[int]:
        return sorted({*self.parts, *self._waiting})

    def preferences(self, context: int) -> tuple[Any, Floats2]:
        """Logits by agent, state and action, where the policy has them, and recent visits."""
        state = self.parts[context].state() if context in self.parts else self._waiting[context]
        visits = state["visits"]
        return state.get(
            "logits", 0 * visits[:, :, None].repeat(self._setup.task.spaces.actions, 2)
        ), visits

    def state(self) -> State:
        parts = list(self._states().items())
        return super().state() | {
            "context": self._context,
            "parts": parts,
            "critic": self._options.critic,
        }

    def restore(self, state: State) -> None:
        if state["critic"] != self._options.critic:
            raise ValueError(f"it has a {state['critic']} critic")
        super().restore(state)
        self.parts, self._waiting, self._context = {}, dict(state["parts"]), state["context"]

    def inherit(self, state: State) -> None:
        self.restore(state | {"streams": self.streams, "context": None})

    def carry_over(self, state: State, change: Change) -> None:
        if not change.keeps_tables or state["critic"] != self._options.critic:
            raise ValueError("its tables have another meaning")
        if change.keeps_numbers and not change.moved:
            self.restore(state)
            return
        parts = [(context, self._form.carried(each, change)) for context, each in state["parts"]]
        streams = change.by_agent(state["streams"], self.streams)
        self.restore(state | {"parts": parts, "streams": streams, "context": None})

    def describe(self, results: Results) -> None:
        results.figures["hops"] = self.hops
        if hasattr(self._setup.task, "decay"):
            self._setup.task.decay.show(results)

    report = describe
