"""What one sample of its own power teaches a turbine's critic."""

import math
from typing import NamedTuple

from wakegrid.controller import Bools, Floats, Floats2, Floats3
from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.plugins.wind import signals
from wakegrid.plugins.wind.local import alarms, critic, kalman, parameters as p
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.flow import Flow, Wind, freedom, set_offset
from wakegrid.plugins.wind.local.kalman import Beliefs, add_scaled, dot
from wakegrid.plugins.wind.local.layout import POWER_W, Layout, at_speed, speed_for
from wakegrid.plugins.wind.local.noise import Noise, in_deviations, learn_noise
from wakegrid.plugins.wind.readings import is_curtailed, is_stopped, stays_curtailed

# The noise of a ten-minute sample, as a share of the wind, has three parts.
NOISE, WAKE_NOISE, DIRECTION_NOISE_DEG = 0.022, 0.15, 1.0
DEPTH_PER_TURBULENCE, WIDTH_PER_TURBULENCE = -0.45, 0.25  # exponents, for a Gaussian wake at 6 D
MOST_LEVERAGE = 0.75
NEGLIGIBLE = 1e-4  # of the wind: a wake that takes less teaches nothing about its pair
MOVED_DEG, ASTRAY_DEG = 5.0, 45.0
PROFILE_BINS = 180
SUM, WEIGHT = range(2)  # in a profile


class Memory(Record):
    """What a turbine keeps besides its beliefs."""

    offset_deg: float  # as last reported
    loading: float  # as last known
    counts: float  # 1 if it was last known to run freely
    settled_deg: float  # the offset that it has stood near
    stood_s: float  # and for how long


class Doubt(NamedTuple):
    """The variance of a prediction."""

    total: float
    of_pairs: float  # the part that remains if the turbine's other parameters are given


class Evidence(NamedTuple):
    memories: Records[Memory]
    noises: Records[Noise]
    profiles: Floats3  # by sum or weight, direction and turbine: its log wind over the farm's
    alarms: Floats3  # by turbine, sensor and side


@inline
def read_rotors(
    layout: Layout, wind: Wind, readings: Floats2, memories: Records[Memory], flow: Flow
) -> None:
    """What is not reported is taken to be as it last was."""
    for number, rotor in enumerate(flow.rotors):
        turbine, memory = layout.turbines[number], memories[number]
        power_w, offset_deg = readings[signals.POWER, number], readings[signals.OFFSET, number]
        limit_w = readings[signals.LIMIT, number]
        rotor.loading, rotor.counts, rotor.shown_ms = memory.loading, memory.counts > 0, math.nan
        was_curtailed = rotor.loading > 0 and not rotor.counts
        still = was_curtailed and power_w > 0 and stays_curtailed(limit_w, turbine.rated_w, power_w)
        if is_stopped(readings, number) or limit_w <= 0:
            rotor.loading, rotor.counts = 0.0, False
        elif still or is_curtailed(limit_w, turbine.rated_w, power_w):
            free_w = at_speed(layout.curves, turbine, POWER_W, readings[signals.SPEED, number])
            rotor.loading, rotor.counts = power_w / max(free_w, power_w), False
        elif power_w > 0:
            rotor.loading, rotor.counts = 1.0, True
            if abs(offset_deg) <= ASTRAY_DEG:
                rotor.shown_ms = speed_for(layout.curves, turbine, power_w)
        known_deg = memory.offset_deg if math.isnan(offset_deg) else offset_deg
        set_offset(rotor, min(max(known_deg, -ASTRAY_DEG), ASTRAY_DEG))
        rotor.own_ms = readings[signals.SPEED, number]
        if rotor.shown_ms < turbine.highest_ms and not rotor.own_ms > 1.2 * turbine.highest_ms:
            rotor.own_ms = rotor.shown_ms * (1 + turbine.yaw_loss / 6 * rotor.sine**2)
        elif math.isnan(rotor.own_ms):
            rotor.own_ms = wind.speed_ms


