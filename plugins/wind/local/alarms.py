"""Page's cumulative sums, which tell a turbine that one of its sensors may have jumped."""

import math

import numpy as np

from wakegrid.controller import Floats, Floats3
from wakegrid.controller.numerics import inline

COMPASS, VANE, POWER, WAKES = range(4)  # the last is where all its wakes lie
JUMPS = np.array(
    [8.0, 5.0, 0.04, 5.0]
)  # that each looks for: in degrees, or as a share of the wind
RAISED = 14.0  # the logarithm of the odds on such a jump
MOST_DEVIATIONS = 3.0  # that one sample counts for


@inline
def watch(
    sums: Floats, sensor: int, slope: float, residual: float, variance: float, share: float
) -> None:
    """`sums` are for a jump up and one down. A jump changes the residual by `slope` times itself."""
    deviation = math.sqrt(variance)
    seen = min(max(residual / deviation, -MOST_DEVIATIONS), MOST_DEVIATIONS)
    size = min(max(JUMPS[sensor] * slope / deviation, -1.5), 1.5)
    sums[0] = max(sums[0] + share * size * (seen - size / 2), 0.0)
    sums[1] = max(sums[1] - share * size * (seen + size / 2), 0.0)


@inline
def any_raised(sums: Floats3) -> bool:
    highest = 0.0
    for value in sums.flat:
        highest = max(highest, value)
    return highest > RAISED
