"""A grid-connected network. pandapower builds its admittances; its `sgen` are the DGs."""

import copy
import json
import math
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller.api.options import Options
from wakegrid.controller.api.setup import numbered
from wakegrid.controller.errors import InputError
from wakegrid.controller.numerics.arrays import Floats, Floats2, Ints
from wakegrid.sim_backends.microgrid.model import power_flow as pf
from wakegrid.sim_backends.microgrid.model.network import (
    MAX_GENERATORS,
    Network,
    Sensitivity,
    SwitchedNetwork,
)
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network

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
    ) -> None:
        self.net = net = open_network(source)
        import pandapower.topology

        _refuse_unmodelled(net, source)
        for each in added:
            if each.bus not in net.bus.index:
                raise InputError(f"{source}: there is no bus {each.bus} to add a generator to")
            pandapower.create_sgen(net, each.bus, each.p_mw, sn_mva=each.sn_mva, name=each.name)
        self.generators, self.loads = net.sgen[net.sgen.in_service], net.load[net.load.in_service]
        if not 1 <= len(self.generators) <= MAX_GENERATORS:
            raise InputError(
                f"{source}: it has {len(self.generators)} static generators in service, and 1 to "
                f"{MAX_GENERATORS:,} are needed; task.generators adds some"
            )
        self.names, self.load_names = _names(self.generators, "DG"), _names(self.loads, "L")
        self.line_names = tuple(
            f"{a}-{b}" for a, b in zip(net.line.from_bus, net.line.to_bus, strict=True)
        )
        self.power_w = 1e6 * self.generators.p_mw.to_numpy(float)
        rated = 1e6 * self.generators.sn_mva.to_numpy(float)
        self.rating_va = rated if rating_per_p is None else rating_per_p * self.power_w
        if unrated := [
            name for name, va in zip(self.names, self.rating_va, strict=True) if not va > 0
        ]:
            raise InputError(
                f"{source}: {unrated[0]} has no rating; set its sn_mva, or rating_per_p"
            )
        self.generator_buses = self.generators.bus.tolist()
        self.nominal_voltage_v = 1e3 * net.bus.vn_kv[self.generator_buses].to_numpy(float)
        self.buses = nx.Graph(pandapower.topology.create_nxgraph(net, multi=False).edges)
        self.buses.add_nodes_from(self.generator_buses)
        self.places = _places(net)

    def switched(
        self, lines_out: Collection[int] = (), generators_out: Collection[int] = ()
    ) -> SwitchedNetwork:
        return SwitchedFeeder(self, lines_out, generators_out)


def _refuse_unmodelled(net: Any, source: object) -> None:
    problems = [
        f"{source}: it has {table.in_service.sum()} {kind} in service, "
        "which Wakegrid does not model"
        for kind, table in net.items()
        if kind not in _MODELLED
        and "in_service" in getattr(table, "columns", ())
        and table.in_service.any()
    ]
    if net.load[net.load.in_service].filter(like="const_").to_numpy(float).any():
        problems.append(f"{source}: it has voltage-dependent loads, which Wakegrid does not model")
    if not net.ext_grid.in_service.any() and not (net.gen.in_service & net.gen.slack).any():
        problems.append(f"{source}: it has no external grid; describe an island in a YAML file")
    if problems:
        raise InputError(*problems)


def _names(table: Any, prefix: str) -> tuple[str, ...]:
    """The file's own names, if all have one and no two are alike."""
    names = table.name.tolist()
    usable = all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
    return tuple(names if usable else numbered(prefix, len(names)))


def _places(net: Any) -> dict[int, tuple[float, float]]:
    texts = {bus: text for bus, text in net.bus.geo.items() if isinstance(text, str)}
    return {bus: tuple(json.loads(text)["coordinates"][:2]) for bus, text in texts.items()}


