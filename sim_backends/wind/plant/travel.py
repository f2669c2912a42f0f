"""Wakes that take time to travel downwind."""

import math

import numpy as np

from wakegrid.controller import Floats2, Floats3, Ints, Saved
from wakegrid.sim_backends.wind.model.farm import Farm

SLOWEST_MS = 3.0  # ours, near cut-in: wakes travel at least this fast, which bounds the history
# Ours: a band is as deep as the larger of these. Each costs a solve, and deeper ones blur delays.
BAND_DIAMETERS, BAND_PERIODS = 2.0, 0.25


class WakeTravel(Saved):
    """The offsets that shaped the air now arriving, for several `runs` of one farm.

    Turbines are grouped in bands across the wind, and each band is one case to solve. It sees its
    own offsets as they are, and those upwind as they were distance / speed ago.
    """

    saved = ("_history", "_count")

    def __init__(self, farm: Farm, runs: int, period_s: float) -> None:
        self._farm, self._period_s = farm, period_s
        across_m = math.hypot(np.ptp(farm.x_m), np.ptp(farm.y_m))
        length = int(across_m / SLOWEST_MS / period_s) + 3  # with now, and interpolation's margin
        self._history = np.zeros((runs, length, len(farm.names)))  # a ring
        self._count = 0
        self._turbines = np.arange(len(farm.names))
        self._shallowest_m = BAND_DIAMETERS * float(farm.diameter_m.min())

    def seen(
        self, direction_deg: float, speed_ms: float, offsets_deg: Floats2
    ) -> tuple[Floats3, Ints]:
        """Takes this period's offsets. Returns runs by bands by turbines, and each one's band."""
        history, now = self._history, self._count
        length = history.shape[1]
        if not now:
            history[:] = offsets_deg[:, None]
        history[:, now % length], self._count = offsets_deg, now + 1
        period_m = max(speed_ms, SLOWEST_MS) * self._period_s
        x, _ = self._farm.rotated(direction_deg)
        depth_m = max(self._shallowest_m, BAND_PERIODS * period_m)
        _, band = np.unique((x - x.min()) // depth_m, return_inverse=True)
        centres = np.bincount(band, x) / np.bincount(band)
        upwind = band < np.arange(len(centres))[:, None]
        lag = np.where(upwind, (centres[:, None] - x) / period_m, 0.0)
        whole = lag.astype(np.int64)
        newer, older = (history[:, (now - whole - k) % length, self._turbines] for k in (0, 1))
        return newer + (lag - whole) * (older - newer), band

    def reset(self) -> None:
        """The next offsets have always been there."""
        self._count = 0
