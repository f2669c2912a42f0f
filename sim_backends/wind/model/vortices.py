"""The vortices of the Gauss-curl hybrid model (King et al. 2021, Wind Energy Science 6, 701).

A rotor sheds a counter-rotating pair, at its top and bottom, in proportion to its yaw, and a
vortex at its hub from the wake's rotation. Each has a mirror image under the ground. Their
velocities are linear in the circulations, so the coefficients here depend on geometry alone.
"""

import math
from typing import Any

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2, Floats3
from wakegrid.controller.numerics.compiled import inline

# Columns of the `turbines` array that describe the rotor.
DIAMETER, HUB, TOP, BOTTOM = range(4)  # TOP and BOTTOM: wind at the tips over wind at the hub
CORE_RADIUS_D = 0.2
OFF_AXIS_M = 0.001  # FLORIS moves every point this far, off the vortices' singular axes
CORE_REACH = 6.1  # core radii, beyond which a core changes the velocity by less than 1e-16


@inline
def swirl(across: float, up: float, core_m: float) -> float:
    """Tangential speed over radius, of a Lamb-Oseen vortex with unit circulation."""
    radius2 = across * across + up * up
    return (1 - math.exp(-radius2 / (core_m * core_m))) / (2 * math.pi * radius2)


def own_crossflow(diameter: float, top: float, bottom: float, grid: Floats) -> tuple[float, float]:
    """Mean crosswind velocity over a rotor from its own vortex pair, and from its hub vortex."""
    across, up = np.meshgrid(grid * diameter + OFF_AXIS_M, grid * diameter + OFF_AXIS_M)

    def mean(height: float) -> float:
        rise = up - height
        each = np.vectorize(swirl.py_func)  # type: ignore[attr-defined]
        return float(np.mean(rise * each(across, rise, CORE_RADIUS_D * diameter)))

    return top * mean(diameter / 2) - bottom * mean(-diameter / 2), mean(0.0)


@inline
def fill_coefficients(
    source: int,
    x: Floats,
    y: Floats,
    rotors: Floats2,
    heights: Floats3,
    grid: Any,
    out: Floats2,
    start: int,
) -> None:
    """What `source` induces at itself and each turbine after it, into `out[:, start:]`.

    Arrays are in downwind order. Rows 0 and 1 are the mean crosswind velocity per unit of the
    pair's and the hub's circulation; then come the two for the vertical velocity at each point.
    """
    size, count = len(grid), len(x) - source
    diameter, hub = rotors[DIAMETER, source], rotors[HUB, source]
    top, bottom = rotors[TOP, source], rotors[BOTTOM, source]
    core2, mixing_m = (CORE_RADIUS_D * diameter) ** 2, diameter / 8
    v_pair, v_hub = out[0, start : start + count], out[1, start : start + count]
    v_pair[:], v_hub[:] = 0.0, 0.0
    xs, ys, diameters = x[source:], y[source:], rotors[DIAMETER, source:]
    for row in range(size):
        zs, gradient = heights[0, row, source:], heights[2, row, source:]
        for column in range(size):
            point = 2 + 2 * (column * size + row)
            w_pair, w_hub = out[point, start : start + count], out[point + 1, start : start + count]
            side = grid[column]
            # First without cores, in a loop that vectorises; then again for the few near ones.
            for j in range(count):
                across = ys[j] + side * diameters[j] - ys[0] + OFF_AXIS_M
                decay = _decay(xs[j] - xs[0], zs[j], gradient[j], mixing_m, core2)
                if across * across < CORE_REACH**2 * core2:
                    across, decay = 1e6, 0.0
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
    length, scale = 0.41 * z * mixing_m, mixing_m + 0.41 * z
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
