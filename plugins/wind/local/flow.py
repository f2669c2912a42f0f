"""The wakes that reach each turbine in one wind, as the farm file has them.

Nothing here is learned, so what one turbine has learned never enters another's evidence.
"""

import math
from typing import NamedTuple

from wakegrid.controller import Floats
from wakegrid.controller.numerics import Record, Records, inline, wrapped
from wakegrid.plugins.wind.local.layout import THRUST, Layout, Pair, at_speed
from wakegrid.sim_backends.wind.model import gauss

SPREAD_RAD = math.radians(2.5)  # of the direction, within a ten-minute mean
ROTOR_VARIANCE = 0.05  # of a point across a rotor, in diameters squared
USUAL_OFFSET_RAD = math.radians(20)
WEAKENING = 1.0  # an offset weakens a wake by this times its sine squared, as a log factor
ADDED_TURBULENCE, HALF_WAKED = 0.11, 0.08  # in a deep wake; the deficit that adds half of that
VORTEX_WIDTH_D, VORTEX_LIFE_D = 0.8, 25.0  # of the cross-flow behind a turbine with an offset
MOST_DEFICIT = 0.85
NONE = -1


class Wind(Record):
    """What all turbines agree on."""

    direction_deg: float  # as the site measures it; NaN if the wind is not known
    latest_deg: float  # the same, without the filter
    north_deg: float  # the measured direction less the true one
    uncertainty_deg: float  # of the direction, while the next command stands
    speed_ms: float
    turbulence: float
    reported: float  # the logarithm of a reported turbulence over the farm file's, or 0
    telling: float  # 1 if the speed comes from powers, so that there is something to learn
    free_voters: float  # how many of the turbines that told it stand in free wind
    speed_variance: float  # these three are of the logarithms
    turbulence_variance: float
    covariance: float


class Rotor(Record):
    """A turbine's part in the flow."""

    offset_deg: float  # as it reports it
    sine: float
    skew: float  # what deflects its wake: the sine times the cosine
    loading: float  # the share of its usual thrust: 0 when stopped
    counts: bool  # would it make more in more wind?
    shown_ms: float  # the wind that its power shows, or NaN
    own_ms: float  # the wind that reaches it
    thrust: float
    waked: float  # from 0 in free wind towards 1
    inherited_skew: float  # from the turbines ahead
    first_wake: int  # of those that reach it
    last_wake: int  # exclusive
    cast_wake: int  # one of those that it casts, or NONE


class Wake(Record):
    """One turbine's wake at another: a Gaussian across the wind, averaged over rotor and spread."""

    pair: int
    source: int
    receiver: int
    next_cast: int  # another wake of the same source, or NONE
    downwind_m: float
    across_m: float  # of its centre, to the right of the receiver, with no offset
    swirl: float  # the share of the source's skew that the receiver inherits
    file_depth: float  # on its centre, as a share of the wind
    file_width_m: float
    file_bend_m: float  # the deflection for each unit of skew
    depth: float  # from here on, as the receiver's critic has it
    width_m: float
    bend_m: float
    miss_m: float  # `across_m`, corrected
    deficit: float


class Flow(NamedTuple):
    rotors: Records[Rotor]
    wakes: Records[Wake]  # with room for every pair
    harmonics: Floats  # of the direction: cosine and sine in turn


@inline
def set_offset(rotor: Rotor, offset_deg: float) -> None:
    angle = math.radians(offset_deg)
    rotor.offset_deg, rotor.sine = offset_deg, math.sin(angle)
    rotor.skew = rotor.sine * math.cos(angle)


@inline
def freedom(rotor: Rotor) -> float:
    """1 in free wind, and near 0 in a wake that takes a twentieth of it."""
    return (1 - rotor.waked) ** 4


@inline
def fill_harmonics(direction_deg: float, harmonics: Floats) -> None:
    cos, sin = math.cos(math.radians(direction_deg)), math.sin(math.radians(direction_deg))
    harmonics[0], harmonics[1] = cos, sin
    for place in range(2, len(harmonics), 2):
        harmonics[place] = harmonics[place - 2] * cos - harmonics[place - 1] * sin
        harmonics[place + 1] = harmonics[place - 1] * cos + harmonics[place - 2] * sin


