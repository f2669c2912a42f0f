"""What each turbine's direction reads, beyond the farm's: its north error, and the terrain's turn."""

import math
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3
from wakegrid.controller.numerics import inline, wrapped
from wakegrid.plugins.wind.local import alarms, kalman
from wakegrid.plugins.wind.local.flow import fill_harmonics
from wakegrid.plugins.wind.local.parameters import Parameter
from wakegrid.plugins.wind.readings import is_stopped
from wakegrid.plugins.wind.signals import DIRECTION

PARAMETERS = (
    Parameter("north error beyond the farm's, °", 20.0, 0.1),
    *(Parameter("turn, °", width, 0.1) for width in np.repeat([1.0, 3.5, 0.5, 0.5], 2)),
)
RELATIVE_NORTH = 0
NOISE_DEG = 3.0  # of a ten-minute mean


class Compasses(NamedTuple):
    mean: Floats2  # by turbine and parameter
    covariance: Floats3
    slopes: Floats  # of a reading, in the last direction that they were filled for
    scratch: Floats


@inline
def fill_slopes(compasses: Compasses, direction_deg: float) -> None:
    compasses.slopes[RELATIVE_NORTH] = 1.0
    fill_harmonics(direction_deg, compasses.slopes[1:])


@inline
def corrected_deg(compasses: Compasses, readings: Floats2, turbine: int) -> float:
    return readings[DIRECTION, turbine] - kalman.dot(compasses.mean[turbine], compasses.slopes)


@inline
def learn(
    compasses: Compasses, readings: Floats2, farm_deg: float, share: float, sums: Floats3
) -> None:
    fill_slopes(compasses, farm_deg)
    for turbine, mean in enumerate(compasses.mean):
        residual = wrapped(corrected_deg(compasses, readings, turbine) - farm_deg)
        if math.isnan(residual) or is_stopped(readings, turbine):
            continue
        covariance, product = compasses.covariance[turbine], compasses.scratch
        doubt = kalman.variance_along(covariance, compasses.slopes, product)
        expected = NOISE_DEG**2 + doubt
        alarms.watch(sums[turbine, alarms.COMPASS], alarms.COMPASS, 1.0, residual, expected, share)
        noise = kalman.tempered(NOISE_DEG**2, doubt, residual) / share
        kalman.correct(mean, covariance, product, residual, noise + doubt)
