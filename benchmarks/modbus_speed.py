"""A cycle of 80 devices against a sequential loop, and 1,000 devices at one cycle a second."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pymodbus.client import ModbusTcpClient

from benchmarks import cases
from benchmarks.modbus_sites import PROBES, modbus_site
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.api.setup import numbered
from wakegrid.controller.commands.emulate import emulator_process
from wakegrid.controller.errors import InputError
from wakegrid.field_adapters.modbus.claims import allow_sockets

REPLY_S = 0.02
FEW, ROUNDS, CYCLES = 80, 3, 10
MANY, SECONDS = 1000, 300


def main() -> None:
    print_table([f"{FEW} devices", "Measured"], against_sequential())
    print_table([f"{MANY:,} devices", "Measured"], at_scale())


def against_sequential() -> Iterator[list[str]]:
    ours, theirs, loads = [], [], []
    with cases.scratch() as folder, _served(folder, FEW, period_s=0.5) as (site, ports):
        for number in range(ROUNDS):
            theirs.append(_sequential_s(ports))
            ours += _timed(site, CYCLES + 1, folder / f"run{number}", loads)[2].tolist()
    yield ["Sequential loop, median ms", f"{1000 * np.median(theirs):,.0f}"]
    yield ["Wakegrid's cycle, median ms", f"{1000 * np.median(ours):.1f}"]
    yield ["Its fastest and slowest, ms", f"{1000 * min(ours):.1f}, {1000 * max(ours):.1f}"]
    yield ["Times faster", f"{np.median(theirs) / np.median(ours):.1f}"]
    yield ["Load, mean and highest", f"{np.mean(loads):.1f}, {max(loads):.1f}"]


def at_scale() -> Iterator[list[str]]:
    dead, loads = numbered("T", MANY)[9::10], []
    allow_sockets(3 * MANY)
    faults = [{"kind": "dead", "devices": dead}]
    with cases.scratch() as folder, _served(folder, MANY, period_s=1, faults=faults) as (site, _):
        summary, steps, cycles_s = _timed(site, SECONDS + 1, folder / "run", loads)
    healthy = steps[~steps.agent.isin(dead)]
    yield ["Cycles", f"{len(cycles_s):,}"]
    yield ["Overruns", f"{summary['overruns']:,}"]
    yield ["Commands dropped as late", f"{summary['commands_dropped_as_late']:,}"]
    yield ["Cycles with the safe law, for a slow journal", f"{summary['journal_fallbacks']:,}"]
    missing = healthy.power_w.isna().sum()
    yield ["Healthy devices' missing readings", f"{missing:,} of {len(healthy):,}"]
    yield ["Jitter, 99th percentile, ms", f"{summary['jitter_p99_ms']:.1f}"]
    median, longest = 1000 * np.quantile(cycles_s, [0.5, 1])
    yield ["Cycle, median and longest, ms", f"{median:,.0f}, {longest:,.0f}"]
    yield ["Load, mean and highest", f"{np.mean(loads):.1f}, {max(loads):.1f}"]


@contextmanager
def _served(folder: Path, count: int, **keys: Any) -> Iterator[tuple[Path, list[int]]]:
    """Of so many free ports, another program may take one before the emulator listens."""
    with ExitStack() as stack:
        for tries_left in reversed(range(5)):
            site, ports = _site(folder, count, **keys)
            try:
                stack.enter_context(emulator_process(site))
                break
            except InputError:
                if not tries_left:
                    raise
        yield site, ports


def _site(folder: Path, count: int, period_s: float, **emulator: Any) -> tuple[Path, list[int]]:
    farm, places = folder / "grid.csv", np.array(np.divmod(np.arange(count), int(count**0.5))).T
    np.savetxt(farm, 7 * cases.DIAMETER_M * places, "%g", ",", header="x_m,y_m", comments="")
    # With no wait after a decision, the learners act in every cycle.
    task = {"kind": "wake_steering", "farm": farm.name, "turbine": "nrel_5MW", "settle_s": 0}
    emulator |= {"kind": "lone_turbines", "reply_delay_s": REPLY_S}
    return modbus_site(farm, count, {}, emulator, task=task, period_s=period_s, plugins=[PROBES])


def _timed(
    site: Path, steps: int, out: Path, loads: list[float]
) -> tuple[dict[str, Any], pd.DataFrame, np.ndarray]:
    """A run's summary and record, and the seconds from each cycle's start to its end."""
    ends = []

    def note(stage: str, *_: object) -> None:
        if stage == "Running":
            ends.append(time.time())
            loads.append(os.getloadavg()[0])

    done = controller.run(site, steps=steps, write=True, out=out, progress=note)
    record = pd.read_parquet(out / "steps")
    starts = record.groupby("step").time_s.first().to_numpy()
    return done.summary, record, ends - starts[: len(ends)]


def _sequential_s(ports: list[int]) -> float:
    """The same two requests to each device, over connections that are already open."""
    with ExitStack() as stack:
        clients = [stack.enter_context(ModbusTcpClient("127.0.0.1", port=port)) for port in ports]
        began = time.perf_counter()
        for client in clients:
            assert not client.read_input_registers(0, count=10).isError()
            assert not client.write_registers(100, [0, 1]).isError()
        return time.perf_counter() - began
