"""The per-step arithmetic of voltage control."""

import math

import numpy as np

from wakegrid.controller.api.step import Spaces
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics.compiled import inline, kernel
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE

POWERNET, DEADBAND, SCALE, EFFORT = range(4)  # the settings
VOLTAGE_BINS, BIN_PU = 15, 0.01
KNEE_PU = 0.02  # where volt-var starts to act: a place for a policy to bend


def spaces(steps: int) -> Spaces:
    """The state is the voltage bin and the set-point; an action is a set-point."""
    features = {
        "voltage_error_pu": 0.02,
        "setpoint_share": 1.0,
        "active_power_share": 0.5,
        "reactive_power_share": 0.5,
        "overvoltage_pu": 0.02,
        "undervoltage_pu": 0.02,
    }
    return Spaces(tuple(features), VOLTAGE_BINS * steps, steps, scales=tuple(features.values()))


@inline
def cost(voltage: float, share: float, settings: Floats) -> float:
    """PowerNet's is 0.05 less its reward (Chen et al. 2022), so that it is |1 − v| in band."""
    error = abs(voltage - 1)
    if settings[POWERNET]:
        if voltage < 0.8 or voltage > 1.25:
            return 10.05
        return error if error <= 0.05 else error + 0.05
    excess = 0.0 if error < settings[DEADBAND] else (error - settings[DEADBAND]) / settings[SCALE]
    return excess * excess + settings[EFFORT] * share * share


@kernel
def costs(voltage: Floats, share: Floats, settings: Floats) -> Floats:
    found = np.empty(len(voltage))
    for index in range(len(voltage)):
        found[index] = cost(voltage[index], share[index], settings)
    return found


@kernel
def observe(
    readings: Floats2,
    controlled: int,
    previous: Floats,
    levels: Floats2,
    rating_va: Floats,
    settings: Floats,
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
        reward[agent] = 0.05 * settings[POWERNET] - cost(voltage, share, settings)
        setpoint[agent] = previous[agent]
        action[agent] = min(max(math.floor(place * (steps - 1) + 0.5), 0), steps - 1)
        middle = VOLTAGE_BINS // 2
        band = min(max(math.floor(error / BIN_PU + 0.5), -middle), middle) if valid[agent] else 0
        state[agent] = (band + middle) * steps + action[agent]
        raw[0, agent], raw[1, agent], raw[2, agent], raw[3, agent] = (
            error,
            2 * place - 1,
            active,
            share,
        )
        raw[4, agent], raw[5, agent] = max(error - KNEE_PU, 0.0), max(-error - KNEE_PU, 0.0)
