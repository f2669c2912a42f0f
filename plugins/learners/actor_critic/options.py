"""The options of `scalable_actor_critic`."""

from typing import ClassVar, Literal, Protocol

from pydantic import Field

from wakegrid.controller import Learner, Options, Setup


class ActorCriticOptions(Options):
    former_defaults: ClassVar = {"critic": "linear"}

    hops: int | None = Field(None, ge=0, le=5000)
    """k. Left out: 3 in the stable form; else what the task's measured influence suggests, or 1."""
    critic: Literal["model", "linear", "tabular"] | None = None
    """Left out: `model`, the stable form, where the task has one, and otherwise `linear`."""
    learn: bool = True
    """False freezes the policy."""
    discount: float = Field(0.5, ge=0, lt=1)
    batch_steps: int = Field(100, ge=2, le=10**9)
    """T, the steps between two changes of policy. With `episode_steps`, it is an episode."""
    step_size: float | None = Field(None, ge=0, le=1e6)
    """η: the mth change has step η / √(m + 1). In the stable form, a factor on its rates."""
    critic_rate: float = Field(0.05, gt=0, le=1)
    exploration: float = Field(0.15, gt=0, le=1000)
    """Linear form: the policy's first width, as a share of the actions."""
    final_exploration: float = Field(0.12, ge=0.1, le=1000)
    """Linear form: the width that it narrows to, in actions."""


class HasStableForm(Protocol):
    def stable_form(self, options: ActorCriticOptions, setup: Setup, /) -> Learner:
        """A task's hook: an actor-critic that starts as its safe law, and explores nothing."""
