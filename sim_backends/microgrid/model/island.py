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
from wakegrid.controller.numerics import Record, Records, jit_in_place
from wakegrid.sim_backends.microgrid.model import network, power_flow as pf
from wakegrid.sim_backends.microgrid.model.droop import Source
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

    def nominal_v_at(self, bus: int) -> float:
        return self.file.nominal_voltage_v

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


class _BusLoad(Record):
    node: int
    g: float
    b: float


class SwitchedIsland(SwitchedNetwork):
    """Its nodes are the energised buses, and its sources the DGs in service."""

    def __init__(self, island: Island, switching: Switching) -> None:
        lines_out, generators_out = switching.lines_out, switching.generators_out
        file, volts = island.file, island.file.nominal_voltage_v
        self._hz, self._count = file.nominal_frequency_hz, len(file.generators)
        self._on = np.array(
            [index for index in range(self._count) if index not in generators_out], dtype=int
        )
        generators = [file.generators[index] for index in self._on]
        if not generators:
            raise ValueError("no DG is in service")
        lines = [line for index, line in enumerate(file.lines) if index not in lines_out]
        buses = nx.Graph((line.from_bus, line.to_bus) for line in lines)
        feeding = [each.bus for each in generators]
        buses.add_nodes_from(feeding)
        fed = _fed(buses, feeding)
        node = {bus: number for number, bus in enumerate(sorted(fed))}
        size = len(node)
        self._buses = np.array([node[bus] for bus in feeding], dtype=int)
        self._bus_nodes = np.array([node.get(bus, 0) for bus in island.bus_numbers])
        self._unless_dead = np.where([bus in node for bus in island.bus_numbers], 1.0, np.nan)

        def impedances(items: Sequence[_Impedance]) -> np.ndarray:
            base_ohm = volts**2 / BASE_VA
            return np.array([complex(each.r_ohm, each.x_ohm) / base_ohm for each in items])

        lines = [line for line in lines if line.from_bus in node]
        ends = [(node[line.from_bus], node[line.to_bus]) for line in lines]
        (a, b), y = np.array(ends, dtype=int).reshape(-1, 2).T, 1 / impedances(lines)
        matrix = sparse.coo_matrix(
            (np.r_[y, y, -y, -y], (np.r_[a, b, a, b], np.r_[a, b, b, a])), (size, size)
        )
        admittance = [load.bus in node for load in file.loads] / impedances(file.loads)
        load_nodes = [node.get(load.bus, 0) for load in file.loads]
        self._loads = _BusLoad.array(
            len(file.loads), node=load_nodes, g=admittance.real, b=admittance.imag
        )
        # The reference has a source, whose own equation holds the frequency.
        reference_of = {fed[bus]: node[bus] for bus in feeding}
        reference = np.array([reference_of[fed[bus]] for bus in node])
        kinds = np.where(reference == np.arange(size), pf.REFERENCE, pf.FREE)
        self._nodes = pf.BusNode.array(size, kind=kinds, reference=reference)
        coupling = impedances(generators)
        self._sources = Source.array(
            len(generators),
            bus=self._buses,
            reference=reference[self._buses],
            kp=[1 / (each.mp_rad_s_per_w * BASE_VA) for each in generators],
            kq=[volts / (each.nq_v_per_var * BASE_VA) for each in generators],
            r=coupling.real,
            x=coupling.imag,
        )
        self._set(np.ones(self._count), np.ones(len(file.loads)))
        start = pf.NodeState.array(size + len(generators), magnitude=1.0)
        self.flow = pf.PowerFlow(matrix, self._nodes, start, self._sources)
        self.state = self.flow.state

    def _set(self, command: Floats, factors: Floats) -> None:
        _set_inputs(command, factors, self._on, self._loads, self._sources, self._nodes)

    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        self._set(command, factors.loads)
        solved = self.flow.solve()
        if not solved or len(self._on) < self._count:
            readings[:] = np.nan
        if not solved:
            return math.nan
        return _read(self.flow.solution, self._on, self._buses, self._hz, readings)

    def bus_voltages(self) -> Floats:
        return self.flow.solution["magnitude"][self._bus_nodes] * self._unless_dead

    def sensitivity(self, generators: Ints) -> Sensitivity:
        on, stiffness = np.isin(np.arange(self._count), self._on), np.zeros(self._count)
        buses, sources = np.zeros((2, self._count), dtype=int)  # their rows of the solution
        buses[on], sources[on] = self._buses, len(self._nodes) + np.arange(len(self._on))
        stiffness[on] = self._sources["kq"]
        moves = self.flow.response(sources[generators], stiffness[generators]).T
        voltage, source, every_bus = (
            moves.take(rows, axis=1).T for rows in (buses, sources, self._bus_nodes)
        )
        voltage[~on] = source[~on] = 0.0
        reactive = source * (-BASE_VA * stiffness[:, None])
        reactive[generators, np.arange(len(generators))] += BASE_VA * stiffness[generators]
        return Sensitivity(voltage, reactive, source, every_bus)


@jit_in_place
def _set_inputs(
    command: Floats,
    factors: Floats,
    on: Ints,
    loads: Records[_BusLoad],
    sources: Records[Source],
    nodes: pf.Nodes,
) -> None:
    """A factor multiplies a load's impedance."""
    for i, source in enumerate(sources):
        source.v_set = command[on[i]]
    for load in loads:
        nodes[load.node].g_load = nodes[load.node].b_load = 0.0
    for i, load in enumerate(loads):
        nodes[load.node].g_load += load.g / factors[i]
        nodes[load.node].b_load += load.b / factors[i]


@jit_in_place
def _read(solution: pf.States, on: Ints, buses: Ints, hz: float, readings: Floats2) -> float:
    """Returns the losses in W."""
    first, losses = len(solution) - len(on), 0.0
    for i, generator in enumerate(on):
        source = solution[first + i]
        readings[network.VOLTAGE, generator] = solution[buses[i]].magnitude
        readings[network.ACTIVE, generator] = source.p * BASE_VA
        readings[network.REACTIVE, generator] = source.q * BASE_VA
        readings[network.SOURCE, generator] = source.magnitude
        readings[network.FREQUENCY, generator] = hz - source.slip * HZ_PER_RAD_S
    for state in solution:
        losses += state.p
    return losses * BASE_VA
