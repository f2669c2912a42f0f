"""On a feeder: the vars that a DG's critics would have liked best in the step that has passed."""

import math

from wakegrid.controller import Bools, Floats
from wakegrid.controller.numerics import Records, inline
from wakegrid.plugins.voltage.learners.critics import Link, Span, Term, cost_slope

SEARCHES, CLOSE_ENOUGH = 12, 1e-6
HELP_PER_PU = 20.0  # the most vars that a DG gives for others, by its own voltage's distance from 1


@inline
def best_move(
    links: Records[Link],
    span: Span,
    terms: Records[Term],
    part: float,
    start: float,
    low: float,
    high: float,
) -> tuple[float, float]:
    """By Newton's method within a bracket; and the cost's mean curvature from `start` to there.

    The other DGs are taken to move too, each by its part, so that together they do not overshoot.
    """
    move = start
    first_slope, bend = cost_slope(links, span, terms, move / part)
    slope, below, above = first_slope, -math.inf, math.inf
    for _ in range(SEARCHES):
        if slope == 0:
            break
        below, above = (below, move) if slope > 0 else (move, above)
        wanted = min(max(move - slope * part / bend, low), high)
        if abs(wanted - move) < CLOSE_ENOUGH:
            break
        move = wanted if below < wanted < above else (below + above) / 2
        slope, bend = cost_slope(links, span, terms, move / part)
    mean = (slope - first_slope) / (move - start) if move != start else 0.0
    return move, mean if mean > 0 else bend / part


@inline
def help_beyond(
    rim: Records[Link], span: Span, shares: Floats, valid: Bools, free_pu: float, rise: float
) -> float:
    """The vars that a DG owes to voltages that it does not hear, by the set-points at its rim.

    It helps only to move its own voltage towards 1, so no chain of helpers can run away.
    """
    most = least = 0.0
    for place in range(*span):
        link = rim[place]
        if valid[link.to]:
            most = max(most, link.slope * shares[link.to])
            least = min(least, link.slope * shares[link.to])
    room = HELP_PER_PU * (1 - free_pu) / (1 + HELP_PER_PU * rise)
    return min(max(most + least, min(room, 0.0)), max(room, 0.0))
