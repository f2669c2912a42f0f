"""A turbine's actor: the offset that is best for itself and those behind it, by their critics.

All choose at once, each taking the others to stay as they are. Each allows for the wind's turning
before the next decision, and for what the critics do not yet know about where their wakes lie.
"""

import math
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.plugins.wind.local import critic, kalman, parameters as p
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.flow import NONE, Flow, Wind, inherit_skews
from wakegrid.plugins.wind.local.kalman import Beliefs
from wakegrid.plugins.wind.local.layout import EXPECTED_POWER_W, Layout, at_speed

# Three directions carry part of the wind's turning, and a wider wake carries the rest.
NODES, WEIGHTS, WIDENING = np.array([-1.5, 0.0, 1.5]), np.array([0.2, 0.6, 0.2]), 0.3
TRIALS, REFINEMENTS = 7, 3
FAINT = 0.004  # a deficit that is not worth steering for
SKEW_STEP = 0.05


class Outlook(Record):
    """A turbine's next period, if all stay as they are."""

    free_ms: float  # its wind with no wake and no offset
    facing: float  # the share of its wind that its offset leaves
    secondary: float
    skew_worth_w: float  # to those behind it, of a unit of inherited skew
    low_deg: float
    high_deg: float
    aim_deg: float  # what it holds
    best_deg: float
    gain_w: float  # of the best over what it holds


class Plans(NamedTuple):
    outlooks: Records[Outlook]
    deficits: Floats2  # by wake and node
    totals: Floats2  # of those, by turbine and node
    squares: Floats2


@inline
def prepare(
    layout: Layout, wind: Wind, flow: Flow, beliefs: Beliefs, slopes: Slopes, plans: Plans
) -> None:
    """Each critic's wakes, widened by what is not known about them."""
    for turbine, rotor in enumerate(flow.rotors):
        critic.correct_wakes(layout, wind, flow, beliefs, turbine)
        mean, outlook = beliefs.mean[turbine], plans.outlooks[turbine]
        outlook.free_ms = wind.speed_ms * math.exp(critic.speed_up(layout, wind, flow, mean))
        outlook.secondary = critic.secondary_share(layout, mean)
        for place in range(rotor.first_wake, rotor.last_wake):
            wake = flow.wakes[place]
            variance = _shift_variance(beliefs, turbine, wake.pair, slopes)
            variance += WIDENING * wind.uncertainty_deg**2
            width_m = math.sqrt(wake.width_m**2 + variance * math.radians(wake.downwind_m) ** 2)
            wake.depth, wake.width_m = wake.depth * wake.width_m / width_m, width_m


@inline
def _shift_variance(beliefs: Beliefs, turbine: int, pair: int, slopes: Slopes) -> float:
    for place, link in enumerate(beliefs.pair_links[pair, p.PAIR_SHIFT]):
        slopes.own[place] = link
    slopes.own[p.NORTH] += 1
    slopes.own[p.OWN_NORTH] += 1
    given = beliefs.pair_covariance[pair, p.PAIR_SHIFT, p.PAIR_SHIFT]
    return given + kalman.variance_along(beliefs.covariance[turbine], slopes.own, slopes.scratch)


@inline
def choose(
    layout: Layout, wind: Wind, flow: Flow, beliefs: Beliefs, degree_price: float, plans: Plans
) -> None:
    """Fill in each outlook's best offset. The price is of turning, as a share of rated power."""
    inherit_skews(flow)
    _survey(layout, wind, flow, beliefs, plans)
    for turbine, rotor in enumerate(flow.rotors):
        outlook, worth_w = plans.outlooks[turbine], 0.0
        if rotor.waked > 0.02:
            for side in (-1, 1):
                inherited = rotor.inherited_skew + side * SKEW_STEP
                sine, skew = rotor.sine, rotor.skew
                worth_w += side * _behind_w(
                    layout, wind, flow, beliefs, plans, turbine, sine, skew, inherited
                )
        outlook.skew_worth_w = worth_w / (2 * SKEW_STEP)
    for turbine in range(len(flow.rotors)):
        price_w = degree_price * layout.turbines[turbine].rated_w
        _search(layout, wind, flow, beliefs, plans, turbine, price_w)


@inline
def _deficit(wind: Wind, flow: Flow, place: int, node: int, skew: float, weakening: float) -> float:
    wake = flow.wakes[place]
    turn_m = NODES[node] * math.radians(wind.uncertainty_deg) * wake.downwind_m
    miss = (wake.miss_m + turn_m + wake.bend_m * skew) / wake.width_m
    return wake.depth * math.exp(weakening - 0.5 * miss * miss)


@inline
def _facing(layout: Layout, mean: Floats, turbine: int, offset_deg: float) -> float:
    cos = math.cos(critic.true_offset_rad(mean, offset_deg))
    return math.exp(critic.yaw_loss(layout, mean, turbine) * math.log(cos))


