"""The side to which the layout suggests that each turbine should steer."""

import numpy as np

from wakegrid.controller import Bools, Floats, Ints
from wakegrid.plugins.wind.wake_pairs import wake_pairs
from wakegrid.sim_backends.wind.model.farm import Farm

TRIAL_DEG = 3  # far enough to leave the power's dip at zero offset
USUAL_DEG = 20.0  # the offset at which the two sides are compared
SHIFT_D_PER_DEG = 0.02  # how far an offset moves a wake, some diameters behind the rotor
DRIFT_D = 0.03  # a wake's rotation takes it to the right, so an aligned row favours positive


def likely_sides(
    farm: Farm, direction_deg: float, low_deg: Floats, high_deg: Floats
) -> tuple[Ints, Bools]:
    """Each turbine's side, or 0 if it wakes none; and whether the other side has as much room.

    A trial near zero says nothing of a side that a limit cuts short.
    """
    pairs, count = wake_pairs(farm, direction_deg), len(low_deg)
    negative, positive = np.maximum(low_deg, -USUAL_DEG), np.minimum(high_deg, USUAL_DEG)

    def harm(offsets_deg: Floats) -> Floats:
        shift_d = -DRIFT_D - SHIFT_D_PER_DEG * offsets_deg[pairs.upwind]
        return np.bincount(pairs.upwind, pairs.deficit(shift_d), count).astype(np.float64)

    sides = np.sign(harm(negative) - harm(positive)).astype(np.int64)
    room = np.where(sides > 0, positive, -negative)
    other_room = np.where(sides > 0, -negative, positive)
    return sides * (room > 0), other_room >= room
