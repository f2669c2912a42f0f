"""The Gauss-curl hybrid model, solved turbine by turbine from upwind, as FLORIS 4.7 does.

`arrange` does what depends on the wind direction alone; `solve` does the rest. The rotor grid is
a tuple, so that its length is known when they are compiled.
"""

import math
from typing import Any

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics.compiled import inline, jit
from wakegrid.sim_backends.wind.model import gauss, vortices
from wakegrid.sim_backends.wind.model.rotor_kernel import (
    CALM_MS,
    NEGLIGIBLE_WIDTHS,
    WAKED_MS,
    axial_induction,
    operate,
    rotor_wind,
)
from wakegrid.sim_backends.wind.model.vortices import DIAMETER, HUB

# More rows of `rotors`, after those in vortices.py.
TIP_SPEED_RATIO, OWN_PAIR, OWN_HUB, DENSITY, YAW_LOSS, CURVE, X, Y, ORIGIN = range(4, 13)
# More places in `model`, after those in gauss.py.
TI_INITIAL, TI_CONSTANT, TI_INDUCTION, TI_DOWNSTREAM = range(12, 16)
STEERING, RECOVERY, TRANSVERSE, MEAN_WIND = range(16, 20)

TURBULENCE_REACH_D = 15


@jit
def arrange(
    order: Ints,
    x: Floats,
    y: Floats,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    placed_rotors: Floats2,
    placed_heights: Floats3,
    coefficients: Floats2,
) -> None:
    """Put the turbines in downwind order, and find what each one's vortices do to the others."""
    count = len(order)
    for place in range(count):
        turbine = order[place]
        for row in range(X):
            placed_rotors[row, place] = rotors[row, turbine]
        placed_rotors[X, place], placed_rotors[Y, place] = x[turbine], y[turbine]
        placed_rotors[ORIGIN, place] = turbine
        for kind in range(3):
            for row in range(len(grid)):
                placed_heights[kind, row, place] = heights[kind, row, turbine]
    start, x, y = 0, placed_rotors[X], placed_rotors[Y]
    for source in range(count):
        vortices.fill_coefficients(
            source, x, y, placed_rotors, placed_heights, grid, coefficients, start
        )
        start += count - source


@jit
def solve(
    speed: float,
    ambient: float,
    yaw_deg: Floats,
    limit_w: Floats,
    model: Floats,
    curves: Floats3,
    rotors: Floats2,
    heights: Floats3,
    coefficients: Floats2,
    grid: Any,
    work: Floats2,
    power_w: Floats,
    rotor_speed: Floats,
) -> float:
    """Fill `power_w` and `rotor_speed`, in the farm's own order, and return the total power.

    Rows of `work`: the sum of squared deficits at each rotor point, then the turbulence in each
    rotor column, then the rotor's mean crosswind and vertical velocity.
    """
    if speed < CALM_MS:
        power_w[:], rotor_speed[:] = 0.0, speed
        return 0.0
    size, count = len(grid), len(yaw_deg)
    first_turbulence = size * size
    crosswind, vertical = work[first_turbulence + size], work[first_turbulence + size + 1]
    for row in range(len(work)):
        for j in range(count):
            work[row, j] = ambient if first_turbulence <= row < first_turbulence + size else 0.0
    added_scale = model[TI_CONSTANT] * ambient ** model[TI_INITIAL]
    start, total = 0, 0.0
    for i in range(count):
        turbine, diameter = int(rotors[ORIGIN, i]), rotors[DIAMETER, i]
        wind = rotor_wind(speed, heights, work, i, size)
        yaw = math.radians(yaw_deg[turbine])
        cos_yaw, sin_yaw = math.cos(yaw), math.sin(yaw)
        curve, density, yaw_loss = int(rotors[CURVE, i]), rotors[DENSITY, i], rotors[YAW_LOSS, i]
        power, thrust = operate(curves, curve, density, yaw_loss, wind, cos_yaw, limit_w[turbine])
        power_w[turbine], rotor_speed[turbine] = power, wind
        total += power
        induction = axial_induction(thrust, cos_yaw)
        full_pair = math.pi / 8 * diameter * speed * model[MEAN_WIND] * thrust
        hub = (
            math.pi / 2 * diameter * induction * (1 - induction) * wind / rotors[TIP_SPEED_RATIO, i]
        )
        steered = yaw
        if model[STEERING]:  # the yaw whose own vortices would give the crosswind found here
            ratio = (
                2 * (crosswind[i] - hub * rotors[OWN_HUB, i]) / (full_pair * rotors[OWN_PAIR, i])
            )
            steered += model[STEERING] * 0.5 * math.asin(min(max(ratio, -1.0), 1.0))
        if model[TRANSVERSE]:
            pair = full_pair * sin_yaw * cos_yaw
            _shed(pair, hub, coefficients, start, crosswind[i:], vertical[i:], size)
        start += count - i
        mixing = 0.0
        if model[RECOVERY]:  # cross-flow counts as turbulent energy, and speeds up the recovery
            own = work[first_turbulence, i]
            stirred = (crosswind[i] ** 2 + vertical[i] ** 2) / (3 * wind * wind)
            mixing = model[RECOVERY] * 2 * (math.sqrt(own * own + stirred) - own)
        source = (thrust, cos_yaw, steered, mixing, added_scale, induction)
        _cast_wake(i, source, speed, ambient, model, rotors, heights, grid, work)
    return total


