"""The loading of lines and transformers, compiled, as pandapower defines `loading_percent`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.controller.numerics import Record, Records, in_place
from wakegrid.sim_backends.microgrid.model import power_flow as pf
from wakegrid.sim_backends.microgrid.model.network import Loading
from wakegrid.sim_backends.microgrid.model.pandapower_case import Case

if TYPE_CHECKING:
    from pandas import DataFrame

FROM, TO = range(2)  # a branch's ends, and their columns in pandapower's table of branches


class BranchEnd(Record):
    """Its current, as a share of its rating, is the sum of two admittances times two voltages."""

    own_admittance: complex
    far_admittance: complex
    own: int
    far: int
    transformer: bool
    by_power: bool  # its rating is on apparent power, not on current


class BranchLoading:
    """A branch without a rating is left out."""

    def __init__(self, case: Case) -> None:
        self._ends = np.concatenate([np.asarray(_ends(case, *each)) for each in _ratings(case)])
        self._phasors = np.zeros((len(case.matrices["V"]), 2))

    def at(self, states: pf.States) -> Loading:
        return Loading(*_highest_pct(self._ends, states, self._phasors))


def _ratings(case: Case) -> Iterator[tuple[Ints, int, Floats, Floats | None]]:
    """Branches' rows, an end, and its rating: in kA, or in MVA with a transformer's rated kV."""

    def values(table: DataFrame, *columns: str) -> Floats:
        return table[list(columns)].to_numpy(float).prod(axis=1)

    net = case.net
    for end, side in ((FROM, "hv"), (TO, "lv")):
        yield case.branch_rows("line"), end, values(net.line, "max_i_ka", "df", "parallel"), None
        mva = values(net.trafo, "sn_mva", "df", "parallel")
        yield case.branch_rows("trafo"), end, mva, values(net.trafo, f"vn_{side}_kv")
    windings = np.split(case.branch_rows("trafo3w"), 3)  # a branch for each, around a star point
    for rows, end, side in zip(windings, (FROM, TO, TO), ("hv", "mv", "lv"), strict=True):
        mva = values(net.trafo3w, f"sn_{side}_mva")
        yield rows, end, mva, values(net.trafo3w, f"vn_{side}_kv")


def _ends(
    case: Case, rows: Ints, end: int, rating: Floats, rated_kv: Floats | None
) -> Records[BranchEnd]:
    from pandapower.pypower.idx_bus import BASE_KV

    matrices, kept = case.matrices, (rows >= 0) & (rating > 0)
    if not kept.any():
        return BranchEnd.array(0)
    rows, rating = rows[kept], rating[kept]
    own, far = matrices["branch"][rows][:, [end, 1 - end]].real.astype(int).T
    base_kv = matrices["bus"][own, BASE_KV]
    by_power = rated_kv is not None and case.net.user_pf_options.get("trafo_loading") == "power"
    if rated_kv is None:
        rated_mva = math.sqrt(3) * rating * base_kv
    else:
        rated_mva = rating if by_power else rating * base_kv / rated_kv[kept]
    currents, share = matrices[("Yf", "Yt")[end]].tocsr(), matrices["baseMVA"] / rated_mva
    return BranchEnd.array(
        len(rows),
        own_admittance=np.asarray(currents[rows, own]).ravel() * share,
        far_admittance=np.asarray(currents[rows, far]).ravel() * share * (far != own),
        own=own,
        far=far,
        transformer=rated_kv is not None,
        by_power=by_power,
    )


@in_place
def _highest_pct(
    ends: Records[BranchEnd], states: pf.States, phasors: Floats2
) -> tuple[float, float]:
    """Of the lines, and of the transformers; NaN where there is none."""
    for i, state in enumerate(states):
        angle, size = state.angle, state.magnitude
        phasors[i, 0], phasors[i, 1] = size * math.cos(angle), size * math.sin(angle)
    line = transformer = -1.0  # the squares of the highest shares
    for end in ends:
        current = end.own_admittance * complex(phasors[end.own, 0], phasors[end.own, 1])
        current += end.far_admittance * complex(phasors[end.far, 0], phasors[end.far, 1])
        square = current.real**2 + current.imag**2
        if end.by_power:
            square *= states[end.own].magnitude ** 2
        if end.transformer:
            transformer = max(transformer, square)
        else:
            line = max(line, square)
    return 100 * np.sqrt(line), 100 * np.sqrt(transformer)
