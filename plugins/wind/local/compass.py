"""How each turbine's direction differs from the farm's, by its north error and by terrain."""

import math
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2, Floats3
from wakegrid.controller.numerics import Records, inline, jit, wrapped
from wakegrid.plugins.wind.local import alarms, kalman
from wakegrid.plugins.wind.local.flow import fill_harmonics
from wakegrid.plugins.wind.local.noise import Noise, in_deviations, learn_noise
from wakegrid.plugins.wind.local.parameters import Parameter
from wakegrid.plugins.wind.readings import is_stopped, robust_direction
from wakegrid.plugins.wind.signals import DIRECTION

PARAMETERS = (
    Parameter("north error beyond the farm's, °", 20.0, 0.1),
    *(Parameter("turn, °", width, 0.1) for width in np.repeat([1.0, 3.5, 0.5, 0.5], 2)),
)
RELATIVE_NORTH = 0
FIRST_SAMPLES = 144
NOISE_DEG = 3.0  # of a ten-minute mean


class Compasses(NamedTuple):
    mean: Floats2  # by turbine and parameter
    covariance: Floats3
    noises: Records[Noise]
    first_deg: Floats  # each relative north, as the first day showed it
    slopes: Floats  # of a reading, in the last direction that they were filled for
    scratch: Floats


@inline
def _fill_slopes(compasses: Compasses, direction_deg: float) -> None:
    compasses.slopes[RELATIVE_NORTH] = 1.0
    fill_harmonics(direction_deg, compasses.slopes[1:])


@jit
def agreed_deg(arrays: tuple, readings: Floats2, rough_deg: float) -> tuple[float, float]:
    """The farm's direction, from the corrected readings, and the variance of its noise.

    Stopped turbines vote only if all are.
    The corrections could all wander together unseen. So the mean turn is taken to be none, and so
    is the median change of north, which a few sensors that jump leave as it is.
    """
    compasses = Compasses(*arrays)
    _fill_slopes(compasses, rough_deg)
    count, norths = len(compasses.mean), compasses.mean[:, RELATIVE_NORTH]
    votes, turns, young, running = np.empty(count), 0.0, True, False
    for turbine, mean in enumerate(compasses.mean):
        error_deg = kalman.dot(mean, compasses.slopes)
        votes[turbine] = readings[DIRECTION, turbine] - error_deg
        turns += error_deg - mean[RELATIVE_NORTH]
        young &= compasses.noises[turbine].samples < FIRST_SAMPLES
        running |= not (math.isnan(votes[turbine]) or is_stopped(readings, turbine))
    voters, variance = 0, 0.0
    for turbine, noise in enumerate(compasses.noises):
        if running and is_stopped(readings, turbine):
            votes[turbine] = math.nan
        if not math.isnan(votes[turbine]):
            voters, variance = voters + 1, variance + NOISE_DEG**2 * noise.size / noise.persistence
    if young:
        compasses.first_deg[:] = norths - robust_direction(norths.copy())
    common_deg = turns / count + np.median(wrapped(norths - compasses.first_deg))
    return (robust_direction(votes) + common_deg) % 360, variance / max(voters * (voters - 1), 1)


@inline
def learn(
    compasses: Compasses,
    readings: Floats2,
    valid: Bools,
    farm_deg: float,
    share: float,
    sums: Floats3,
) -> None:
    _fill_slopes(compasses, farm_deg)
    for turbine, mean in enumerate(compasses.mean):
        error_deg = readings[DIRECTION, turbine] - farm_deg
        residual = wrapped(error_deg - kalman.dot(mean, compasses.slopes))
        if math.isnan(residual) or is_stopped(readings, turbine) or not valid[turbine]:
            continue
        covariance, product = compasses.covariance[turbine], compasses.scratch
        doubt = kalman.variance_along(covariance, compasses.slopes, product)
        noise = compasses.noises[turbine].size * NOISE_DEG**2
        deviations = in_deviations(residual, noise + doubt)
        worth = learn_noise(compasses.noises[turbine], deviations, share)
        slope = 1 / math.sqrt(noise + doubt)
        alarms.watch(sums[turbine, alarms.COMPASS], alarms.COMPASS, slope, deviations, worth)
        noise = kalman.tempered(noise, doubt, residual) / worth
        kalman.correct(mean, covariance, product, residual, noise + doubt)
