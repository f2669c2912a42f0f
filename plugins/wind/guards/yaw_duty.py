"""The `yaw_duty` guard: wear on the yaw drives."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.protocols import Trip
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Response, Step
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Floats3, Ints, State
from wakegrid.controller.numerics.compiled import in_place, inline

MINUTES = 61  # the last hour, and the minute under way
TRAVEL, STARTS, MOTION, HELD = range(4)  # rows of `used`; `limits` begins with the first two
REACH, RANGE = 2, 3
HOLD = int(Response.HOLD)


class YawDuty(Portable):
    """Limits travel and motor starts in any hour. The way back to zero is never held back."""

    class Options(options.Options):
        max_duty: float = Field(0.1, gt=0, le=1)
        """The share of an hour that the drive may turn, at the task's yaw rate."""
        max_starts_per_hour: int = Field(30, ge=1, le=10**6)

    saved = ("history", "used", "elapsed_s", "blocked", "any_blocked")
    agent_axes: ClassVar = {"history": -1, "used": -1, "blocked": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        count, rate = len(setup.agents), float(setup.task.command.rate_per_s.min())
        self._period_s = setup.period_s
        self._limits = np.array(
            [
                options.max_duty * 3600 * rate,
                options.max_starts_per_hour,
                rate * setup.period_s,
                setup.task.command.high.max(),
            ]
        )
        self.history = np.zeros((MINUTES, 2, count))
        self.used = np.zeros((HELD + 1, count))
        self.elapsed_s = 0.0  # by steps, so that a jump of the clock frees no allowance
        self.blocked = np.zeros(count, dtype=np.bool_)
        self.any_blocked = False
        self._index = -1

    def inspect(self, step: Step, trip: Trip) -> None:
        if self.any_blocked:
            trip(
                self.blocked,
                Response.HOLD,
                "the yaw drive has used its travel or starts for the hour, by yaw_duty",
            )

    def limit(self, step: Step) -> None:
        """What counts is what moved: a command may yet be cut, refused or replaced."""
        before_s, new_step, self._index = self.elapsed_s, step.index != self._index, step.index
        self.elapsed_s += new_step * self._period_s
        self.any_blocked = _ration(
            step.command,
            step.previous,
            step.wanted,
            step.tracking,
            step.moved,
            step.response,
            before_s,
            self.elapsed_s,
            self._limits,
            self.history,
            self.used,
            self.blocked,
        )

    def restore(self, state: State) -> None:
        super().restore(_upgraded(state))

    def carried(self, state: State, change: Any) -> State:
        return super().carried(_upgraded(state), change)


def _upgraded(state: State) -> State:
    """Wakegrid 0.1 counted minutes of the plant's clock, and had no row HELD."""
    if "minute" not in state:
        return state
    used = np.vstack([state["used"], state["blocked"]])
    rest = {name: state[name] for name in ("history", "blocked", "any_blocked")}
    return rest | {"used": used, "elapsed_s": 60.0 * state["minute"]}


@inline
def _book(
    moved: Floats, before: int, minute: int, reach: float, history: Floats3, used: Floats2
) -> None:
    """Add the last step's moves to the minute `before`, and forget what is an hour old."""
    for agent in range(len(moved)):
        move = moved[agent]
        for kind, amount in ((TRAVEL, abs(move)), (STARTS, 1.0 * _starts(move, used, agent))):
            history[before % MINUTES, kind, agent] += amount
            used[kind, agent] += amount
        used[MOTION, agent] = move if abs(move) > 0.999 * reach else 0.0
    for expired in range(max(before, minute - MINUTES) + 1, minute + 1):
        for kind in (TRAVEL, STARTS):
            for agent in range(len(moved)):
                used[kind, agent] -= history[expired % MINUTES, kind, agent]
                history[expired % MINUTES, kind, agent] = 0.0


@inline
def _starts(move: float, used: Floats2, agent: int) -> bool:
    return move != 0 and move * used[MOTION, agent] <= 0


@inline
def _is_way_back(wanted: float, offset: float) -> bool:
    """Is zero nearer to what is wanted than the present offset is?"""
    return abs(wanted) < abs(wanted - offset)


@in_place
def _ration(
    command: Floats,
    previous: Floats,
    wanted: Floats,
    tracking: Floats,
    moved: Floats,
    response: Ints,
    before_s: float,
    now_s: float,
    limits: Floats,
    history: Floats3,
    used: Floats2,
    blocked: Bools,
) -> bool:
    """`used` sums `history`. The travel and the start back to zero are kept in reserve."""
    reach, found = limits[REACH], False
    if now_s > before_s:
        _book(moved, int(before_s // 60), int(now_s // 60), reach, history, used)
    for agent in range(len(command)):
        offset = previous[agent]
        used[HELD, agent] *= response[agent] == HOLD
        returning = used[MOTION, agent] * offset < 0
        if used[HELD, agent] and (returning or _is_way_back(wanted[agent], offset)):
            command[agent] = 0.0
        aim = min(max(command[agent], -limits[RANGE]), limits[RANGE])
        change = 0.0 if math.isnan(command[agent]) else min(max(aim - offset, -reach), reach)
        move = min(max(change - tracking[agent], -reach), reach)
        spent = move != 0 and (
            used[TRAVEL, agent] + abs(move) + abs(offset + change) > limits[TRAVEL] + 1e-9
            or used[STARTS, agent] + _starts(move, used, agent) + 1 > limits[STARTS]
        )
        going_back = _is_way_back(aim, offset) or (returning and move * offset > 0)
        blocked[agent] = spent and change != 0 and not going_back
        if spent:
            command[agent] = offset if blocked[agent] or change == 0 else 0.0
            tracking[agent] = 0.0
        if blocked[agent]:
            used[HELD, agent], found = 1.0, True
    return found
