"""Cuts a table of offsets to the caps of guards that have not declared them.

Such a guard shows its caps only by what it does to a command. So an unused copy of it is shown each
row of the table, as a farm that has settled at those offsets in that wind.
"""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from wakegrid.controller import Bools, Floats, Inspector, Limiter, Response, Setup, Step, hooks
from wakegrid.plugins.wind.interface import steering_task
from wakegrid.plugins.wind.signals import (
    DIRECTION,
    HEADING,
    OFFSET,
    POWER,
    SPEED,
    STATUS,
    TURBULENCE,
)

# A table has no time of day, so it takes the tightest cap at the middle of any hour.
TIMES_S = range(1800, 86_400, 3600)


class GuardedTable:
    def __init__(self, limiters: Mapping[str, Limiter], step: Step, setup: Setup) -> None:
        self._log, self._period_s, self._step = setup.log, setup.period_s, step
        self._task = copy.copy(steering_task(setup))  # its wind is that of the row
        quiet = replace(setup, task=self._task, log=Setup(setup.period_s).log)
        stand_ins = (
            *((setup, quiet), (setup.task, self._task), (setup.log, quiet.log)),
            *((same, same) for same in (quiet, self._task, quiet.log)),
            *((same, same) for same in (setup.learner, self._task.farm)),
        )
        self._not_copied = {id(original): stand_in for original, stand_in in stand_ins}
        self._setup = setup  # while it lives, no other object has one of those ids
        self._inspects = {type(each): hooks.offers(each, Inspector) for each in limiters.values()}
        self._unused: dict[str, Limiter] = {}
        for name, guard in limiters.items():
            try:
                self._unused[name] = self._copy(guard)
            except Exception as error:
                self._leave_out(name, error)

    def __call__(self, policy: hooks.Policy) -> hooks.Policy:
        columns, rows = policy
        for name, guard in self._unused.items():
            try:
                cut = rows.copy()
                for row in np.flatnonzero(rows[:, 2:].any(axis=1)):
                    cut[row, 2:] = self._capped(guard, rows[row, 0], rows[row, 1], rows[row, 2:])
                rows = cut
            except Exception as error:
                self._leave_out(name, error)
        return columns, rows

    def _copy(self, guard: Limiter) -> Limiter:
        return copy.deepcopy(guard, dict(self._not_copied))

    def _leave_out(self, name: str, error: Exception) -> None:
        cause = f"{type(error).__name__}: {error}"
        self._log.warning("export_leaves_out_guard", guard=name, cause=cause)

    def _capped(
        self, unused: Limiter, direction_deg: float, speed_ms: float, offsets_deg: Floats
    ) -> Floats:
        """A cap gives the same answer twice. A filter does not, and is no limit of the table."""
        self._settle(direction_deg, speed_ms, offsets_deg)
        guard, capped = self._copy(unused), offsets_deg
        for time_s in TIMES_S:
            first = self._limited(guard, time_s, capped)
            if not np.array_equal(first, capped):
                second = self._limited(guard, time_s + self._period_s, capped)
                towards_zero = first.clip(np.minimum(capped, 0), np.maximum(capped, 0))
                capped = np.where(first == second, towards_zero, capped)
        return capped

    def _settle(self, direction_deg: float, speed_ms: float, offsets_deg: Floats) -> None:
        task, readings = self._task, self._step.readings
        task.direction_deg, task.speed_ms = direction_deg, speed_ms
        readings[DIRECTION], readings[SPEED], readings[STATUS] = direction_deg, speed_ms, 1
        readings[OFFSET], readings[HEADING] = offsets_deg, (direction_deg - offsets_deg) % 360
        readings[POWER] = task.unit_power_w(speed_ms)
        readings[TURBULENCE] = task.farm.turbulence_intensity
        self._step.applied[:] = True

    def _limited(self, guard: Limiter, time_s: float, offsets_deg: Floats) -> Floats:
        step = self._step
        step.index, step.time_s = step.index + 1, float(time_s)
        step.previous[:] = step.command[:] = step.wanted[:] = offsets_deg
        if self._inspects[type(guard)]:  # `limit` may rely on what `inspect` has seen
            cast(Inspector, guard).inspect(step, _ignore_trip)
        guard.limit(step)
        return step.command.copy()


def _ignore_trip(agents: Bools, response: Response, reason: str) -> None:
    """A trip answers an event, and a table has no events."""
