"""Turns the guards' trips into one response per agent, with hysteresis and a logged reason."""

from typing import Any

import numpy as np

from wakegrid.controller.arrays import Bools, State
from wakegrid.controller.step import Response, Step

RESUME_AFTER_STEPS = 3


class Interlock:
    """An agent is released once no guard has tripped it for `RESUME_AFTER_STEPS` steps."""

    def __init__(self, step: Step, log: Any) -> None:
        self._step, self._log = step, log
        self._release_at = np.zeros(len(step.agents), dtype=np.int64)
        self._trips: dict[str, int] = {}
        self.active = False

    def trip(self, agents: Bools, response: Response, reason: str) -> None:
        step = self._step
        agents = np.broadcast_to(np.asarray(agents, dtype=np.bool_), step.response.shape)
        self._release_at[agents] = step.index + RESUME_AFTER_STEPS
        raised = np.flatnonzero(agents & (step.response < int(response)))
        if raised.size:
            self.active = True
            step.response[raised] = response
            step.reasons.update(dict.fromkeys(raised.tolist(), reason))
            self._trips[reason] = self._trips.get(reason, 0) + raised.size
            self._event("guard_tripped", raised, response=response.name.lower(), reason=reason)

    def release(self) -> None:
        step = self._step
        released = np.flatnonzero((step.response > 0) & (self._release_at <= step.index))
        if released.size:
            step.response[released] = Response.OK
            for agent in released.tolist():
                del step.reasons[agent]
            self.active = bool(step.reasons)
            self._event("guard_released", released)

    def _event(self, event: str, agents: np.ndarray, **details: str) -> None:
        names = [self._step.agents[agent] for agent in agents.tolist()]
        self._log.info(event, step=self._step.index, agents=names, **details)

    def trips(self) -> dict[str, int]:
        """How many times an agent was tripped, by reason."""
        return dict(self._trips)

    def state(self) -> State:
        return {
            "release_at": self._release_at,
            "response": self._step.response,
            "reasons": list(self._step.reasons.items()),
            "trips": list(self._trips.items()),
        }

    def restore(self, state: State) -> None:
        self._release_at[:] = state["release_at"]
        self._step.response[:] = state["response"]
        self._step.reasons = dict(state["reasons"])
        self._trips = dict(state["trips"])
        self.active = bool(self._step.reasons)
