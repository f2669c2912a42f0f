"""Which turbines would steer mainly for turbines that are stopped or curtailed."""

import math
from typing import ClassVar

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2, Ints, Portable, Step
from wakegrid.controller.numerics import Record, Records, in_place
from wakegrid.plugins.wind.readings import is_curtailed, is_stopped, mean_direction, stays_curtailed
from wakegrid.plugins.wind.signals import LIMIT, POWER, SPEED, STATUS
from wakegrid.plugins.wind.wake_pairs import wake_pairs
from wakegrid.sim_backends.wind.model.farm import Farm

SECTORS = 180
SCATTER_RAD = math.radians(3)  # of the direction
# Of `WakePairs.deficit`, summed over the turbines that run: less does not repay an offset that was
# chosen for a nearer turbine. It is what one turbine has at ten diameters straight downwind.
LEAST_DEFICIT = 0.25
STARTING_MS = 0.5  # above the lowest speed with power, a turbine may still be starting


class Turbine(Record):
    rated_w: float
    running_ms: float  # from this wind on, it should make power


class Outages(Portable):
    """The measured direction is the true one plus `north_deg`."""

    saved = ("curtailed", "any_out")
    agent_axes: ClassVar = {"curtailed": -1}

    def __init__(self, farm: Farm, north_deg: float) -> None:
        self._farm, self._north_deg, count = farm, north_deg, len(farm.names)
        cut_in_ms = np.array(
            [each["wind_speed"][np.argmax(np.greater(each["power"], 0))] for each in farm.curves]
        )
        self._turbines = Turbine.array(
            count, rated_w=farm.rated_power_w, running_ms=cut_in_ms + STARTING_MS
        )
        self.curtailed, self._out, self._in_vain = np.zeros((3, count), dtype=np.bool_)
        self.any_out = False
        self._wakes: dict[int, tuple[Ints, Ints, Floats]] = {}  # by sector

    def steering_in_vain(self, step: Step) -> Bools | None:
        """None if there are no such turbines."""
        self.any_out = _find_out(step.readings, self._turbines, self.curtailed, self._out)
        if not self.any_out or math.isnan(direction_deg := mean_direction(step.readings)):
            return None
        sector = round((direction_deg - self._north_deg) * SECTORS / 360) % SECTORS
        if sector not in self._wakes:
            pairs = wake_pairs(self._farm, sector * 360 / SECTORS)
            starts = np.searchsorted(pairs.upwind, np.arange(len(self._out) + 1))
            self._wakes[sector] = starts, pairs.downwind, pairs.deficit(scatter_rad=SCATTER_RAD)
        found = _find_in_vain(self._out, *self._wakes[sector], self._in_vain)
        return self._in_vain if found else None


@in_place
def _find_out(readings: Floats2, turbines: Records[Turbine], curtailed: Bools, out: Bools) -> bool:
    """A turbine that only lacks wind is not out: steering a wake off it may start it."""
    found = False
    for each in range(len(out)):
        own, status = turbines[each], readings[STATUS, each]
        becalmed = readings[SPEED, each] < own.running_ms and (status == 1 or math.isnan(status))
        limit_w, power_w = readings[LIMIT, each], readings[POWER, each]
        still = stays_curtailed(limit_w, own.rated_w, power_w)
        curtailed[each] = is_curtailed(limit_w, own.rated_w, power_w) or (curtailed[each] and still)
        out[each] = curtailed[each] or (is_stopped(readings, each) and not becalmed)
        found |= out[each]
    return found


@in_place
def _find_in_vain(
    out: Bools, starts: Ints, downwind: Ints, deficits: Floats, in_vain: Bools
) -> bool:
    found = False
    for each in range(len(out)):
        on_running = on_out = 0.0
        for place in range(starts[each], starts[each + 1]):
            if out[downwind[place]]:
                on_out += deficits[place]
            else:
                on_running += deficits[place]
        in_vain[each] = on_running < min(on_out, LEAST_DEFICIT)
        found |= in_vain[each]
    return found
