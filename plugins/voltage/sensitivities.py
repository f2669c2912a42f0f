"""How far the DGs move the voltages, in the controller's model of the network."""

from collections.abc import Iterator

import networkx as nx
import numpy as np

from wakegrid.controller import Floats, Ints
from wakegrid.sim_backends.microgrid.model.network import Network, Sensitivity

SOLVED_TOGETHER = 128  # DGs, which bounds the memory
# Ours: how far all DGs together may move a bus in one step. A jump is 3 %. On a feeder, a third of
# that is left for clouds and loads; in an island, nothing but the DGs can follow a step of load.
FEEDER_MOVE_PU, ISLAND_MOVE_PU = 0.02, 0.03
MOST_RISE_PU = 10.0  # ours: so far beyond any network that only a slip of unit explains it
WHOLE_RANGE = 2.0  # units, for DGs that move no bus


def in_batches(network: Network) -> Iterator[tuple[Ints, Sensitivity]]:
    """Some of the DGs, and the slopes by their commands, until every DG has had its turn."""
    count, grid = len(network.names), network.nominal
    for first in range(0, count, SOLVED_TOGETHER):
        moved = np.arange(first, min(first + SOLVED_TOGETHER, count))
        yield moved, grid.sensitivity(moved)


def bus_rise(network: Network, unit: Floats) -> Floats:
    """How far each bus's voltage rises when every DG's command rises by its `unit`."""
    return np.sum([slopes.buses @ unit[moved] for moved, slopes in in_batches(network)], axis=0)


def refuse_oversized(network: Network, rise: Floats) -> None:
    """A network's own ratings of its lines may be placeholders, but its impedances are not."""
    if not network.islanded and np.abs(rise).max() > MOST_RISE_PU:
        largest = int(network.rating_va.argmax())
        raise ValueError(
            f"the DGs' ratings would move a bus by {np.abs(rise).max():,.0f} pu, and the largest "
            f"is {network.names[largest]}'s, {network.rating_va[largest] / 1e6:,g} MVA; "
            "sn_mva and p_mw are in MVA and MW, not kVA and kW"
        )


def largest_moves(network: Network, rise: Floats) -> Floats:
    """Each DG's in one step, in its unit, by the bus that rises most in its part of the network."""
    found = np.zeros(len(network.names))
    most_pu = ISLAND_MOVE_PU if network.islanded else FEEDER_MOVE_PU
    for part in map(list, nx.connected_components(network.buses)):
        steepest = max(np.abs(rise[network.bus_rows(part)]).max(), most_pu / WHOLE_RANGE)
        found[np.isin(network.generator_buses, part)] = most_pu / steepest
    return found
