"""Mean power when the wind's direction is scattered about its stated value."""

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.sim_backends.wind.model.wakes import Wakes

# Five directions stand in for a normal distribution, with its variance and fourth moment.
NODES = 1.1 * np.arange(-2.0, 3.0)
_OUTER = (3 / 1.1**4 - 1 / 1.1**2) / 24
_INNER = 0.5 / 1.1**2 - 4 * _OUTER
WEIGHTS = np.array([_OUTER, _INNER, 1 - 2 * (_OUTER + _INNER), _INNER, _OUTER])


def mean_powers(
    wakes: Wakes,
    winds: Floats2,
    yaw_deg: Floats2,
    spread_deg: float,
    doubt_deg: float = 0.0,
    rotor_speed_ms: Floats2 | None = None,
    limit_w: Floats | None = None,
) -> Floats2:
    """Cases by turbines, as `Wakes.powers`, averaged over two standard deviations.

    Within `spread_deg` the wind moves while the heading stays put, so the offset moves with it.
    `doubt_deg` is an error in the stated direction, which leaves the offset as it is.
    """
    total_deg = float(np.hypot(spread_deg, doubt_deg))
    if not total_deg:
        return wakes.powers(winds, yaw_deg, rotor_speed_ms, limit_w)
    shifts = total_deg * NODES[:, None, None]
    scattered = (winds + shifts * [1, 0, 0]).reshape(-1, 3)
    yaws = (yaw_deg + shifts * (spread_deg / total_deg) ** 2).reshape(len(scattered), -1)
    speeds = None if rotor_speed_ms is None else np.empty(yaws.shape)

    def mean(values: Floats2) -> Floats2:
        return (WEIGHTS @ values.reshape(len(NODES), -1)).reshape(yaw_deg.shape)

    power_w = mean(wakes.powers(scattered, yaws, speeds, limit_w))
    if speeds is not None and rotor_speed_ms is not None:
        rotor_speed_ms[:] = mean(speeds)
    return power_w
