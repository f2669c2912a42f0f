"""The Gauss-curl hybrid model, solved turbine by turbine from upwind, as FLORIS 4.7 does.

`vortices.arrange` does what depends on the wind direction alone; `solve` does the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics import Records, inline, jit_in_place
from wakegrid.sim_backends.wind.model import gauss, rotor_kernel as rk, vortices
from wakegrid.sim_backends.wind.model.gauss import GaussSource
from wakegrid.sim_backends.wind.model.winds import SPEED, TURBULENCE

TURBULENCE_REACH_D, TURBULENCE_SIDE_D = 15, 2  # as in FLORIS: how far a wake adds turbulence
RECOVERY_GAIN = 2  # FLORIS's `gch_gain`


class GchParameters(gauss.GaussParameters):
    ti_constant: float  # the factor in a wake's added turbulence (Crespo and Hernández 1996)
    ti_initial: float  # its exponent on the ambient turbulence
    ti_ai: float  # on the axial induction
    ti_downstream: float  # on the distance in diameters
    secondary_steering: float  # FLORIS's switches, as factors: 0 is off, and 1 is on
    yaw_added_recovery: float
    transverse_velocities: float
    mean_wind: float  # the free wind at all rotor points, over that at the reference height


class GchArrays(NamedTuple):
    parameters: Records[GchParameters]  # just one
    curves: Records[rk.CurvePoint]
    rotors: Records[vortices.GchRotor]
    upwind_first: Ints
    grid: rk.RotorGrid
    vortex_table: Floats3
    crosswind: Floats  # scratch: each rotor's mean velocities, in downwind order
    vertical: Floats


@jit_in_place
def solve(
    speed: float,
    ambient: float,
    yaw_deg: Floats,
    limit_w: Floats,
    power_w: Floats,
    rotor_speed: Floats,
    arrays: tuple,
) -> float:
    """Fill `power_w` and `rotor_speed`, and return the total power."""
    farm = GchArrays(*arrays)  # Python passes a plain tuple in a third of the time
    if speed < rk.CALM_MS:
        power_w[:], rotor_speed[:] = 0.0, speed
        return 0.0
    rotors, crosswind, vertical = farm.rotors, farm.crosswind, farm.vertical
    for place, rotor in enumerate(rotors):
        rotor.squared_deficit[:] = crosswind[place] = vertical[place] = 0.0
        rotor.turbulence[:] = ambient
    model, start, total = farm.parameters[0], 0, 0.0
    ti_scale = model.ti_constant * ambient**model.ti_initial
    cos_veer = math.cos(model.veer_rad)
    for place, i in enumerate(farm.upwind_first):
        rotor, yaw = rotors[i], math.radians(yaw_deg[i])
        wind, cos_yaw, sin_yaw = rk.rotor_wind(rotor, speed), math.cos(yaw), math.sin(yaw)
        power, thrust = rk.operate(rotor, farm.curves, wind, cos_yaw, limit_w[i])
        power_w[i], rotor_speed[i] = power, wind
        total += power
        diameter, induction = rotor.diameter_m, rk.axial_induction(thrust, cos_yaw)
        # Circulations: the pair's, before the factor for yaw, and the hub vortex's.
        full_pair = math.pi / 8 * diameter * speed * model.mean_wind * thrust
        hub = math.pi / 2 * diameter * induction * (1 - induction) * wind / rotor.tip_speed_ratio
        steered, mixing = yaw, 0.0
        if model.secondary_steering:  # the yaw whose own vortices would give the crosswind here
            ratio = 2 * (crosswind[place] - hub * rotor.own_hub) / (full_pair * rotor.own_pair)
            steered += model.secondary_steering * 0.5 * math.asin(min(max(ratio, -1.0), 1.0))
        if model.transverse_velocities:
            _shed(full_pair * sin_yaw * cos_yaw, hub, place, start, farm)
        start += len(rotors) - place
        if model.yaw_added_recovery:  # cross-flow counts as turbulent energy
            own = rotor.turbulence[0]  # FLORIS takes the first column's
            energy = (crosswind[place] ** 2 + vertical[place] ** 2) / (3 * wind * wind)
            rise = math.sqrt(own * own + energy) - own
            mixing = model.yaw_added_recovery * RECOVERY_GAIN * rise
        if rotors[farm.upwind_first[-1]].x_m > rotor.x_m + rk.ABREAST_M:
            source = GaussSource(
                diameter, thrust, cos_yaw, steered, math.cos(steered), cos_veer, mixing, induction
            )
            _cast_wake(place, source, speed, ambient, ti_scale, farm)
    return total


@jit_in_place
def solve_rows(
    first: int,
    stop: int,
    winds: Floats2,
    yaw_deg: Floats2,
    limit_w: Floats,
    power_w: Floats2,
    rotor_speed: Floats2,
    arrays: tuple,
) -> None:
    """`solve` for some rows of `winds`, all in the arranged direction."""
    for row in range(first, stop):
        speed, ambient = winds[row, SPEED], winds[row, TURBULENCE]
        solve(speed, ambient, yaw_deg[row], limit_w, power_w[row], rotor_speed[row], arrays)


@inline
def _shed(pair: float, hub: float, place: int, start: int, farm: GchArrays) -> None:
    """Add a rotor's vortices to itself and all behind it. Its part of the table is from `start`."""
    unit, size = vortices.table_parts(farm.vortex_table), len(farm.grid)
    crosswind, vertical = farm.crosswind[place:], farm.vertical[place:]
    for j in range(len(crosswind)):
        at = np.uint64(start + j)  # unsigned, so that the loop has no check for negative indices
        crosswind[j] += pair * unit.crosswind_by_pair[at] + hub * unit.crosswind_by_hub[at]
        upward = 0.0
        for point in range(size * size):
            flow = pair * unit.vertical_by_pair[point, at] + hub * unit.vertical_by_hub[point, at]
            upward += flow if flow > 0 else 0.0  # only upward flow counts, as in FLORIS
        vertical[j] += upward / size**2


