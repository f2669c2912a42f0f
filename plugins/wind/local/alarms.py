"""Page's cumulative sums, which tell a turbine that one of its sensors may have jumped."""

import numpy as np

from wakegrid.controller import Floats, Floats3
from wakegrid.controller.numerics import inline

COMPASS, VANE, POWER, WAKES = range(4)  # the last is where all its wakes lie
JUMPS = np.array(
    [8.0, 5.0, 0.05, 5.0]
)  # that each looks for: in degrees, or as a share of the wind
RAISED = 14.0  # the logarithm of the odds on such a jump
MOST_SIZE = 1.5  # in standard deviations, so that no few samples raise an alarm


@inline
def watch(sums: Floats, sensor: int, slope: float, deviations: float, worth: float) -> None:
    """`sums` are for a jump up and one down. `slope` is in standard deviations of the residual."""
    size = min(max(JUMPS[sensor] * slope, -MOST_SIZE), MOST_SIZE)
    sums[0] = max(sums[0] + worth * size * (deviations - size / 2), 0.0)
    sums[1] = max(sums[1] - worth * size * (deviations + size / 2), 0.0)


@inline
def any_raised(sums: Floats3) -> bool:
    highest = 0.0
    for value in sums.flat:
        highest = max(highest, value)
    return highest > RAISED
