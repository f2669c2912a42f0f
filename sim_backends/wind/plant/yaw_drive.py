"""Each turbine's own yaw controller: a filter, a deadband and a rate."""

import math

import numpy as np
from pydantic import Field

from wakegrid.controller.api.options import Options
from wakegrid.controller.api.saved import Saved
from wakegrid.controller.numerics.arrays import Floats2, Floats3
from wakegrid.controller.numerics.compiled import jit

SUBSTEP_S = 2.0
MAX_SUBSTEPS = 1800
OFFSET, TURNING, TRAVEL, STARTS = range(4)  # rows of the drives' state


class YawControllerOptions(Options):
    filter_s: float = Field(default=30, ge=0)
    """The time constant of the low-pass filter on the wind's direction."""
    deadband_deg: float = Field(default=4, ge=0, le=30)
    """The heading error that starts the motor, which then runs until no error is left."""
    rate_deg_s: float = Field(default=0.3, gt=0)


class YawDrives(Saved):
    """Drives in the same wind, as an array of `shape`. All offsets here are true ones."""

    saved = ("drives", "_direction_deg", "_lag_deg")

    def __init__(
        self, options: YawControllerOptions, shape: tuple[int, int], period_s: float
    ) -> None:
        self._substeps = min(math.ceil(period_s / SUBSTEP_S), MAX_SUBSTEPS)
        step_s = period_s / self._substeps
        kept = math.exp(-step_s / options.filter_s) if options.filter_s else 0.0
        self._settings = (kept, float(options.deadband_deg), options.rate_deg_s * step_s)
        self.drives = np.zeros((STARTS + 1, *shape))
        self._direction_deg: float | None = None
        self._lag_deg = 0.0  # the direction less its filtered value
        _follow(self.drives, np.zeros(shape), 0.0, 0.0, 0, *self._settings)  # compile now

    def follow(self, direction_deg: float, wanted_deg: Floats2) -> Floats2:
        """The offsets after a period in which the wind turns evenly to `direction_deg`."""
        if self._direction_deg is None:
            self.drives[OFFSET], self.drives[TURNING], self._lag_deg = wanted_deg, 0.0, 0.0
        else:
            veer = ((direction_deg - self._direction_deg + 180) % 360 - 180) / self._substeps
            self._lag_deg = _follow(
                self.drives, wanted_deg, veer, self._lag_deg, self._substeps, *self._settings
            )
        self._direction_deg = direction_deg
        return self.drives[OFFSET].copy()

    def reset(self) -> None:
        """The next period starts settled."""
        self._direction_deg = None


@jit
def _follow(
    drives: Floats3,
    wanted: Floats2,
    veer: float,
    lag: float,
    substeps: int,
    kept: float,
    deadband: float,
    reach: float,
) -> float:
    """`veer` and `reach` are degrees per sub-step. Returns the filter's new lag."""
    for _ in range(substeps):
        lag = (lag + veer) * kept
        for row in range(wanted.shape[0]):
            for i in range(wanted.shape[1]):
                offset = drives[OFFSET, row, i] + veer
                if abs(offset) > 180:
                    offset -= math.copysign(360.0, offset)
                error, turning = offset - lag - wanted[row, i], drives[TURNING, row, i]
                if abs(error) > 180:
                    error -= math.copysign(360.0, error)
                if turning * error <= 0:
                    turning = math.copysign(1.0, error) if abs(error) > deadband + 1e-9 else 0.0
                    drives[STARTS, row, i] += abs(turning)
                move = turning * min(abs(error), reach)
                drives[OFFSET, row, i] = offset - move
                drives[TURNING, row, i] = turning if abs(error) > reach else 0.0
                drives[TRAVEL, row, i] += abs(move)
    return lag
