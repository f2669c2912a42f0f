"""What the two kinds of network have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import networkx as nx
import numpy as np
from numba.extending import register_jitable

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.sim_backends.microgrid.model.own_profiles import OwnProfiles

MAX_GENERATORS = 5000
ASSURED_SHARE = 0.44  # of its rating: the vars that IEEE 1547-2018 asks of category B at any output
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


@register_jitable(forceinline=True)
def available_var[Power: (float, np.ndarray)](
    rating_va: Power, assured_var: Power, active_w: Power
) -> Power:
    """The most that an inverter gives: what it can spare, or what it curtails for if more."""
    return np.maximum(spare_var(rating_va, active_w), assured_var)


@register_jitable(forceinline=True)
def droop_setpoint[Value: (float, np.ndarray)](
    source_pu: Value, droop_pu_per_var: Value, reactive_var: Value
) -> Value:
    """The set-point that an island's DG shows through its droop."""
    return source_pu + droop_pu_per_var * reactive_var


class Factors(NamedTuple):
    """One step's loads and generation, as factors on the network's own figures."""

    loads: Floats  # on power, and in an island on impedance
    generation: Floats  # on each DG's `power_w`
    reactive_loads: Floats | None = None  # on a feeder's loads' vars; left out, as `loads`
    storage: Floats | None = None  # on its active power; left out, 1
    plants: Floats | None = None  # likewise, for a feeder's generators that are no DGs


class Switching(NamedTuple):
    """How a network differs from its file, by the numbers of its lines and DGs."""

    lines_out: frozenset[int] = frozenset()
    generators_out: frozenset[int] = frozenset()
    lines_in: frozenset[int] = frozenset()  # ties that the file has open

    def including(self, other: Switching) -> Switching:
        return Switching(*(ours | theirs for ours, theirs in zip(self, other, strict=True)))


AS_SAVED = Switching()


class Loading(NamedTuple):
    """Of the most loaded of each kind, as a share of its rated current; NaN if there is none."""

    line_pct: float = np.nan
    transformer_pct: float = np.nan


@dataclass(frozen=True)
class Sensitivity:
    """How each DG's readings (rows) move with each of some DGs' commands (columns)."""

    voltage: Floats2
    reactive: Floats2
    source: Floats2
    buses: Floats2  # a row for the voltage of each of `Network.bus_numbers`


class SwitchedNetwork(ABC):
    """A network with some of its lines and DGs out, ready to be solved step after step."""

    state: Floats2  # what the next solution depends on, for a checkpoint to copy and overwrite
    curtailed_w = 0.0  # at the last solution: what the DGs gave up for reactive power
    tap_moves = 0.0  # at the last solution: the steps that controllers moved the taps by

    @abstractmethod
    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        """Fill `readings`, which has no rows for meters. Returns the losses in W, or NaN."""

    @abstractmethod
    def bus_voltages(self) -> Floats:
        """At the last solution, for each of `Network.bus_numbers`; NaN where a bus is dead."""

    def take_over(self, before: Self) -> None:  # noqa: B027
        """Keep what a switching leaves as it was: the positions of the taps."""

    def loading(self) -> Loading:
        """At the last solution."""
        return Loading()

    @abstractmethod
    def sensitivity(self, generators: Ints) -> Sensitivity:
        """At the last solution."""


class Network(ABC):
    islanded: bool
    names: tuple[str, ...]
    rating_va: Floats
    assured_var: Floats  # what each DG gives even at full output, by curtailing
    nominal_voltage_v: Floats  # at each DG
    load_names: tuple[str, ...]
    storage_names: tuple[str, ...] = ()
    line_names: tuple[str, ...]
    open_lines: frozenset[int] = frozenset()  # the ties that can be closed
    buses: nx.Graph  # joined where power can flow
    generator_buses: list[int]
    places: dict[int, tuple[float, float]]  # of the buses, if the file has them
    own_profiles: OwnProfiles | None = None
    solver: Literal["compiled", "pandapower"] = "compiled"
    notes: tuple[str, ...] = ()  # for the user: why that solver, and how the file was understood

    @abstractmethod
    def switched(self, switching: Switching = AS_SAVED) -> SwitchedNetwork: ...

    @property
    def slow(self) -> bool:
        """Whether a solve takes tens of milliseconds, and not of microseconds."""
        return self.solver == "pandapower"

    @abstractmethod
    def nominal_v_at(self, bus: int) -> float:
        """Between lines."""

    @cached_property
    def nominal(self) -> SwitchedNetwork:
        """As saved, at nominal load. It is shared, so it gives sensitivities and is not solved."""
        return self.switched()

    @cached_property
    def bus_numbers(self) -> list[int]:
        return sorted(self.buses)

    def bus_rows(self, buses: list[int]) -> Ints:
        """Their places in `bus_numbers`."""
        return np.searchsorted(self.bus_numbers, buses)

    @cached_property
    def nearest_generator(self) -> dict[int, int]:
        """By bus, in lines. Of several DGs at one bus it is the first."""
        first = {bus: number for number, bus in reversed(list(enumerate(self.generator_buses)))}
        paths = nx.multi_source_dijkstra_path(self.buses, list(dict.fromkeys(self.generator_buses)))
        return {bus: first[path[0]] for bus, path in paths.items()}

    @property
    def generator_scaling(self) -> Floats:
        """The factor that the file has on each DG's power."""
        return np.ones(len(self.names))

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
        owner = self.nearest_generator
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
