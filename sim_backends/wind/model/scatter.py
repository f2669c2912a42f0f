"""Mean power when the wind's direction is scattered about its stated value."""

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.model.winds import DIRECTION

# Five directions stand in for a normal distribution. Their spacing, in standard deviations, is our
# own choice; the weights then follow from matching its variance of 1 and fourth moment of 3.
_SPACING = 1.1
NODES = _SPACING * np.arange(-2.0, 3.0)
_OUTER = (3 / _SPACING**4 - 1 / _SPACING**2) / 24
_INNER = 0.5 / _SPACING**2 - 4 * _OUTER
WEIGHTS = np.array([_OUTER, _INNER, 1 - 2 * (_OUTER + _INNER), _INNER, _OUTER])
_ONLY_DIRECTION = np.eye(3)[DIRECTION]


def mean_powers(
    wakes: Wakes,
    winds: Floats2,
    yaw_deg: Floats2,
    spread_deg: float,
    direction_uncertainty_deg: float = 0.0,
    rotor_speed_ms: Floats2 | None = None,
    limit_w: Floats | None = None,
) -> Floats2:
    """Cases by turbines, as `Wakes.powers`, averaged over two kinds of scatter.

    Each is a standard deviation. Within `spread_deg` the wind moves while the heading stays put,
    so the offset moves with it. An error in the stated direction leaves the offset as it is.
    """
    total_deg = float(np.hypot(spread_deg, direction_uncertainty_deg))
    if not total_deg:
        return wakes.powers(winds, yaw_deg, rotor_speed_ms, limit_w)
    shifts = total_deg * NODES[:, None, None]
    scattered = (winds + shifts * _ONLY_DIRECTION).reshape(-1, len(_ONLY_DIRECTION))
    yaws = (yaw_deg + shifts * (spread_deg / total_deg) ** 2).reshape(len(scattered), -1)
    speeds = None if rotor_speed_ms is None else np.empty(yaws.shape)

    def mean(values: Floats2) -> Floats2:
        return (WEIGHTS @ values.reshape(len(NODES), -1)).reshape(yaw_deg.shape)

    power_w = mean(wakes.powers(scattered, yaws, speeds, limit_w))
    if speeds is not None and rotor_speed_ms is not None:
        rotor_speed_ms[:] = mean(speeds)
    return power_w
