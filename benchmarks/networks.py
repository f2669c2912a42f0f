"""pandapower's own networks and ten SimBench grids, against `runpp` at every bus."""

import random
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import yaml

from benchmarks.tables import print_table
from wakegrid.controller import InputError, Setup
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.site_file import load_site
from wakegrid.sim_backends.microgrid.model.pandapower_file import built_in_networks
from wakegrid.sim_backends.microgrid.plant.microgrid_plant import MicrogridPlant

TOLERANCE_PU = 1e-6
SIMBENCH = (
    "1-LV-rural1--2-sw",
    "1-LV-rural3--1-sw",
    "1-LV-semiurb4--2-no_sw",
    "1-LV-urban6--0-sw",
    "1-MV-rural--2-sw",
    "1-MV-semiurb--1-sw",
    "1-MV-comm--2-no_sw",
    "1-MVLV-urban-5.303-0-sw",
    "1-HV-mixed--2-sw",
    "1-EHV-mixed--0-sw",
)
ROWS = (0, 1_420, 11_000, 17_330, 26_000, 35_135)  # quarter hours of the year
# pandapower may have given its own solution at the first as a first guess, so the second makes the
# compiled solver iterate. At 0.99, runpp finds no solution of case1888rte.
LOAD_FACTORS = (1.0, 0.999)
AMPLE_RATING_PER_P = 1e6  # so that each DG can give the q_mvar that is saved for it


class Outcome(NamedTuple):
    name: str
    verdict: str
    buses: int
    error_pu: float = np.nan
    remark: str = ""


def main() -> None:
    with warnings.catch_warnings(action="ignore"):
        groups = {
            "pandapower.networks": list(_pandapower_networks()),
            "SimBench": [_simbench_grid(code) for code in SIMBENCH],
        }
    print_table(
        ["Network", "Buses", "Result", "Largest error, pu", "Remark"],
        (
            [each.name, f"{each.buses:,}", each.verdict, f"{each.error_pu:.1e}", each.remark]
            for outcomes in groups.values()
            for each in outcomes
        ),
    )
    verdicts, rows = ("matched, compiled", "matched, pandapower", "refused", "mismatch"), []
    for name, outcomes in groups.items():
        counts = Counter(each.verdict for each in outcomes)
        worst = np.nanmax([each.error_pu for each in outcomes])
        rows.append([name, str(len(outcomes)), *(str(counts[v]) for v in verdicts), f"{worst:.1e}"])
    print_table(["", "Networks", *map(str.capitalize, verdicts), "Largest error, pu"], rows)


def _pandapower_networks() -> Iterator[Outcome]:
    """The reference is the network as it is saved, with a tiny DG if it has none."""
    import pandapower

    for name, make in built_in_networks().items():
        random.seed(0)  # as Wakegrid does, because Kerber's networks draw their cables
        net = make()
        if name == "cigre_mv" or not net.ext_grid.in_service.any():  # the first is our own name
            continue
        task: dict[str, Any] = {"network": name}
        static, remark = net.sgen[net.sgen.in_service], ""
        if not (static.p_mw > 0).any():
            bus = int(net.bus.index[net.bus.in_service][-1])
            task["generators"] = [{"bus": bus, "p_mw": 0.001, "sn_mva": 0.002}]
            pandapower.create_sgen(net, bus, 0.001)
            remark = "with a DG of 1 kW"
        elif not (np.hypot(static.p_mw, static.q_mvar) * static.scaling <= static.sn_mva).all():
            task["rating_per_p"], remark = AMPLE_RATING_PER_P, "with rating_per_p"
        loads = [("load", "scaling"), ("asymmetric_load", "scaling")]
        moments = {
            step: {key: net[key[0]].scaling * factor for key in loads}
            for step, factor in enumerate(LOAD_FACTORS)
        }
        yield _compare(name, task, net, moments, remark)


def _simbench_grid(code: str) -> Outcome:
    import simbench

    net = simbench.get_simbench_net(code)
    year = simbench.get_absolute_values(net, profiles_instead_of_study_cases=True)
    moments = {row: {key: t.iloc[row] for key, t in year.items() if t.size} for row in ROWS}
    return _compare(code, {"network": code}, net, moments, "")


def _compare(
    name: str, task: dict[str, Any], net: Any, moments: dict[int, dict[Any, Any]], remark: str
) -> Outcome:
    """`moments` has the powers, by table and column, of each step to compare at."""
    import pandapower

    try:
        plant = _plant(task)
    except InputError as error:
        try:
            pandapower.runpp(net, numba=False)
        except pandapower.LoadflowNotConverged:
            remark += "; runpp finds no solution either"
        reason = str(error).split(": ")[-1]
        return Outcome(name, "refused", len(net.bus), remark=f"{reason} ({remark})")
    network: Any = plant.scenario.network
    saved = net.sgen.loc[network.generators.index]
    plant.write(1e6 * (saved.q_mvar * saved.scaling).to_numpy(float))
    errors = []
    for plant.step, powers in moments.items():
        for (table, column), values in powers.items():
            net[table][column] = values
        pandapower.runpp(net, numba=False)
        plant.read()
        ours = dict(zip(network.bus_numbers, plant.live.bus_voltages, strict=True))
        found = np.array([ours.get(bus, np.nan) for bus in net.res_bus.index])
        # A dead bus counts as 0 pu, so it must be dead in both.
        errors.append(np.abs(np.nan_to_num(found) - net.res_bus.vm_pu.fillna(0)).max())
    verdict = f"matched, {network.solver}" if max(errors) <= TOLERANCE_PU else "mismatch"
    return Outcome(name, verdict, len(net.bus), max(errors), remark)


def _plant(task: dict[str, Any]) -> MicrogridPlant:
    """As a run builds it from a site file."""
    site = {
        "task": {"kind": "voltage_control", **task},
        "plant": {"kind": "microgrid"},
        "learner": {"kind": "hold"},
        "period_s": 900,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "site.yaml"
        if task["network"] not in SIMBENCH:
            rows = (f"{900 * step},{factor}\n" for step, factor in enumerate(LOAD_FACTORS))
            path.with_name("loads.csv").write_text("time_s,factor\n" + "".join(rows))
            site["plant"] = {"kind": "microgrid", "loads": {"profile": "loads.csv"}}
        path.write_text(yaml.safe_dump(site))
        with closing(assemble(load_site(path), Setup(900))) as parts:
            return cast(MicrogridPlant, parts.plant)
