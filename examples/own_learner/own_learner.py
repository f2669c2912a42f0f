"""Q-learning for one agent. Wakegrid runs one for each device."""

import numpy as np
from pydantic import Field

from wakegrid.controller import Experience, Options, Register, Saved, Setup, hookimpl, per_agent


class QOptions(Options):
    rate: float = Field(default=0.2, gt=0, le=1)
    discount: float = Field(default=0.3, ge=0, lt=1)
    explore: float = Field(default=0.1, ge=0, le=1)


class QAgent(Saved):
    """Epsilon-greedy Q-learning on its own and its neighbours' rewards."""

    Options, hops, saved = QOptions, 1, ("q", "last")

    def __init__(self, options: QOptions, setup: Setup, rng: np.random.Generator) -> None:
        self.options, self.rng, spaces = options, rng, setup.task.spaces
        self.q = np.zeros((spaces.states, spaces.actions))
        self.q[:, spaces.stay or 0] = 1e-9  # a tie goes to staying
        self.last: int | None = None

    def act(self, seen: Experience) -> int:
        if seen.valid and self.last is not None:
            target = seen.reward + self.options.discount * self.q[seen.state].max()
            pair = self.last, seen.action
            self.q[pair] += self.options.rate * (target - self.q[pair])
        self.last = seen.state
        if self.rng.random() < self.options.explore:
            return int(self.rng.integers(self.q.shape[1]))
        return int(self.q[seen.state].argmax())


@hookimpl
def register_learners(register: Register) -> None:
    register("own_q", per_agent(QAgent))
