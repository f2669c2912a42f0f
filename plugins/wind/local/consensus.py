"""The wind that all turbines agree on.

Each turbine votes for the direction with its corrected reading, and for the free stream's speed
with its power and its critic. Where none reports turbulence, the depth of their wakes tells it.
"""

import math

import numpy as np

from wakegrid.controller import Floats2
from wakegrid.controller.numerics import Record, Records, inline, wrapped
from wakegrid.plugins.wind import signals
from wakegrid.plugins.wind.local import critic, evidence, parameters as p
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.flow import Flow, Wind, freedom
from wakegrid.plugins.wind.local.kalman import OUTLIER, Beliefs
from wakegrid.plugins.wind.local.layout import LEAST_TURBULENCE, MOST_TURBULENCE, Layout
from wakegrid.plugins.wind.local.noise import Noise

SAMPLE_S = 600.0
# These describe the ten-minute means of a measured year of wind, example data of DTU's PyWake.
USUAL_TURN_DEG, TURN_SHARE = 3.0, 0.2  # from one mean to the next; the weight of the latest turn
LEAST_TURN_DEG, TURN_PERSISTS, MOST_TURN_DEG = 1.0, 0.63, 15.0
TURBULENCE_SPREAD, TURBULENCE_LASTS_S = 0.35, 7200.0  # of its logarithm
SURPRISE_SHARE, LEAST_SHARE = 0.1, 0.1  # ours: of one reading, in that mean and in the direction
REAL_TURN = 8.0  # a change whose square is this many times the noise's is no noise
LAG_S = 120.0  # ours: that a yaw drive and a wake add to the time that a command must suit
ANCHOR = 0.2  # of the turbines' mean speed-up, that is put down to the free stream
USUAL_LASTS_S, MOST_UNUSUAL = 14 * 86_400.0, 1.0  # the last is a log factor on the farm file's


class Weather(Record):
    """What the consensus keeps of the last hours."""

    direction_deg: float  # filtered
    surprise_deg2: float  # the recent mean square of a reading less that
    marked_deg: float  # the direction at the start of these ten minutes
    since_mark_s: float
    turn_deg: float  # the recent mean size of a turn in ten minutes
    turbulence: float  # the logarithm of it over the farm file's
    turbulence_variance: float
    usual_turbulence: float  # its mean over the last weeks
    usual_s: float  # the time behind that mean
    is_reported: float


class Vote(Record):
    predicted: float  # the logarithm of its wind over the free stream
    by_turbulence: float  # the slope of that
    noise: float


def calm_weather() -> Records[Weather]:
    """Before anything is seen."""
    unknown = dict.fromkeys(("direction_deg", "marked_deg"), np.nan)
    spread = TURBULENCE_SPREAD**2
    return Weather.array(
        1,
        turn_deg=USUAL_TURN_DEG,
        surprise_deg2=MOST_TURN_DEG**2,
        turbulence_variance=spread,
        **unknown,
    )


@inline
def follow_direction(
    latest_deg: float,
    noise_deg2: float,
    period_s: float,
    share: float,
    weather: Weather,
    wind: Wind,
) -> None:
    """`share` is the filter's, and it takes less where the noise explains what changes.

    A wind that has been turning will go on turning, either way.
    """
    if math.isnan(weather.direction_deg):
        weather.direction_deg = weather.marked_deg = latest_deg
        weather.since_mark_s = -period_s
    change_deg = wrapped(latest_deg - weather.direction_deg)
    square = min(change_deg**2, MOST_TURN_DEG**2)
    weather.surprise_deg2 += SURPRISE_SHARE * (square - weather.surprise_deg2)
    real = 1 - noise_deg2 / max(weather.surprise_deg2, square / REAL_TURN, 1e-9)
    weather.direction_deg += min(share, max(real, LEAST_SHARE)) * change_deg
    weather.direction_deg %= 360
    weather.since_mark_s += period_s
    if weather.since_mark_s >= SAMPLE_S:
        turn_deg = abs(wrapped(weather.direction_deg - weather.marked_deg))
        turn_deg *= math.sqrt(SAMPLE_S / weather.since_mark_s)
        weather.turn_deg += TURN_SHARE * (min(turn_deg, MOST_TURN_DEG) - weather.turn_deg)
        weather.marked_deg, weather.since_mark_s = weather.direction_deg, 0.0
    ahead = math.sqrt((period_s + LAG_S) / (SAMPLE_S + LAG_S))
    wind.uncertainty_deg = ahead * (LEAST_TURN_DEG + TURN_PERSISTS * weather.turn_deg)
    wind.direction_deg, wind.latest_deg = weather.direction_deg, latest_deg


@inline
def agree_on_north(beliefs: Beliefs) -> float:
    total = 0.0
    for mean in beliefs.mean:
        total += mean[p.NORTH] + mean[p.OWN_NORTH]
    return total / len(beliefs.mean)


@inline
def reports_turbulence(readings: Floats2) -> bool:
    reports = 0
    for reported in readings[signals.TURBULENCE]:
        reports += reported > 0
    return reports > 0


