"""The empirical Gauss model, solved turbine by turbine from upwind, as FLORIS 4.7 does.

A wake is a Gaussian whose widths grow piecewise linearly, and whose centre yaw moves sideways and
tilt moves up. It has a mirror image under the ground. In place of turbulence, each rotor has a
"mixing", from the wakes that reach it, which widens its own wake and straightens its path.

Arrays stay in the farm's own order; `order` lists the turbines from upwind. The rotor grid is a
tuple, so that its length is known when the kernels are compiled.
"""

import math
from typing import Any

from wakegrid.controller.numerics.arrays import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics.compiled import inline, jit
from wakegrid.sim_backends.wind.model import gauss
from wakegrid.sim_backends.wind.model.rotor_kernel import (
    CALM_MS,
    NEGLIGIBLE_WIDTHS,
    WAKED_MS,
    axial_induction,
    operate,
    rotor_wind,
)

# Rows of `rotors`. EAST and NORTH are from the farm's centre, and TILT is in radians.
DIAMETER, HUB, EAST, NORTH, TILT, COS_TILT, DENSITY, YAW_LOSS, CURVE = range(9)
# Places in `model`. From CORNERS on come pairs: a distance in diameters, and the change in growth.
WIDTH_D, GROWTH, SMOOTHING_D, MIXING_GROWTH, VEER = range(5)
SIDEWAYS_D, UPWARD_D, DEFLECTION_RATE, MIXING_DEFLECTION = range(5, 9)
YAW_MIXING, AMBIENT_MIXING, CORNERS = range(9, 12)
# The last rows of `work`. Before them is the sum of squared deficits at each rotor point.
X, Y, MIXING_SQUARED = range(-3, 0)

ABREAST_M = 0.1  # a rotor no further downwind than this is not in the wake
NEAREST_D = 0.1  # mixing from a wake stops rising at this distance
FULL_DEFLECTION = math.log(3)  # the limit of `_deflected`, far downwind

Section = tuple[float, float, float, float, float]  # peak deficit, width, height, shift and lift


@jit
def solve(
    direction_deg: float,
    speed: float,
    ambient: float,
    yaw_deg: Floats,
    limit_w: Floats,
    model: Floats,
    curves: Floats3,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    order: Ints,
    work: Floats2,
    column: Floats,
    power_w: Floats,
    rotor_speed: Floats,
) -> float:
    """Fill `power_w` and `rotor_speed`, and return the total power."""
    if speed < CALM_MS:
        power_w[:], rotor_speed[:] = 0.0, speed
        return 0.0
    work[:] = 0.0
    _face_wind(direction_deg, rotors, order, work)
    total = 0.0
    for place in range(len(order)):
        i = order[place]
        wind = rotor_wind(speed, heights, work, i, len(grid))
        yaw = math.radians(yaw_deg[i])
        cos_yaw = math.cos(yaw)
        curve, density, yaw_loss = int(rotors[CURVE, i]), rotors[DENSITY, i], rotors[YAW_LOSS, i]
        power, thrust = operate(curves, curve, density, yaw_loss, wind, cos_yaw, limit_w[i])
        power_w[i], rotor_speed[i] = power, wind
        total += power
        induction = axial_induction(thrust, cos_yaw)
        from_yaw = model[YAW_MIXING] * induction * (1 - cos_yaw)
        own = model[AMBIENT_MIXING] * ambient + from_yaw
        mixing = math.sqrt(work[MIXING_SQUARED, i] + own * own)
        source = (thrust, yaw, cos_yaw, mixing, induction + from_yaw)
        _cast_wake(place, source, speed, model, rotors, heights, grid, order, work, column)
    return total


@jit
def solve_rows(
    winds: Floats2,
    yaw_deg: Floats2,
    limit_w: Floats,
    model: Floats,
    curves: Floats3,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    order: Ints,
    work: Floats2,
    column: Floats,
    power_w: Floats2,
    rotor_speed: Floats2,
) -> None:
    """`solve` for each row of (direction, speed, turbulence)."""
    arrays = (limit_w, model, curves, rotors, heights, grid, order, work, column)
    for row in range(len(winds)):
        direction, speed, ambient = winds[row, 0], winds[row, 1], winds[row, 2]
        solve(direction, speed, ambient, yaw_deg[row], *arrays, power_w[row], rotor_speed[row])