@jit
def solve_rows(
    first: int,
    stop: int,
    winds: Floats2,
    yaw_deg: Floats2,
    limit_w: Floats,
    model: Floats,
    curves: Floats3,
    rotors: Floats2,
    heights: Floats3,
    coefficients: Floats2,
    grid: Any,
    work: Floats2,
    power_w: Floats2,
    rotor_speed: Floats2,
) -> None:
    """`solve` for some rows of (direction, speed, turbulence), all in the arranged direction."""
    arrays = (limit_w, model, curves, rotors, heights, coefficients, grid, work)
    for row in range(first, stop):
        solve(winds[row, 1], winds[row, 2], yaw_deg[row], *arrays, power_w[row], rotor_speed[row])


@inline
def _shed(
    pair: float,
    hub: float,
    coefficients: Floats2,
    start: int,
    crosswind: Floats,
    vertical: Floats,
    size: int,
) -> None:
    """Add a rotor's vortices to itself and all behind it. Only upward flow counts, as in FLORIS."""
    for j in range(len(crosswind)):
        at = np.uint64(start + j)  # unsigned, so that the loop has no check for negative indices
        crosswind[j] += pair * coefficients[0, at] + hub * coefficients[1, at]
        upward = 0.0
        for point in range(size * size):
            flow = pair * coefficients[2 + 2 * point, at] + hub * coefficients[3 + 2 * point, at]
            upward += flow if flow > 0 else 0.0
        vertical[j] += upward / size**2


@inline
def _cast_wake(
    i: int,
    source: tuple[float, float, float, float, float, float],
    speed: float,
    ambient: float,
    model: Floats,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    work: Floats2,
) -> None:
    """Add turbine i's deficit and turbulence to the rotors behind it.

    FLORIS gives each column of a waked rotor the turbulence of the same column of the source, so
    a source has one wake per column. They are nearly always the same, and are then found once.
    """
    thrust, cos_yaw, steered, mixing, added_scale, induction = source
    size, diameter, veer = len(grid), rotors[DIAMETER, i], model[gauss.VEER]
    count, first_turbulence = rotors.shape[1], size * size
    if rotors[X, count - 1] <= rotors[X, i] + 0.1:
        return
    cos_steered, cos_veer = math.cos(steered), math.cos(veer) if veer else 1.0
    loading = thrust * cos_yaw * diameter * diameter / 8
    same = True
    for column in range(1, size):
        same &= work[first_turbulence + column, i] == work[first_turbulence, i]
    own = work[first_turbulence, i]
    first_shape = gauss.wake_shape(model, diameter, thrust, cos_yaw, cos_veer, own + mixing)
    first_path = gauss.wake_path(model, diameter, thrust, steered, cos_steered, cos_veer, own)
    for j in range(i + 1, count):
        downwind, across = rotors[X, j] - rotors[X, i], rotors[Y, j] - rotors[Y, i]
        if downwind <= 0.1:
            continue
        if same:
            width, height = gauss.widths(first_shape, downwind)
            clear = abs(across) - rotors[DIAMETER, j] / 4 - NEGLIGIBLE_WIDTHS * max(width, height)
            if _beyond(clear, first_path, model, downwind):
                continue
        waked = 0
        centre = peak = width = height = edge = 0.0
        for column in range(size):
            if column == 0 or not same:
                shape, path = first_shape, first_path
                if column:
                    own = work[first_turbulence + column, i]
                    shape = gauss.wake_shape(
                        model, diameter, thrust, cos_yaw, cos_veer, own + mixing
                    )
                    path = gauss.wake_path(
                        model, diameter, thrust, steered, cos_steered, cos_veer, own
                    )
                width, height = gauss.widths(shape, downwind)
                centre = gauss.deflection(model, path, downwind)
                peak = gauss.centre_deficit(loading, width, height)
                edge = math.exp(-0.5 * (grid[0] * rotors[DIAMETER, j] / height) ** 2)
            side = across + grid[column] * rotors[DIAMETER, j] - centre
            lateral = peak * math.exp(-0.5 * (side / width) ** 2)
            level = rotors[HUB, j] == rotors[HUB, i] and size == 3
            for row in range(size):
                up = heights[0, row, j] - rotors[HUB, i]
                if veer:
                    deficit = peak * gauss.veered_profile(veer, side, up, width, height)
                elif level:
                    deficit = lateral if row == 1 else lateral * edge
                else:
                    deficit = lateral * math.exp(-0.5 * (up / height) ** 2)
                work[column * size + row, j] += deficit * deficit
                waked += deficit * speed * heights[1, row, j] > WAKED_MS
        if waked and rotors[X, j] <= TURBULENCE_REACH_D * diameter + rotors[X, i]:
            # Crespo and Hernández 1996, weighted by the waked share of the rotor.
            exponent = model[TI_INDUCTION] * math.log(induction)
            exponent += model[TI_DOWNSTREAM] * math.log(downwind / diameter)
            added = waked / size**2 * added_scale * math.exp(exponent)
            raised = math.sqrt(added * added + ambient * ambient)
            for column in range(size):
                if abs(across + grid[column] * rotors[DIAMETER, j]) < 2 * diameter:
                    row = first_turbulence + column
                    work[row, j] = max(work[row, j], raised)


@inline
def _beyond(clear: float, path: gauss.Path, model: Floats, downwind: float) -> bool:
    """Whether the wake's centre cannot have moved as far as `clear`, without taking a logarithm."""
    length, _, _, _, slope, reach, root_thrust = path
    furthest = abs(slope) * length + abs(reach) * 2 * root_thrust / (1.6 - root_thrust)
    return clear > furthest + abs(model[gauss.AD] + model[gauss.BD] * downwind)
