"""A policy on a feeder: two curves for each DG, whose sum is the vars that it aims at.

Powers are shares of the DG's rating. With `rise` the model's change of its voltage v by its vars Q,
when the other DGs do their parts too, w = v − rise·Q is its free voltage: what it would have
without any vars. It aims at

    Q = by_voltage(w) + by_output(P)

`by_voltage` never rises, and never falls faster than STEEPEST / rise. Then a change of the DGs'
vars comes back through w as a smaller change. So the loop settles for any such curves, however late
the readings are, on a network that is up to twice as weak as the model.
"""

from typing import ClassVar

import numpy as np

from wakegrid.controller import Floats, Floats2, Portable
from wakegrid.controller.numerics import in_place, inline
from wakegrid.plugins.voltage.laws import VoltVarCurve

LOWEST_PU, SPACING_PU, KNOTS = 0.8, 0.005, 81  # of `by_voltage`
FREE_PU = LOWEST_PU + SPACING_PU * np.arange(KNOTS)
OUTPUTS = np.linspace(0, 1, 4)  # the knots of `by_output`
STEEPEST = 0.9
LARGEST_STEP = 0.4  # of a miss, by one curve


class CurvePairs(Portable):
    """A row of `knots` is a DG's `by_voltage` and then its `by_output`."""

    saved = ("knots", "weights")
    agent_axes: ClassVar = dict.fromkeys(saved, 0)

    def __init__(self, curve: VoltVarCurve, rise: Floats) -> None:
        """They start as this volt-var curve."""
        voltage, share = np.transpose(curve)
        self.knots: Floats2 = np.zeros((len(rise), KNOTS + len(OUTPUTS)))
        self.knots[:, :KNOTS] = [np.interp(FREE_PU, voltage - each * share, share) for each in rise]
        self.weights: Floats2 = np.zeros(self.knots.shape)  # of the samples that each knot has had
        for knots, each in zip(self.knots, rise, strict=True):
            _flatten(knots, each)

    def move(self, agent: int, old_rise: float, rise: float) -> None:
        """To another network, so that the DG comes to rest at the voltages that it did."""
        knots = self.knots[agent]
        free_pu = FREE_PU + (old_rise - rise) * (knots[:KNOTS] + knots[KNOTS:].mean())
        knots[:KNOTS] = np.interp(FREE_PU, free_pu, knots[:KNOTS])
        _flatten(knots, rise)


@inline
def _between(place: float, count: int) -> tuple[int, float]:
    """The knot at or below a place, and the share of the way to the next."""
    place = min(max(place, 0.0), count - 1.0)
    below = min(int(place), count - 2)
    return below, place - below


@inline
def _places(free_pu: float, output: float) -> tuple[tuple[int, float], tuple[int, float]]:
    below, onward = _between(output * (len(OUTPUTS) - 1), len(OUTPUTS))
    return _between((free_pu - LOWEST_PU) / SPACING_PU, KNOTS), (KNOTS + below, onward)


@inline
def aim(knots: Floats, free_pu: float, output: float) -> float:
    found = 0.0
    for below, onward in _places(free_pu, output):
        found += knots[below] + onward * (knots[below + 1] - knots[below])
    return found


@inline
def nudge(
    knots: Floats,
    weights: Floats,
    place: tuple[float, float],
    rise: float,
    miss: float,
    curvature: float,
    gain: float,
    fade: float,
) -> None:
    """A step of weighted least squares, and back into the family.

    A miss weighs as much as the cost curves there, so the curves err on the cheap side.
    """
    places = _places(*place)
    for below, onward in places:
        for knot, share in ((below, 1 - onward), (below + 1, onward)):
            if share > 0:
                weights[knot] += share * (curvature - fade * weights[knot])
                knots[knot] += share * miss * min(gain * curvature / weights[knot], LARGEST_STEP)
    below, most = places[0][0], STEEPEST * SPACING_PU / rise
    fall = knots[below] - knots[below + 1]
    excess = (fall - min(max(fall, 0.0), most)) / 2
    knots[below] -= excess
    knots[below + 1] += excess
    _drag(knots, below + 1, 1, most, False)
    _drag(knots, below, -1, most, False)


@inline
def _drag(knots: Floats, knot: int, way: int, most: float, to_the_end: bool) -> None:
    """From a knot upward or downward, each next one falls or rises by no more than `most`."""
    while 0 <= knot + way < KNOTS:
        fall = way * (knots[knot] - knots[knot + way])
        if fall < 0 or fall > most:
            knots[knot + way] = knots[knot] - way * min(max(fall, 0.0), most)
        elif not to_the_end:
            break
        knot += way


@in_place
def _flatten(knots: Floats, rise: float) -> None:
    """Outward from 1 pu, which keeps its value."""
    for way in (1, -1):
        _drag(knots, KNOTS // 2, way, STEEPEST * SPACING_PU / rise, True)
