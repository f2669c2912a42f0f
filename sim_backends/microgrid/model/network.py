"""What the two kinds of network have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import networkx as nx
import numpy as np
from numba.extending import register_jitable

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.sim_backends.microgrid.model.power_flow import PowerFlow

MAX_GENERATORS = 5000
VOLTAGE, ACTIVE, REACTIVE, SOURCE, FREQUENCY = range(5)  # rows of the readings
SIGNALS = (
    "voltage_pu",
    "active_power_w",
    "reactive_power_var",
    "source_voltage_pu",
    "frequency_hz",
)


@register_jitable(forceinline=True)
def spare_var[Power: (float, np.ndarray)](rating_va: Power, active_w: Power) -> Power:
    """The reactive power that a rating leaves beside this active power. Also for compiled code."""
    return np.sqrt(np.maximum(rating_va**2 - active_w**2, 0.0))


@dataclass(frozen=True)
class Sensitivity:
    """How each DG's readings (rows) move with each of some DGs' commands (columns)."""

    voltage: Floats2
    reactive: Floats2
    source: Floats2


class SwitchedNetwork(ABC):
    """A network with some of its lines and DGs out, ready to be solved step after step."""

    flow: PowerFlow

    @abstractmethod
    def solve(self, command: Floats, loads: Floats, generation: Floats, readings: Floats2) -> float:
        """Fill `readings`, given factors on the loads and DGs. Returns the losses in W, or NaN."""

    @abstractmethod
    def sensitivity(self, generators: Ints) -> Sensitivity:
        """At the last solution."""


class Network(ABC):
    islanded: bool
    names: tuple[str, ...]
    rating_va: Floats
    nominal_voltage_v: Floats  # at each DG
    load_names: tuple[str, ...]
    line_names: tuple[str, ...]
    buses: nx.Graph  # joined where power can flow
    generator_buses: list[int]
    places: dict[int, tuple[float, float]]  # of the buses, if the file has them

    @abstractmethod
    def switched(
        self, lines_out: Collection[int] = (), generators_out: Collection[int] = ()
    ) -> SwitchedNetwork: ...

    @property
    def droop_pu_per_var(self) -> Floats:
        """How far each DG's source voltage falls below its set-point."""
        return np.zeros(len(self.names))

    @cached_property
    def graph(self) -> nx.Graph:
        """Each bus belongs to its nearest DG, and two DGs are neighbours if their buses touch."""
        graph, at_bus = nx.empty_graph(len(self.names)), dict[int, list[int]]()
        for generator, bus in enumerate(self.generator_buses):
            at_bus.setdefault(bus, []).append(generator)
        for together in at_bus.values():
            graph.add_edges_from(pairwise(together))
        paths = nx.multi_source_dijkstra_path(self.buses, list(at_bus))
        owner = {bus: at_bus[path[0]][0] for bus, path in paths.items()}
        touching = ((owner[a], owner[b]) for a, b in self.buses.edges if a in owner)
        graph.add_edges_from((a, b) for a, b in touching if a != b)
        return graph

    @cached_property
    def drawn_places(self) -> dict[int, tuple[float, float]]:
        """The buses' places; without any, a tree drawn from the first bus outward."""
        if self.places.keys() >= set(self.buses):
            return self.places
        found, row = {}, 0
        for part in nx.connected_components(self.buses):
            tree = nx.bfs_tree(self.buses, min(part))
            depth = nx.single_source_shortest_path_length(tree, min(part))
            for bus in nx.dfs_preorder_nodes(tree, min(part)):
                found[bus] = (depth[bus], row)
                row += not tree.out_degree(bus)
        span = np.maximum(np.ptp(list(found.values()), axis=0), 1)
        return {bus: (1.7 * x / span[0], -y / span[1]) for bus, (x, y) in found.items()}

    @property
    def generator_places(self) -> Floats2:
        """A row of x, and one of y."""
        return np.array([self.drawn_places[bus] for bus in self.generator_buses]).T
