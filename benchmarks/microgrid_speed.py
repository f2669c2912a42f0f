"""A closed-loop step at 120 and 1,200 DGs, against pandapower's recycled power flow."""

import time

import numpy as np

from benchmarks import cases, grids
from benchmarks.commands import step_cost
from benchmarks.tables import print_table

STEPS, PEER_STEPS, REPEATS = 10_000, 100, 2


def main() -> None:
    rows = []
    for copies in (6, 60):
        with cases.scratch() as folder:
            site, count = grids.island(folder, copies), grids.BUSES * copies
            pairs = [(pandapower_step_s(count), step_cost(site, STEPS)) for _ in range(REPEATS)]
        peer, ours = min(each for each, _ in pairs), min(each.seconds for _, each in pairs)
        figures = (f"{peer * 1e3:.1f}", f"{ours * 1e6:.0f}", f"{peer / ours:.1f}")
        rows.append([f"{count:,}", *figures, f"{pairs[-1][1].mebibytes:.0f}"])
    print_table(["DGs", "pandapower, ms", "Wakegrid, µs", "Ratio", "Peak memory, MiB"], rows)


def pandapower_step_s(count: int) -> float:
    """A radial feeder with a load and a DG on each bus."""
    import pandapower as pp

    net, rng = pp.create_empty_network(), np.random.default_rng(0)
    buses = pp.create_buses(net, count + 1, 20.0)
    pp.create_ext_grid(net, buses[0])
    pp.create_lines(net, (buses[1:] - 1) // 2, buses[1:], 0.3, "NA2XS2Y 1x240 RM/25 12/20 kV")
    pp.create_loads(net, buses[1:], 4 / count)
    pp.create_sgens(net, buses[1:], 2 / count)
    recycle = {"bus_pq": True, "trafo": False, "gen": False}
    pp.runpp(net, recycle=recycle)
    pp.runpp(net, recycle=recycle)
    start = time.perf_counter()
    for _ in range(PEER_STEPS):
        net.sgen["q_mvar"] = rng.uniform(-1, 1, count) / count
        pp.runpp(net, recycle=recycle)
    return (time.perf_counter() - start) / PEER_STEPS
