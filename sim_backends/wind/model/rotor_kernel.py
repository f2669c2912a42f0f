"""What one rotor does in the wind that reaches it: steps shared by the compiled wake models."""

import math

import numpy as np

from wakegrid.controller.numerics.arrays import Floats2, Floats3
from wakegrid.controller.numerics.compiled import inline

CALM_MS = 0.1  # below this there is no power, and the equations divide by zero
NEGLIGIBLE_WIDTHS = 6.6  # this far from a wake's centre, the deficit is below 4e-10 of its peak
WAKED_MS = 0.05  # a rotor point that loses this much wind counts as being in the wake


@inline
def rotor_wind(speed: float, heights: Floats3, work: Floats2, i: int, size: int) -> float:
    """The cubic mean over the rotor, with wakes added as a root sum of squares."""
    cubes = 0.0
    for column in range(size):
        for row in range(size):
            wind = heights[1, row, i] * (1 - math.sqrt(work[column * size + row, i]))
            cubes += wind * wind * wind
    return speed * np.cbrt(cubes / size**2)


@inline
def operate(
    curves: Floats3,
    curve: int,
    density: float,
    yaw_loss: float,
    wind: float,
    cos_yaw: float,
    limit_w: float,
) -> tuple[float, float]:
    """Power, and the thrust coefficient, with cosine yaw losses and any curtailment."""
    effective = wind * density
    if cos_yaw != 1.0:
        effective *= math.exp(math.log(cos_yaw) * yaw_loss / 3)
    power = _look_up(curves, curve, 1, effective)
    thrust = min(max(_look_up(curves, curve, 2, wind), 0.0001), 0.9999) * cos_yaw
    if power > limit_w:
        return limit_w, max(thrust * limit_w / power, 1e-12)
    return power, thrust


@inline
def axial_induction(thrust: float, cos_yaw: float) -> float:
    """The share of the wind that a yawed rotor takes away in its own plane."""
    return 0.5 / cos_yaw * (1 - math.sqrt(1 - thrust * cos_yaw))


@inline
def _look_up(curves: Floats3, curve: int, row: int, speed: float) -> float:
    """Linear interpolation, and zero outside the table."""
    low, high = 0, curves.shape[2] - 1
    if not curves[curve, 0, low] <= speed <= curves[curve, 0, high]:
        return 0.0
    while high - low > 1:
        middle = (low + high) // 2
        if curves[curve, 0, middle] < speed:
            low = middle
        else:
            high = middle
    share = (speed - curves[curve, 0, low]) / (curves[curve, 0, high] - curves[curve, 0, low])
    return curves[curve, row, low] + share * (curves[curve, row, high] - curves[curve, row, low])
