"""A turbine's critic: the wind that its power shows, over the free stream.

    log(shown / free) = level + speed-up(direction) + (p / 3)·log cos(offset + vane) + log(1 − D)

D combines the wakes that reach it, each as the farm file has it and as the turbine has corrected.
"""

import math
from typing import NamedTuple

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import inline
from wakegrid.plugins.wind.local import parameters as p
from wakegrid.plugins.wind.local.flow import MOST_DEFICIT, WEAKENING, Flow, Rotor, Wake, Wind
from wakegrid.plugins.wind.local.kalman import Beliefs, dot
from wakegrid.plugins.wind.local.layout import Layout

MOST_LOG_FACTOR = 1.5
MOST_VANE_DEG = 15.0


class Slopes(NamedTuple):
    """Of one turbine's prediction."""

    own: Floats  # by parameter
    pairs: Floats2  # by wake that reaches it, and by that pair's parameter
    scratch: Floats


@inline
def _factor(logarithm: float) -> float:
    return math.exp(min(max(logarithm, -MOST_LOG_FACTOR), MOST_LOG_FACTOR))


@inline
def relative_speed(layout: Layout, wind: Wind) -> float:
    return math.log(max(wind.speed_ms, 1.0) / layout.physics[0].usual_speed_ms)


@inline
def correct_wakes(layout: Layout, wind: Wind, flow: Flow, beliefs: Beliefs, turbine: int) -> None:
    """Apply what the turbine has learned to the wakes that reach it."""
    mean, rotor = beliefs.mean[turbine], flow.rotors[turbine]
    turn_deg = mean[p.NORTH] + mean[p.OWN_NORTH] - wind.north_deg
    depth = mean[p.DEPTH] + mean[p.OWN_DEPTH] + mean[p.DEPTH_BY_TURBULENCE] * wind.reported
    depth += mean[p.DEPTH_BY_SPEED] * relative_speed(layout, wind)
    width = mean[p.WIDTH] + mean[p.WIDTH_BY_TURBULENCE] * wind.reported
    bend = 1 + mean[p.DEFLECTION] + mean[p.OWN_DEFLECTION]
    for place in range(rotor.first_wake, rotor.last_wake):
        wake = flow.wakes[place]
        base, links = beliefs.pair_base[wake.pair], beliefs.pair_links[wake.pair]
        far, waked = layout.pairs[wake.pair].remoteness, flow.rotors[wake.source].waked
        shift_deg = base[p.PAIR_SHIFT] + dot(links[p.PAIR_SHIFT], mean)
        deeper = base[p.PAIR_DEPTH] + dot(links[p.PAIR_DEPTH], mean)
        deeper += mean[p.DEPTH_BY_DISTANCE] * far + mean[p.DEPTH_WHEN_WAKED] * waked
        wider = base[p.PAIR_WIDTH] + dot(links[p.PAIR_WIDTH], mean)
        widening = _factor(width + wider + mean[p.WIDTH_BY_DISTANCE] * far)
        wake.width_m = wake.file_width_m * widening
        wake.depth = wake.file_depth * _factor(depth + deeper) / widening
        wake.bend_m = wake.file_bend_m * (bend + mean[p.DEFLECTION_BY_DISTANCE] * far)
        wake.miss_m = wake.across_m - wake.downwind_m * math.radians(turn_deg + shift_deg)


@inline
def secondary_share(layout: Layout, mean: Floats) -> float:
    return layout.physics[0].secondary + mean[p.SECONDARY]


@inline
def weakening(mean: Floats, sine: float) -> float:
    """What the source's offset does to its wake's depth, as a log factor."""
    return ((mean[p.DEPTH_BY_OFFSET] - WEAKENING) * sine + mean[p.DEPTH_BY_SIDE]) * sine


@inline
def combined(mean: Floats, total: float, squares: float) -> float:
    """Between the root of the squares, as FLORIS combines deficits, and their plain sum."""
    root = math.sqrt(max(squares, 0.0))
    return min(root + mean[p.ADDING] * (total - root), MOST_DEFICIT)


@inline
def speed_up(layout: Layout, wind: Wind, flow: Flow, mean: Floats) -> float:
    """A log factor on the free stream."""
    level = mean[p.LEVEL] + mean[p.LEVEL_BY_SPEED] * relative_speed(layout, wind)
    return level + dot(flow.harmonics, mean[p.SPEED_UP :])


@inline
def yaw_loss(layout: Layout, mean: Floats, turbine: int) -> float:
    """The exponent of the cosine, for the wind and not the power."""
    exponent = layout.turbines[turbine].yaw_loss + mean[p.YAW_LOSS] + mean[p.OWN_YAW_LOSS]
    return max(exponent, 0.5) / 3


