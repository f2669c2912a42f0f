"""What a turbine's offset is worth to each turbine behind it, by the layout alone.

This is a sketch of a Gaussian wake, for choices that are made too often to solve the farm.
"""

from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Ints
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.wake_cone import wake_cones

# A wake's standard deviation, as a rotor feels it, in diameters and in diameters per diameter.
FIRST_WIDTH_D, GROWTH = 0.4, 0.03


class WakePairs(NamedTuple):
    """An entry for each turbine in the cone of another, ordered by the upwind one."""

    upwind: Ints
    downwind: Ints
    along_d: Floats  # in diameters of the upwind turbine
    left_d: Floats  # as seen from it, looking downwind; a positive offset steers to the right

    def deficit(self, shift_d: Floats | float = 0.0, scatter_rad: float = 0.0) -> Floats:
        """As a share of that right behind the rotor, with the wake moved `shift_d` to the left."""
        width = FIRST_WIDTH_D + GROWTH * self.along_d
        blurred = np.hypot(width, scatter_rad * self.along_d)
        across = (self.left_d - shift_d) / blurred
        return FIRST_WIDTH_D**2 / (width * blurred) * np.exp(-0.5 * across**2)


def wake_pairs(farm: Farm, direction_deg: float) -> WakePairs:
    cones, (_, left_m) = wake_cones(farm, direction_deg), farm.rotated(direction_deg)
    upwind, downwind = map(np.ascontiguousarray, np.nonzero(cones.waked))
    left_d = (left_m[downwind] - left_m[upwind]) / farm.diameter_m[upwind]
    return WakePairs(upwind, downwind, cones.downwind_d[upwind, downwind], left_d)