@inline
def _cast_wake(
    place: int, source: GaussSource, speed: float, ambient: float, ti_scale: float, farm: GchArrays
) -> None:
    """Add one turbine's deficit and turbulence to the rotors behind it.

    FLORIS gives each column of a waked rotor the turbulence of the same column of the source, so
    a source has one wake per column. They are nearly always the same, and are then found once.
    """
    rotor, model, grid = farm.rotors[farm.upwind_first[place]], farm.parameters[0], farm.grid
    size, diameter, veer = len(grid), source.diameter, model.veer_rad
    loading = source.thrust * source.cos_yaw * diameter * diameter / 8
    same = True
    for column in range(1, size):
        same &= rotor.turbulence[column] == rotor.turbulence[0]
    first_shape = gauss.wake_shape(model, source, rotor.turbulence[0])
    first_path = gauss.wake_path(model, source, rotor.turbulence[0])
    for j in farm.upwind_first[place + 1 :]:
        other = farm.rotors[j]
        downwind, across = other.x_m - rotor.x_m, other.y_m - rotor.y_m
        if downwind <= rk.ABREAST_M:
            continue
        if same:
            width, height = gauss.widths(first_shape, downwind)
            reach = other.diameter_m * rk.GRID_REACH_D + rk.NEGLIGIBLE_WIDTHS * max(width, height)
            if abs(across) - reach > gauss.deflection_bound(model, first_path, downwind):
                continue
        waked = 0
        centre = peak = width = height = edge = 0.0
        for column in range(size):
            if column == 0 or not same:
                shape, path = first_shape, first_path
                if column:
                    shape = gauss.wake_shape(model, source, rotor.turbulence[column])
                    path = gauss.wake_path(model, source, rotor.turbulence[column])
                width, height = gauss.widths(shape, downwind)
                centre = gauss.deflection(model, path, downwind)
                peak = gauss.centre_deficit(loading, width, height)
                edge = math.exp(-0.5 * (grid[0] * other.diameter_m / height) ** 2)
            side = across + grid[column] * other.diameter_m - centre
            lateral = peak * math.exp(-0.5 * (side / width) ** 2)
            symmetric = other.hub_m == rotor.hub_m and size == 3  # the outer rows are then alike
            for row in range(size):
                up = other.height_m[row] - rotor.hub_m
                if veer:
                    deficit = peak * gauss.veered_profile(veer, side, up, width, height)
                elif symmetric:
                    deficit = lateral if row == size // 2 else lateral * edge
                else:
                    deficit = lateral * math.exp(-0.5 * (up / height) ** 2)
                other.squared_deficit[column, row] += deficit * deficit
                waked += deficit * speed * other.free_wind[row] > rk.WAKED_MS
        if waked and other.x_m <= TURBULENCE_REACH_D * diameter + rotor.x_m:
            exponent = model.ti_ai * math.log(source.induction)
            exponent += model.ti_downstream * math.log(downwind / diameter)
            added = waked / size**2 * ti_scale * math.exp(exponent)
            raised = math.sqrt(added * added + ambient * ambient)
            for column in range(size):
                if abs(across + grid[column] * other.diameter_m) < TURBULENCE_SIDE_D * diameter:
                    other.turbulence[column] = max(other.turbulence[column], raised)