@inline
def vane_deg(mean: Floats) -> float:
    return min(max(mean[p.VANE], -MOST_VANE_DEG), MOST_VANE_DEG)


@inline
def true_offset_rad(mean: Floats, offset_deg: float) -> float:
    return math.radians(offset_deg + vane_deg(mean))


@inline
def skew_of(source: Rotor, secondary: float) -> float:
    return source.skew + secondary * source.inherited_skew


@inline
def _misses(wake: Wake, source: Rotor, secondary: float) -> float:
    """By how many widths."""
    return (wake.miss_m + wake.bend_m * skew_of(source, secondary)) / wake.width_m


@inline
def predict(
    layout: Layout, wind: Wind, flow: Flow, beliefs: Beliefs, turbine: int, slopes: Slopes
) -> float:
    """The logarithm of the wind that its power should show, over the free stream."""
    correct_wakes(layout, wind, flow, beliefs, turbine)
    mean, rotor, own = beliefs.mean[turbine], flow.rotors[turbine], slopes.own
    secondary, total, squares = secondary_share(layout, mean), 0.0, 0.0
    for place in range(rotor.first_wake, rotor.last_wake):
        wake = flow.wakes[place]
        source = flow.rotors[wake.source]
        miss = _misses(wake, source, secondary)
        wake.deficit = wake.depth * math.exp(weakening(mean, source.sine) - 0.5 * miss * miss)
        total, squares = total + wake.deficit, squares + wake.deficit**2
    left, root = 1 - combined(mean, total, squares), math.sqrt(squares)
    for place in range(p.SPEED_UP):
        own[place] = 0.0
    for place in range(rotor.first_wake, rotor.last_wake):
        wake = flow.wakes[place]
        share = mean[p.ADDING] + (1 - mean[p.ADDING]) * wake.deficit / max(root, 1e-12)
        pair = slopes.pairs[place - rotor.first_wake]
        _add_slopes(layout, flow, wake, secondary, -share * wake.deficit / left, own, pair)
    angle, exponent = true_offset_rad(mean, rotor.offset_deg), yaw_loss(layout, mean, turbine)
    log_cos, speed = math.log(math.cos(angle)), relative_speed(layout, wind)
    own[p.OWN_NORTH], own[p.OWN_DEPTH] = own[p.NORTH], own[p.DEPTH]
    own[p.OWN_DEFLECTION], own[p.ADDING] = own[p.DEFLECTION], (root - total) / left
    own[p.DEPTH_BY_TURBULENCE] = own[p.DEPTH] * wind.reported
    own[p.WIDTH_BY_TURBULENCE] = own[p.WIDTH] * wind.reported
    own[p.DEPTH_BY_SPEED], own[p.LEVEL_BY_SPEED] = own[p.DEPTH] * speed, speed
    own[p.YAW_LOSS] = own[p.OWN_YAW_LOSS] = log_cos / 3
    own[p.VANE], own[p.LEVEL] = -exponent * math.radians(math.tan(angle)), 1.0
    for place, value in enumerate(flow.harmonics):
        own[p.SPEED_UP + place] = value
    return speed_up(layout, wind, flow, mean) + exponent * log_cos + math.log(left)


@inline
def _add_slopes(
    layout: Layout,
    flow: Flow,
    wake: Wake,
    secondary: float,
    by_depth: float,
    own: Floats,
    pair: Floats,
) -> None:
    """`by_depth` is the prediction's slope in the logarithm of this wake's deficit."""
    source, far = flow.rotors[wake.source], layout.pairs[wake.pair].remoteness
    miss = _misses(wake, source, secondary)
    by_width, by_miss = by_depth * (miss * miss - 1), -by_depth * miss / wake.width_m
    by_bend = by_miss * wake.file_bend_m * skew_of(source, secondary)
    pair[p.PAIR_SHIFT] = -by_miss * math.radians(wake.downwind_m)
    pair[p.PAIR_DEPTH], pair[p.PAIR_WIDTH] = by_depth, by_width
    own[p.NORTH] += pair[p.PAIR_SHIFT]
    own[p.DEPTH] += by_depth
    own[p.DEPTH_BY_DISTANCE] += by_depth * far
    own[p.DEPTH_WHEN_WAKED] += by_depth * source.waked
    own[p.DEPTH_BY_OFFSET] += by_depth * source.sine**2
    own[p.DEPTH_BY_SIDE] += by_depth * source.sine
    own[p.WIDTH] += by_width
    own[p.WIDTH_BY_DISTANCE] += by_width * far
    own[p.DEFLECTION] += by_bend
    own[p.DEFLECTION_BY_DISTANCE] += by_bend * far
    own[p.SECONDARY] += by_miss * wake.bend_m * source.inherited_skew
