"""Yaw offsets by Serial-Refine (Fleming et al. 2022, J. Phys. Conf. Ser. 2265, 032109)."""

import numpy as np

from wakegrid.controller import Floats2
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.model.winds import DIRECTION

PASSES = (7, 4, 4)  # ours: candidates per turbine in each pass


def serial_refine(wakes: Wakes, winds: Floats2, max_offset_deg: float) -> Floats2:
    """The best offsets for each row of (direction, speed, turbulence).

    Turbines are taken from upwind, and each pass searches around the last one's result.
    """
    count = len(wakes.farm.names)
    if wakes.engine == "compiled" and len(winds) > 1:  # it is quickest on one direction at a time
        return np.vstack([serial_refine(wakes, wind[None], max_offset_deg) for wind in winds])
    cases = np.arange(len(winds))
    order = wakes.farm.rotated(winds[:, DIRECTION])[0].argsort(axis=1)
    offsets = np.zeros((len(winds), count))
    best = wakes.powers(winds, offsets).sum(axis=1)
    reach = max_offset_deg
    for number, size in enumerate(PASSES):
        moves = np.linspace(-reach, reach, size + bool(number))
        reach = (moves[1] - moves[0]) / 2
        moves = moves[np.abs(moves) > 1e-9]
        for turbines in order.T:
            trials = np.repeat(offsets[:, None], len(moves), axis=1)
            trials[cases, :, turbines] += moves
            trials = trials.clip(-max_offset_deg, max_offset_deg)
            power = wakes.powers(np.repeat(winds, len(moves), axis=0), trials.reshape(-1, count))
            totals = power.sum(axis=1).reshape(len(winds), -1)
            winner = totals.argmax(axis=1)
            better = totals[cases, winner] > best * (1 + 1e-9)
            offsets[better] = trials[cases, winner][better]
            best[better] = totals[cases, winner][better]
    return offsets
