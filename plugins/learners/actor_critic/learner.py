"""Scalable Actor-Critic: local softmax policies, with critics truncated to k hops."""

from typing import Any

import networkx as nx
import numpy as np

from wakegrid.controller import Change, Learner, Observation, Results, Saved, Setup, hooks
from wakegrid.controller.arrays import Floats2, Floats3, Ints, State
from wakegrid.controller.numerics import agent_streams
from wakegrid.plugins.learners.actor_critic.linear import Linear
from wakegrid.plugins.learners.actor_critic.options import ActorCriticOptions, HasStableForm
from wakegrid.plugins.learners.actor_critic.tabular import Tabular
from wakegrid.plugins.task_parts.decay import HasDecay


class ScalableActorCritic(
    Saved,
    Learner,
    hooks.Neighbourhood,
    hooks.Preferences,
    hooks.Inherit,
    hooks.CarryOver,
    hooks.Describe,
):
    """A local policy per agent, improved by the critics within `hops` of it."""

    Options = ActorCriticOptions
    actions = "discrete"
    saved = ("streams",)

    def __new__(cls, options: ActorCriticOptions, setup: Setup) -> Any:  # noqa: ANN401
        """This class has the forms that explore. A task's stable form takes its place."""
        wanted = options.critic in (None, "model") and cls is ScalableActorCritic
        if wanted and hooks.offers(setup.task, HasStableForm):
            return setup.task.stable_form(options, setup)
        if options.critic == "model":
            raise ValueError("`critic: model` is for voltage control; use linear or tabular")
        return super().__new__(cls)

    def __init__(self, options: ActorCriticOptions, setup: Setup) -> None:
        frozen = {} if options.learn else {"step_size": 0.0}
        options = options.model_copy(update={"critic": options.critic or "linear"} | frozen)
        self._options, self._setup, task = options, setup, setup.task
        if options.hops is None:
            self.hops = task.decay.hops if hooks.offers(task, HasDecay) else 1
        else:
            self.hops = options.hops
        # A linear critic hears its own neighbours. A tabular one hears the actions that the agents
        # within k hops chose, which follow from their policies, so each update reaches further.
        reach = self.hops + 1 if options.critic == "linear" else None
        self.neighbourhood_hops = reach if self.hops else 0
        self.streams = agent_streams(setup.seed, setup.agents)
        self._form = Linear if options.critic == "linear" else Tabular
        self.parts: dict[int, Linear | Tabular] = {}  # by context
        self._waiting: dict[int, State] = {}  # restored, and built when their graph is next seen
        self._context: int | None = None
        if hooks.offers(task, hooks.Graph) and task.graph:
            self._build(task.graph)  # a table that is too large is refused at start-up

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

    def preferences(self, context: int) -> tuple[Floats3, Floats2]:
        """Logits by agent, state and action, where the policy has them, and recent visits."""
        state = self.parts[context].state() if context in self.parts else self._waiting[context]
        visits, choices = state["visits"], self._setup.task.spaces.actions
        return state.get("logits", np.zeros((*visits.shape, choices))), visits

    def state(self) -> State:
        parts = list(self._states().items())
        own = {"context": self._context, "parts": parts, "critic": self._options.critic}
        return super().state() | own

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
        if hooks.offers(self._setup.task, HasDecay):
            self._setup.task.decay.show(results)

    report = describe
