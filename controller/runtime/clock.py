"""The time of a run on devices."""

import time
from pathlib import Path

from wakegrid.controller.api.setup import Logger

STEP_S = 30.0  # a larger difference from the computer's clock means that one of the two was wrong
TICK_S = 0.001
# A clock from before this software was installed is wrong, as after a start with a flat battery.
INSTALLED_S = Path(__file__).stat().st_mtime


class RunClock:
    """The plant's time, kept rising across restarts, and put right when the computer's clock is."""

    def __init__(self, period_s: float, wall_period_s: float | None, log: Logger) -> None:
        self._period_s, self._wall_period_s, self._log = period_s, wall_period_s, log
        self.last_s: float | None = None  # of the last step, which may be an earlier start's
        self._shift_s = 0.0
        self._read_at: float | None = None  # on the monotonic clock
        self._is_unix = wall_period_s == period_s  # until the plant shows a clock of its own

    def estimate(self) -> float:
        """The time of a step that has no readings yet."""
        wall_period_s = self._wall_period_s
        if self._read_at is None or self.last_s is None:
            now = time.time() if wall_period_s else 0.0
            return now if self._is_unix and now > INSTALLED_S else self._rising(now)
        periods = (time.monotonic() - self._read_at) / wall_period_s if wall_period_s else 1
        return self.last_s + periods * self._period_s

    def time_of(self, plant_s: float, wall_s: float) -> float:
        """The step's time, given the plant's and the computer's as its reading began."""
        if self._read_at is None:
            self._is_unix &= abs(plant_s - wall_s) < STEP_S
            self._shift_s = self._rising(plant_s) - plant_s
        time_s = self._rising(plant_s + self._shift_s)
        if self._is_unix and wall_s > INSTALLED_S and abs(wall_s - time_s) > STEP_S:
            self._log.warning("clock_stepped", time_s=wall_s, from_s=time_s)
            self._shift_s, time_s = wall_s - plant_s, wall_s
        self.last_s, self._read_at = time_s, time.monotonic()
        return time_s

    def _rising(self, time_s: float) -> float:
        """In real time, a quick restart must not run ahead of the clock."""
        if self.last_s is None:
            return time_s
        by_steps = self._read_at is None and not self._wall_period_s
        return max(time_s, self.last_s + (self._period_s if by_steps else TICK_S))
