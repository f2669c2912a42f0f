"""The Gaussian wake of a yawed rotor (Bastankhah and Porté-Agel 2016, J. Fluid Mech. 806, 506)."""

import math

from wakegrid.controller.numerics.arrays import Floats
from wakegrid.controller.numerics.compiled import inline

# Places in the `model` array. Deficit and deflection each have their own alpha, beta, ka and kb.
DEFICIT, DEFLECTION = 0, 4
AD, BD, DM, VEER = range(8, 12)

Shape = tuple[float, float, float, float, float]
Path = tuple[float, float, float, float, float, float, float]


@inline
def _core_length(model: Floats, part: int, base: float, root: float, turbulence: float) -> float:
    """Where the potential core ends and the far wake begins (equation 7.3)."""
    return base / (math.sqrt(2) * (4 * model[part] * turbulence + 2 * model[part + 1] * (1 - root)))


@inline
def wake_shape(
    model: Floats,
    diameter: float,
    thrust: float,
    cos_yaw: float,
    cos_veer: float,
    turbulence: float,
) -> Shape:
    """Core length, growth rate, width at the rotor, and width and height at the core's end."""
    root = math.sqrt(1 - thrust)
    length = _core_length(model, DEFICIT, diameter * cos_yaw * (1 + root), root, turbulence)
    growth = model[DEFICIT + 2] * turbulence + model[DEFICIT + 3]
    height = diameter / math.sqrt(8)
    at_rotor = 0.501 * diameter * math.sqrt(thrust / 2)
    return length, growth, at_rotor, height * cos_yaw * cos_veer, height


@inline
def widths(shape: Shape, downwind: float) -> tuple[float, float]:
    """The wake's standard deviations across the wind and upward."""
    length, growth, at_rotor, width, height = shape
    if downwind >= length:
        return growth * (downwind - length) + width, growth * (downwind - length) + height
    share = downwind / length
    return at_rotor + share * (width - at_rotor), at_rotor + share * (height - at_rotor)


@inline
def wake_path(
    model: Floats,
    diameter: float,
    thrust: float,
    yaw: float,
    cos_yaw: float,
    cos_veer: float,
    turbulence: float,
) -> Path:
    """The constants of the wake's centre line, for a yaw in radians (equations 6.12 and 7.4)."""
    root, yawed_root = math.sqrt(1 - thrust), math.sqrt(1 - thrust * cos_yaw)
    base = diameter * cos_yaw * (1 + yawed_root)
    length = _core_length(model, DEFLECTION, base, root, turbulence)
    growth = model[DEFLECTION + 2] * turbulence + model[DEFLECTION + 3]
    height = diameter / 2 * math.sqrt((1 + yawed_root) / (2 * (1 + root)))
    width = height * cos_yaw * cos_veer
    skew = -model[DM] * 0.3 * yaw / cos_yaw * (1 - yawed_root)
    slowing = 1 - root
    energy = slowing * slowing - 3 * math.exp(1 / 12) * slowing + 3 * math.exp(1 / 3)
    reach = skew * energy / 5.2 * math.sqrt(width * height / thrust) / growth
    return length, growth, width, height, math.tan(skew), reach, math.sqrt(thrust)


@inline
def deflection(model: Floats, path: Path, downwind: float) -> float:
    length, growth, width, height, slope, reach, root_thrust = path
    drift = model[AD] + model[BD] * downwind
    if downwind <= length:
        return slope * downwind + drift
    grown = growth * (downwind - length)
    spread = 1.6 * math.sqrt((grown + width) * (grown + height) / (width * height))
    above = (1.6 + root_thrust) * (spread - root_thrust)
    below = (1.6 - root_thrust) * (spread + root_thrust)
    return slope * length + reach * math.log(above / below) + drift


@inline
def centre_deficit(loading: float, width: float, height: float) -> float:
    """The share of the wind lost on the centre line; `loading` is Ct cos(yaw) D² / 8."""
    return 1 - math.sqrt(max(1 - loading / (width * height), 0.0))


@inline
def veered_profile(veer: float, across: float, up: float, width: float, height: float) -> float:
    cos, sin = math.cos(veer), math.sin(veer)
    first, second = (across * cos + up * sin) / width, (up * cos - across * sin) / height
    return math.exp(-0.5 * (first * first + second * second))
