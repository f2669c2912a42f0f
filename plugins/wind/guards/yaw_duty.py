"""The `yaw_duty` guard: wear on the yaw drives."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Change,
    Inspector,
    Limiter,
    Portable,
    Response,
    Setup,
    Step,
    Trip,
    api,
    hooks,
)
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, Ints, State
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.wind.yaw_motor import starts_motor, still_running

MINUTES = 61  # the last hour, and the minute under way
TRAVEL, STARTS = range(2)  # what `history` holds for each minute and turbine
HOLD = int(Response.HOLD)


class Allowance(Record):
    travel_deg: float  # in an hour
    starts: float
    reach_deg: float  # in one period
    range_deg: float


class Used(Record):
    travel_deg: float  # in the last hour
    starts: float
    running_deg: float
    held: float  # 1 while this guard holds the turbine


class YawDuty(Portable, Inspector, Limiter, hooks.LeftOutOfExports):
    """Limits travel and motor starts in any hour. The way back to zero is never held back."""

    class Options(api.Options):
        max_duty: float = Field(0.1, gt=0, le=1)
        """The share of an hour that the drive may turn, at the task's yaw rate."""
        max_starts_per_hour: int = Field(30, ge=1, le=10**6)

    left_out_of_exports = True  # it rations moves, and caps no offset
    saved = ("history", "used", "elapsed_s", "blocked", "any_blocked")
    agent_axes: ClassVar = {"history": -1, "used": -1, "blocked": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        count, rate = len(setup.agents), float(setup.task.command.rate_per_s.min())
        self._period_s = setup.period_s
        self._allowed = Allowance.array(
            count,
            travel_deg=options.max_duty * 3600 * rate,
            starts=options.max_starts_per_hour,
            reach_deg=rate * setup.period_s,
            range_deg=setup.task.command.high.max(),
        )
        self.history = np.zeros((MINUTES, 2, count))
        self._used = Used.array(count)
        self.used = field_rows(self._used)
        self.elapsed_s = 0.0  # by steps, so that a jump of the clock frees no allowance
        self.blocked = np.zeros(count, dtype=np.bool_)
        self.any_blocked = False
        self._index = -1

    def inspect(self, step: Step, trip: Trip) -> None:
        if self.any_blocked:
            reason = "the yaw drive has used its travel or starts for the hour, by yaw_duty"
            trip(self.blocked, Response.HOLD, reason)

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
            self._allowed,
            self.history,
            self._used,
            self.blocked,
        )

    def restore(self, state: State) -> None:
        super().restore(_upgraded(state))

    def carried(self, state: State, change: Change) -> State:
        return super().carried(_upgraded(state), change)


def _upgraded(state: State) -> State:
    """Wakegrid 0.1 counted minutes of the plant's clock, and had no row `held`."""
    if "minute" not in state:
        return state
    used = np.vstack([state["used"], state["blocked"]])
    rest = {name: state[name] for name in ("history", "blocked", "any_blocked")}
    return rest | {"used": used, "elapsed_s": 60.0 * state["minute"]}


@inline
def _book(move: float, before: int, minute: int, history: Floats2, used: Used) -> None:
    """Add the last step's move to the minute `before`, and forget what is an hour old."""
    started = starts_motor(move, used.running_deg)
    history[before % MINUTES, TRAVEL] += abs(move)
    history[before % MINUTES, STARTS] += started
    used.travel_deg, used.starts = used.travel_deg + abs(move), used.starts + started
    for expired in range(max(before, minute - MINUTES) + 1, minute + 1):
        used.travel_deg -= history[expired % MINUTES, TRAVEL]
        used.starts -= history[expired % MINUTES, STARTS]
        history[expired % MINUTES, TRAVEL] = history[expired % MINUTES, STARTS] = 0.0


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
    allowances: Records[Allowance],
    history: Floats3,
    uses: Records[Used],
    blocked: Bools,
) -> bool:
    """`uses` sums `history`. The travel and the start back to zero are kept in reserve."""
    before, minute, found = int(before_s // 60), int(now_s // 60), False
    for agent in range(len(command)):
        used, allowed, offset = uses[agent], allowances[agent], previous[agent]
        reach = allowed.reach_deg
        if now_s > before_s:
            _book(moved[agent], before, minute, history[:, :, agent], used)
            used.running_deg = still_running(moved[agent], reach)
        used.held *= response[agent] == HOLD
        returning = used.running_deg * offset < 0
        if used.held and (returning or _is_way_back(wanted[agent], offset)):
            command[agent] = 0.0
        aim = min(max(command[agent], -allowed.range_deg), allowed.range_deg)
        change = 0.0 if math.isnan(command[agent]) else min(max(aim - offset, -reach), reach)
        move = min(max(change - tracking[agent], -reach), reach)
        spent = move != 0 and (
            used.travel_deg + abs(move) + abs(offset + change) > allowed.travel_deg + 1e-9
            or used.starts + starts_motor(move, used.running_deg) + 1 > allowed.starts
        )
        going_back = _is_way_back(aim, offset) or (returning and move * offset > 0)
        blocked[agent] = spent and change != 0 and not going_back
        if spent:
            command[agent] = offset if blocked[agent] or change == 0 else 0.0
            tracking[agent] = 0.0
        if blocked[agent]:
            used.held, found = 1.0, True
    return found
