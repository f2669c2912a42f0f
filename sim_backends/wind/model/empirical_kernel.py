"""The empirical Gauss model, solved turbine by turbine from upwind, as FLORIS 4.7 does.

A wake is a Gaussian whose widths grow piecewise linearly, and whose centre yaw moves sideways and
tilt moves up. It has a mirror image under the ground. In place of turbulence, each rotor has a
"mixing", from the wakes that reach it, which widens its own wake and straightens its path.
"""

import math
from typing import NamedTuple

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.controller.numerics import Record, Records, inline, jit_in_place
from wakegrid.sim_backends.wind.model import gauss, rotor_kernel as rk
from wakegrid.sim_backends.wind.model.winds import DIRECTION, SPEED, TURBULENCE

NEAREST_D = 0.1  # as in FLORIS: mixing from a wake stops rising at this distance
FULL_DEFLECTION = math.log(3)  # the limit of `_deflected`, far downwind


class EmpiricalParameters(Record):
    """Under FLORIS's names, in which D is a length in rotor diameters."""

    sigma_0_D: float  # the wake's width at the rotor
    first_expansion_rate: float
    smoothing_length_D: float
    mixing_gain_velocity: float
    horizontal_deflection_gain_D: float
    vertical_deflection_gain_D: float
    deflection_rate: float
    mixing_gain_deflection: float
    yaw_added_mixing_gain: float
    atmospheric_ti_gain: float
    veer_rad: float


class Bend(Record):
    at_d: float  # one of FLORIS's breakpoints
    rate_change: float  # in the wake's expansion rate


class EmpiricalRotor(rk.Rotor):
    east_m: float  # from the farm's centre
    north_m: float
    tilt_rad: float
    cos_tilt: float
    squared_mixing: float  # summed over the wakes
    profile: Floats  # scratch: one wake's squared vertical profile, at each row


class EmpiricalArrays(NamedTuple):
    parameters: Records[EmpiricalParameters]  # just one
    bends: Records[Bend]
    curves: Records[rk.CurvePoint]
    rotors: Records[EmpiricalRotor]
    upwind_first: Ints
    grid: rk.RotorGrid


class EmpiricalSource(NamedTuple):
    thrust: float
    yaw_rad: float
    cos_yaw: float
    mixing: float  # in its own wake
    mixing_caused: float  # in a rotor that is fully waked, one diameter behind


class WakeSection(NamedTuple):
    peak: float  # the deficit on the centre line
    width: float
    height: float
    shift: float  # of the centre, across the wind from the waked rotor's hub
    lift: float  # of the centre, above the source's hub


@jit_in_place
def solve(
    direction_deg: float,
    speed: float,
    ambient: float,
    yaw_deg: Floats,
    limit_w: Floats,
    power_w: Floats,
    rotor_speed: Floats,
    arrays: tuple,
) -> float:
    """Fill `power_w` and `rotor_speed`, and return the total power."""
    farm = EmpiricalArrays(*arrays)  # Python passes a plain tuple in a third of the time
    if speed < rk.CALM_MS:
        power_w[:], rotor_speed[:] = 0.0, speed
        return 0.0
    for rotor in farm.rotors:
        rotor.squared_deficit[:] = rotor.squared_mixing = 0.0
    _face_wind(direction_deg, farm.rotors, farm.upwind_first)
    model, total = farm.parameters[0], 0.0
    for place, i in enumerate(farm.upwind_first):
        rotor, yaw = farm.rotors[i], math.radians(yaw_deg[i])
        wind, cos_yaw = rk.rotor_wind(rotor, speed), math.cos(yaw)
        power, thrust = rk.operate(rotor, farm.curves, wind, cos_yaw, limit_w[i])
        power_w[i], rotor_speed[i] = power, wind
        total += power
        induction = rk.axial_induction(thrust, cos_yaw)
        from_yaw = model.yaw_added_mixing_gain * induction * (1 - cos_yaw)
        own = model.atmospheric_ti_gain * ambient + from_yaw
        mixing = math.sqrt(rotor.squared_mixing + own * own)
        source = EmpiricalSource(thrust, yaw, cos_yaw, mixing, induction + from_yaw)
        _cast_wake(place, source, speed, farm)
    return total


@jit_in_place
def solve_rows(
    winds: Floats2,
    yaw_deg: Floats2,
    limit_w: Floats,
    power_w: Floats2,
    speeds: Floats2,
    arrays: tuple,
) -> None:
    for row in range(len(winds)):
        direction, speed, ambient = winds[row, DIRECTION], winds[row, SPEED], winds[row, TURBULENCE]
        solve(direction, speed, ambient, yaw_deg[row], limit_w, power_w[row], speeds[row], arrays)


