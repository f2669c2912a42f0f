"""The per-step arithmetic of voltage control."""

import math

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2, Ints, Spaces
from wakegrid.controller.numerics import Records, kernel
from wakegrid.plugins.voltage.cost import CostWeights, cost
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE

FEATURES = {  # each with its usual size
    "voltage_error_pu": 0.02,
    "setpoint_share": 1.0,
    "active_power_share": 0.5,
    "reactive_power_share": 0.5,
    "overvoltage_pu": 0.02,
    "undervoltage_pu": 0.02,
}
ERROR, SETPOINT_SHARE, ACTIVE_SHARE, REACTIVE_SHARE, OVERVOLTAGE, UNDERVOLTAGE = range(6)
VOLTAGE_BINS, BIN_PU = 15, 0.01  # ours: the band of ±5 %, and two bins beyond each end
KNEE_PU = 0.02  # where volt-var starts to act: a place for a policy to bend


def spaces(steps: int) -> Spaces:
    """The state is the voltage bin and the set-point; an action is a set-point."""
    return Spaces(tuple(FEATURES), VOLTAGE_BINS * steps, steps, scales=tuple(FEATURES.values()))


@kernel
def costs(voltage: Floats2, share: Floats2, weights: Records[CostWeights]) -> Floats2:
    found = np.empty(voltage.shape)
    for row in range(len(voltage)):
        for agent in range(len(weights)):
            found[row, agent] = cost(voltage[row, agent], share[row, agent], weights[agent])
    return found


@kernel
def observe(
    readings: Floats2,
    controlled: int,
    previous: Floats,
    levels: Floats2,
    rating_va: Floats,
    weights: Records[CostWeights],
    raw: Floats2,
    state: Ints,
    action: Ints,
    reward: Floats,
    setpoint: Floats,
    valid: Bools,
) -> None:
    steps = levels.shape[1]
    for agent in range(len(state)):
        voltage, share = readings[controlled, agent], readings[REACTIVE, agent] / rating_va[agent]
        error, active = voltage - 1, readings[ACTIVE, agent] / rating_va[agent]
        place = (previous[agent] - levels[agent, 0]) / (levels[agent, -1] - levels[agent, 0])
        valid[agent] = not math.isnan(error + share + active)
        reward[agent] = 0.05 * weights[agent].powernet - cost(voltage, share, weights[agent])
        setpoint[agent] = previous[agent]
        action[agent] = min(max(math.floor(place * (steps - 1) + 0.5), 0), steps - 1)
        middle = VOLTAGE_BINS // 2
        band = min(max(math.floor(error / BIN_PU + 0.5), -middle), middle) if valid[agent] else 0
        state[agent] = (band + middle) * steps + action[agent]
        raw[ERROR, agent], raw[SETPOINT_SHARE, agent] = error, 2 * place - 1
        raw[ACTIVE_SHARE, agent], raw[REACTIVE_SHARE, agent] = active, share
        raw[OVERVOLTAGE, agent] = max(error - KNEE_PU, 0.0)
        raw[UNDERVOLTAGE, agent] = max(-error - KNEE_PU, 0.0)
