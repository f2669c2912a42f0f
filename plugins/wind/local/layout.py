"""What the learners take from the farm file: who can wake whom, the curves and the wake model."""

from typing import NamedTuple

import networkx as nx
import numpy as np
from floris import FlorisModel
from scipy.spatial import KDTree

from wakegrid.controller import Floats2, Floats3
from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.gauss import GaussParameters
from wakegrid.sim_backends.wind.model.wake_cone import REACH_D

MOST_SOURCES = 32  # for each turbine, so that its cost does not grow with the farm
USUAL_DISTANCE_D = 6.0
USUAL_SECONDARY = 0.2  # of a turbine's deflection, which passes to the wake of the next
LEAST_TURBULENCE, MOST_TURBULENCE = 0.02, 0.4
SPEED_STEP_MS, CURVE_POINTS = 0.1, 401
SPEED_CHANGE = 0.07  # relative, from one ten-minute mean to the next
TELLING_POWERS = 0.02, 0.9  # of rated: between these, a power tells the wind's speed
POWER_W, EXPECTED_POWER_W, THRUST, SPEED_AT_POWER = range(4)  # a turbine type's curves


class Turbine(Record):
    kind: int  # its place in `Layout.curves`
    first_pair: int  # the pairs in which it receives the wake
    last_pair: int  # exclusive
    diameter_m: float
    rated_w: float
    yaw_loss: float  # the exponent of the cosine
    lowest_ms: float  # of the winds that its power tells
    highest_ms: float


class Pair(Record):
    source: int
    receiver: int
    distance_m: float
    bearing_deg: float  # the wind that carries the source's wake straight to the receiver
    reach_deg: float  # further from that bearing, the wake misses
    rise_m: float  # from hub to hub
    remoteness: float  # the logarithm of the distance over a usual one


class Physics(GaussParameters):
    turbulence: float
    secondary: float
    usual_speed_ms: float


class Layout(NamedTuple):
    turbines: Records[Turbine]
    pairs: Records[Pair]  # in the order of their receivers
    curves: Floats3  # by turbine type, curve and point
    physics: Records[Physics]  # one record


def layout_of(farm: Farm) -> Layout:
    kinds = {id(curve): curve for curve in farm.curves}
    kind = np.array([list(kinds).index(id(curve)) for curve in farm.curves])
    curves = np.array([_curves(each) for each in kinds.values()])
    points = np.cbrt(TELLING_POWERS) * (CURVE_POINTS - 1)
    lowest, highest = curves[kind, SPEED_AT_POWER][:, points.round().astype(int)].T
    pairs = _pairs(farm)
    ends = np.searchsorted(pairs["receiver"], np.arange(len(kind) + 1))
    turbines = Turbine.array(
        len(kind),
        kind=kind,
        first_pair=ends[:-1],
        last_pair=ends[1:],
        diameter_m=farm.diameter_m,
        rated_w=farm.rated_power_w,
        yaw_loss=[curve.get("cosine_loss_exponent_yaw", 1.88) for curve in farm.curves],
        lowest_ms=lowest,
        highest_ms=highest,
    )
    return Layout(turbines, pairs, curves, _physics(farm))


def graph_of(layout: Layout) -> nx.Graph:
    graph = nx.empty_graph(len(layout.turbines))
    graph.add_edges_from(
        np.column_stack([layout.pairs["source"], layout.pairs["receiver"]]).tolist()
    )
    return graph


def other_wake_model(farm: Farm) -> str | None:
    """The farm file's wake model, if it is not the Gaussian one that the learners start from."""
    names = (farm.core.wake.model_strings[f"{role}_model"] for role in ("velocity", "deflection"))
    return next((name for name in names if name.lower() != "gauss"), None)


def _pairs(farm: Farm) -> Records[Pair]:
    places, count = np.column_stack([farm.x_m, farm.y_m]), len(farm.names)
    nearest = list(range(2, MOST_SOURCES + 2))  # the very nearest is the turbine itself
    reach_m = REACH_D * farm.diameter_m.max()
    distances, sources = KDTree(places).query(places, nearest, distance_upper_bound=reach_m)
    found = sources < count
    receiver, source, distance_m = np.nonzero(found)[0], sources[found], distances[found]
    distance_d = distance_m / farm.diameter_m[source]
    hub_m = np.array([each.hub_height for each in farm.core.farm.turbine_map])
    return Pair.array(
        len(source),
        source=source,
        receiver=receiver,
        distance_m=distance_m,
        bearing_deg=np.degrees(np.arctan2(*(places[source] - places[receiver]).T)),
        reach_deg=np.minimum(np.degrees(np.arctan(1.4 / distance_d)) + 15, 70),
        rise_m=hub_m[receiver] - hub_m[source],
        remoteness=np.log(distance_d / USUAL_DISTANCE_D),
    )


def _curves(table: dict) -> Floats2:
    """The last is by the cube root of the power's share of rated, and the others by speed."""
    speeds_ms = SPEED_STEP_MS * np.arange(CURVE_POINTS)
    power_w = 1000 * np.interp(speeds_ms, table["wind_speed"], table["power"])
    thrust = np.interp(speeds_ms, table["wind_speed"], table["thrust_coefficient"])
    changes = np.linspace(-2.5, 2.5, 21)
    weights = np.exp(-0.5 * changes**2)
    next_ms = np.outer(speeds_ms, np.exp(SPEED_CHANGE * changes))
    expected_w = np.interp(next_ms, speeds_ms, power_w) @ weights / weights.sum()
    rising = slice(power_w.argmax() + 1)
    shares = np.maximum.accumulate(power_w[rising]) / power_w.max()
    inverse_ms = np.interp(np.linspace(0, 1, CURVE_POINTS) ** 3, shares, speeds_ms[rising])
    return np.array([power_w, expected_w, thrust.clip(1e-4, 0.95), inverse_ms])


def _physics(farm: Farm) -> Records[Physics]:
    wake = (FlorisModel("defaults").core if other_wake_model(farm) else farm.core).wake
    physics = Physics.array(
        1,
        dm=wake.deflection_model.dm,
        turbulence=max(farm.turbulence_intensity, LEAST_TURBULENCE),
        secondary=USUAL_SECONDARY * wake.enable_secondary_steering,
        usual_speed_ms=0.7 * np.median(farm.rated_speed_ms),
    )
    for name in ("alpha", "beta", "ka", "kb"):
        physics[name] = getattr(wake.velocity_model, name)
        physics[f"deflection_{name}"] = getattr(wake.deflection_model, name)
    return physics


@inline
def _between(curves: Floats3, kind: int, curve: int, place: float) -> float:
    place = min(max(place, 0.0), CURVE_POINTS - 1.000001)
    below = int(place)
    low = curves[kind, curve, below]
    return low + (place - below) * (curves[kind, curve, below + 1] - low)


@inline
def at_speed(curves: Floats3, turbine: Turbine, curve: int, speed_ms: float) -> float:
    """A speed that is not a number counts as none, because compiled code checks no bounds."""
    return _between(curves, turbine.kind, curve, speed_ms / SPEED_STEP_MS if speed_ms > 0 else 0.0)


@inline
def speed_for(curves: Floats3, turbine: Turbine, power_w: float) -> float:
    """The wind in which the power curve gives this positive power."""
    place = np.cbrt(power_w / turbine.rated_w) * (CURVE_POINTS - 1)
    return _between(curves, turbine.kind, SPEED_AT_POWER, place)