@inline
def _face_wind(direction_deg: float, rotors: Floats2, order: Ints, work: Floats2) -> None:
    """Find downwind and crosswind coordinates, and sort the turbines from upwind."""
    angle = math.radians((direction_deg - 270) % 360)
    cos, sin = math.cos(angle), math.sin(angle)
    for i in range(len(order)):
        work[X, i] = rotors[EAST, i] * cos - rotors[NORTH, i] * sin
        work[Y, i] = rotors[EAST, i] * sin + rotors[NORTH, i] * cos
        place = i
        while place and work[X, order[place - 1]] > work[X, i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i


@inline
def _cast_wake(
    place: int,
    source: tuple[float, float, float, float, float],
    speed: float,
    model: Floats,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    order: Ints,
    work: Floats2,
    column: Floats,
) -> None:
    """Add one turbine's deficit and mixing to the rotors behind it."""
    thrust, yaw, cos_yaw, mixing, stirring = source
    i = order[place]
    diameter, cos_tilt = rotors[DIAMETER, i], rotors[COS_TILT, i]
    first_width = model[WIDTH_D] * diameter * cos_yaw
    first_height = model[WIDTH_D] * diameter * cos_tilt
    loading = thrust * cos_yaw * cos_tilt * first_width * first_height
    push = thrust * diameter / (1 + model[MIXING_DEFLECTION] * mixing)
    sideways, upward = -model[SIDEWAYS_D] * push * yaw, model[UPWARD_D] * push * rotors[TILT, i]
    for behind in range(place + 1, len(order)):
        j = order[behind]
        downwind, across = work[X, j] - work[X, i], work[Y, j] - work[Y, i]
        if downwind <= ABREAST_M:
            continue
        grown = diameter * _growth(model, downwind / diameter, mixing)
        width, height = first_width + grown, first_height + grown
        clear = abs(across) - rotors[DIAMETER, j] / 4 - abs(sideways) * FULL_DEFLECTION
        if clear > NEGLIGIBLE_WIDTHS * max(width, height):
            continue
        peak = gauss.centre_deficit(loading, width, height) / (8 * model[WIDTH_D] ** 2)
        deflected = _deflected(downwind / diameter, model[DEFLECTION_RATE])
        section = (peak, width, height, sideways * deflected - across, upward * deflected)
        share = _slow_rotor(
            j, section, rotors[HUB, i], speed, model[VEER], rotors, heights, grid, work, column
        )
        # FLORIS counts this distance in diameters of the waked rotor, not of the source.
        distance_d = max(downwind / rotors[DIAMETER, j], NEAREST_D)
        work[MIXING_SQUARED, j] += (share * stirring / distance_d**2) ** 2


@inline
def _growth(model: Floats, downwind_d: float, mixing: float) -> float:
    """How much wider the wake is than at the rotor, in diameters."""
    grown = (model[GROWTH] + model[MIXING_GROWTH] * mixing) * downwind_d
    for corner in range(CORNERS, len(model), 2):
        grown += model[corner + 1] * _rounded_ramp(downwind_d - model[corner], model[SMOOTHING_D])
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
    j: int,
    section: Section,
    hub: float,
    speed: float,
    veer: float,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    work: Floats2,
    column: Floats,
) -> float:
    """Add a wake and its mirror image, in squares, to rotor j. Returns the share that is waked.

    The shift is from rotor j's hub. As in FLORIS, tilt lifts the image too, and does not lower it.
    Without veer, every column of the rotor has the same vertical profile, kept in `column`.
    """
    peak, width, height, shift, lift = section
    size, waked = len(grid), 0
    if not veer:
        for row in range(size):
            z = heights[0, row, j] - lift
            column[row] = _squared_bell((z - hub) / height) + _squared_bell((z + hub) / height)
    for across in range(size):
        side = grid[across] * rotors[DIAMETER, j] - shift
        lateral = _squared_bell(side / width)
        for row in range(size):
            if veer:
                z = heights[0, row, j] - lift
                real = gauss.veered_profile(veer, side, z - hub, width, height)
                image = gauss.veered_profile(veer, side, z + hub, width, height)
                squared = peak * peak * (real * real + image * image)
            else:
                squared = peak * peak * lateral * column[row]
            work[across * size + row, j] += squared
            waked += squared * (speed * heights[1, row, j]) ** 2 > WAKED_MS**2
    return waked / size**2


@inline
def _squared_bell(widths: float) -> float:
    return math.exp(-widths * widths) if abs(widths) < NEGLIGIBLE_WIDTHS else 0.0
