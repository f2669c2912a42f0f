"""An islanded microgrid: each DG is a droop-controlled source behind a coupling impedance.

Voltages are line-to-line, S = V·conj(I), and reactances keep their values at nominal frequency.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import networkx as nx
import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from wakegrid.controller import Floats, Floats2, InputError, Ints, Options
from wakegrid.controller.api.options import validate
from wakegrid.controller.api.setup import numbered
from wakegrid.controller.inputs.yaml_file import Document, read_yaml
from wakegrid.sim_backends.microgrid.model import network, power_flow as pf
from wakegrid.sim_backends.microgrid.model.network import (
    AS_SAVED,
    Factors,
    Network,
    Sensitivity,
    SwitchedNetwork,
    Switching,
)

BASE_VA = 1e5  # ours: any base would do
HZ_PER_RAD_S = 1 / math.tau
# Our own bounds, so far from any real island that only a wrong unit explains a figure beyond them.
LEAST_VOLTAGE_V, LEAST_HZ, LEAST_OHM = 100, 10, 1e-9
MAINS_RAD_S = (314, 377)  # 50 Hz and 60 Hz
LEAST_DROOP, MOST_SLIP, MOST_SAG = 2e-4, 1, 5  # per unit, at a DG's rating
MOST_OVERLOAD = 50  # of all the DGs, by all the loads


class _Impedance(Options):
    r_ohm: float = Field(ge=0)
    x_ohm: float

    @model_validator(mode="after")
    def _not_a_short(self) -> Self:
        if math.hypot(self.r_ohm, self.x_ohm) < LEAST_OHM:
            raise ValueError("r_ohm and x_ohm are both zero")
        return self


class _Generator(_Impedance):
    bus: int
    mp_rad_s_per_w: float = Field(gt=0)
    nq_v_per_var: float = Field(gt=0)
    rating_va: float = Field(gt=0)
    name: str | None = None


class _Line(_Impedance):
    from_bus: int
    to_bus: int


class _Load(_Impedance):
    bus: int
    name: str | None = None


class _File(Options):
    nominal_voltage_v: float = Field(gt=0)
    nominal_frequency_hz: float = Field(gt=0)
    generators: list[_Generator] = Field(min_length=1, max_length=network.MAX_GENERATORS)
    lines: list[_Line] = Field(default_factory=list)
    loads: list[_Load] = Field(default_factory=list)


class Island(Network):
    islanded = True

    def __init__(self, path: Path) -> None:
        document = read_yaml(path)
        self.file = file = validate(_File, document.data, document)
        self.names = _named(file.generators, "DG")
        self.load_names = _named(file.loads, "L")
        self.line_names = tuple(f"{line.from_bus}-{line.to_bus}" for line in file.lines)
        self.rating_va = np.array([each.rating_va for each in file.generators])
        self.assured_var = np.zeros(len(self.names))
        self.nominal_voltage_v = np.full(len(self.names), file.nominal_voltage_v)
        self.generator_buses = [each.bus for each in file.generators]
        self.buses, self.places = nx.Graph((each.from_bus, each.to_bus) for each in file.lines), {}
        self.buses.add_nodes_from(self.generator_buses)
        fed = _fed(self.buses, self.generator_buses)
        problems = [
            f"{document.where('loads', index, 'bus')}: no line joins bus {load.bus} to a generator"
            for index, load in enumerate(file.loads)
            if load.bus not in fed
        ]
        if len(set(self.names)) < len(self.names):
            problems.append(f"{document.where('generators')}: two generators have the same name")
        problems += _wrong_units(file, document)
        if problems:
            raise InputError(*problems)

    @cached_property
    def droop_pu_per_var(self) -> Floats:
        droops = [each.nq_v_per_var for each in self.file.generators]
        return np.array(droops) / self.file.nominal_voltage_v

    def switched(self, switching: Switching = AS_SAVED) -> SwitchedNetwork:
        return SwitchedIsland(self, switching)


def _wrong_units(file: _File, document: Document) -> Iterator[str]:
    """Figures that no island has, and that a wrong unit explains. Each kind is named once."""
    volts, hz = file.nominal_voltage_v, file.nominal_frequency_hz
    if volts < LEAST_VOLTAGE_V:
        yield f"{document.where('nominal_voltage_v')}: {volts:g} is too low; it is in V, not kV"
        return
    if hz < LEAST_HZ or round(hz) in MAINS_RAD_S:
        yield f"{document.where('nominal_frequency_hz')}: {hz:g} is not a frequency in Hz"
        return
    causes: dict[str, str] = {}
    for index, each in enumerate(file.generators):
        # Per unit, at the DG's rating.
        slip = each.mp_rad_s_per_w * each.rating_va / (math.tau * hz)
        sag = each.nq_v_per_var * each.rating_va / volts
        drop = math.hypot(each.r_ohm, each.x_ohm) * each.rating_va / volts**2
        too_stiff = max(slip / MOST_SLIP, sag / MOST_SAG) < LEAST_DROOP
        too_soft = slip > MOST_SLIP
        for key, wrong, share, subject, unit in (
            ("rating_va", too_stiff, slip, "frequency", "VA, not kVA or MVA"),
            ("mp_rad_s_per_w", too_soft, slip, "frequency", "rad/s per W, not per kW or in %"),
            ("nq_v_per_var", sag > MOST_SAG, sag, "voltage", "V per var, not per kvar or in %"),
            ("x_ohm", drop > MOST_SAG, drop, "voltage", "ohms, not milliohms or %"),
        ):
            if wrong and key not in causes:
                causes[key] = (
                    f"{document.where('generators', index, key)}: at its rating this DG would lose "
                    f"{100 * share:.3g} % of its {subject}; {key} is in {unit}"
                )
    yield from causes.values()
    load_va = sum(volts**2 / math.hypot(each.r_ohm, each.x_ohm) for each in file.loads)
    rating_va = sum(each.rating_va for each in file.generators)
    if not causes and load_va > MOST_OVERLOAD * rating_va:
        yield (
            f"{document.where('loads')}: they draw {load_va:,.0f} VA, but the DGs are rated for "
            f"{rating_va:,.0f} VA; rating_va is in VA, not kVA, and loads are in ohms"
        )


def _named(items: Sequence[_Generator | _Load], prefix: str) -> tuple[str, ...]:
    return tuple(
        each.name or name for each, name in zip(items, numbered(prefix, len(items)), strict=True)
    )


def _fed(buses: nx.Graph, sources: list[int]) -> dict[int, int]:
    """For each bus that a source can reach, the first bus of its island."""
    parts = (part for part in nx.connected_components(buses) if not part.isdisjoint(sources))
    return {bus: first for part in parts for first in [min(part)] for bus in part}


class SwitchedIsland(SwitchedNetwork):
    """Nodes are the energised buses, then the sources of the DGs in service."""

    def __init__(self, island: Island, switching: Switching) -> None:
        lines_out, generators_out = switching.lines_out, switching.generators_out
        file, volts = island.file, island.file.nominal_voltage_v
        self._hz, self._count = file.nominal_frequency_hz, len(file.generators)
        self._on = np.array(
            [index for index in range(self._count) if index not in generators_out], dtype=int
        )
        generators = [file.generators[index] for index in self._on]
        lines = [line for index, line in enumerate(file.lines) if index not in lines_out]
        buses = nx.Graph((line.from_bus, line.to_bus) for line in lines)
        feeding = [each.bus for each in generators]
        buses.add_nodes_from(feeding)
        fed = _fed(buses, feeding)
        node = {bus: number for number, bus in enumerate(sorted(fed))}
        size = len(node) + len(generators)
        self._buses = np.array([node[bus] for bus in feeding], dtype=int)
        self._bus_nodes = np.array([node.get(bus, 0) for bus in island.bus_numbers])
        self._unless_dead = np.where([bus in node for bus in island.bus_numbers], 1.0, np.nan)
        self._sources = len(node) + np.arange(len(generators))

        def admittances(items: Sequence[_Impedance]) -> np.ndarray:
            base_ohm = volts**2 / BASE_VA
            return np.array([base_ohm / complex(each.r_ohm, each.x_ohm) for each in items])

        lines = [line for line in lines if line.from_bus in node]
        ends = [(node[line.from_bus], node[line.to_bus]) for line in lines]
        a, b = np.array([*ends, *zip(self._buses, self._sources, strict=True)]).T
        y = admittances([*lines, *generators])
        matrix = sparse.coo_matrix(
            (np.r_[y, y, -y, -y], (np.r_[a, b, a, b], np.r_[a, b, b, a])), (size, size)
        )
        self._load_nodes = np.array([node.get(load.bus, 0) for load in file.loads], dtype=int)
        loads = admittances(file.loads) * [load.bus in node for load in file.loads]
        self._load_g, self._load_b = loads.real.copy(), loads.imag.copy()
        # The reference is a source, so that its own equation holds the frequency.
        source_of = {fed[bus]: source for bus, source in zip(feeding, self._sources, strict=True)}
        reference = np.array([source_of[fed[bus]] for bus in (*node, *feeding)])
        kinds = np.where(reference == np.arange(size), pf.REFERENCE, pf.FREE)
        self._nodes = nodes = pf.BusNode.array(size, kind=kinds, reference=reference, v_set=1.0)
        nodes["kp"][self._sources] = [1 / (each.mp_rad_s_per_w * BASE_VA) for each in generators]
        nodes["kq"][self._sources] = [volts / (each.nq_v_per_var * BASE_VA) for each in generators]
        self._set_loads(np.ones(len(file.loads)))
        self.flow = pf.PowerFlow(matrix, nodes, pf.NodeState.array(size, magnitude=1.0))
        self.state = self.flow.state
        self._references, self._all_on = reference[self._sources], len(generators) == self._count

    def _set_loads(self, factors: Floats) -> None:
        """A factor multiplies a load's impedance."""
        nodes = self._nodes
        nodes["g_load"] = np.bincount(self._load_nodes, self._load_g / factors, len(nodes))
        nodes["b_load"] = np.bincount(self._load_nodes, self._load_b / factors, len(nodes))

    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        sources, on = self._sources, slice(None) if self._all_on else self._on
        self._set_loads(factors.loads)
        self._nodes["v_set"][sources] = command[on]
        solved, state = self.flow.solve(), self.flow.solution
        if not (solved and self._all_on):
            readings[:] = np.nan
        if not solved:
            return math.nan
        readings[network.VOLTAGE, on] = state["magnitude"][self._buses]
        readings[network.ACTIVE, on] = state["p"][sources] * BASE_VA
        readings[network.REACTIVE, on] = state["q"][sources] * BASE_VA
        readings[network.SOURCE, on] = state["magnitude"][sources]
        readings[network.FREQUENCY, on] = self._hz - state["slip"][self._references] * HZ_PER_RAD_S
        return float(state["p"].sum()) * BASE_VA

    def bus_voltages(self) -> Floats:
        return self.flow.solution["magnitude"][self._bus_nodes] * self._unless_dead

    def sensitivity(self, generators: Ints) -> Sensitivity:
        stiffness, live = self._nodes["kq"][self._sources], np.isin(generators, self._on)
        which = self._on.searchsorted(generators[live])
        moves = self.flow.response(self._sources[which], stiffness[which])
        own = np.arange(len(self._on))[:, None] == which
        rows = (self._count, self._count, self._count, len(self._bus_nodes))
        found = Sensitivity(*(np.zeros((count, len(generators))) for count in rows))
        found.buses[:, live] = moves[self._bus_nodes]
        place = np.ix_(self._on, live)
        found.voltage[place], found.source[place] = moves[self._buses], moves[self._sources]
        found.reactive[place] = BASE_VA * stiffness[:, None] * (own - moves[self._sources])
        return found