@inline
def remember(flow: Flow, period_s: float, memories: Records[Memory]) -> None:
    """A wake is settled once its source has stood still, with all that shapes the wake known."""
    for number, rotor in enumerate(flow.rotors):
        memory = memories[number]
        moved = abs(rotor.offset_deg - memory.settled_deg) > MOVED_DEG
        if moved or abs(rotor.loading - memory.loading) > 0.5:
            memory.settled_deg, memory.stood_s = rotor.offset_deg, 0.0
        memory.stood_s += period_s
        if rotor.loading and not (rotor.shown_ms > 0):
            memory.stood_s = 0.0
        memory.offset_deg, memory.loading = rotor.offset_deg, rotor.loading
        memory.counts = rotor.counts


@inline
def tells(layout: Layout, turbine: int, speed_ms: float) -> bool:
    """Is this a wind in which the turbine's power follows it?"""
    return layout.turbines[turbine].lowest_ms < speed_ms < layout.turbines[turbine].highest_ms


@inline
def noise_of(layout: Layout, turbine: int, speed_ms: float, own: Floats, noise: Noise) -> float:
    """The variance of a sample's logarithm. Where the power curve flattens, it tells less."""
    kind = layout.turbines[turbine]
    power_w = at_speed(layout.curves, kind, POWER_W, speed_ms)
    rise_w = at_speed(layout.curves, kind, POWER_W, 1.03 * speed_ms) - power_w
    flatness = min(max(0.09 * power_w / max(rise_w, 1.0), 1.0), 5.0)
    wakes = (WAKE_NOISE * own[p.DEPTH]) ** 2 + (DIRECTION_NOISE_DEG * own[p.NORTH]) ** 2
    return noise.size * ((NOISE * flatness) ** 2 + wakes)


@inline
def slope_in_turbulence(own: Floats) -> float:
    return DEPTH_PER_TURBULENCE * own[p.DEPTH] + WIDTH_PER_TURBULENCE * own[p.WIDTH]


@inline
def doubt_of(flow: Flow, turbine: int, beliefs: Beliefs, slopes: Slopes) -> Doubt:
    """Adds to the turbine's own slopes what passes through the pairs' links, as `_update` needs."""
    rotor, of_pairs = flow.rotors[turbine], 0.0
    for place in range(rotor.last_wake - rotor.first_wake):
        pair, by_pair = flow.wakes[rotor.first_wake + place].pair, slopes.pairs[place]
        if abs(by_pair[p.PAIR_DEPTH]) > NEGLIGIBLE:
            product = slopes.scratch[: len(by_pair)]
            of_pairs += kalman.variance_along(beliefs.pair_covariance[pair], by_pair, product)
            for row, slope in enumerate(by_pair):
                add_scaled(slopes.own, slope, beliefs.pair_links[pair, row])
    of_own = kalman.variance_along(beliefs.covariance[turbine], slopes.own, slopes.scratch)
    return Doubt(of_own + of_pairs, of_pairs)


@inline
def learn(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    valid: Bools,
    share: float,
    settle_s: float,
    beliefs: Beliefs,
    evidence: Evidence,
    slopes: Slopes,
) -> None:
    """`share` is how much of a ten-minute sample this is."""
    for turbine, rotor in enumerate(flow.rotors):
        memory = evidence.memories[turbine]
        if not (valid[turbine] and rotor.shown_ms > 0 and memory.stood_s >= settle_s):
            continue
        predicted = critic.predict(layout, wind, flow, beliefs, turbine, slopes)
        expected_ms = wind.speed_ms * math.exp(predicted)
        shown = math.log(rotor.shown_ms / wind.speed_ms)
        if tells(layout, turbine, rotor.shown_ms):
            _add_to_profile(layout, wind, flow, turbine, shown, share, evidence.profiles)
        if tells(layout, turbine, expected_ms) and _settled(flow, turbine, settle_s, evidence):
            noise = noise_of(layout, turbine, expected_ms, slopes.own, evidence.noises[turbine])
            _learn(wind, flow, turbine, shown - predicted, noise, share, beliefs, evidence, slopes)


