"""Offsets by direction and speed, optimised for a wind whose direction is uncertain.

Each turbine tries a few offsets and keeps the best for itself and those behind it. Turbines whose
wakes do not meet try theirs at once, so 500 turbines need about as many solves as 16.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, Ints
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.scatter import mean_powers
from wakegrid.sim_backends.wind.model.wake_cone import REACH_D, wake_cones
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.model.winds import DIRECTION, TURBULENCE

DIRECTIONS_DEG = np.arange(0.0, 360.0, 2.0)
# Of the rated speed. Offsets change fastest near cut-in and rated, and are zero at both ends.
SPEED_SHARES = np.array([0.27, 0.35, 0.44, 0.53, 0.7, 0.88, 0.965, 1.05, 1.14, 1.25, 1.4])
# Ours, as are the speeds. benchmarks/real_wind.py measures the tables that they give.
TYPICAL = 3  # among the inner speeds: the one that chooses each turbine's side
MARGIN_RAD = 0.04  # our choice: about the 2.5° by which a direction scatters
REFINEMENT = 0.16  # of the largest offset
EVERY_SPEED = 100  # turbines; with more, the other speeds only scale the typical one's offsets
PRICE = 2e-5  # of a degree of offset, in a turbine's power: no steering for nothing


@dataclass(frozen=True)
class Conditions:
    turbulence: Floats  # at each of the table's speeds
    spread_deg: float
    direction_uncertainty_deg: float = 0.0
    north_deg: float = 0.0  # the table's directions are the true ones plus this

    def mean_powers(self, wakes: Wakes, winds: Floats2, offsets_deg: Floats2) -> Floats2:
        return mean_powers(
            wakes, winds, offsets_deg, self.spread_deg, self.direction_uncertainty_deg
        )


def speeds_ms(farm: Farm) -> Floats:
    return SPEED_SHARES * np.median(farm.rated_speed_ms)


def optimise(
    wakes: Wakes, conditions: Conditions, directions_deg: Floats, low_deg: Floats, high_deg: Floats
) -> Floats3:
    """Offsets by direction, speed and turbine, each between its turbine's limits."""
    speeds = speeds_ms(wakes.farm)
    table = np.zeros((len(directions_deg), len(speeds), len(low_deg)))
    reach = max(high_deg.max(), -low_deg.min())
    for offsets, direction in zip(table, directions_deg - conditions.north_deg, strict=True):
        winds = np.column_stack([np.full(len(speeds), direction), speeds, conditions.turbulence])
        sweep = _DirectionSearch(wakes, conditions, winds[1:-1], low_deg, high_deg)
        typical = slice(TYPICAL, TYPICAL + 1)
        sweep.search(typical, np.linspace(-reach, reach, 7))
        sweep.search(typical, None)
        if len(low_deg) > EVERY_SPEED:
            sweep.refine(typical, REFINEMENT * reach)
            sweep.scale_typical()
        else:
            sweep.offsets[:] = sweep.offsets[TYPICAL]
            sweep.offsets[[0, -1]] = 0
            sweep.search(slice(None), 0.4 * reach * np.array([-1.0, 0.0, 1.0]))
            sweep.refine(slice(None), REFINEMENT * reach)
        offsets[1:-1] = sweep.offsets
    return table


def optimise_exact(wakes: Wakes, winds: Floats2, max_offset_deg: float) -> Floats2:
    """Offsets for rows of winds that are known exactly: Serial-Refine, in groups."""
    limit, found = np.full(len(wakes.farm.names), max_offset_deg), []
    for wind in winds:
        sweep = _DirectionSearch(
            wakes, Conditions(wind[[TURBULENCE]], 0.0), wind[None], -limit, limit
        )
        sweep.search(slice(None), np.linspace(-max_offset_deg, max_offset_deg, 7))
        sweep.search(slice(None), None)
        for share in (2, 1, 0.5):
            sweep.refine(slice(None), share * REFINEMENT * max_offset_deg)
        found.append(sweep.offsets[0])
    return np.array(found)


