"""Scalable Actor-Critic's default form for voltage control. It never explores.

Each DG starts as the safe law. Its actor learns only policies under which the loop settles, from
the critics of the DGs within k hops.
"""

import copy

from wakegrid.controller import Change, Floats, Learner, Observation, Results, Setup, State, hooks
from wakegrid.plugins.learners.actor_critic.options import ActorCriticOptions
from wakegrid.plugins.voltage.cost import costed_task
from wakegrid.plugins.voltage.learners.critics import Critics
from wakegrid.plugins.voltage.learners.curves import Curves
from wakegrid.plugins.voltage.learners.droops import Droops

HOPS, STEP_SIZE = 3, 1.0
CRITIC = "model"
_FOR_EXPLORING = ("discount", "batch_steps", "critic_rate", "exploration", "final_exploration")


class StableActorCritic(
    Learner,
    hooks.Stateful,
    hooks.Neighbourhood,
    hooks.Inherit,
    hooks.CarryOver,
    hooks.FitsAnyPlaces,
    hooks.ForgetRecent,
    hooks.Snapshot,
    hooks.Describe,
    hooks.Reporting,
):
    actions, fits_any_places = "setpoint", True

    def __init__(self, options: ActorCriticOptions, setup: Setup) -> None:
        task, self._options = costed_task(setup), options
        self.neighbourhood_hops = hops = HOPS if options.hops is None else options.hops
        step_size = STEP_SIZE if options.step_size is None else options.step_size
        form = Droops if task.network.islanded else Curves
        critics = Critics(task, hops)
        self._fixed = (task, critics)
        self.actor = form(task, critics, float(step_size * options.learn))

    def act(self, observation: Observation) -> Floats:
        return self.actor.act(observation)

    def snapshot(self) -> StableActorCritic:
        return copy.deepcopy(self, {id(each): each for each in self._fixed})

    def table(self) -> hooks.Policy:
        return self.actor.table()

    def forget_recent(self) -> None:
        self.actor.forget_recent()

    def state(self) -> State:
        return {"critic": CRITIC, "actor": self.actor.state()}

    def restore(self, state: State) -> None:
        self.actor.restore(_actor_of(state))

    def inherit(self, state: State) -> None:
        self.restore(state)
        self.forget_recent()

    def carry_over(self, state: State, change: Change) -> None:
        if not change.keeps_tables:
            raise ValueError("it was learned for another reward")
        self.actor.carry_over(_actor_of(state), change)
        self.forget_recent()

    def describe(self, results: Results) -> None:
        results.figures["hops"] = self.neighbourhood_hops
        changed = self._options.model_dump(exclude_defaults=True)
        if unused := [name for name in _FOR_EXPLORING if name in changed]:
            results.notes.append(
                f"The default actor-critic explores nothing, so it ignores {', '.join(unused)}. "
                "For research, `critic: linear` is the form that explores."
            )

    def report(self, results: Results) -> None:
        self.describe(results)


def _actor_of(state: State) -> State:
    if state["critic"] != CRITIC:
        raise ValueError(f"it has a {state['critic']} critic")
    return state["actor"]
