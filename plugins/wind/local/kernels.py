"""The learners' compiled steps. They take plain tuples, which numba reads fastest."""

from wakegrid.controller import Bools, Floats, Floats2
from wakegrid.controller.numerics import Records, jit_in_place
from wakegrid.plugins.wind.local import actor, alarms, compass, consensus, evidence
from wakegrid.plugins.wind.local.actor import Plans
from wakegrid.plugins.wind.local.compass import Compasses
from wakegrid.plugins.wind.local.consensus import Vote, Weather
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.evidence import Evidence
from wakegrid.plugins.wind.local.flow import Flow, Wind, file_deficit, set_offset, trace
from wakegrid.plugins.wind.local.kalman import Beliefs
from wakegrid.plugins.wind.local.layout import Layout

Arrays = (
    tuple  # of the critics: a Layout, a Flow, Beliefs, Evidence and Slopes, each as a plain tuple
)


@jit_in_place
def trace_wakes(layout: tuple, winds: Records[Wind], flow: tuple) -> None:
    """A kernel of its own, so that the others need not each compile it."""
    trace(Layout(*layout), winds[0], Flow(*flow))


@jit_in_place
def agree(
    critics: Arrays,
    readings: Floats2,
    latest_deg: float,
    noise_deg2: float,
    rough_ms: float,
    period_s: float,
    filter_share: float,
    votes: Records[Vote],
    weathers: Records[Weather],
    winds: Records[Wind],
) -> None:
    layout, flow, beliefs = Layout(*critics[0]), Flow(*critics[1]), Beliefs(*critics[2])
    kept, slopes = Evidence(*critics[3]), Slopes(*critics[4])
    weather, wind = weathers[0], winds[0]
    consensus.follow_direction(latest_deg, noise_deg2, period_s, filter_share, weather, wind)
    wind.north_deg, wind.speed_ms = consensus.agree_on_north(beliefs), rough_ms
    evidence.read_rotors(layout, wind, readings, kept.memories, flow)
    if consensus.reports_turbulence(readings):
        consensus.set_turbulence(layout, weather, wind)
        trace_wakes(critics[0], winds, critics[1])  # to know which turbines are in free wind
    consensus.expect_turbulence(layout, readings, flow, period_s, weather, wind)
    trace_wakes(critics[0], winds, critics[1])
    wind.speed_ms = consensus.cast_votes(
        layout, wind, flow, readings, beliefs, kept.noises, slopes, votes
    )
    share = min(period_s / consensus.SAMPLE_S, 1.0)
    wind.telling = consensus.count_votes(layout, flow, votes, share, weather, wind)
    if wind.telling:
        consensus.learn_usual_turbulence(period_s, weather)
        consensus.anchor_speed(layout, flow, beliefs, wind)


@jit_in_place
def learn(
    critics: Arrays,
    compasses: tuple,
    readings: Floats2,
    valid: Bools,
    winds: Records[Wind],
    period_s: float,
    settle_s: float,
    learning: bool,
) -> bool:
    """Leaves the flow traced for these readings. Returns whether an alarm is raised."""
    layout, flow, beliefs = Layout(*critics[0]), Flow(*critics[1]), Beliefs(*critics[2])
    kept, slopes, wind = Evidence(*critics[3]), Slopes(*critics[4]), winds[0]
    share = min(period_s / consensus.SAMPLE_S, 1.0)
    evidence.read_rotors(layout, wind, readings, kept.memories, flow)
    evidence.remember(flow, period_s, kept.memories)
    trace_wakes(critics[0], winds, critics[1])
    if not learning:
        return False
    compass.learn(Compasses(*compasses), readings, valid, wind.latest_deg, share, kept.alarms)
    if wind.telling:
        evidence.learn(layout, wind, flow, valid, share, settle_s, beliefs, kept, slopes)
    return alarms.any_raised(kept.alarms)


@jit_in_place
def plan(
    critics: Arrays, plans: tuple, winds: Records[Wind], degree_price: float, rounds: int
) -> None:
    """In a flow that is traced. Each round starts from the best offsets of the one before."""
    layout, flow, beliefs = Layout(*critics[0]), Flow(*critics[1]), Beliefs(*critics[2])
    planned = Plans(*plans)
    actor.prepare(layout, winds[0], flow, beliefs, Slopes(*critics[4]), planned)
    for done in range(rounds):
        if done:
            for turbine, outlook in enumerate(planned.outlooks):
                set_offset(flow.rotors[turbine], outlook.best_deg)
        actor.choose(layout, winds[0], flow, beliefs, degree_price, planned)


@jit_in_place
def unsteered_winds(critics: Arrays, winds: Records[Wind], free_ms: Floats, shares: Floats) -> None:
    """Trace the flow with all running and at zero. Gives the share of `free_ms` that each keeps."""
    flow = Flow(*critics[1])
    shares[:] = 1.0
    for _ in range(2):
        for turbine, rotor in enumerate(flow.rotors):
            rotor.loading, rotor.counts = 1.0, True
            rotor.own_ms = free_ms[turbine] * shares[turbine]
            set_offset(rotor, 0.0)
        trace_wakes(critics[0], winds, critics[1])
        for turbine, rotor in enumerate(flow.rotors):
            shares[turbine] = 1 - file_deficit(flow, rotor)
