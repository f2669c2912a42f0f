"""Each turbine's own yaw controller: a filter, a deadband and a rate."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, Floats2, Options, Saved, State
from wakegrid.controller.numerics import in_place, wrapped

SUBSTEP_S = 2.0  # ours: well below the default filter's time constant
MAX_SUBSTEPS = 1800  # ours: a period of over an hour takes longer sub-steps, not more of them
ROUNDING_DEG = 1e-9  # ours: so that an error of exactly the deadband does not start the motor


class YawControllerOptions(Options):
    filter_s: float = Field(default=30, ge=0)
    """The time constant of the low-pass filter on the wind's direction."""
    deadband_deg: float = Field(default=4, ge=0, le=30)
    """The heading error that starts the motor, which then runs until no error is left."""
    rate_deg_s: float = Field(default=0.3, gt=0)


class DriveRows(NamedTuple):
    """Rows, not records, so that the loop over the drives vectorises."""

    offset_deg: Floats
    turning: Floats  # 1 or −1 while the motor runs, and otherwise 0
    travel_deg: Floats
    starts: Floats


class YawDrives(Saved):
    """Drives as an array of `shape`, runs by turbines. All offsets here are true ones."""

    saved = ("drives", "_direction_deg", "_lag_deg")

    def __init__(
        self, options: YawControllerOptions, shape: tuple[int, int], period_s: float
    ) -> None:
        substeps = self._substeps = min(math.ceil(period_s / SUBSTEP_S), MAX_SUBSTEPS)
        step_s = period_s / substeps
        kept = math.exp(-step_s / options.filter_s) if options.filter_s else 0.0
        self._settings = (substeps, kept, float(options.deadband_deg), options.rate_deg_s * step_s)
        self.drives = np.zeros((len(DriveRows._fields), *shape))
        self.rows, self._flat = DriveRows(*self.drives), self.drives.reshape(len(self.drives), -1)
        self._direction_deg = np.full(shape, np.nan)  # NaN until the first period
        self._lag_deg = np.zeros(shape)  # the direction less its filtered value

    def follow(self, direction_deg: Floats, wanted_deg: Floats2) -> Floats2:
        """The offsets after a period in which each turbine's wind turns evenly to its direction."""
        if math.isnan(self._direction_deg[0, 0]):
            self.rows.offset_deg[:], self.rows.turning[:], self._lag_deg[:] = wanted_deg, 0.0, 0.0
        else:
            veers_deg = wrapped(direction_deg - self._direction_deg).ravel() / self._substeps
            _follow(
                self._flat, wanted_deg.ravel(), veers_deg, self._lag_deg.ravel(), *self._settings
            )
        self._direction_deg[:] = direction_deg
        return self.rows.offset_deg.copy()

    def reset(self) -> None:
        """The next period starts settled."""
        self._direction_deg[:] = np.nan

    def restore(self, state: State) -> None:
        """Older checkpoints have one direction and one lag for the whole farm."""
        shape, names = self._lag_deg.shape, ("_direction_deg", "_lag_deg")
        super().restore(state | {name: np.full(shape, state[name], float) for name in names})


@in_place
def _follow(
    rows: Floats2,
    wanted: Floats,
    veers: Floats,
    lags: Floats,
    substeps: int,
    kept: float,
    deadband: float,
    reach: float,
) -> None:
    """In each sub-step the filter keeps `kept` of its lag, and a motor can turn by `reach`.

    `veers` is the turn of each drive's wind in one sub-step.
    """
    drives = DriveRows(rows[0], rows[1], rows[2], rows[3])
    for _ in range(substeps):
        for i in range(len(wanted)):
            veer = veers[i]
            lag = lags[i] = (lags[i] + veer) * kept
            offset, turning = wrapped(drives.offset_deg[i] + veer), drives.turning[i]
            error = wrapped(offset - lag - wanted[i])
            if turning * error <= 0:
                turning = math.copysign(1.0, error) if abs(error) > deadband + ROUNDING_DEG else 0.0
                drives.starts[i] += abs(turning)
            move = turning * min(abs(error), reach)
            drives.offset_deg[i] = offset - move
            drives.turning[i] = turning if abs(error) > reach else 0.0
            drives.travel_deg[i] += abs(move)
