"""Whether a device does what it was told: shared by the turbines' and the generators' guards."""

import math

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.controller.numerics.compiled import inline

GAP, ASTRAY, RESTING, STRIKES, OBEDIENT = range(5)  # rows of a guard's record; times in periods
PATIENCE, SHARE, FIRST_REST, LONGEST_REST = range(4)  # the timing
FIRST_REST_PATIENCES, LONGEST_REST_S = 6, 7 * 86_400.0


def new_record(agents: int) -> Floats2:
    return np.zeros((OBEDIENT + 1, agents))


def timing(within_s: float, period_s: float) -> Floats:
    """The gap is filtered over a tenth of the patience, so that noise does not count."""
    patience = max(within_s / period_s, 2)
    first_rest = FIRST_REST_PATIENCES * patience
    longest_rest = max(LONGEST_REST_S / period_s, first_rest)
    return np.array([patience, -math.expm1(-10 / patience), first_rest, longest_rest])


@inline
def known_gap(gap: float, applied: bool, dropped: bool) -> float:
    """A device that drops its set-point does not follow, however small that was."""
    return 2.0 if dropped else gap if applied else math.nan


@inline
def is_astray(
    record: Floats2, agent: int, gap: float, asked: float, timing: Floats, strikes: bool
) -> bool:
    """`gap` and `asked`, the command's distance from neutral, are in tolerances. NaN is no news.

    Under the safe law such a device seems to follow again. So with `strikes` it rests there, for
    twice as long each time, until it has followed a real command for a while.
    """
    if record[RESTING, agent] > 0:
        record[RESTING, agent] -= 1
        return True
    if math.isnan(gap):
        return False
    record[GAP, agent] += timing[SHARE] * (gap - record[GAP, agent])
    if abs(record[GAP, agent]) <= 1:
        record[ASTRAY, agent] = max(record[ASTRAY, agent] - 1, 0.0)
        record[OBEDIENT, agent] += abs(asked) > 1 and abs(gap) < 0.5
        if record[OBEDIENT, agent] > timing[FIRST_REST]:
            record[STRIKES, agent] = record[OBEDIENT, agent] = 0.0
        return False
    record[ASTRAY, agent] = min(record[ASTRAY, agent], timing[PATIENCE]) + 1
    if record[ASTRAY, agent] <= timing[PATIENCE]:
        return False
    if strikes:
        rest = timing[FIRST_REST] * 2 ** min(record[STRIKES, agent], 30.0)
        record[RESTING, agent] = min(rest, timing[LONGEST_REST])
        record[STRIKES, agent] += 1
        record[GAP, agent] = record[ASTRAY, agent] = record[OBEDIENT, agent] = 0.0
    return True