@inline
def expect_turbulence(
    layout: Layout, readings: Floats2, flow: Flow, period_s: float, weather: Weather, wind: Wind
) -> None:
    """As the turbines in free wind report it, or else as it was, fading towards the usual."""
    usual, total, weights = layout.physics[0].turbulence, 0.0, 0.0
    for turbine, rotor in enumerate(flow.rotors):
        reported = readings[signals.TURBULENCE, turbine]
        if reported > 0:
            weight = freedom(rotor)
            plausible = min(max(reported, LEAST_TURBULENCE), MOST_TURBULENCE)
            total += weight * math.log(plausible / usual)
            weights += weight
    kept = math.exp(-period_s / TURBULENCE_LASTS_S)
    weather.turbulence += (1 - kept) * (weather.usual_turbulence - weather.turbulence)
    weather.turbulence_variance *= kept**2
    weather.turbulence_variance += (1 - kept**2) * TURBULENCE_SPREAD**2
    wind.reported, weather.is_reported = 0.0, weights > 0
    if weights:
        weather.turbulence = wind.reported = total / weights
        weather.turbulence_variance = 1e-4
    set_turbulence(layout, weather, wind)


@inline
def learn_usual_turbulence(period_s: float, weather: Weather) -> None:
    weather.usual_s = min(weather.usual_s + period_s, USUAL_LASTS_S)
    seen = min(max(weather.turbulence, -MOST_UNUSUAL), MOST_UNUSUAL)
    share = period_s / (weather.usual_s + TURBULENCE_LASTS_S + period_s)
    weather.usual_turbulence += share * (seen - weather.usual_turbulence)


@inline
def set_turbulence(layout: Layout, weather: Weather, wind: Wind) -> None:
    turbulence = layout.physics[0].turbulence * math.exp(weather.turbulence)
    wind.turbulence = min(max(turbulence, LEAST_TURBULENCE), MOST_TURBULENCE)


@inline
def cast_votes(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    readings: Floats2,
    beliefs: Beliefs,
    noises: Records[Noise],
    slopes: Slopes,
    votes: Records[Vote],
) -> float:
    """Returns the free stream by the anemometers, which serves where the powers tell nothing."""
    measured_ms = shares = 0.0
    for turbine, vote in enumerate(votes):
        vote.predicted = critic.predict(layout, wind, flow, beliefs, turbine, slopes)
        vote.by_turbulence = evidence.slope_in_turbulence(slopes.own)
        share = math.exp(vote.predicted)
        own_ms, noise = wind.speed_ms * share, noises[turbine]
        vote.noise = evidence.noise_of(layout, turbine, own_ms, slopes.own, noise)
        vote.noise += evidence.doubt_of(flow, turbine, beliefs, slopes).total
        if readings[signals.SPEED, turbine] > 0:
            measured_ms, shares = measured_ms + readings[signals.SPEED, turbine], shares + share
    return measured_ms / shares if shares else wind.speed_ms


@inline
def count_votes(
    layout: Layout, flow: Flow, votes: Records[Vote], share: float, weather: Weather, wind: Wind
) -> bool:
    """Fit the free stream and the turbulence, from the anemometers' wind, if the powers tell them.

    Voters are chosen by what they should show, so that their noise does not choose them. In the
    second round, those that are far from the first count less.
    """
    log_speed, more = math.log(max(wind.speed_ms, 1.0)), 0.0
    for again in range(2):
        total = mixed = pull = mixed_pull = wind.free_voters = 0.0
        squares, voters = 1 / weather.turbulence_variance / share, 0
        for turbine, vote in enumerate(votes):
            shown_ms = flow.rotors[turbine].shown_ms
            expected_ms = math.exp(log_speed + vote.predicted)
            if not (shown_ms > 0 and evidence.tells(layout, turbine, expected_ms)):
                continue
            value, slope = math.log(shown_ms) - vote.predicted, vote.by_turbulence
            excess = again * abs(value - log_speed - slope * more) / math.sqrt(vote.noise)
            weight = 1 / vote.noise / max(excess / OUTLIER, 1.0) ** 2
            total, mixed = total + weight, mixed + weight * slope
            squares += weight * slope**2
            pull, mixed_pull = pull + weight * value, mixed_pull + weight * slope * value
            voters += 1
            wind.free_voters += freedom(flow.rotors[turbine])
        if voters < 2:
            return False
        determinant = total * squares - mixed**2
        log_speed = (squares * pull - mixed * mixed_pull) / determinant
        more = (total * mixed_pull - mixed * pull) / determinant
    wind.speed_ms, wind.speed_variance = math.exp(log_speed), squares / determinant
    wind.turbulence_variance, wind.covariance = total / determinant, -mixed / determinant
    weather.turbulence += min(max(more, -1.0), 1.0)
    weather.turbulence_variance = wind.turbulence_variance / share
    set_turbulence(layout, weather, wind)
    return True


@inline
def anchor_speed(layout: Layout, flow: Flow, beliefs: Beliefs, wind: Wind) -> None:
    """The speed-ups could all wander together, against the free stream. This draws them back."""
    total = 0.0
    for mean in beliefs.mean:
        total += critic.speed_up(layout, wind, flow, mean)
    wind.speed_ms *= math.exp(ANCHOR * total / len(beliefs.mean))
