"""A grid-connected network. pandapower builds its admittances; its `sgen` are the DGs."""

import copy
import json
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, Floats2, InputError, Ints, Options
from wakegrid.controller.api.setup import numbered
from wakegrid.sim_backends.microgrid.model import network, power_flow as pf
from wakegrid.sim_backends.microgrid.model.network import (
    AS_SAVED,
    Factors,
    Network,
    Sensitivity,
    SwitchedNetwork,
    Switching,
)
from wakegrid.sim_backends.microgrid.model.own_profiles import read_profiles
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network

if TYPE_CHECKING:
    from pandapower import pandapowerNet
    from pandas import DataFrame

_MODELLED = {"bus", "line", "trafo", "trafo3w", "impedance", "shunt", "ward", "ext_grid", "gen"}
_MODELLED |= {"load", "sgen", "storage", "motor"}


class AddedGenerator(Options):
    bus: int
    p_mw: float = Field(ge=0)
    sn_mva: float = Field(gt=0)
    name: str | None = None


class Feeder(Network):
    islanded = False

    def __init__(
        self,
        source: Path | str,
        added: Sequence[AddedGenerator] = (),
        rating_per_p: float | None = None,
        assured_share: float = network.ASSURED_SHARE,
    ) -> None:
        self.net = net = open_network(source)
        import pandapower.topology

        _refuse_unmodelled(net, source)
        for each in added:
            if each.bus not in net.bus.index:
                raise InputError(f"{source}: there is no bus {each.bus} to add a generator to")
            pandapower.create_sgen(net, each.bus, each.p_mw, sn_mva=each.sn_mva, name=each.name)
        static, self.loads = net.sgen[net.sgen.in_service], net.load[net.load.in_service]
        unrated = static.sn_mva == 0 if rating_per_p is None else static.p_mw <= 0
        self.generators = static[~unrated]
        self.others = {
            "storage": net.storage[net.storage.in_service],
            "gen": net.gen[net.gen.in_service],
            "sgen": static[unrated],
        }
        self.own_profiles = read_profiles(net, self.loads, self.generators, self.others, source)
        if not 1 <= len(self.generators) <= network.MAX_GENERATORS:
            raise InputError(
                f"{source}: it has {len(self.generators)} static generators in service, and 1 to "
                f"{network.MAX_GENERATORS:,} are needed; task.generators adds some"
            )
        net.pop("profiles", None)  # so that a copy is quick
        self.names, self.load_names = _names(self.generators, "DG"), _names(self.loads, "L")
        self.line_names = tuple(
            f"{a}-{b}" for a, b in zip(net.line.from_bus, net.line.to_bus, strict=True)
        )
        self.power_w = 1e6 * self.generators.p_mw.to_numpy(float)
        rated = 1e6 * self.generators.sn_mva.to_numpy(float)
        self.rating_va = rated if rating_per_p is None else rating_per_p * self.power_w
        for name, va in zip(self.names, self.rating_va, strict=True):
            if not va > 0:
                raise InputError(f"{source}: {name} has no rating; set its sn_mva, or rating_per_p")
        self.assured_var = assured_share * self.rating_va
        self.generator_buses = self.generators.bus.tolist()
        self.nominal_voltage_v = 1e3 * net.bus.vn_kv[self.generator_buses].to_numpy(float)
        self.buses = nx.Graph(pandapower.topology.create_nxgraph(net, multi=False).edges)
        self.buses.add_nodes_from(self.generator_buses)
        self.places = _places(net)

    @property
    def generator_scaling(self) -> Floats:
        return self.generators.scaling.to_numpy(float)

    def switched(self, switching: Switching = AS_SAVED) -> SwitchedNetwork:
        return SwitchedFeeder(self, switching)


def _refuse_unmodelled(net: pandapowerNet, source: object) -> None:
    import pandas as pd

    tables = {kind: each for kind, each in net.items() if isinstance(each, pd.DataFrame)}
    problems = [
        f"{source}: it has {count} {kind} in service, which Wakegrid does not model"
        for kind, table in tables.items()
        if kind not in _MODELLED and "in_service" in table and (count := table.in_service.sum())
    ]
    if net.load[net.load.in_service].filter(like="const_").to_numpy(float).any():
        problems.append(f"{source}: it has voltage-dependent loads, which Wakegrid does not model")
    if not net.ext_grid.in_service.any() and not (net.gen.in_service & net.gen.slack).any():
        problems.append(f"{source}: it has no external grid; describe an island in a YAML file")
    if problems:
        raise InputError(*problems)


def _names(table: DataFrame, prefix: str) -> tuple[str, ...]:
    """The file's own names, if all have one and no two are alike."""
    names = table.name.tolist()
    usable = all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
    return tuple(names if usable else numbered(prefix, len(names)))


def _places(net: pandapowerNet) -> dict[int, tuple[float, float]]:
    texts = {bus: text for bus, text in net.bus.geo.items() if isinstance(text, str)}
    return {bus: tuple(json.loads(text)["coordinates"][:2]) for bus, text in texts.items()}


