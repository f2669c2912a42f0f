"""What one sample of its own power teaches a turbine's critic."""

import math
from typing import NamedTuple

from wakegrid.controller import Bools, Floats, Floats2, Floats3
from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.plugins.wind import signals
from wakegrid.plugins.wind.local import alarms, critic, kalman, parameters as p
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.flow import Flow, Wind, set_offset
from wakegrid.plugins.wind.local.kalman import Beliefs, add_scaled, dot
from wakegrid.plugins.wind.local.layout import POWER_W, Layout, at_speed, speed_for
from wakegrid.plugins.wind.readings import is_curtailed, is_stopped

# The noise of a ten-minute sample, as a share of the wind, has three parts.
NOISE, WAKE_NOISE, DIRECTION_NOISE_DEG = 0.022, 0.15, 1.0
NOISE_SAMPLES, LEAST_NOISE_FACTOR = 300, 0.25  # over which a turbine learns its own noise
DEPTH_PER_TURBULENCE, WIDTH_PER_TURBULENCE = -0.45, 0.25  # exponents, for a Gaussian wake at 6 D
MOST_LEVERAGE = 0.75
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
    noise_factor: float  # on the variance of its samples
    samples: float


class Evidence(NamedTuple):
    memories: Records[Memory]
    profiles: Floats3  # by sum or weight, direction and turbine: its log wind over the farm's
    alarms: Floats3  # by turbine, sensor and side


@inline
def read_rotors(layout: Layout, readings: Floats2, memories: Records[Memory], flow: Flow) -> None:
    """What is not reported is taken to be as it last was."""
    for number, rotor in enumerate(flow.rotors):
        turbine, memory = layout.turbines[number], memories[number]
        power_w, offset_deg = readings[signals.POWER, number], readings[signals.OFFSET, number]
        limit_w = readings[signals.LIMIT, number]
        rotor.loading, rotor.counts, rotor.shown_ms = memory.loading, memory.counts > 0, math.nan
        if is_stopped(readings, number) or limit_w <= 0:
            rotor.loading, rotor.counts = 0.0, False
        elif is_curtailed(limit_w, turbine.rated_w, power_w):
            free_w = at_speed(layout.curves, turbine, POWER_W, readings[signals.SPEED, number])
            rotor.loading, rotor.counts = power_w / max(free_w, power_w), False
        elif power_w > 0:
            rotor.loading, rotor.counts = 1.0, True
            if abs(offset_deg) <= ASTRAY_DEG:
                rotor.shown_ms = speed_for(layout.curves, turbine, power_w)
        known_deg = memory.offset_deg if math.isnan(offset_deg) else offset_deg
        set_offset(rotor, min(max(known_deg, -ASTRAY_DEG), ASTRAY_DEG))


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
def noise_of(layout: Layout, turbine: int, speed_ms: float, own: Floats, memory: Memory) -> float:
    """The variance of a sample's logarithm. Where the power curve flattens, it tells less."""
    kind = layout.turbines[turbine]
    power_w = at_speed(layout.curves, kind, POWER_W, speed_ms)
    rise_w = at_speed(layout.curves, kind, POWER_W, 1.03 * speed_ms) - power_w
    flatness = min(max(0.09 * power_w / max(rise_w, 1.0), 1.0), 5.0)
    wakes = ((WAKE_NOISE + layout.tune[0]) * own[p.DEPTH]) ** 2 + ((DIRECTION_NOISE_DEG + layout.tune[1]) * own[p.NORTH]) ** 2
    return memory.noise_factor * ((NOISE * flatness) ** 2 + wakes)


@inline
def slope_in_turbulence(own: Floats) -> float:
    return DEPTH_PER_TURBULENCE * own[p.DEPTH] + WIDTH_PER_TURBULENCE * own[p.WIDTH]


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
            noise = noise_of(layout, turbine, expected_ms, slopes.own, memory)
            apart = 1 - _leverage(wind, slope_in_turbulence(slopes.own), noise)
            residual, noise = (shown - predicted) / apart, noise / apart
            _update(flow, turbine, residual, noise, share, beliefs, evidence, slopes)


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
    layout: Layout, wind: Wind, flow: Flow, turbine: int, shown: float, share: float, profiles: Floats3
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
    share: float,
    beliefs: Beliefs,
    evidence: Evidence,
    slopes: Slopes,
) -> None:
    rotor, mean, own = flow.rotors[turbine], beliefs.mean[turbine], slopes.own
    by_north, by_vane, of_pairs = own[p.NORTH], own[p.VANE], 0.0
    for place in range(rotor.last_wake - rotor.first_wake):
        pair, by_pair = flow.wakes[rotor.first_wake + place].pair, slopes.pairs[place]
        product = slopes.scratch[: len(by_pair)]
        of_pairs += kalman.variance_along(beliefs.pair_covariance[pair], by_pair, product)
        for row, slope in enumerate(by_pair):
            add_scaled(own, slope, beliefs.pair_links[pair, row])
    of_own = kalman.variance_along(beliefs.covariance[turbine], own, slopes.scratch)
    memory, expected = evidence.memories[turbine], noise + of_pairs + of_own
    surprise = min(residual**2 / expected, 9.0)
    memory.noise_factor *= 1 + share / NOISE_SAMPLES * (surprise - 1)
    memory.noise_factor = max(memory.noise_factor, LEAST_NOISE_FACTOR)
    memory.samples += share
    for sensor, slope in ((alarms.WAKES, by_north), (alarms.VANE, by_vane), (alarms.POWER, 1.0)):
        alarms.watch(evidence.alarms[turbine, sensor], sensor, slope, residual, expected, share)
    given_own = kalman.tempered(noise, of_pairs + of_own, residual) / share + of_pairs
    unexplained = residual + dot(own, mean)
    kalman.correct(mean, beliefs.covariance[turbine], slopes.scratch, residual, given_own + of_own)
    for place in range(rotor.last_wake - rotor.first_wake):
        pair, by_pair = flow.wakes[rotor.first_wake + place].pair, slopes.pairs[place]
        product, covariance = slopes.scratch[: len(by_pair)], beliefs.pair_covariance[pair]
        kalman.variance_along(covariance, by_pair, product)
        for row, gain in enumerate(product):
            add_scaled(beliefs.pair_links[pair, row], -gain / given_own, own)
        kalman.correct(beliefs.pair_base[pair], covariance, product, unexplained, given_own)
