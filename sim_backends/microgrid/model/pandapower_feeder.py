"""A feeder that pandapower itself solves at every step, for what the compiled solver lacks."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.sim_backends.microgrid.model import power_flow as pf
from wakegrid.sim_backends.microgrid.model.inverters import dispatch
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    VOLTAGE,
    Factors,
    Loading,
    Sensitivity,
    SwitchedNetwork,
)
from wakegrid.sim_backends.microgrid.model.pandapower_case import Case, quietly
from wakegrid.sim_backends.microgrid.model.solver_choice import has_more_unknowns
from wakegrid.sim_backends.microgrid.model.taps import TRANSFORMERS

if TYPE_CHECKING:
    from pandas import Series

BRANCHES = ("line", "trafo", "trafo3w", "impedance", "dcline", "line_dc", "tcsc")
NUDGE = 1e-3  # ours: of the network's base power or a DG's rating, for a finite difference


class PandapowerFeeder(SwitchedNetwork):
    """Its `state` is one row, with the tap position of each transformer."""

    def __init__(self, case: Case) -> None:
        self._case, net = case, case.net
        self._rows = net.sgen.index.get_indexer(case.elements.generators.index)
        self.state = self._taps()[None]
        outputs = 1e6 * net.sgen[["p_mw", "q_mvar"]].to_numpy(float)[self._rows].T
        self._solved_at = case.start, outputs[0], outputs[1]  # factors, watts and vars
        self._is_current = True  # the network's results are those of the last solution
        self._linear: pf.PowerFlow | None = None

    def solve(self, command: Floats, factors: Factors, readings: Floats2) -> float:
        case, net = self._case, self._case.net
        self.curtailed_w = dispatch(case.inverters, command, factors.generation, readings)
        point = factors, readings[ACTIVE].copy(), readings[REACTIVE].copy()
        self._linear, self.tap_moves = None, 0.0
        self._is_current = self._run(*point, move_taps=not net.controller.empty)
        if not self._is_current:
            readings[:] = np.nan
            return math.nan
        self._solved_at, taps = point, self._taps()
        self.tap_moves = float(np.nansum(np.abs(taps - self.state[0])))
        self.state[0] = taps
        readings[[ACTIVE, REACTIVE]] = self._outputs()
        readings[VOLTAGE] = self._magnitudes()[case.generators.rows]
        readings[:, ~case.inverters["connected"]] = np.nan
        return self._losses_w()

    def take_over(self, before: Self) -> None:
        self.state[:] = before.state

    def _run(
        self, factors: Factors, active_w: Floats, reactive_var: Floats, *, move_taps: bool = False
    ) -> bool:
        """From the taps in `state`."""
        net = self._case.net
        for table, taps in zip(
            TRANSFORMERS, np.split(self.state[0], [len(net.trafo)]), strict=True
        ):
            net[table]["tap_pos"] = taps.copy()
        self._case.set_powers(factors, active_w, reactive_var)
        with suppress(ValueError):  # the network solved at the start, so this step is at fault
            return self._case.solve(move_taps=move_taps)
        return False

    def _return_to_solution(self) -> None:
        self._is_current = self._is_current or self._run(*self._solved_at)

    def _taps(self) -> Floats:
        return np.concatenate(
            [self._case.net[each].tap_pos.to_numpy(float) for each in TRANSFORMERS]
        )

    def _magnitudes(self) -> Floats:
        return np.abs(self._case.matrices["V"])

    def _outputs(self) -> Floats2:
        """The DGs' watts and vars, which pandapower may have cut to their own saved limits."""
        from pandapower.build_gen import _calculate_qmin_qmax_from_q_capability_characteristics

        net = self._case.net
        results = net.res_sgen[["p_mw", "q_mvar"]].copy()
        if net.user_pf_options.get("enforce_q_lims") and "q_capability_characteristic" in net:
            with quietly():  # pandapower solves with these curves, but its results lack them
                limits = _calculate_qmin_qmax_from_q_capability_characteristics(net, "sgen")
            if limits is not None:
                asked = net.sgen.q_mvar[limits.index]
                results.loc[limits.index, "q_mvar"] = asked.clip(
                    limits.min_q_mvar, limits.max_q_mvar
                )
        return 1e6 * results.to_numpy(float)[self._rows].T

    def _losses_w(self) -> float:
        net = self._case.net
        total = sum(np.nansum(net[f"res_{table}"].pl_mw.to_numpy(float)) for table in BRANCHES)
        if (resistive := (net.switch.et == "b") & (net.switch.z_ohm > 0)).any():
            total += np.nansum(net.res_switch.loc[resistive, ["p_from_mw", "p_to_mw"]].to_numpy())
        return 1e6 * float(total)

    def bus_voltages(self) -> Floats:
        self._return_to_solution()
        buses = self._case.buses
        return np.where(buses.live, self._magnitudes()[buses.rows], np.nan)

    def loading(self) -> Loading:
        self._return_to_solution()
        net = self._case.net
        transformers = (net[f"res_{table}"].loading_percent for table in TRANSFORMERS)
        return Loading(_highest(net.res_line.loading_percent), _highest(*transformers))

    def sensitivity(self, generators: Ints) -> Sensitivity:
        """With the taps held where they are."""
        self._return_to_solution()
        exact = self._differences if has_more_unknowns(self._case.net) else self._slopes
        moves = exact(generators) * self._case.inverters["connected"][generators]
        return self._case.sensitivity(generators, moves)

    def _slopes(self, generators: Ints) -> Floats2:
        """From the compiled solver, with an admittance in place of each load's dependence on |V|.

        pandapower applies that dependence to all the power at the load's bus, a DG's too.
        """
        from pandapower.pypower.idx_bus import CID_P, CID_Q, CZD_P, CZD_Q, PD, QD

        case, size = self._case, self._magnitudes()
        bus, nodes = case.matrices["bus"], case.generators.rows[generators]
        if self._linear is None:
            p_slope = bus[:, PD] * (bus[:, CID_P] + 2 * bus[:, CZD_P] * size)
            q_slope = bus[:, QD] * (bus[:, CID_Q] + 2 * bus[:, CZD_Q] * size)
            loads = (p_slope - 1j * q_slope) / (2 * size * case.matrices["baseMVA"])
            self._linear = case.power_flow(case.matrices["Ybus"] + sparse.diags(loads))
        gain = 1 + bus[:, CID_Q] * (size - 1) + bus[:, CZD_Q] * (size**2 - 1)
        return self._linear.response(nodes, gain[nodes] / case.base_va)

    def _differences(self, generators: Ints) -> Floats2:
        """A power flow for each DG, with a nudge towards zero vars."""
        factors, active_w, reactive_var = self._solved_at
        before, self._is_current = self._magnitudes(), False
        sizes = NUDGE * np.minimum(self._case.inverters["rating_va"], self._case.base_va)
        nudges = np.where(reactive_var > 0, -sizes, sizes)
        moves = np.zeros((len(before), len(generators)))
        for column, generator in enumerate(generators):
            nudged = reactive_var.copy()
            nudged[generator] += nudges[generator]
            if self._run(factors, active_w, nudged):
                moves[:, column] = (self._magnitudes() - before) / nudges[generator]
        return moves


def _highest(*columns: Series) -> float:
    """pandapower gives a dead branch no loading, and one without a rating an infinite one."""
    values = np.concatenate([each.to_numpy(float) for each in columns])
    return float(max(values[np.isfinite(values)], default=math.nan))
