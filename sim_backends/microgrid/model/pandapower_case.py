"""A switched copy of a pandapower network, and pandapower's own solution of it.

This reads two private parts of pandapower, `_ppc` and `_pd2ppc_lookups`, so pyproject.toml bounds
its version. A node is a row of its admittance matrix: buses that closed switches join share one.
"""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from wakegrid.controller import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics import Records
from wakegrid.sim_backends.microgrid.model import power_flow as pf
from wakegrid.sim_backends.microgrid.model.inverters import Inverter
from wakegrid.sim_backends.microgrid.model.network import Factors, Sensitivity, Switching
from wakegrid.sim_backends.microgrid.model.own_profiles import OwnProfiles

if TYPE_CHECKING:
    from pandapower import pandapowerNet
    from pandas import DataFrame

MAX_ITERATIONS = 30  # ours: three times pandapower's default, as it allows itself for FACTS


@dataclass(frozen=True)
class Elements:
    """A network, and the rows of its tables that a step changes. All are in service."""

    source: str
    net: pandapowerNet
    bus_numbers: list[int]
    loads: DataFrame
    asymmetric_loads: DataFrame  # their factors follow those of `loads`
    generators: DataFrame
    storage: DataFrame
    plants: dict[str, DataFrame]  # by table: `gen`, and each `sgen` that is no DG
    rating_va: Floats
    assured_var: Floats
    own_profiles: OwnProfiles | None


class Nodes(NamedTuple):
    """Where some buses are."""

    rows: Ints  # of the admittance matrix; 0 for a dead bus
    live: Bools


