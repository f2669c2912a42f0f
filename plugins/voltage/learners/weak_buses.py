"""The lowest bus near each DG, where it has no meter, estimated from that DG's own readings.

The model gives each bus's voltage without load, its sag under full load, and its rise under the
DGs' active and reactive power. A DG takes the others to do as it does. What is left of its own
voltage is then the sag, which tells the level of load, and so the voltage at the other bus.
"""

from functools import partial

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.plugins.voltage.cost import CostedTask
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    ASSURED_SHARE,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    Factors,
    Network,
    SwitchedNetwork,
)

LEAST_GAP_PU = 0.002  # below its DG's bus, for a bus to be worth an estimate
LEAST_LIFT_PU = 0.01  # that the DGs' vars can give it, or they would be spent in vain
LEAST_SAG_SHARE = 0.25  # of its sag that shows at its DG's bus, or the estimate is a guess
MOST_LOAD = 1.25  # of the model's, that an estimate allows for
SUPPORTED_PU = 0.97  # where a DG holds its own bus under load
TRIAL_OUTPUT = 0.25  # of their power: the DGs' output at which their effect is measured


class WeakBus(Record):
    """Each `gap` is this bus's figure less that of its DG's bus."""

    agent: int
    bus: int  # its place in `bus_numbers`
    rating_va: float
    unloaded_pu: float
    sag_pu: float
    by_active: float  # the rise for a share of the rating
    by_reactive: float
    unloaded_gap: float
    sag_gap: float
    active_gap: float
    reactive_gap: float


def weak_buses(task: CostedTask) -> Records[WeakBus]:
    """At most one for each DG. An island has none, since its DGs set the voltage."""
    network = task.network
    if network.islanded:
        return WeakBus.array(0)
    solved = partial(_solved, network, network.switched())
    loaded, unloaded = solved(load=1.0, output=0.0)[0], solved(load=0.0, output=0.0)[0]
    sag, (fed, shares) = unloaded - loaded, solved(load=0.0, output=TRIAL_OUTPUT)
    buses = network.bus_rows(list(network.nearest_generator))
    agents = np.array(list(network.nearest_generator.values()))
    own, rise = network.bus_rows(network.generator_buses)[agents], task.bus_rise
    with np.errstate(divide="ignore", invalid="ignore"):
        support = np.clip((SUPPORTED_PU - loaded[own]) / rise[own], 0, ASSURED_SHARE)
        per_share = np.nan_to_num(1 / shares[agents], posinf=0.0)
    gap = loaded[buses] - loaded[own] + (rise[buses] - rise[own]) * support
    fit = (gap < -LEAST_GAP_PU) & (rise[buses] * ASSURED_SHARE > LEAST_LIFT_PU)
    fit &= (sag[own] > LEAST_SAG_SHARE * np.abs(sag[buses])) & np.isfinite(fed[buses])
    lowest_first = np.flatnonzero(fit)[np.argsort(gap[fit], kind="stable")]
    chosen = lowest_first[np.unique(agents[lowest_first], return_index=True)[1]]
    chosen = chosen[~np.isin(buses[chosen], network.bus_rows([each.bus for each in task.meters]))]
    agents, buses, own, lift = agents[chosen], buses[chosen], own[chosen], fed - unloaded
    return WeakBus.array(
        len(chosen),
        agent=agents,
        bus=buses,
        rating_va=network.rating_va[agents],
        unloaded_pu=unloaded[own],
        sag_pu=sag[own],
        by_active=lift[own] * per_share[chosen],
        by_reactive=rise[own],
        unloaded_gap=unloaded[buses] - unloaded[own],
        sag_gap=sag[buses] - sag[own],
        active_gap=(lift[buses] - lift[own]) * per_share[chosen],
        reactive_gap=rise[buses] - rise[own],
    )


def _solved(
    network: Network, grid: SwitchedNetwork, load: float, output: float
) -> tuple[Floats, Floats]:
    """Every bus's voltage, and each DG's output as a share of rating; NaN without a solution."""
    count = len(network.names)
    factors = Factors(np.full(len(network.load_names), load), np.full(count, output))
    readings = np.zeros((SOURCE, count))
    failed = np.isnan(grid.solve(np.zeros(count), factors, readings))
    return np.where(failed, np.nan, grid.bus_voltages()), readings[ACTIVE] / network.rating_va


@inline
def estimate(bus: WeakBus, readings: Floats2) -> float:
    voltage = readings[VOLTAGE, bus.agent]
    active = readings[ACTIVE, bus.agent] / bus.rating_va
    reactive = readings[REACTIVE, bus.agent] / bus.rating_va
    sag = bus.unloaded_pu + bus.by_active * active + bus.by_reactive * reactive - voltage
    load = min(max(sag / bus.sag_pu, 0.0), MOST_LOAD)
    fed = bus.active_gap * active + bus.reactive_gap * reactive
    return voltage + bus.unloaded_gap + fed - bus.sag_gap * load