class SwitchedFeeder(SwitchedNetwork):
    def __init__(self, feeder: Feeder, switching: Switching) -> None:
        net, generators_out = _solved_unloaded(feeder, switching), switching.generators_out
        case, lookup = net._ppc["internal"], net._pd2ppc_lookups["bus"]
        size, self._base_va = len(case["V"]), 1e6 * case["baseMVA"]
        self._rating_va, self._power_w = feeder.rating_va, feeder.power_w
        self._assured_var, bus_nodes = feeder.assured_var, lookup[feeder.bus_numbers]
        live = (bus_nodes >= 0) & (bus_nodes < size)
        self._bus_nodes, self._unless_dead = bus_nodes * live, np.where(live, 1.0, np.nan)
        nodes, load_nodes = lookup[feeder.generator_buses], lookup[feeder.loads.bus.to_numpy()]
        self._on = (
            (nodes >= 0) & (nodes < size) & ~np.isin(np.arange(len(nodes)), list(generators_out))
        )
        fed = (load_nodes >= 0) & (load_nodes < size)
        self._nodes, self._load_nodes = nodes * self._on, load_nodes * fed
        powers = feeder.loads[["p_mw", "q_mvar"]].to_numpy(float).T
        load_p, load_q = powers * feeder.loads.scaling.to_numpy(float) * fed / case["baseMVA"]
        buses = pf.BusNode.array(size, kind=pf.FREE, reference=np.arange(size))
        buses["kind"][case["pv"]], buses["kind"][case["ref"]] = pf.HOLDS_VOLTAGE, pf.SLACK
        others = case["Sbus"]  # storage, motors and `gen`
        rest = [(-1 if kind == "storage" else 1, each) for kind, each in feeder.others.items()]
        other_nodes = np.concatenate([lookup[each.bus.to_numpy()] for _, each in rest])
        other_p = np.concatenate([sign * (t.p_mw * t.scaling).to_numpy(float) for sign, t in rest])
        fed = (other_nodes >= 0) & (other_nodes < size)
        self._other_nodes, self._other_p = other_nodes * fed, other_p * fed / case["baseMVA"]
        self._active = (buses["p_set"], others.real.copy(), load_p)
        self._reactive = (buses["q_set"], others.imag.copy(), load_q)
        idle = np.zeros(len(nodes))
        self._inject(Factors(np.ones(len(load_nodes)), idle), idle, idle)
        start = pf.NodeState.array(size, angle=np.angle(case["V"]), magnitude=np.abs(case["V"]))
        self.flow = pf.PowerFlow(case["Ybus"], buses, start)
        self.state = self.flow.state

    def _inject(self, factors: Factors, active: Floats, reactive: Floats) -> None:
        reactive_loads = factors.loads if factors.reactive_loads is None else factors.reactive_loads
        for (total, others, drawn), output, loads in (
            (self._active, active, factors.loads),
            (self._reactive, reactive, reactive_loads),
        ):
            made = np.bincount(self._nodes, output * self._on, len(total)) / self._base_va
            total[:] = others + made - np.bincount(self._load_nodes, drawn * loads, len(total))
        if factors.others is not None:
            np.add.at(self._active[0], self._other_nodes, self._other_p * (factors.others - 1))

    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        """An inverter keeps within its rating, and curtails for its assured vars."""
        offered = np.minimum(self._power_w * factors.generation, self._rating_va)
        most = network.available_var(self._rating_va, self._assured_var, offered)
        reactive = readings[network.REACTIVE] = np.minimum(np.maximum(command, -most), most)
        room = network.spare_var(self._rating_va, reactive)
        active = readings[network.ACTIVE] = np.minimum(offered, room)
        self.curtailed_w = float((offered - active) @ self._on)
        self._inject(factors, active, reactive)
        if not self.flow.solve():
            readings[:] = np.nan
            return math.nan
        readings[network.VOLTAGE] = self.flow.solution["magnitude"][self._nodes]
        if not self._on.all():
            readings[:, ~self._on] = np.nan
        return float(self.flow.solution["p"].sum()) * self._base_va

    def bus_voltages(self) -> Floats:
        return self.flow.solution["magnitude"][self._bus_nodes] * self._unless_dead

    def sensitivity(self, generators: Ints) -> Sensitivity:
        moves = self.flow.response(self._nodes[generators], self._on[generators] / self._base_va)
        own = (np.arange(len(self._on))[:, None] == generators).astype(float)
        return Sensitivity(moves[self._nodes], own, moves[self._nodes], moves[self._bus_nodes])


def _solved_unloaded(feeder: Feeder, switching: Switching) -> pandapowerNet:
    """pandapower's own solution without loads and DGs, for the matrices that it builds."""
    import pandapower

    net = copy.deepcopy(feeder.net)
    net.load["scaling"] = net.sgen.loc[feeder.generators.index, "scaling"] = 0.0
    ties = net.line.index[list(switching.lines_in)]
    net.line.loc[ties, "in_service"] = True
    net.switch.loc[(net.switch.et == "l") & net.switch.element.isin(ties), "closed"] = True
    net.line.loc[net.line.index[list(switching.lines_out)], "in_service"] = False
    with warnings.catch_warnings(action="ignore"):
        try:
            pandapower.runpp(net, numba=False, lightsim2grid=False)
        except pandapower.LoadflowNotConverged:
            raise ValueError("the power flow has no solution, even without loads") from None
    if "V" not in net._ppc["internal"]:  # pandapower found nothing to solve
        raise ValueError("no bus is connected to the external grid")
    return net