class Case:
    """It starts out solved, with its taps as saved; a ValueError says why it cannot be."""

    def __init__(self, elements: Elements, switching: Switching) -> None:
        self.elements, self.net = elements, _switched(elements.net, switching)
        generators = elements.generators
        self.net.sgen.loc[generators.index, "scaling"] = 1.0
        connected = ~np.isin(np.arange(len(generators)), list(switching.generators_out))
        for self.start, active_w, reactive_var in _starting_points(elements):
            self.set_powers(self.start, active_w * connected, reactive_var * connected)
            if self.solve():
                break
        else:
            raise ValueError(f"{elements.source}: the power flow has no solution at nominal load")
        if "V" not in self.matrices:  # pandapower found nothing to solve
            raise ValueError(f"{elements.source}: no bus is connected to the external grid")
        self.base_va = 1e6 * self.matrices["baseMVA"]
        self.buses = self.nodes(elements.bus_numbers)
        self.generators = self.nodes(generators.bus)
        self.inverters: Records[Inverter] = Inverter.array(
            len(generators),
            power_w=1e6 * generators.p_mw.to_numpy(float),
            rating_va=elements.rating_va,
            assured_var=elements.assured_var,
            connected=connected & self.generators.live,
        )

    @property
    def matrices(self) -> dict[str, Any]:
        """Of the last solution, in the names of MATPOWER's case format."""
        return self.net._ppc["internal"]

    def nodes(self, buses: Sequence[int]) -> Nodes:
        index = self.net._pd2ppc_lookups["bus"][np.asarray(buses, int)]
        live = (index >= 0) & (index < len(self.matrices["V"]))
        return Nodes(index * live, live)

    def branch_rows(self, table: str) -> Ints:
        """The row of `matrices["branch"]` for each branch of a table; −1 if it is dead."""
        live = self.matrices["branch_is"]
        first, stop = self.net._pd2ppc_lookups["branch"].get(table, (0, 0))
        return np.where(live, live.cumsum() - 1, -1)[first:stop]

    def set_powers(self, factors: Factors, active_w: Floats, reactive_var: Floats) -> None:
        elements = self.elements
        reactive_loads = factors.loads if factors.reactive_loads is None else factors.reactive_loads
        count = len(elements.loads)
        self._scale("load", "p_mw", elements.loads, factors.loads[:count])
        self._scale("load", "q_mvar", elements.loads, reactive_loads[:count])
        self._scale("asymmetric_load", "scaling", elements.asymmetric_loads, factors.loads[count:])
        self._scale("storage", "p_mw", elements.storage, factors.storage)
        first = 0
        for table, rows in elements.plants.items():
            share = None if factors.plants is None else factors.plants[first : first + len(rows)]
            self._scale(table, "p_mw", rows, share)
            first += len(rows)
        self._set("sgen", "p_mw", elements.generators, active_w / 1e6)
        self._set("sgen", "q_mvar", elements.generators, reactive_var / 1e6)

    def _scale(self, table: str, column: str, rows: DataFrame, factors: Floats | None) -> None:
        saved = rows[column].to_numpy(float)
        self._set(table, column, rows, saved if factors is None else saved * factors)

    def _set(self, table: str, column: str, rows: DataFrame, values: Floats) -> None:
        if len(rows):
            whole = self.net[table][column].to_numpy(float, copy=True)
            whole[self.net[table].index.get_indexer(rows.index)] = values
            self.net[table][column] = whole

    def solve(self, *, move_taps: bool = False) -> bool:
        """Each solve starts afresh, so that it depends on no earlier one but for the taps."""
        import pandapower
        from pandapower import auxiliary, control

        run = control.run_control if move_taps else pandapower.runpp
        try:
            # A tap that hunts is left where it stopped, which is a solution too.
            with (
                quietly(),
                suppress(auxiliary.ControllerNotConverged),
            ):
                run(self.net, numba=False, lightsim2grid=False, max_iteration=MAX_ITERATIONS)
        except auxiliary.LoadflowNotConverged, auxiliary.NetCalculationNotConverged:
            return False
        except Exception as error:  # pandapower raises any kind for data that it cannot use
            raise ValueError(
                f"{self.elements.source}: pandapower cannot solve it: {error}"
            ) from None
        return True

    def power_flow(self, admittance: sparse.spmatrix) -> pf.PowerFlow:
        """The compiled solver, with the injections under which the last voltages solve it."""
        matrices, voltage = self.matrices, self.matrices["V"]
        power, count = voltage * np.conj(admittance @ voltage), len(voltage)
        nodes = pf.BusNode.array(
            count, kind=pf.FREE, reference=np.arange(count), p_set=power.real, q_set=power.imag
        )
        nodes["kind"][matrices["pv"]], nodes["kind"][matrices["ref"]] = pf.HOLDS_VOLTAGE, pf.SLACK
        start = pf.NodeState.array(count, angle=np.angle(voltage), magnitude=np.abs(voltage))
        return pf.PowerFlow(admittance, nodes, start)

    def sensitivity(self, generators: Ints, moves: Floats2) -> Sensitivity:
        """`moves` has a row for each node, and a column for each of `generators`."""
        own = (np.arange(len(self.inverters))[:, None] == generators).astype(float)
        at_generators, at_buses = (
            moves[each.rows] * each.live[:, None] for each in (self.generators, self.buses)
        )
        return Sensitivity(at_generators, own, at_generators, at_buses)


@contextmanager
def quietly() -> Iterator[None]:
    """pandapower would repeat its warnings at every step."""
    logger = logging.getLogger("pandapower")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _switched(net: pandapowerNet, switching: Switching) -> pandapowerNet:
    net = copy.deepcopy(net)
    ties = net.line.index[list(switching.lines_in)]
    net.line.loc[ties, "in_service"] = True
    net.switch.loc[(net.switch.et == "l") & net.switch.element.isin(ties), "closed"] = True
    net.line.loc[net.line.index[list(switching.lines_out)], "in_service"] = False
    return net


def _starting_points(elements: Elements) -> Iterator[tuple[Factors, Floats, Floats]]:
    """Factors, and the DGs' watts and vars: nominal load with idle DGs, and else what may solve."""
    generators = elements.generators
    idle = np.zeros(len(generators))
    nominal = np.ones(len(elements.loads) + len(elements.asymmetric_loads))
    yield Factors(nominal, idle), idle, idle
    scaling = 1e6 * generators.scaling.to_numpy(float)
    active_w, reactive_var = generators[["p_mw", "q_mvar"]].to_numpy(float).T * scaling
    yield Factors(nominal, idle), active_w, reactive_var
    if own := elements.own_profiles:  # the saved powers are peaks, which never fall together
        first = Factors(*(series.at(np.zeros(1))[0] for series in own))
        yield first, active_w * first.generation, idle
