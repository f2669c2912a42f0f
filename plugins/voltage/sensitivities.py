"""How far the DGs move the voltages, in the controller's model of the network."""

from collections.abc import Iterator

import numpy as np

from wakegrid.controller import Floats, Ints
from wakegrid.sim_backends.microgrid.model.network import Network, Sensitivity

SOLVED_TOGETHER = 128  # DGs, which bounds the memory


def in_batches(network: Network) -> Iterator[tuple[Ints, Sensitivity]]:
    """Some of the DGs, and the slopes by their commands, until every DG has had its turn."""
    count, grid = len(network.names), network.switched()
    for first in range(0, count, SOLVED_TOGETHER):
        moved = np.arange(first, min(first + SOLVED_TOGETHER, count))
        yield moved, grid.sensitivity(moved)


def bus_rise(network: Network, unit: Floats) -> Floats:
    """How far each bus's voltage rises when every DG's command rises by its `unit`."""
    return np.sum([slopes.buses @ unit[moved] for moved, slopes in in_batches(network)], axis=0)


def bus_rows(network: Network, buses: list[int]) -> Ints:
    """Their places in `network.bus_numbers`."""
    return np.searchsorted(network.bus_numbers, buses)
