"""What a turbine learns about its own residuals: how large they are, and how long they persist.

On a real farm an error lasts for hours, so a run of samples tells less than as many separate ones.
"""

import math

from wakegrid.controller.numerics import Record, Records, inline

SIZE_SAMPLES, RUN_SAMPLES, PERSISTENCE_SAMPLES = 200, 24, 1500  # over which each is averaged
LEAST_SIZE, FIRST_PERSISTENCE, MOST_PERSISTENCE = 0.1, 1.5, 30.0
MOST_DEVIATIONS = 3.0  # that one sample, or one run, counts for


class Noise(Record):
    size: float  # a factor on the variance that was first expected
    run: float  # the recent mean residual, in standard deviations
    persistence: float  # the number of samples that tell as much as one separate sample
    samples: float


def fresh_noise(turbines: int) -> Records[Noise]:
    return Noise.array(turbines, size=1.0, persistence=FIRST_PERSISTENCE)


@inline
def in_deviations(residual: float, variance: float) -> float:
    return min(max(residual / math.sqrt(variance), -MOST_DEVIATIONS), MOST_DEVIATIONS)


@inline
def learn_noise(noise: Noise, deviations: float, share: float) -> float:
    """Returns the worth of this sample, which is `share` of ten minutes, in separate samples."""
    noise.samples += share
    noise.size = max(noise.size * (1 + share / SIZE_SAMPLES * (deviations**2 - 1)), LEAST_SIZE)
    noise.run += share / RUN_SAMPLES * (deviations - noise.run)
    shown = min(2 * RUN_SAMPLES * noise.run**2, MOST_DEVIATIONS**2 * noise.persistence)
    step = share / min(noise.samples + SIZE_SAMPLES, PERSISTENCE_SAMPLES)
    noise.persistence += step * (shown - noise.persistence)
    noise.persistence = min(max(noise.persistence, 1.0), MOST_PERSISTENCE)
    return share / noise.persistence
