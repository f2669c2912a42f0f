"""The vortices of the Gauss-curl hybrid model (King et al. 2021, Wind Energy Science 6, 701).

A rotor sheds a counter-rotating pair, at its top and bottom, in proportion to its yaw, and a
vortex at its hub from the wake's rotation. Each has a mirror image under the ground. Their
velocities are linear in the circulations, so the coefficients here depend on geometry alone.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics import Records, inline, jit
from wakegrid.sim_backends.wind.model.rotor_kernel import Rotor, RotorGrid

CORE_RADIUS_D = 0.2  # FLORIS's `eps_gain`
MIXING_LENGTH_D = 1 / 8  # FLORIS's `lmda`: the mixing length far above the ground
VON_KARMAN = 0.41  # FLORIS's `kappa`
OFF_AXIS_M = 0.001  # FLORIS moves every point this far, off the vortices' singular axes
CORE_REACH = 6.1  # ours: core radii, beyond which a core changes the velocity by less than 1e-16


class GchRotor(Rotor):
    tip_speed_ratio: float
    top_wind: float  # the free wind at the upper tip, over that at the hub
    bottom_wind: float
    own_pair: float  # the mean crosswind here from its own pair, per unit of circulation
    own_hub: float
    gradient: Floats  # of the free wind with height, at each row, over the farm's mean wind
    turbulence: Floats  # in each column of the grid


class VortexTable(NamedTuple):
    """Velocities per unit of circulation: for each source, at itself and each rotor behind it."""

    crosswind_by_pair: Floats  # the mean over the rotor
    crosswind_by_hub: Floats
    vertical_by_pair: Floats2  # a row for each rotor point
    vertical_by_hub: Floats2


def empty_table(count: int, size: int) -> Floats3:
    """One array, which is quicker to pass to a kernel than four. See `table_parts`."""
    return np.zeros((2, 1 + size**2, count * (count + 1) // 2))


@inline
def table_parts(table: Floats3) -> VortexTable:
    return VortexTable(table[0, 0], table[1, 0], table[0, 1:], table[1, 1:])


def describe_rotors(rotors: Records[GchRotor], shear: float, grid: RotorGrid) -> None:
    sizes = zip(rotors["diameter_m"].tolist(), rotors["hub_m"].tolist(), strict=True)
    found = np.transpose([_own_vortices(diameter, hub, shear, grid) for diameter, hub in sizes])
    rotors["top_wind"], rotors["bottom_wind"], rotors["own_pair"], rotors["own_hub"] = found


@lru_cache
def _own_vortices(diameter: float, hub: float, shear: float, grid: RotorGrid) -> tuple[float, ...]:
    top, bottom = (((hub + tip) / hub) ** shear for tip in (diameter / 2, -diameter / 2))
    points, core = [each * diameter + OFF_AXIS_M for each in grid], CORE_RADIUS_D * diameter

    def crosswind(across: float, up: float) -> float:
        """Of a Lamb-Oseen vortex with unit circulation."""
        radius2 = across * across + up * up
        return up * ((1 - math.exp(-radius2 / (core * core))) / (2 * math.pi * radius2))

    def mean(height: float) -> float:
        return float(np.mean([crosswind(y, z - height) for z in points for y in points]))

    return top, bottom, top * mean(diameter / 2) - bottom * mean(-diameter / 2), mean(0.0)


@jit
def arrange(
    x: Floats,
    y: Floats,
    rotors: Records[GchRotor],
    upwind_first: Ints,
    grid: RotorGrid,
    table: Floats3,
) -> None:
    """Move the rotors to `x` and `y`, and fill the table, for the sources from upwind."""
    size, count, start = len(grid), len(x), 0
    # Copies in downwind order, because loops over contiguous values vectorise.
    xs, ys, diameters = np.empty(count), np.empty(count), np.empty(count)
    zs, gradients = np.empty((size, count)), np.empty((size, count))
    for place, i in enumerate(upwind_first):
        rotor = rotors[i]
        rotor.x_m, rotor.y_m = x[i], y[i]
        xs[place], ys[place], diameters[place] = x[i], y[i], rotor.diameter_m
        for row in range(size):
            zs[row, place], gradients[row, place] = rotor.height_m[row], rotor.gradient[row]
    for place, i in enumerate(upwind_first):
        behind = xs[place:], ys[place:], diameters[place:]
        _fill(rotors[i], *behind, zs, gradients, grid, table, start)
        start += count - place


@inline
def _fill(
    source: GchRotor,
    xs: Floats,
    ys: Floats,
    diameters: Floats,
    heights: Floats2,
    gradients: Floats2,
    grid: RotorGrid,
    whole_table: Floats3,
    start: int,
) -> None:
    """What `source` induces at the last `len(xs)` rotors: v is the crosswind, and w is vertical."""
    size, count, span = len(grid), len(xs), slice(start, start + len(xs))
    diameter, hub = source.diameter_m, source.hub_m
    top, bottom, table = source.top_wind, source.bottom_wind, table_parts(whole_table)
    core2, mixing_m = (CORE_RADIUS_D * diameter) ** 2, MIXING_LENGTH_D * diameter
    v_pair, v_hub = table.crosswind_by_pair[span], table.crosswind_by_hub[span]
    v_pair[:], v_hub[:] = 0.0, 0.0
    for row in range(size):
        zs, gradient = heights[row, -count:], gradients[row, -count:]
        for column in range(size):
            point, side = column * size + row, grid[column]
            w_pair, w_hub = table.vertical_by_pair[point, span], table.vertical_by_hub[point, span]
            # First without cores, in a loop that vectorises; then again for the few near ones.
            for j in range(count):
                across = ys[j] + side * diameters[j] - ys[0] + OFF_AXIS_M
                decay = _decay(xs[j] - xs[0], zs[j], gradient[j], mixing_m, core2)
                if across * across < CORE_REACH**2 * core2:
                    across, decay = 1e6, 0.0  # anywhere off the axis, as it counts for nothing
                v1, v2, w1, w2 = _induced(across, zs[j], hub, diameter, top, bottom, 0.0)
                v_pair[j] += v1 * decay / size**2
                v_hub[j] += v2 * decay / size**2
                w_pair[j], w_hub[j] = w1 * decay, w2 * decay
            for j in range(count):
                across = ys[j] + side * diameters[j] - ys[0] + OFF_AXIS_M
                if across * across < CORE_REACH**2 * core2:
                    decay = _decay(xs[j] - xs[0], zs[j], gradient[j], mixing_m, core2)
                    v1, v2, w1, w2 = _induced(across, zs[j], hub, diameter, top, bottom, core2)
                    v_pair[j] += v1 * decay / size**2
                    v_hub[j] += v2 * decay / size**2
                    w_pair[j], w_hub[j] = w1 * decay, w2 * decay


@inline
def _decay(downwind: float, z: float, gradient: float, mixing_m: float, core2: float) -> float:
    """Vortices spread by an eddy viscosity, from Prandtl's mixing length and the shear."""
    length, scale = VON_KARMAN * z * mixing_m, mixing_m + VON_KARMAN * z
    still = core2 * scale * scale
    return still / (4 * length * length * gradient * downwind + still)


@inline
def _induced(
    across: float, z: float, hub: float, diameter: float, top: float, bottom: float, core2: float
) -> tuple[float, float, float, float]:
    v_top, w_top = _mirrored(across, z, hub + diameter / 2, core2)
    v_bottom, w_bottom = _mirrored(across, z, hub - diameter / 2, core2)
    v_hub, w_hub = _mirrored(across, z, hub, core2)
    return top * v_top - bottom * v_bottom, v_hub, top * w_top - bottom * w_bottom, w_hub


@inline
def _mirrored(across: float, z: float, height: float, core2: float) -> tuple[float, float]:
    """Crosswind and vertical velocity of a unit vortex and its image; no core if `core2` is 0."""
    up, up_image = z - height + OFF_AXIS_M, z + height + OFF_AXIS_M
    radius2, image2 = across * across + up * up, across * across + up_image * up_image
    shared = 1 / (2 * math.pi * radius2 * image2)
    real, image = image2 * shared, radius2 * shared
    if radius2 < CORE_REACH**2 * core2:
        real *= 1 - math.exp(-radius2 / core2)
        if image2 < CORE_REACH**2 * core2:
            image *= 1 - math.exp(-image2 / core2)
    return up * real - up_image * image, across * (image - real)