@inline
def trace(layout: Layout, wind: Wind, flow: Flow) -> None:
    """Find the wakes for the rotors' offsets and thrusts.

    How far a turbine is waked is judged without the turbulence that wakes add, so that a wake
    depends on nothing beyond its source's sources.
    """
    fill_harmonics(wind.direction_deg, flow.harmonics)
    _find_wakes(layout, wind.direction_deg - wind.north_deg, flow)
    for number, rotor in enumerate(flow.rotors):
        turbine = layout.turbines[number]
        rotor.thrust = rotor.loading * at_speed(layout.curves, turbine, THRUST, rotor.own_ms)
    for rotor in flow.rotors:
        for place in range(rotor.first_wake, rotor.last_wake):
            wake = flow.wakes[place]
            _size(layout, wake, flow.rotors[wake.source].thrust, wind.turbulence)
        deficit = file_deficit(flow, rotor)
        rotor.waked = deficit / (deficit + HALF_WAKED)
    for place in range(flow.rotors[len(flow.rotors) - 1].last_wake):
        wake = flow.wakes[place]
        source = flow.rotors[wake.source]
        if source.waked > 0.01:
            turbulence = math.sqrt(wind.turbulence**2 + (ADDED_TURBULENCE * source.waked) ** 2)
            _size(layout, wake, source.thrust, turbulence)
    inherit_skews(flow)


@inline
def inherit_skews(flow: Flow) -> None:
    for rotor in flow.rotors:
        rotor.inherited_skew = 0.0
        for place in range(rotor.first_wake, rotor.last_wake):
            wake = flow.wakes[place]
            rotor.inherited_skew += wake.swirl * flow.rotors[wake.source].skew


@inline
def file_deficit(flow: Flow, rotor: Rotor) -> float:
    squares = 0.0
    for place in range(rotor.first_wake, rotor.last_wake):
        wake = flow.wakes[place]
        source = flow.rotors[wake.source]
        miss = (wake.across_m + wake.file_bend_m * source.skew) / wake.file_width_m
        squares += wake.file_depth**2 * math.exp(-2 * WEAKENING * source.sine**2 - miss * miss)
    return min(math.sqrt(squares), MOST_DEFICIT)


@inline
def _find_wakes(layout: Layout, true_direction_deg: float, flow: Flow) -> None:
    count = 0
    for rotor in flow.rotors:
        rotor.cast_wake = NONE
    for receiver, turbine in enumerate(layout.turbines):
        flow.rotors[receiver].first_wake = count
        for number in range(turbine.first_pair, turbine.last_pair):
            pair = layout.pairs[number]
            apart_deg = wrapped(true_direction_deg - pair.bearing_deg)
            if abs(apart_deg) < pair.reach_deg and flow.rotors[pair.source].loading > 0:
                wake, source = flow.wakes[count], flow.rotors[pair.source]
                wake.pair, wake.source, wake.receiver = number, pair.source, receiver
                wake.next_cast, source.cast_wake = source.cast_wake, count
                _place(wake, pair, math.radians(apart_deg), layout.turbines[pair.source].diameter_m)
                count += 1
        flow.rotors[receiver].last_wake = count


@inline
def _place(wake: Wake, pair: Pair, apart_rad: float, diameter_m: float) -> None:
    wake.across_m = pair.distance_m * math.sin(apart_rad)
    wake.downwind_m = math.sqrt(pair.distance_m**2 - wake.across_m**2)
    aside = wake.across_m / (VORTEX_WIDTH_D * diameter_m)
    wake.swirl = math.exp(-0.5 * aside**2 - wake.downwind_m / (VORTEX_LIFE_D * diameter_m))


@inline
def _size(layout: Layout, wake: Wake, thrust: float, turbulence: float) -> None:
    physics, diameter = layout.physics[0], layout.turbines[wake.source].diameter_m
    aligned = gauss.GaussSource(diameter, thrust, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0)
    width, height = gauss.widths(gauss.wake_shape(physics, aligned, turbulence), wake.downwind_m)
    centre = gauss.centre_deficit(thrust * diameter**2 / 8, width, height)
    rotor = ROTOR_VARIANCE * layout.turbines[wake.receiver].diameter_m ** 2
    upward, rise_m = height**2 + rotor, layout.pairs[wake.pair].rise_m
    wake.file_width_m = math.sqrt(width**2 + rotor + (SPREAD_RAD * wake.downwind_m) ** 2)
    wake.file_depth = centre * width * height / (wake.file_width_m * math.sqrt(upward))
    if rise_m:
        wake.file_depth *= math.exp(-0.5 * rise_m**2 / upward)
    cos, sin = math.cos(USUAL_OFFSET_RAD), math.sin(USUAL_OFFSET_RAD)
    steered = gauss.GaussSource(diameter, thrust * cos, cos, USUAL_OFFSET_RAD, cos, 1.0, 0.0, 0.0)
    path = gauss.wake_path(physics, steered, turbulence)
    wake.file_bend_m = -gauss.deflection(physics, path, wake.downwind_m) / (sin * cos)
