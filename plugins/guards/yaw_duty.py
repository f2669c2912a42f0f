"""The `yaw_duty` guard: wear on the yaw drives."""

from typing import Any

import numpy as np
from pydantic import Field

from wakegrid.controller import options
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3
from wakegrid.controller.compiled import kernel
from wakegrid.controller.protocols import Trip
from wakegrid.controller.saved import Saved
from wakegrid.controller.setup import Setup
from wakegrid.controller.step import Response, Step

MINUTES = 61  # the last hour, and the minute under way
TRAVEL, STARTS, MOTION = range(3)


class YawDuty(Saved):
    """Limits commanded travel and motor starts in any hour. The safe law is never held back."""

    class Options(options.Options):
        max_duty: float = Field(0.1, gt=0, le=1)
        """The share of an hour that the drive may turn, at the task's yaw rate."""
        max_starts_per_hour: int = Field(30, ge=1, le=10**6)

    saved = ("history", "used", "minute", "blocked", "any_blocked")

    def __init__(self, options: Any, setup: Setup) -> None:
        count, rate = len(setup.agents), float(setup.task.command.rate_per_s.min())
        self._limits = np.array(
            [
                options.max_duty * 3600 * rate,
                options.max_starts_per_hour,
                rate * setup.period_s,
                setup.task.command.high.max(),
            ]
        )
        self.history = np.zeros((MINUTES, 2, count))
        self.used = np.zeros((3, count))
        self.minute = 0
        self.blocked = np.zeros(count, dtype=np.bool_)
        self.any_blocked = False

    def inspect(self, step: Step, trip: Trip) -> None:
        if self.any_blocked:
            trip(
                self.blocked,
                Response.HOLD,
                "the yaw drive has used its travel or starts for the hour, by yaw_duty",
            )

    def limit(self, step: Step) -> None:
        before, self.minute = self.minute, max(self.minute, int(step.time_s // 60))
        self.any_blocked = _ration(
            step.command,
            step.previous,
            before,
            self.minute,
            self._limits,
            self.history,
            self.used,
            self.blocked,
        )


@kernel
def _ration(
    command: Floats,
    previous: Floats,
    before: int,
    minute: int,
    limits: Floats,
    history: Floats3,
    used: Floats2,
    blocked: Bools,
) -> bool:
    """`used` sums `history`. `limits` is travel, starts, one period's reach, and range."""
    for expired in range(max(before, minute - MINUTES) + 1, minute + 1):
        for kind in (TRAVEL, STARTS):
            for agent in range(len(command)):
                used[kind, agent] -= history[expired % MINUTES, kind, agent]
                history[expired % MINUTES, kind, agent] = 0.0
    found, now = False, history[minute % MINUTES]
    for agent in range(len(command)):
        wanted = min(max(command[agent], -limits[3]), limits[3]) - previous[agent]
        change = 0.0 if np.isnan(command[agent]) else min(max(wanted, -limits[2]), limits[2])
        start = change != 0 and change * used[MOTION, agent] <= 0
        # The way back to zero is always open, so it is kept in reserve.
        way_back = abs(previous[agent] + change)
        blocked[agent] = (
            change != 0
            and command[agent] != 0
            and (
                used[TRAVEL, agent] + abs(change) + way_back > limits[TRAVEL] + 1e-9
                or used[STARTS, agent] + start + 1 > limits[STARTS]
            )
        )
        if blocked[agent]:
            command[agent], change, start, found = previous[agent], 0.0, False, True
        now[TRAVEL, agent] += abs(change)
        used[TRAVEL, agent] += abs(change)
        now[STARTS, agent] += start
        used[STARTS, agent] += start
        used[MOTION, agent] = change if abs(change) > 0.999 * limits[2] else 0.0
    return found