@inline
def _survey(layout: Layout, wind: Wind, flow: Flow, beliefs: Beliefs, plans: Plans) -> None:
    for turbine, rotor in enumerate(flow.rotors):
        mean, outlook = beliefs.mean[turbine], plans.outlooks[turbine]
        outlook.facing = _facing(layout, mean, turbine, rotor.offset_deg)
        for node in range(len(NODES)):
            total = squares = 0.0
            for place in range(rotor.first_wake, rotor.last_wake):
                source = flow.rotors[flow.wakes[place].source]
                skew = critic.skew_of(source, outlook.secondary)
                deficit = _deficit(
                    wind, flow, place, node, skew, critic.weakening(mean, source.sine)
                )
                plans.deficits[place, node] = deficit
                total, squares = total + deficit, squares + deficit**2
            plans.totals[turbine, node], plans.squares[turbine, node] = total, squares
        for place in range(rotor.first_wake, rotor.last_wake):
            wake = flow.wakes[place]
            nearest_m = abs(wake.miss_m) - 0.5 * abs(wake.bend_m)
            nearest_m -= math.radians(wind.uncertainty_deg) * wake.downwind_m
            most = wake.depth * math.exp(-0.5 * (max(nearest_m, 0.0) / wake.width_m) ** 2)
            wake.deficit = most if rotor.counts and most > FAINT else 0.0


@inline
def _behind_w(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    beliefs: Beliefs,
    plans: Plans,
    source: int,
    sine: float,
    skew: float,
    inherited_skew: float,
) -> float:
    """The power of those in a turbine's wake, if its offset had this sine and this skew."""
    power_w, place = 0.0, flow.rotors[source].cast_wake
    while place != NONE:
        wake = flow.wakes[place]
        if wake.deficit:
            turbine = wake.receiver
            mean, outlook = beliefs.mean[turbine], plans.outlooks[turbine]
            bending, weakening = (
                skew + outlook.secondary * inherited_skew,
                critic.weakening(mean, sine),
            )
            for node in range(len(NODES)):
                now, then = (
                    plans.deficits[place, node],
                    _deficit(wind, flow, place, node, bending, weakening),
                )
                total = plans.totals[turbine, node] + then - now
                squares = plans.squares[turbine, node] + then**2 - now**2
                speed_ms = (
                    outlook.free_ms * outlook.facing * (1 - critic.combined(mean, total, squares))
                )
                kind = layout.turbines[turbine]
                power_w += WEIGHTS[node] * at_speed(layout.curves, kind, EXPECTED_POWER_W, speed_ms)
        place = wake.next_cast
    return power_w


@inline
def _worth_w(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    beliefs: Beliefs,
    plans: Plans,
    turbine: int,
    offset_deg: float,
    passed_on_w: float,
) -> float:
    """Of an offset, to the turbine and those behind it."""
    mean, kind = beliefs.mean[turbine], layout.turbines[turbine]
    sine = math.sin(math.radians(offset_deg))
    skew, inherited = sine * math.sqrt(1 - sine * sine), flow.rotors[turbine].inherited_skew
    worth_w = _behind_w(layout, wind, flow, beliefs, plans, turbine, sine, skew, inherited)
    facing_ms = plans.outlooks[turbine].free_ms * _facing(layout, mean, turbine, offset_deg)
    for node in range(len(NODES)):
        left = 1 - critic.combined(mean, plans.totals[turbine, node], plans.squares[turbine, node])
        worth_w += WEIGHTS[node] * at_speed(layout.curves, kind, EXPECTED_POWER_W, facing_ms * left)
    return worth_w + passed_on_w * skew


@inline
def _search(
    layout: Layout,
    wind: Wind,
    flow: Flow,
    beliefs: Beliefs,
    plans: Plans,
    turbine: int,
    price_w: float,
) -> None:
    """Try the whole range, and then ever nearer to the best. With nobody behind, face the wind."""
    outlook, rotor = plans.outlooks[turbine], flow.rotors[turbine]
    vane_deg = critic.vane_deg(beliefs.mean[turbine])
    low = min(max(outlook.low_deg, outlook.low_deg - vane_deg), 0.0)  # the true offset too
    high = max(min(outlook.high_deg, outlook.high_deg - vane_deg), 0.0)
    outlook.low_deg, outlook.high_deg = low, high
    aim = outlook.aim_deg = min(max(outlook.aim_deg, low), high) if rotor.counts else 0.0
    outlook.best_deg, outlook.gain_w = aim, 0.0
    if low == high or not rotor.counts:
        return
    passed_on_w, steers, place = 0.0, False, rotor.cast_wake
    while place != NONE:
        wake = flow.wakes[place]
        passed_on_w += wake.swirl * plans.outlooks[wake.receiver].skew_worth_w
        steers, place = steers or wake.deficit > 0, wake.next_cast
    facing, step = min(max(-vane_deg, low), high), (high - low) / (TRIALS - 1)
    held_w = best_w = 0.0
    centre = aim
    for trial in range(2 + steers * (TRIALS + 2 * REFINEMENTS)):
        if trial < 2:
            offset = facing if trial else aim
        elif trial < 2 + TRIALS:
            offset = min(low + (trial - 2) * step, high)
        elif (trial - TRIALS) % 2:
            offset = min(centre + step, high)
        else:
            centre, step = outlook.best_deg, step / 2
            offset = max(centre - step, low)
        worth_w = _worth_w(layout, wind, flow, beliefs, plans, turbine, offset, passed_on_w)
        worth_w -= price_w * (abs(offset - aim) + abs(offset - facing))
        if not trial:
            held_w = best_w = worth_w
        elif worth_w > best_w:
            outlook.best_deg, best_w = offset, worth_w
    outlook.gain_w = best_w - held_w
