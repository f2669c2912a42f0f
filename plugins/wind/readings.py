"""What a farm's readings say: which turbines are stopped or curtailed, and the free-stream wind."""

import math

import numpy as np

from wakegrid.controller import Bools, Command, Floats, Floats2, Ints
from wakegrid.controller.numerics import in_place, inline, kernel, wrapped
from wakegrid.plugins.wind.signals import DIRECTION, POWER, SPEED, STATUS

AGREEING_DEG = 10.0  # the most that terrain turns the wind between the turbines of a farm


def reachable_gap_deg(gap_deg: float, command: Command) -> float:
    """A gap from the command, cut to one that a turbine which stays at neutral can show."""
    return min(gap_deg, 0.6 * float(command.high.max()))


@inline
def is_limited(limit_w: float, rated_w: float) -> bool:
    """Many turbines report their rated power, rounded, as the limit when there is none."""
    return limit_w < 0.99 * rated_w


@inline
def is_curtailed(limit_w: float, rated_w: float, power_w: float) -> bool:
    """A limit binds once the mean power is within a fifth of it, because gusts then reach it."""
    return is_limited(limit_w, rated_w) and power_w > 0.8 * limit_w


@inline
def stays_curtailed(limit_w: float, rated_w: float, power_w: float) -> bool:
    """The wake that comes back when steering ends must not count as the curtailment's end."""
    return is_limited(limit_w, rated_w) and not power_w < 0.4 * limit_w


@inline
def is_stopped(readings: Floats2, turbine: int) -> bool:
    status = readings[STATUS, turbine]
    return readings[POWER, turbine] <= 0 or status < 1 or status > 1


@kernel
def stopped(readings: Floats2) -> Bools:
    return np.array([is_stopped(readings, turbine) for turbine in range(readings.shape[1])])


@kernel
def robust_direction(directions_deg: Floats) -> float:
    """The mean, in which a direction counts less from 10° off the median, and nothing from 20°."""
    first, total, lowest, highest, count = math.nan, 0.0, 0.0, 0.0, 0
    for direction in directions_deg:
        if not math.isnan(direction):
            first = first if count else direction
            apart = 0.0 if direction == first else wrapped(direction - first)
            total, lowest, highest = total + apart, min(lowest, apart), max(highest, apart)
            count += 1
    if highest - lowest <= AGREEING_DEG:
        return (first + total / max(count, 1)) % 360
    known = directions_deg[~np.isnan(directions_deg)]
    angles = np.radians(known)
    middle = math.degrees(math.atan2(np.sin(angles).sum(), np.cos(angles).sum()))
    middle += np.median(wrapped(known - middle))
    total = weights = 0.0
    for direction in known:
        apart = wrapped(direction - middle)
        weight = min(max(2 - abs(apart) / AGREEING_DEG, 0.0), 1.0)
        total, weights = total + weight * apart, weights + weight
    return (middle + total / max(weights, 1e-9)) % 360


@kernel
def mean_direction(readings: Floats2) -> float:
    """The site's direction, or NaN. Stopped turbines count only if no other reports one."""
    stopped = producing = 0
    for turbine in range(readings.shape[1]):
        if is_stopped(readings, turbine):
            stopped += 1
        else:
            producing += not math.isnan(readings[DIRECTION, turbine])
    if not (stopped and producing):
        return robust_direction(readings[DIRECTION])
    directions = readings[DIRECTION].copy()
    for turbine in range(len(directions)):
        if is_stopped(readings, turbine):
            directions[turbine] = math.nan
    return robust_direction(directions)


@in_place
def free_speed(readings: Floats2, unwaked: Ints, ordered: Floats) -> float:
    """The median over the unwaked turbines; the highest reading of all, if those have none."""
    count = 0
    for turbine in unwaked:
        speed, place = readings[SPEED, turbine], count
        if not math.isnan(speed):
            while place and ordered[place - 1] > speed:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = speed
            count += 1
    if count:
        return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    highest = math.nan
    for speed in readings[SPEED]:
        if speed > highest or math.isnan(highest):
            highest = speed
    return highest
