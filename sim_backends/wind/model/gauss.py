"""The Gaussian wake of a yawed rotor (Bastankhah and Porté-Agel 2016, J. Fluid Mech. 806, 506).

The numbers within the equations are those of FLORIS's `gauss` velocity and deflection models.
"""

import math
from typing import NamedTuple

from wakegrid.controller.numerics import Record, inline


class GaussParameters(Record):
    """Under FLORIS's names."""

    alpha: float  # how much turbulence shortens the potential core
    beta: float  # how much thrust does
    ka: float  # the far wake grows by ka · turbulence + kb per metre
    kb: float
    deflection_alpha: float  # the deflection has its own copy of those four
    deflection_beta: float
    deflection_ka: float
    deflection_kb: float
    ad: float  # even without yaw, the centre drifts by ad + bd · distance
    bd: float
    dm: float  # a factor on the skew angle
    veer_rad: float


class GaussSource(NamedTuple):
    diameter: float
    thrust: float
    cos_yaw: float
    steered_rad: float  # the yaw that deflects the wake, which includes secondary steering
    cos_steered: float
    cos_veer: float
    mixing: float  # turbulence from yaw-added recovery, which does not affect the deflection
    induction: float


class WakeShape(NamedTuple):
    core_length: float
    growth: float
    width_at_rotor: float
    width: float  # at the core's end
    height: float


class WakePath(NamedTuple):
    core_length: float
    growth: float
    width: float  # at the core's end
    height: float
    slope: float  # of the centre line, within the core
    far_scale: float  # of the deflection beyond the core
    root_thrust: float


@inline
def _core_length(alpha: float, beta: float, base: float, root: float, turbulence: float) -> float:
    """Where the potential core ends and the far wake begins (equation 7.3)."""
    return base / (math.sqrt(2) * (4 * alpha * turbulence + 2 * beta * (1 - root)))


@inline
def wake_shape(model: GaussParameters, source: GaussSource, turbulence: float) -> WakeShape:
    diameter, thrust, cos_yaw = source.diameter, source.thrust, source.cos_yaw
    turbulence += source.mixing
    root = math.sqrt(1 - thrust)
    base = diameter * cos_yaw * (1 + root)
    length = _core_length(model.alpha, model.beta, base, root, turbulence)
    growth = model.ka * turbulence + model.kb
    height = diameter / math.sqrt(8)
    at_rotor = 0.501 * diameter * math.sqrt(thrust / 2)
    return WakeShape(length, growth, at_rotor, height * cos_yaw * source.cos_veer, height)


@inline
def widths(shape: WakeShape, downwind: float) -> tuple[float, float]:
    """The wake's standard deviations across the wind and upward."""
    if downwind >= shape.core_length:
        grown = shape.growth * (downwind - shape.core_length)
        return grown + shape.width, grown + shape.height
    share, start = downwind / shape.core_length, shape.width_at_rotor
    return start + share * (shape.width - start), start + share * (shape.height - start)


@inline
def wake_path(model: GaussParameters, source: GaussSource, turbulence: float) -> WakePath:
    """The constants of the wake's centre line (equations 6.12 and 7.4)."""
    diameter, thrust, cos_yaw = source.diameter, source.thrust, source.cos_steered
    root, yawed_root = math.sqrt(1 - thrust), math.sqrt(1 - thrust * cos_yaw)
    base = diameter * cos_yaw * (1 + yawed_root)
    length = _core_length(model.deflection_alpha, model.deflection_beta, base, root, turbulence)
    growth = model.deflection_ka * turbulence + model.deflection_kb
    height = diameter / 2 * math.sqrt((1 + yawed_root) / (2 * (1 + root)))
    width = height * cos_yaw * source.cos_veer
    skew = -model.dm * 0.3 * source.steered_rad / cos_yaw * (1 - yawed_root)
    slowing = 1 - root
    energy = slowing * slowing - 3 * math.exp(1 / 12) * slowing + 3 * math.exp(1 / 3)
    far_scale = skew * energy / 5.2 * math.sqrt(width * height / thrust) / growth
    return WakePath(length, growth, width, height, math.tan(skew), far_scale, math.sqrt(thrust))


@inline
def deflection(model: GaussParameters, path: WakePath, downwind: float) -> float:
    drift = model.ad + model.bd * downwind
    if downwind <= path.core_length:
        return path.slope * downwind + drift
    grown, width, height = path.growth * (downwind - path.core_length), path.width, path.height
    spread = 1.6 * math.sqrt((grown + width) * (grown + height) / (width * height))
    above = (1.6 + path.root_thrust) * (spread - path.root_thrust)
    below = (1.6 - path.root_thrust) * (spread + path.root_thrust)
    return path.slope * path.core_length + path.far_scale * math.log(above / below) + drift


@inline
def deflection_bound(model: GaussParameters, path: WakePath, downwind: float) -> float:
    """No less than the size of `deflection`, and quicker, as it takes no logarithm."""
    far = abs(path.far_scale) * 2 * path.root_thrust / (1.6 - path.root_thrust)
    return abs(path.slope) * path.core_length + far + abs(model.ad + model.bd * downwind)


@inline
def centre_deficit(loading: float, width: float, height: float) -> float:
    """The share of the wind lost on the centre line; `loading` is Ct cos(yaw) D² / 8."""
    return 1 - math.sqrt(max(1 - loading / (width * height), 0.0))


@inline
def veered_profile(veer: float, across: float, up: float, width: float, height: float) -> float:
    cos, sin = math.cos(veer), math.sin(veer)
    first, second = (across * cos + up * sin) / width, (up * cos - across * sin) / height
    return math.exp(-0.5 * (first * first + second * second))
