"""What a turbine learns. Each parameter is a departure from the farm file, and starts at zero.

The widths are standard deviations. They are our own, tuned on plants that no result reports.
"""

from typing import NamedTuple

import numpy as np


class Parameter(NamedTuple):
    label: str
    width: float  # before any evidence
    drift: float  # the share of that width by which it wanders in `memory_days`


# The farm has one value of each of these, so the turbines can pool their evidence.
SHARED = (
    Parameter("north error, °", 5.0, 0.2),
    Parameter("wake depth, log factor", 0.3, 0.3),
    Parameter("wake depth by distance, exponent", 0.25, 0.3),
    Parameter("wake depth by turbulence, exponent", 0.3, 0.3),
    Parameter("wake depth by wind speed, exponent", 0.3, 0.3),
    Parameter("wake depth behind a waked turbine, log factor", 0.25, 0.3),
    Parameter("wake depth by the offset's size, log factor", 0.6, 0.3),
    Parameter("wake depth by the offset's side, log factor", 0.15, 0.3),
    Parameter("wake width, log factor", 0.2, 0.3),
    Parameter("wake width by distance, exponent", 0.15, 0.3),
    Parameter("wake width by turbulence, exponent", 0.15, 0.3),
    Parameter("deflection, share", 0.4, 0.3),
    Parameter("deflection by distance, share", 0.25, 0.3),
    Parameter("secondary steering, share", 0.2, 0.3),
    Parameter("adding of wakes, share", 0.35, 0.3),
    Parameter("yaw loss, added exponent", 0.5, 0.3),
)
(
    NORTH,
    DEPTH,
    DEPTH_BY_DISTANCE,
    DEPTH_BY_TURBULENCE,
    DEPTH_BY_SPEED,
    DEPTH_WHEN_WAKED,
    DEPTH_BY_OFFSET,
    DEPTH_BY_SIDE,
    WIDTH,
    WIDTH_BY_DISTANCE,
    WIDTH_BY_TURBULENCE,
    DEFLECTION,
    DEFLECTION_BY_DISTANCE,
    SECONDARY,
    ADDING,
    YAW_LOSS,
) = range(len(SHARED))
NOTABLE = (NORTH, DEPTH, WIDTH, DEFLECTION, YAW_LOSS)  # a report says if these stay unknown

# These are each turbine's own. The first four are added to the shared ones.
OWN = (
    Parameter("where its wakes lie, °", 1.0, 0.5),
    Parameter("wake depth, log factor", 0.08, 0.5),
    Parameter("deflection, share", 0.08, 0.5),
    Parameter("yaw loss, added exponent", 0.08, 0.5),
    Parameter("vane error, °", 2.5, 0.1),
    Parameter("level, log factor", 0.12, 0.03),
    Parameter("level by wind speed, exponent", 0.04, 0.15),
)
OWN_NORTH, OWN_DEPTH, OWN_DEFLECTION, OWN_YAW_LOSS, VANE, LEVEL, LEVEL_BY_SPEED, SPEED_UP = range(
    len(SHARED), len(SHARED) + len(OWN) + 1
)
# From SPEED_UP on come the cosine and the sine of each multiple of the direction.
HARMONICS = tuple(
    Parameter("speed-up, log factor", width, 0.015)
    for width in np.repeat([0.04, 0.06, 0.012, 0.01, 0.005, 0.004, *[0.003] * 5], 2)
)
PARAMETERS = (*SHARED, *OWN, *HARMONICS)

# And a turbine has these for each turbine that can wake it.
OF_A_PAIR = (
    Parameter("where the wake lies, °", 2.5, 0.15),
    Parameter("its depth, log factor", 0.15, 0.2),
    Parameter("its width, log factor", 0.07, 0.2),
)
PAIR_SHIFT, PAIR_DEPTH, PAIR_WIDTH = range(len(OF_A_PAIR))


def variances(parameters: tuple[Parameter, ...]) -> np.ndarray:
    return np.array([each.width**2 for each in parameters])


def drifts(parameters: tuple[Parameter, ...]) -> np.ndarray:
    """The variance that each gains in `memory_days`."""
    return np.array([(each.width * each.drift) ** 2 for each in parameters])
