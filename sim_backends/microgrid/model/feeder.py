"""A grid-connected network from pandapower. Its static generators, `sgen`, are the DGs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, InputError, Options
from wakegrid.controller.api.setup import numbered
from wakegrid.sim_backends.microgrid.model import network, solver_choice, taps
from wakegrid.sim_backends.microgrid.model.compiled_feeder import CompiledFeeder
from wakegrid.sim_backends.microgrid.model.feeder_notes import element_notes, with_reactive_limits
from wakegrid.sim_backends.microgrid.model.network import (
    AS_SAVED,
    Network,
    SwitchedNetwork,
    Switching,
)
from wakegrid.sim_backends.microgrid.model.own_profiles import read_profiles
from wakegrid.sim_backends.microgrid.model.pandapower_case import Case, Elements
from wakegrid.sim_backends.microgrid.model.pandapower_feeder import PandapowerFeeder
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network

if TYPE_CHECKING:
    from pandapower import pandapowerNet
    from pandas import DataFrame

HIGHEST_DISTRIBUTION_KV = 115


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
        *,
        enforce_q_lims: bool | None = None,
        assume_tap_changers: bool = False,
    ) -> None:
        self.net = net = open_network(source)
        _refuse_unsolvable(net, source)
        _add_generators(net, added, source)
        notes = [
            *taps.rebuild_controllers(net, source),
            *taps.settle_untyped_taps(net, assume=assume_tap_changers),
            *solver_choice.keep_model_options(net),
        ]
        if enforce_q_lims is not None:
            net.user_pf_options["enforce_q_lims"] = enforce_q_lims
        elif isinstance(source, Path) and _is_distribution_with_limits(net):
            net.user_pf_options.setdefault("enforce_q_lims", True)
        self.generators, self.rating_va = _rated_generators(net, rating_per_p, source)
        self.assured_var = assured_share * self.rating_va
        self.power_w = 1e6 * self.generators.p_mw.to_numpy(float)
        self.generator_buses = self.generators.bus.tolist()
        self.nominal_voltage_v = 1e3 * net.bus.vn_kv[self.generator_buses].to_numpy(float)
        self.buses, self.places = _graph(net, self.generator_buses), _places(net)
        loads, asymmetric, storage, gen, sgen = (
            net[table][net[table].in_service.astype(bool)]
            for table in ("load", "asymmetric_load", "storage", "gen", "sgen")
        )
        all_loads = _stacked(loads, asymmetric)
        plants = {"gen": gen, "sgen": sgen.drop(self.generators.index)}
        self.names, self.load_names = _names(self.generators, "DG"), _names(all_loads, "L")
        self.storage_names = _names(storage, "S")
        self.line_names = tuple(
            f"{a}-{b}" for a, b in zip(net.line.from_bus, net.line.to_bus, strict=True)
        )
        self.open_lines = _open_lines(net)
        self.own_profiles = read_profiles(net, all_loads, self.generators, storage, plants, source)
        net.pop("profiles", None)  # so that a copy is quick
        self._elements = Elements(
            source=str(source),
            net=net,
            bus_numbers=self.bus_numbers,
            loads=loads,
            asymmetric_loads=asymmetric,
            generators=self.generators,
            storage=storage,
            plants=plants,
            rating_va=self.rating_va,
            assured_var=self.assured_var,
            own_profiles=self.own_profiles,
        )
        reasons = solver_choice.needs_pandapower(net)
        self.solver = "pandapower" if reasons else "compiled"
        self.notes = (_solver_note(reasons), *notes, *element_notes(self._elements))

    @property
    def generator_scaling(self) -> Floats:
        return self.generators.scaling.to_numpy(float)

    def nominal_v_at(self, bus: int) -> float:
        return 1e3 * float(self.net.bus.vn_kv[bus])

    def switched(self, switching: Switching = AS_SAVED) -> SwitchedNetwork:
        case = Case(self._elements, switching)
        return PandapowerFeeder(case) if self.slow else CompiledFeeder(case)


def _refuse_unsolvable(net: pandapowerNet, source: object) -> None:
    problems = [
        f"{source}: it has {count} {kind} in service, which Wakegrid does not model"
        for kind, count in solver_choice.unknown_elements(net).items()
    ]
    if not net.ext_grid.in_service.any() and not (net.gen.in_service & net.gen.slack).any():
        problems.append(f"{source}: it has no external grid; describe an island in a YAML file")
    if problems:
        raise InputError(*problems)


def _is_distribution_with_limits(net: pandapowerNet) -> bool:
    """A transmission case has its limits for optimisation, and is published without them held."""
    limited = with_reactive_limits(net.gen[net.gen.in_service.astype(bool)])
    return limited > 0 and net.bus.vn_kv.max() <= HIGHEST_DISTRIBUTION_KV


def _add_generators(net: pandapowerNet, added: Sequence[AddedGenerator], source: object) -> None:
    import pandapower

    for each in added:
        if each.bus not in net.bus.index:
            raise InputError(f"{source}: there is no bus {each.bus} to add a generator to")
        pandapower.create_sgen(net, each.bus, each.p_mw, sn_mva=each.sn_mva, name=each.name)


def _rated_generators(
    net: pandapowerNet, rating_per_p: float | None, source: object
) -> tuple[DataFrame, Floats]:
    """The DGs and their ratings. A static generator with no rating and no power is not one."""
    static = net.sgen[net.sgen.in_service]
    power_w, rating_va = 1e6 * static[["p_mw", "sn_mva"]].to_numpy(float).T
    if rating_per_p is not None:
        rating_va = np.where(power_w > 0, rating_per_p * power_w, rating_va)
    rated = rating_va > 0
    for at in np.flatnonzero(~rated & (power_w > 0))[:1]:
        name = _names(static, "DG")[at]
        raise InputError(f"{source}: {name} has no rating; set its sn_mva, or rating_per_p")
    if not 1 <= rated.sum() <= network.MAX_GENERATORS:
        raise InputError(
            f"{source}: it has {rated.sum():,} static generators in service with a rating, and 1 "
            f"to {network.MAX_GENERATORS:,} are needed; task.generators adds some"
        )
    return static[rated], rating_va[rated]


def _solver_note(reasons: Sequence[str]) -> str:
    if not reasons:
        return "The power flow runs in the compiled solver."
    return (
        "The power flow runs in pandapower, which is far slower, because the compiled solver does "
        f"not cover: {', '.join(reasons)}."
    )


def _graph(net: pandapowerNet, generator_buses: Sequence[int]) -> nx.Graph:
    """Every bus in service, also one that only a tie would feed."""
    from pandapower.topology import create_nxgraph

    graph: nx.Graph = nx.Graph(
        create_nxgraph(net, multi=False, include_vsc=False, include_line_dc=False).edges
    )
    graph.add_nodes_from([*generator_buses, *net.bus.index[net.bus.in_service]])
    return graph


def _open_lines(net: pandapowerNet) -> frozenset[int]:
    opened = net.switch.element[(net.switch.et == "l") & ~net.switch.closed]
    return frozenset(np.flatnonzero(~net.line.in_service | net.line.index.isin(opened)).tolist())


def _stacked(*tables: DataFrame) -> DataFrame:
    """The name and the profile of each row of the tables."""
    import pandas as pd

    return pd.concat(table.reindex(columns=["name", "profile"]).astype(object) for table in tables)


def _names(table: DataFrame, prefix: str) -> tuple[str, ...]:
    """The file's own names, if all have one and no two are alike."""
    names = table.name.tolist()
    usable = all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
    return tuple(names if usable else numbered(prefix, len(names)))


def _places(net: pandapowerNet) -> dict[int, tuple[float, float]]:
    texts = {bus: text for bus, text in net.bus.geo.items() if isinstance(text, str)}
    return {bus: tuple(json.loads(text)["coordinates"][:2]) for bus, text in texts.items()}
