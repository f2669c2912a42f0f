"""A feeder in the compiled solver. pandapower builds its admittances, once for each switching."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.controller.numerics import Record, Records, in_place, inline, kernel
from wakegrid.sim_backends.microgrid.model import power_flow as pf
from wakegrid.sim_backends.microgrid.model.branch_loading import BranchLoading
from wakegrid.sim_backends.microgrid.model.inverters import Inverter, dispatch
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    VOLTAGE,
    Factors,
    Loading,
    Sensitivity,
    SwitchedNetwork,
)
from wakegrid.sim_backends.microgrid.model.pandapower_case import Case

if TYPE_CHECKING:
    from pandas import DataFrame

STAGES = 10  # ours


class Injection(Record):
    """What an element gives the network at a factor of 1, per unit; nothing if it is dead."""

    node: int
    p: float
    q: float


class FixedPart(Record):
    """What no step changes at a node, per unit."""

    p: float  # from wards and motors
    q: float  # from those, and from storage and plants
    shunt_conductance: float  # it is in the admittance matrix, but what it draws is no loss


Injections = Records[Injection]


class CompiledFeeder(SwitchedNetwork):
    def __init__(self, case: Case) -> None:
        from pandapower.pypower.idx_bus import GS

        self._case, elements, matrices = case, case.elements, case.matrices
        self.flow = case.power_flow(matrices["Ybus"])
        self.state = self.flow.state
        self._loading = BranchLoading(case)
        self._unless_dead = np.where(case.buses.live, 1.0, np.nan)
        self._fixed = FixedPart.array(len(matrices["V"]))
        real = case.buses.rows[case.buses.live]  # a transformer's star point has its iron losses
        self._fixed["shunt_conductance"][real] = matrices["bus"][real, GS] / matrices["baseMVA"]
        self._loads = _injections(case, [elements.loads], -1)
        self._storage = _injections(case, [elements.storage], -1)
        self._plants = _injections(case, elements.plants.values(), 1)
        self._storage_as_saved = np.ones(len(self._storage))
        self._plants_as_saved = np.ones(len(self._plants))
        # The fixed part is what pandapower injected at the start, less all that a step sets.
        started, nodes = np.zeros((REACTIVE + 1, len(case.inverters))), self.flow.nodes
        outputs = case.net.sgen.loc[elements.generators.index, ["p_mw", "q_mvar"]]
        started[[ACTIVE, REACTIVE]] = 1e6 * outputs.to_numpy(float).T * case.generators.live
        self._inject(case.start, started)
        self._fixed["p"] = matrices["Sbus"].real - nodes["p_set"]
        self._fixed["q"] = matrices["Sbus"].imag - nodes["q_set"]
        self._inject(case.start, started)

    def _inject(self, factors: Factors, readings: Floats2) -> None:
        _inject(
            self.flow.nodes,
            self._fixed,
            self._loads,
            factors.loads,
            factors.loads if factors.reactive_loads is None else factors.reactive_loads,
            self._storage,
            self._storage_as_saved if factors.storage is None else factors.storage,
            self._plants,
            self._plants_as_saved if factors.plants is None else factors.plants,
            self._case.generators.rows,
            readings,
            self._case.base_va,
        )

    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        case = self._case
        self.curtailed_w = dispatch(case.inverters, command, factors.generation, readings)
        self._inject(factors, readings)
        if not (self.flow.solve() or self._approach()):
            readings[:] = np.nan
            return math.nan
        states = self.flow.solution
        losses = _read(states, self._fixed, case.inverters, case.generators.rows, readings)
        return losses * case.base_va

    def _approach(self) -> bool:
        """Newton's method can miss a solution that is far from the last, so go there in stages."""
        nodes, last, before = self.flow.nodes, self.flow.solution, self.state.copy()
        active = np.linspace(last["p"], nodes["p_set"], STAGES + 1)[1:]
        reactive = np.linspace(last["q"], nodes["q_set"], STAGES + 1)[1:]
        for nodes["p_set"], nodes["q_set"] in zip(active, reactive, strict=True):
            if not self.flow.solve():
                self.state[:] = before
                return False
        return True

    def bus_voltages(self) -> Floats:
        return _bus_voltages(self.flow.solution, self._case.buses.rows, self._unless_dead)

    def loading(self) -> Loading:
        return self._loading.at(self.flow.solution)

    def sensitivity(self, generators: Ints) -> Sensitivity:
        case = self._case
        amounts = case.inverters["connected"][generators] / case.base_va
        moves = self.flow.response(case.generators.rows[generators], amounts)
        return case.sensitivity(generators, moves)


def _injections(case: Case, tables: Iterable[DataFrame], sign: int) -> Injections:
    columns = ["bus", "scaling", "p_mw", "q_mvar"]
    rows = [table.reindex(columns=columns, fill_value=0).to_numpy(float) for table in tables]
    buses, scaling, p_mw, q_mvar = np.concatenate(rows).T
    nodes = case.nodes(buses)
    per_mw = sign * scaling * nodes.live * 1e6 / case.base_va
    return Injection.array(len(buses), node=nodes.rows, p=p_mw * per_mw, q=q_mvar * per_mw)


@inline
def _add_active(nodes: pf.Nodes, elements: Injections, factors: Floats) -> None:
    for i, element in enumerate(elements):
        nodes[element.node].p_set += element.p * factors[i]


@in_place
def _inject(
    nodes: pf.Nodes,
    fixed: Records[FixedPart],
    loads: Injections,
    active_loads: Floats,
    reactive_loads: Floats,
    storage: Injections,
    storage_factors: Floats,
    plants: Injections,
    plant_factors: Floats,
    generator_nodes: Ints,
    readings: Floats2,
    base_va: float,
) -> None:
    for i, node in enumerate(nodes):
        node.p_set, node.q_set = fixed[i].p, fixed[i].q
    _add_active(nodes, loads, active_loads)
    _add_active(nodes, storage, storage_factors)
    _add_active(nodes, plants, plant_factors)
    for i, load in enumerate(loads):
        nodes[load.node].q_set += load.q * reactive_loads[i]
    for i, at in enumerate(generator_nodes):
        nodes[at].p_set += readings[ACTIVE, i] / base_va
        nodes[at].q_set += readings[REACTIVE, i] / base_va


@in_place
def _read(
    states: pf.States,
    fixed: Records[FixedPart],
    inverters: Records[Inverter],
    generator_nodes: Ints,
    readings: Floats2,
) -> float:
    """Fill in the voltages, and blank a DG that is off. Returns the branches' losses, per unit."""
    for i, inverter in enumerate(inverters):
        readings[VOLTAGE, i] = states[generator_nodes[i]].magnitude
        if not inverter.connected:
            readings[:, i] = np.nan
    losses = 0.0
    for i, state in enumerate(states):
        losses += state.p - fixed[i].shunt_conductance * state.magnitude**2
    return losses


@kernel
def _bus_voltages(states: pf.States, bus_nodes: Ints, unless_dead: Floats) -> Floats:
    voltages = np.empty(len(bus_nodes))
    for i, at in enumerate(bus_nodes):
        voltages[i] = states[at].magnitude * unless_dead[i]
    return voltages
