"""Turns the guards' trips into one response per agent, with hysteresis and a logged reason."""

import re
from functools import lru_cache

import numpy as np

from wakegrid.controller.api import Bools, Ints, Ints2, Response, State, Step
from wakegrid.controller.api.setup import Logger
from wakegrid.controller.numerics import in_place

RESUME_AFTER_STEPS = (
    3  # our choice: a reading that flickers must not switch the safe law on and off
)
UNCHANGED, HIDDEN, SHOWN = range(3)  # what a trip did to an agent's reason


class Interlock:
    """Each response lapses once no guard has asked for it for `RESUME_AFTER_STEPS` steps.

    An agent has the highest that has not lapsed, with the latest reason that was given for it.
    """

    def __init__(self, step: Step, log: Logger) -> None:
        self._step, self._log = step, log
        shape = (len(Response), len(step.agents))
        self._lapses_at = np.zeros(shape, dtype=np.int64)
        self._kinds = np.full(shape, -1, dtype=np.int64)  # of reason
        self._reasons = np.full(shape, "", dtype=object)
        self._numbers: dict[str, int] = {}  # by kind of reason
        self._mask = np.zeros(len(step.agents), dtype=np.bool_)
        self._changes = np.zeros(len(step.agents), dtype=np.int64)
        self._trips: dict[str, int] = {}
        self.active = False

    def trip(self, agents: Bools, response: Response, reason: str) -> None:
        step, level = self._step, int(response)
        self._mask[:] = agents
        if level and _renew(
            self._mask,
            level,
            self._number(reason),
            step.index + RESUME_AFTER_STEPS,
            self._lapses_at,
            self._kinds,
            step.response,
            self._changes,
        ):
            self._reasons[level, self._changes != UNCHANGED] = reason
            if shown := (self._changes == SHOWN).nonzero()[0].tolist():
                self.active = True
                self._trips[reason] = self._trips.get(reason, 0) + len(shown)
                self._announce(shown, level, reason)

    def release(self) -> None:
        step = self._step
        if not _lapse(step.index, self._lapses_at, self._kinds, step.response, self._changes):
            return
        released = []
        for agent in self._changes.nonzero()[0].tolist():
            if level := step.response[agent]:
                self._announce([agent], level, self._reasons[level, agent])
            else:
                del step.reasons[agent]
                released.append(agent)
        self.active = bool(step.reasons)
        if released:
            self._event("guard_released", released)

    def _number(self, reason: str) -> int:
        return self._numbers.setdefault(_kind_of(reason), len(self._numbers))

    def _announce(self, agents: list[int], level: int, reason: str) -> None:
        self._step.reasons.update(dict.fromkeys(agents, reason))
        self._event("guard_tripped", agents, response=Response(level).name.lower(), reason=reason)

    def _event(self, event: str, agents: list[int], **details: str) -> None:
        names = [self._step.agents[agent] for agent in agents]
        self._log.info(event, step=self._step.index, agents=names, **details)

    def trips(self) -> dict[str, int]:
        """How many times an agent was tripped, by reason."""
        return dict(self._trips)

    def state(self) -> State:
        asked = zip(*np.nonzero(self._kinds >= 0), strict=True)
        return {
            "asked": [[*place, self._lapses_at[place], self._reasons[place]] for place in asked],
            "trips": list(self._trips.items()),
        }

    def restore(self, state: State) -> None:
        step, asked = self._step, state.get("asked")
        if asked is None:  # Wakegrid 0.1 kept the highest response alone
            asked = [
                (state["response"][agent], agent, state["release_at"][agent], reason)
                for agent, reason in state["reasons"]
            ]
        self._kinds[:], step.response[:], step.reasons = -1, Response.OK, {}
        for level, agent, lapses_at, reason in sorted(asked):
            self._lapses_at[level, agent], self._reasons[level, agent] = lapses_at, reason
            self._kinds[level, agent] = self._number(reason)
            step.response[agent], step.reasons[agent] = level, reason
        self._trips = dict(state["trips"])
        self.active = bool(step.reasons)

    def carry_over(self, state: State, change: object) -> None:
        """The guards trip again at once where they still have cause."""
        self._trips = dict(state["trips"])


@lru_cache(maxsize=1024)
def _kind_of(reason: str) -> str:
    """A reason that quotes a reading is not a new one at every step."""
    return re.sub(r"[-+.,\d]+", "", reason)


@in_place
def _renew(
    agents: Bools,
    level: int,
    kind: int,
    until: int,
    lapses_at: Ints2,
    kinds: Ints2,
    response: Ints,
    changes: Ints,
) -> bool:
    """Within one step, the first reason for a response stands."""
    found = False
    for agent in range(len(agents)):
        changes[agent] = UNCHANGED
        if not agents[agent] or (kinds[level, agent] >= 0 and lapses_at[level, agent] == until):
            continue
        lapses_at[level, agent] = until
        if kinds[level, agent] != kind:
            kinds[level, agent], found = kind, True
            changes[agent] = SHOWN if level >= response[agent] else HIDDEN
            response[agent] = max(response[agent], level)
    return found


@in_place
def _lapse(index: int, lapses_at: Ints2, kinds: Ints2, response: Ints, changes: Ints) -> bool:
    found = False
    for agent in range(len(response)):
        highest = 0
        for level in range(1, response[agent] + 1):
            if lapses_at[level, agent] <= index:
                kinds[level, agent] = -1
            if kinds[level, agent] >= 0:
                highest = level
        changes[agent] = highest != response[agent]
        found |= highest != response[agent]
        response[agent] = highest
    return found
