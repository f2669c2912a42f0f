"""Whether a device does what it was told: shared by the turbines' and the generators' guards."""

import math

from wakegrid.controller.numerics import Record, Records, inline

# Our choices: a device that never follows is under the safe law for six sevenths of the time at
# first, and is still tried once a week in the end.
FIRST_REST_PATIENCES, LONGEST_REST_S = 6, 7 * 86_400.0


class Following(Record):
    """One device's record. Times are in periods."""

    gap: float  # between command and device, filtered, in tolerances
    astray: float  # the time for which that gap has been too large
    resting: float  # the time that is left under the safe law
    strikes: float  # how many rests it has had in a row
    obedient: float  # the time for which it has followed real commands


class Timing(Record):
    patience: float  # the time for which a gap may last
    filter_share: float
    first_rest: float
    longest_rest: float


def timing(within_s: float, period_s: float, agents: int) -> Records[Timing]:
    """The gap is filtered over a tenth of the patience, so that noise does not count."""
    patience = max(within_s / period_s, 2)
    first_rest = FIRST_REST_PATIENCES * patience
    rests = {"first_rest": first_rest, "longest_rest": max(LONGEST_REST_S / period_s, first_rest)}
    return Timing.array(
        agents, patience=patience, filter_share=-math.expm1(-10 / patience), **rests
    )


@inline
def known_gap(gap: float, applied: bool, dropped: bool) -> float:
    """A device that drops its set-point does not follow, however small that was."""
    return 2.0 if dropped else gap if applied else math.nan


@inline
def is_not_following(
    device: Following, timing: Timing, gap: float, asked: float, strikes: bool
) -> bool:
    """`gap` and `asked`, the command's distance from neutral, are in tolerances. NaN is no news.

    Under the safe law such a device seems to follow again. So with `strikes` it rests there, for
    twice as long each time, until it has followed a real command for a while.
    """
    if device.resting > 0:
        device.resting -= 1
        return True
    if math.isnan(gap):
        return False
    device.gap += timing.filter_share * (gap - device.gap)
    if abs(device.gap) <= 1:
        device.astray = max(device.astray - 1, 0.0)
        device.obedient += abs(asked) > 1 and abs(gap) < 0.5
        if device.obedient > timing.first_rest:
            device.strikes = device.obedient = 0.0
        return False
    device.astray = min(device.astray, timing.patience) + 1
    if device.astray <= timing.patience:
        return False
    if strikes:
        rest = timing.first_rest * 2 ** min(device.strikes, 30.0)
        device.resting = min(rest, timing.longest_rest)
        device.strikes += 1
        device.gap = device.astray = device.obedient = 0.0
    return True
