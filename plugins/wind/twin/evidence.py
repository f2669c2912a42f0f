"""Whether steering measured worse than not steering would have."""

import math

import numpy as np

from wakegrid.plugins.wind.twin.model import Calibration, Twin
from wakegrid.plugins.wind.twin.samples import Samples

STEERED_DEG = 2.0  # a farm's mean true offset, above which a sample counts as steered
BLOCK_SAMPLES, LEAST_BLOCKS = 18, 5
TWIN_ERROR = 0.01  # the steered samples have deeper wakes, so not all of its bias cancels


def measured_uplift(
    twin: Twin, found: Calibration, samples: Samples, since: int
) -> tuple[float, float] | None:
    """The gain of the steered samples from number `since`, and its standard error.

    Both those and the unsteered ones are set against the twin's power at zero offset, so a bias
    that they share cancels. None if either kind is too rare.
    """
    samples = samples.thinned(4000)
    aligned, rotor_ms = np.zeros((2, *samples.power_w.shape))
    given = (found, samples.direction_deg)
    twin.powers(*given, samples.speed_ms, samples.offset_deg, rotor_ms)
    ratio = np.ma.masked_invalid(samples.rotor_ms / rotor_ms).mean(axis=1).filled(1.0)
    greedy = twin.powers(*given, samples.speed_ms * ratio, aligned - found.vane_deg)
    greedy = np.sum(greedy, axis=1, where=~np.isnan(samples.power_w))
    power = np.nansum(samples.power_w, axis=1)
    steered = np.abs(samples.offset_deg + found.vane_deg).mean(axis=1) > STEERED_DEG
    levels = []
    for chosen in (steered & (samples.number >= since), ~steered):
        _, block = np.unique(samples.number[chosen] // BLOCK_SAMPLES, return_inverse=True)
        made, expected = (np.bincount(block, each[chosen]) for each in (power, greedy))
        if len(made) < LEAST_BLOCKS or made.sum() <= 0:
            return None
        level = made.sum() / expected.sum()
        levels.append((level, np.linalg.norm(made - level * expected) / made.sum()))
    (on, on_error), (off, off_error) = levels
    return float(on / off - 1), math.hypot(on_error, off_error, TWIN_ERROR)
