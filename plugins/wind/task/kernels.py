"""The per-step arithmetic of wake steering."""

import math

import numpy as np

from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics.compiled import in_place, inline, kernel

POWER, OFFSET, SPEED, DIRECTION, STATUS, LIMIT, HEADING, TURBULENCE = range(8)  # signals
LEVEL, BASELINE = range(2)  # rows of `memory`
STAY = 1
AGREEING_DEG = 10.0  # the most that terrain turns the wind between the turbines of a farm


@inline
def wrapped(angle_deg: float) -> float:
    """Within ±180°."""
    return angle_deg - 360 * math.floor(angle_deg / 360 + 0.5)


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
    middle += np.median((known - middle + 180) % 360 - 180)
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


@in_place
def observe(
    readings: Floats2,
    previous: Floats,
    direction: float,
    speed: float,
    unit_w: float,
    step_deg: float,
    half: int,
    astray_deg: float,
    by_change: bool,
    memory: Floats2,
    raw: Floats2,
    state: Ints,
    action: Ints,
    reward: Floats,
    setpoint: Floats,
    valid: Bools,
) -> None:
    """States, rewards and applied actions. On entry, `action` holds the chosen ones.

    The state is the measured offset, in steps from the lowest; `half` steps lie either side of 0.
    Nothing is learned from a turbine that is more than `astray_deg` from its command.
    """
    for agent in range(len(state)):
        offset, level = readings[OFFSET, agent], readings[POWER, agent] / unit_w
        reward[agent] = level - memory[LEVEL if by_change else BASELINE, agent]
        memory[LEVEL, agent] = level
        valid[agent] = not math.isnan(offset + setpoint[agent] + reward[agent])
        valid[agent] &= abs(offset - previous[agent]) <= astray_deg
        setpoint[agent] = offset
        if math.isnan(offset):
            offset = previous[agent]
        before = state[agent]
        now = state[agent] = min(max(math.floor(offset / step_deg + 0.5), -half), half) + half
        against_stop = now == before and now == half * action[agent]
        if not against_stop:
            action[agent] = STAY + (now > before) - (now < before)
        raw[0, agent], raw[1, agent], raw[2, agent] = offset, direction, speed
        raw[3, agent] = level


@in_place
def move(
    actions: Ints,
    previous: Floats,
    step_deg: float,
    half: int,
    aim: Floats,
    returning: Ints,
    chosen: Ints,
    setpoint: Floats,
    command: Floats,
) -> None:
    """One step from the last command; or, for `returning` more decisions, on towards `aim`."""
    for agent in range(len(command)):
        if not 0 <= actions[agent] <= 2:
            raise ValueError("a wake-steering action is 0, 1 or 2")
        chosen[agent] = actions[agent]
        if returning[agent] and abs(aim[agent] - previous[agent]) > step_deg / 2:
            returning[agent] -= 1
            setpoint[agent] = math.nan  # not the learner's move, so nothing to learn from
        else:
            returning[agent] = 0
            steps = math.floor(previous[agent] / step_deg + 0.5) + actions[agent] - STAY
            aim[agent] = min(max(steps, -half), half) * step_deg
        command[agent] = aim[agent]