@inline
def _learn(
    wind: Wind,
    flow: Flow,
    turbine: int,
    residual: float,
    noise: float,
    share: float,
    beliefs: Beliefs,
    evidence: Evidence,
    slopes: Slopes,
) -> None:
    """The residual is taken against the wind that the other turbines would have agreed on.

    If all of those stand in wakes, a vane error cannot be told from a wake that is deeper on one
    side, so the sample teaches nothing about the vane.
    """
    slopes.own[p.VANE] *= min(max(wind.free_voters - freedom(flow.rotors[turbine]), 0.0), 1.0)
    by_turbulence = slope_in_turbulence(slopes.own)
    by_sensor = slopes.own[p.VANE], slopes.own[p.LEVEL], slopes.own[p.NORTH]
    doubt = doubt_of(flow, turbine, beliefs, slopes)
    apart = 1 - _leverage(wind, by_turbulence, noise + doubt.total)
    residual, expected = residual / apart, (noise + doubt.total) / apart
    deviations = in_deviations(residual, expected)
    worth = learn_noise(evidence.noises[turbine], deviations, share)
    for sensor, slope in enumerate(by_sensor, alarms.VANE):
        sums = evidence.alarms[turbine, sensor]
        alarms.watch(sums, sensor, slope / math.sqrt(expected), deviations, worth)
    noise = kalman.tempered(expected - doubt.total, doubt.total, residual) / worth
    _update(flow, turbine, residual, noise, doubt, beliefs, slopes)


@inline
def _settled(flow: Flow, turbine: int, settle_s: float, evidence: Evidence) -> bool:
    rotor = flow.rotors[turbine]
    for place in range(rotor.first_wake, rotor.last_wake):
        wake = flow.wakes[place]
        stood_s = evidence.memories[wake.source].stood_s
        if wake.deficit > 0.01 and (stood_s < settle_s or not stood_s):
            return False
    return True


@inline
def _leverage(wind: Wind, by_turbulence: float, noise: float) -> float:
    """How much of this turbine's residual the agreed wind has taken up."""
    mixed = 2 * wind.covariance + by_turbulence * wind.turbulence_variance
    return min((wind.speed_variance + by_turbulence * mixed) / noise, MOST_LEVERAGE)


@inline
def _add_to_profile(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    turbine: int,
    shown: float,
    share: float,
    profiles: Floats3,
) -> None:
    place = int(wind.direction_deg * PROFILE_BINS / 360 + 0.5) % PROFILE_BINS
    lost = layout.turbines[turbine].yaw_loss / 6 * math.log(1 - flow.rotors[turbine].sine ** 2)
    profiles[SUM, place, turbine] += share * (shown - lost)
    profiles[WEIGHT, place, turbine] += share


@inline
def _update(
    flow: Flow,
    turbine: int,
    residual: float,
    noise: float,
    doubt: Doubt,
    beliefs: Beliefs,
    slopes: Slopes,
) -> None:
    rotor, mean = flow.rotors[turbine], beliefs.mean[turbine]
    unexplained, given_own = residual + dot(slopes.own, mean), noise + doubt.of_pairs
    kalman.correct(mean, beliefs.covariance[turbine], slopes.scratch, residual, noise + doubt.total)
    for place in range(rotor.last_wake - rotor.first_wake):
        pair, by_pair = flow.wakes[rotor.first_wake + place].pair, slopes.pairs[place]
        if abs(by_pair[p.PAIR_DEPTH]) > NEGLIGIBLE:
            product, covariance = slopes.scratch[: len(by_pair)], beliefs.pair_covariance[pair]
            kalman.variance_along(covariance, by_pair, product)
            for row, gain in enumerate(product):
                add_scaled(beliefs.pair_links[pair, row], -gain / given_own, slopes.own)
            kalman.correct(beliefs.pair_base[pair], covariance, product, unexplained, given_own)
