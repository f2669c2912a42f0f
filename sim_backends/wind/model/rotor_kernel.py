"""What one rotor does in the wind that reaches it: steps shared by the compiled wake models."""

import math

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Record, Records, inline

ABREAST_M = 0.1  # as in FLORIS: a rotor no further downwind than this is not in the wake
WAKED_MS = 0.05  # as in FLORIS: a rotor point that loses this much wind is in the wake
GRID_REACH_D = 0.25  # as in FLORIS: the wind is sampled this far from the hub, across and up
LEAST_THRUST, MOST_THRUST = 0.0001, 0.9999  # FLORIS's bounds on a tabulated thrust coefficient
STOPPED_THRUST = 1e-12  # ours: negligible, but not zero, which the wake models divide by
CALM_MS = 0.1  # ours: far below cut-in, and the equations divide by the wind speed
NEGLIGIBLE_WIDTHS = 6.6  # ours: this far from a wake's centre, it is below 4e-10 of its peak

RotorGrid = tuple[float, ...]  # sample points, in diameters from the hub; numba knows how many


class CurvePoint(Record):
    speed_ms: float
    power_w: float
    thrust: float  # the coefficient


class Rotor:
    """A record whose arrays have the length of the rotor grid. `KernelWakes` lays it out."""

    diameter_m: float
    hub_m: float
    density_factor: float  # gives the wind with the same power at the curve's own air density
    yaw_loss: float  # the exponent of the cosine
    curve_first: int  # its span of the farm's curve points
    curve_last: int
    x_m: float  # downwind
    y_m: float  # across the wind
    height_m: Floats  # of each row of the grid
    free_wind: Floats  # at each row, over the wind at the reference height
    squared_deficit: Floats2  # by column and row, summed over the wakes


@inline
def rotor_wind(rotor: Rotor, speed: float) -> float:
    """The cubic mean over the rotor, with wakes added as a root sum of squares."""
    size, cubes = len(rotor.free_wind), 0.0
    for column in range(size):
        for row in range(size):
            wind = rotor.free_wind[row] * (1 - math.sqrt(rotor.squared_deficit[column, row]))
            cubes += wind * wind * wind
    return speed * np.cbrt(cubes / size**2)


@inline
def operate(
    rotor: Rotor, curves: Records[CurvePoint], wind: float, cos_yaw: float, limit_w: float
) -> tuple[float, float]:
    """Power, and the thrust coefficient, with cosine yaw losses and any curtailment."""
    effective = wind * rotor.density_factor
    if cos_yaw != 1.0:
        effective *= math.exp(math.log(cos_yaw) * rotor.yaw_loss / 3)
    power, _ = _look_up(rotor, curves, effective)
    _, thrust = _look_up(rotor, curves, wind)
    thrust = min(max(thrust, LEAST_THRUST), MOST_THRUST) * cos_yaw
    if power > limit_w:
        return limit_w, max(thrust * limit_w / power, STOPPED_THRUST)
    return power, thrust


@inline
def axial_induction(thrust: float, cos_yaw: float) -> float:
    """The share of the wind that a yawed rotor takes away in its own plane."""
    return 0.5 / cos_yaw * (1 - math.sqrt(1 - thrust * cos_yaw))


@inline
def _look_up(rotor: Rotor, curves: Records[CurvePoint], speed: float) -> tuple[float, float]:
    """Power and thrust coefficient by linear interpolation, and zero outside the table."""
    low, high = rotor.curve_first, rotor.curve_last
    if not curves[low].speed_ms <= speed <= curves[high].speed_ms:
        return 0.0, 0.0
    while high - low > 1:
        middle = (low + high) // 2
        if curves[middle].speed_ms < speed:
            low = middle
        else:
            high = middle
    below, above = curves[low], curves[high]
    share = (speed - below.speed_ms) / (above.speed_ms - below.speed_ms)
    power = below.power_w + share * (above.power_w - below.power_w)
    return power, below.thrust + share * (above.thrust - below.thrust)
