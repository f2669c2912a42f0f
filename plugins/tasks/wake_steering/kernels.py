"""The per-step arithmetic of wake steering."""

import math

from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.compiled import kernel

POWER, OFFSET, SPEED, DIRECTION, STATUS, LIMIT, HEADING, TURBULENCE = range(8)  # signals
LEVEL, BASELINE = range(2)  # rows of `memory`
STAY = 1


@kernel
def mean_direction(readings: Floats2) -> float:
    """The circular mean over the turbines that report one, or NaN."""
    first, east, north = math.nan, 0.0, 0.0
    for direction in readings[DIRECTION]:
        if math.isnan(first):
            first = direction
        if direction == first:
            north += 1.0
        elif not math.isnan(direction):
            east += math.sin(math.radians(direction - first))
            north += math.cos(math.radians(direction - first))
    return (first + math.degrees(math.atan2(east, north))) % 360 if east else first % 360


@kernel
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


@kernel
def observe(
    readings: Floats2,
    previous: Floats,
    direction: float,
    speed: float,
    unit_w: float,
    step_deg: float,
    half: int,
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
    """
    for agent in range(len(state)):
        offset, level = readings[OFFSET, agent], readings[POWER, agent] / unit_w
        reward[agent] = level - memory[LEVEL if by_change else BASELINE, agent]
        memory[LEVEL, agent] = level
        valid[agent] = not math.isnan(offset + setpoint[agent] + reward[agent])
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


@kernel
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