class SwitchedFeeder(SwitchedNetwork):
    def __init__(
        self, feeder: Feeder, lines_out: Collection[int], generators_out: Collection[int]
    ) -> None:
        net = _solved_unloaded(feeder.net, lines_out)
        case, lookup = net._ppc["internal"], net._pd2ppc_lookups["bus"]
        size, self._base_va = len(case["V"]), 1e6 * case["baseMVA"]
        self._rating_va, self._power_w = feeder.rating_va, feeder.power_w
        nodes, load_nodes = lookup[feeder.generator_buses], lookup[feeder.loads.bus.to_numpy()]
        self._on = (
            (nodes >= 0) & (nodes < size) & ~np.isin(np.arange(len(nodes)), list(generators_out))
        )
        fed = (load_nodes >= 0) & (load_nodes < size)
        self._nodes, self._load_nodes = nodes * self._on, load_nodes * fed
        powers = feeder.loads[["p_mw", "q_mvar"]].to_numpy(float).T
        self._loads = powers * feeder.loads.scaling.to_numpy(float) * fed / case["baseMVA"]
        self._others = np.array([case["Sbus"].real, case["Sbus"].imag])  # storage, motors, gen
        inputs, start = np.zeros((7, size)), np.zeros((5, size))
        start[pf.ANGLE], start[pf.MAGNITUDE] = np.angle(case["V"]), np.abs(case["V"])
        self._inject(inputs, np.ones(len(load_nodes)), np.zeros((2, len(nodes))))
        kinds = np.full(size, pf.FREE)
        kinds[case["pv"]], kinds[case["ref"]] = pf.HOLDS_VOLTAGE, pf.SLACK
        self.flow = pf.PowerFlow(pf.Circuit(case["Ybus"], inputs, start, kinds, np.arange(size)))

    def _inject(self, inputs: Floats2, loads: Floats, output: Floats2) -> None:
        size = inputs.shape[1]
        for row in (pf.P_SET, pf.Q_SET):
            made = np.bincount(self._nodes, output[row] * self._on, size) / self._base_va
            inputs[row] = (
                self._others[row]
                + made
                - np.bincount(self._load_nodes, self._loads[row] * loads, size)
            )

    def solve(self, command: Floats, loads: Floats, generation: Floats, readings: Floats2) -> float:
        """An inverter keeps within its rating, and active power comes first."""
        active = readings[1] = np.minimum(self._power_w * generation, self._rating_va)
        spare = np.sqrt(np.maximum(self._rating_va**2 - active**2, 0))
        readings[2] = np.minimum(np.maximum(command, -spare), spare)
        self._inject(self.flow.inputs, loads, readings[1:])
        if not self.flow.solve():
            readings[:] = np.nan
            return math.nan
        readings[0] = self.flow.state[pf.MAGNITUDE][self._nodes]
        if not self._on.all():
            readings[:, ~self._on] = np.nan
        return float(self.flow.state[pf.P].sum()) * self._base_va

    def sensitivity(self, generators: Ints) -> Sensitivity:
        moves = self.flow.response(self._nodes[generators], self._on[generators] / self._base_va)
        own = (np.arange(len(self._on))[:, None] == generators).astype(float)
        return Sensitivity(moves[self._nodes], own, moves[self._nodes])


def _solved_unloaded(net: Any, lines_out: Collection[int]) -> Any:
    """pandapower's own solution without loads and DGs, for the matrices that it builds."""
    import pandapower

    net = copy.deepcopy(net)
    net.load["scaling"] = net.sgen["scaling"] = 0.0
    net.line.loc[net.line.index[list(lines_out)], "in_service"] = False
    with warnings.catch_warnings(action="ignore"):
        try:
            pandapower.runpp(net, numba=False, lightsim2grid=False)
        except pandapower.LoadflowNotConverged:
            raise ValueError("the power flow has no solution, even without loads") from None
    if "V" not in net._ppc["internal"]:  # pandapower found nothing to solve
        raise ValueError("no bus is connected to the external grid")
    return net