@inline
def _face_wind(direction_deg: float, rotors: Records[EmpiricalRotor], upwind_first: Ints) -> None:
    """Find downwind and crosswind coordinates, and sort the turbines from upwind."""
    angle = math.radians((direction_deg - 270) % 360)
    cos, sin = math.cos(angle), math.sin(angle)
    for i, rotor in enumerate(rotors):
        rotor.x_m = rotor.east_m * cos - rotor.north_m * sin
        rotor.y_m = rotor.east_m * sin + rotor.north_m * cos
        place = i
        while place and rotors[upwind_first[place - 1]].x_m > rotor.x_m:
            upwind_first[place] = upwind_first[place - 1]
            place -= 1
        upwind_first[place] = i


@inline
def _cast_wake(place: int, source: EmpiricalSource, speed: float, farm: EmpiricalArrays) -> None:
    """Add one turbine's deficit and mixing to the rotors behind it."""
    rotor, model = farm.rotors[farm.upwind_first[place]], farm.parameters[0]
    diameter = rotor.diameter_m
    first_width = model.sigma_0_D * diameter * source.cos_yaw
    first_height = model.sigma_0_D * diameter * rotor.cos_tilt
    loading = source.thrust * source.cos_yaw * rotor.cos_tilt * first_width * first_height
    push = source.thrust * diameter / (1 + model.mixing_gain_deflection * source.mixing)
    sideways = -model.horizontal_deflection_gain_D * push * source.yaw_rad
    upward = model.vertical_deflection_gain_D * push * rotor.tilt_rad
    for j in farm.upwind_first[place + 1 :]:
        other = farm.rotors[j]
        downwind, across = other.x_m - rotor.x_m, other.y_m - rotor.y_m
        if downwind <= rk.ABREAST_M:
            continue
        grown = diameter * _growth(farm, downwind / diameter, source.mixing)
        width, height = first_width + grown, first_height + grown
        gap = abs(across) - other.diameter_m * rk.GRID_REACH_D - abs(sideways) * FULL_DEFLECTION
        if gap > rk.NEGLIGIBLE_WIDTHS * max(width, height):
            continue
        peak = gauss.centre_deficit(loading, width, height) / (8 * model.sigma_0_D**2)
        moved = _deflected(downwind / diameter, model.deflection_rate)
        wake = WakeSection(peak, width, height, sideways * moved - across, upward * moved)
        share = _slow_rotor(other, wake, rotor.hub_m, speed, farm)
        # FLORIS counts this distance in diameters of the waked rotor, not of the source.
        distance_d = max(downwind / other.diameter_m, NEAREST_D)
        other.squared_mixing += (share * source.mixing_caused / distance_d**2) ** 2


@inline
def _growth(farm: EmpiricalArrays, downwind_d: float, mixing: float) -> float:
    """How much wider the wake is than at the rotor, in diameters."""
    model = farm.parameters[0]
    grown = (model.first_expansion_rate + model.mixing_gain_velocity * mixing) * downwind_d
    for bend in farm.bends:
        grown += bend.rate_change * _rounded_ramp(downwind_d - bend.at_d, model.smoothing_length_D)
    return grown


@inline
def _rounded_ramp(past: float, length: float) -> float:
    """max(past, 0), with a slope that rises over `length` as the quintic smoothstep does."""
    if abs(past) >= length / 2:
        return max(past, 0.0)
    share = past / length + 0.5
    return length * share**4 * (2.5 + share * (share - 3))


@inline
def _deflected(downwind_d: float, rate: float) -> float:
    """The shape of the centre line: zero at the rotor, and levelling off downwind."""
    return math.log((3 * downwind_d + rate) / (downwind_d + rate))


@inline
def _slow_rotor(
    rotor: EmpiricalRotor, wake: WakeSection, hub: float, speed: float, farm: EmpiricalArrays
) -> float:
    """Add a wake and its mirror image, in squares, to a rotor. Returns the share that is waked.

    As in FLORIS, tilt lifts the image too, and does not lower it.
    """
    grid, veer = farm.grid, farm.parameters[0].veer_rad
    size, waked, width, height = len(grid), 0, wake.width, wake.height
    if not veer:  # every column then has the same profile
        for row in range(size):
            z = rotor.height_m[row] - wake.lift
            real, image = _squared_bell((z - hub) / height), _squared_bell((z + hub) / height)
            rotor.profile[row] = real + image
    for column in range(size):
        side = grid[column] * rotor.diameter_m - wake.shift
        lateral = _squared_bell(side / width)
        for row in range(size):
            if veer:
                z = rotor.height_m[row] - wake.lift
                real = gauss.veered_profile(veer, side, z - hub, width, height)
                image = gauss.veered_profile(veer, side, z + hub, width, height)
                squared = wake.peak * wake.peak * (real * real + image * image)
            else:
                squared = wake.peak * wake.peak * lateral * rotor.profile[row]
            rotor.squared_deficit[column, row] += squared
            waked += squared * (speed * rotor.free_wind[row]) ** 2 > rk.WAKED_MS**2
    return waked / size**2


@inline
def _squared_bell(widths: float) -> float:
    return math.exp(-widths * widths) if abs(widths) < rk.NEGLIGIBLE_WIDTHS else 0.0
