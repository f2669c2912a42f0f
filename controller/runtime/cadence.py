"""A fixed cadence on the monotonic clock."""

import time
from collections.abc import Callable

import numpy as np

_EDGES_S = np.geomspace(1e-5, 100, 351)  # of the jitter histogram, 5 % apart


class Cadence:
    """Cycle k is due at the start plus k periods, so nothing drifts. Missed cycles are skipped."""

    def __init__(
        self,
        period_s: float,
        sleep: Callable[[float], object],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._period_s, self._sleep, self._clock = period_s, sleep, clock
        self._origin: float | None = None
        self._slot = 0
        self._jitter = np.zeros(len(_EDGES_S), dtype=np.int64)
        self.overruns = 0  # cycles skipped

    def wait(self) -> None:
        """Sleep until the next cycle, or until `sleep` returns true."""
        if self._origin is None:
            self._origin = self._clock()
            return
        while True:
            slot = max(self._slot + 1, int((self._clock() - self._origin) / self._period_s) + 1)
            self.overruns += slot - self._slot - 1
            self._slot, due = slot, self._origin + slot * self._period_s
            if self._sleep(max(due - self._clock(), 0)):
                return
            late_s = self._clock() - due
            self._jitter[min(int(_EDGES_S.searchsorted(late_s)), len(_EDGES_S) - 1)] += 1
            if late_s < self._period_s / 2:
                return
            self.overruns += 1  # woken so late that the next cycle would follow in a burst

    def jitter_s(self, quantile: float) -> float:
        """How late cycles began, rounded up."""
        counts = self._jitter.cumsum()
        return float(_EDGES_S[counts.searchsorted(quantile * counts[-1])])