class _DirectionSearch:
    """The offsets for one direction, at several speeds."""

    def __init__(
        self,
        wakes: Wakes,
        conditions: Conditions,
        winds: Floats2,
        low_deg: Floats,
        high_deg: Floats,
    ) -> None:
        self._wakes, self._conditions, self._winds = wakes, conditions, winds
        self._low, self._high = low_deg, high_deg
        self._groups = list(_groups(wakes.farm, winds[0, DIRECTION]))
        self.offsets = np.zeros((len(winds), len(low_deg)))

    def search(self, rows: slice, moves: Floats | None) -> None:
        """Keep the best of `moves`; with none, the better of the two sides."""
        offsets = self.offsets[rows]
        for members, shares in self._groups:
            now = offsets[:, None, members]
            tried = now * [[1], [-1]] if moves is None else now + moves[:, None]
            tried, values = self._values(rows, members, shares, tried)
            offsets[:, members] = np.take_along_axis(tried, values.argmax(1)[:, None], 1)[:, 0]

    def refine(self, rows: slice, step_deg: float) -> None:
        """Go to the top of the parabola through three offsets, by at most a step and a half."""
        for members, shares in self._groups:
            ends = self._low[members] + step_deg, self._high[members] - step_deg
            middle = self.offsets[rows, members].clip(*ends)
            tried = middle[:, None] + step_deg * np.array([[-1], [0], [1]])
            below, at, above = self._values(rows, members, shares, tried)[1].swapaxes(0, 1)
            move = (above - below) / 2 / np.maximum(2 * at - above - below, 1e-9)
            best = middle + step_deg * move.clip(-1.5, 1.5)
            self.offsets[rows, members] = best.clip(self._low[members], self._high[members])

    def scale_typical(self) -> None:
        """At each speed, the best of none, half or all of the typical speed's offsets."""
        tried, given = np.outer([0, 0.5, 1], self.offsets[TYPICAL]), self._conditions
        winds, offsets = self._winds.repeat(len(tried), 0), np.tile(tried, (len(self._winds), 1))
        power_w = given.mean_powers(self._wakes, winds, offsets)
        self.offsets[:] = tried[power_w.sum(axis=1).reshape(-1, len(tried)).argmax(axis=1)]

    def _values(
        self, rows: slice, members: Ints, shares: Floats2, tried: Floats3
    ) -> tuple[Floats3, Floats3]:
        """`tried` within its limits, and its worth, both by speed, trial and member."""
        tried = tried.clip(self._low[members], self._high[members])
        speeds, trials, _ = tried.shape
        offsets = self.offsets[rows].repeat(trials, axis=0)
        offsets[:, members] = tried.reshape(speeds * trials, -1)
        winds, given = self._winds[rows].repeat(trials, axis=0), self._conditions
        power_w = given.mean_powers(self._wakes, winds, offsets)
        power_w = power_w.reshape(speeds, trials, -1)
        unit_w = np.maximum(power_w.max(axis=(1, 2), keepdims=True), 1.0)
        return tried, power_w @ shares / unit_w - PRICE * np.abs(tried)


def _groups(farm: Farm, direction_deg: float) -> Iterator[tuple[Ints, Floats2]]:
    """From upwind: turbines that can try at once, and which of them answers for each turbine."""
    x = farm.rotated(direction_deg)[0]
    waked, downwind_d, off_axis = wake_cones(farm, direction_deg, margin_rad=MARGIN_RAD)
    touched: Floats2 = (waked | np.eye(len(x), dtype=bool)).astype(float)
    shared, group = np.dot(touched, touched.T), np.full(len(x), -1)
    steering = np.flatnonzero(waked.any(axis=1))
    for turbine in steering[np.argsort(x[steering])]:
        taken = set(group[shared[turbine] > 0].tolist())
        group[turbine] = min(set(range(len(taken) + 1)) - taken)
    remoteness = np.where(downwind_d > 0, off_axis**2 + downwind_d / REACH_D, 1e6)
    np.fill_diagonal(remoteness, 0)
    for number in range(group.max() + 1):
        members = np.flatnonzero(group == number)
        yield members, np.eye(len(members))[remoteness[members].argmin(axis=0)]
