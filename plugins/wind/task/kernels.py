"""The per-step arithmetic of wake steering."""

import math

from wakegrid.controller import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics import Record, Records, in_place
from wakegrid.plugins.wind.interface import FREE_DIRECTION, FREE_SPEED, OWN_OFFSET, RELATIVE_POWER
from wakegrid.plugins.wind.signals import OFFSET, POWER

STAY = 1  # the actions are one step down, stay, and one step up


class RelativePower(Record):
    last: float
    greedy: float  # in the model, for this context


@in_place
def observe(
    readings: Floats2,
    previous: Floats,
    direction: float,
    speed: float,
    unit_w: float,
    step_deg: float,
    steps_a_side: int,
    astray_deg: float,
    by_change: bool,
    powers: Records[RelativePower],
    raw: Floats2,
    state: Ints,
    action: Ints,
    reward: Floats,
    setpoint: Floats,
    valid: Bools,
) -> None:
    """States, rewards and applied actions. On entry, `action` holds the chosen ones.

    The state is the measured offset, in steps from the lowest.
    Nothing is learned from a turbine that is more than `astray_deg` from its command.
    """
    for agent in range(len(state)):
        offset, level = readings[OFFSET, agent], readings[POWER, agent] / unit_w
        reward[agent] = level - (powers[agent].last if by_change else powers[agent].greedy)
        powers[agent].last = level
        valid[agent] = not math.isnan(offset + setpoint[agent] + reward[agent])
        valid[agent] &= abs(offset - previous[agent]) <= astray_deg
        setpoint[agent] = offset
        if math.isnan(offset):
            offset = previous[agent]
        before = state[agent]
        now = state[agent] = (
            min(max(math.floor(offset / step_deg + 0.5), -steps_a_side), steps_a_side)
            + steps_a_side
        )
        against_stop = now == before and now == steps_a_side * action[agent]
        if not against_stop:
            action[agent] = STAY + (now > before) - (now < before)
        raw[OWN_OFFSET, agent], raw[RELATIVE_POWER, agent] = offset, level
        raw[FREE_DIRECTION, agent], raw[FREE_SPEED, agent] = direction, speed


@in_place
def move(
    actions: Ints,
    previous: Floats,
    step_deg: float,
    steps_a_side: int,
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
            aim[agent] = min(max(steps, -steps_a_side), steps_a_side) * step_deg
        command[agent] = aim[agent]
