"""Which turbine stands in whose wake, by geometry alone."""

from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats2
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.rotor_kernel import ABREAST_M

# Our choices. Jensen's wake grows by 0.04 to 0.075 a metre, and steering needs room beyond that.
GROWTH, REACH_D = 0.1, 30.0


class WakeCones(NamedTuple):
    """`[i, j]` describes turbine j as seen from turbine i."""

    waked: np.ndarray  # j's rotor meets the cone behind i
    downwind_d: Floats2  # in diameters of i; 0 unless j is behind it
    off_axis: Floats2  # 1 where the rotor touches the cone's edge


def wake_cones(
    farm: Farm, direction_deg: float, reach_d: float = REACH_D, margin_rad: float = 0.0
) -> WakeCones:
    """`margin_rad` widens the cones, for a direction that is uncertain."""
    x, y = farm.rotated(direction_deg)
    downwind, across, diameter = x - x[:, None], np.abs(y - y[:, None]), farm.diameter_m[:, None]
    downwind[downwind <= ABREAST_M] = 0.0
    off_axis = across / ((diameter + farm.diameter_m) / 2 + (GROWTH + margin_rad) * downwind)
    waked = (downwind > 0) & (downwind <= reach_d * diameter) & (off_axis < 1)
    return WakeCones(waked, downwind / diameter, off_axis)
