"""100,000 cycles under random faults, and 100 kills at random moments. Linux only."""

import mmap
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
from pymodbus.client import ModbusTcpClient

from benchmarks import cases
from benchmarks.modbus_probes import RECEIPT
from benchmarks.modbus_sites import COMMAND, PROBES, load, modbus_site
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.commands.emulate import emulator_process
from wakegrid.controller.runtime import field

CYCLES, KILLS, TURBINES = 100_000, 100, 3
MAX_OFFSET_DEG, YAW_RATE_DEG_S = 25, 0.05  # slow enough for the way back to zero to be limited
REQUIRED = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")
# Chance per device and period, and periods. The silent faults each cost a timeout of wall time.
FAULTS = {
    "dead": (1e-4, 5),
    "slow": (1e-4, 2),
    "reboot": (1e-4, 2),
    "busy": (1e-3, 2),
    "sleeping": (1e-3, 6),
    "frozen": (5e-4, 25),
    "stuck": (5e-4, 20),
}


def main() -> None:
    print_table(["Soak", "Measured"], soak())
    print_table(["Kills", "Measured"], kills())


def soak() -> Iterator[list[str]]:
    faults = [
        {"kind": kind, "chance": chance, "lasts_s": periods * cases.PERIOD_S}
        for kind, (chance, periods) in FAULTS.items()
    ]
    memory = {}

    def sample(_: str, done: int, __: int | None) -> None:
        if (done + 1) % (CYCLES // 10) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            memory[done + 1] = pages * mmap.PAGESIZE / 2**20

    with cases.scratch() as folder:
        site, _ = modbus_site(
            cases.row3(folder),
            TURBINES,
            {"clock": "lockstep", "timeout_s": 0.05},
            _logged(folder) | {"faults": faults},
            learner={"kind": "audited", "log": str(folder / "audit")},
            plugins=[PROBES],
        )
        slow = {"task.yaw_rate_deg_s": YAW_RATE_DEG_S}
        with emulator_process(site, overrides=slow):
            done = controller.run(
                site, steps=CYCLES, write=True, out=folder / "run", overrides=slow, progress=sample
            )
        record = _record(done.folder)
        receipts = np.fromfile(folder / "receipts", RECEIPT)
        updates, rewards = np.fromfile(folder / "audit").reshape(-1, 2, TURBINES).swapaxes(0, 1)
    commands, times = record[COMMAND], record["time_s"]
    missing = np.isnan([record[name] for name in REQUIRED]).any(axis=0)
    given = _triples(times, commands)
    received = set(receipts[["device", "time_s", "raw"]].tolist())
    arrived = np.reshape([each in received for each in given], commands.shape)
    learned = np.diff(updates, axis=0) > 0  # row k: from step k to step k + 1
    blind = (missing[:-1] | missing[1:])[:-1]
    moves = np.abs(receipts["raw"] - receipts["held"]) / 100
    for label, count in {
        "Cycles": len(commands),
        "Commands that the devices accepted": len(receipts),
        "Turbine-steps with a missing reading": missing.sum(),
        "Guard trips": sum(done.summary["guard_trips"].values()),
        "Commands cut by the rate limit": done.summary["commands_clamped"]["rate"],
        "Q updates": learned.sum(),
        "Commands out of range": (~(np.abs(commands) <= MAX_OFFSET_DEG)).sum(),
        "Commands over the rate": (moves > YAW_RATE_DEG_S * cases.PERIOD_S + 0.011).sum(),
        "Commands accepted late, or not in the record": len(received - set(given)),
        "Updates across a missing reading": (learned & blind).sum(),
        "Rewards made from a missing reading": (blind & (np.nan_to_num(rewards[1:]) != 0)).sum(),
        "Updates from a command that did not arrive": (learned & ~arrived[:-2]).sum(),
    }.items():
        yield [label, f"{count:,}"]
    yield ["Resident MiB after each tenth", ", ".join(f"{each:.0f}" for each in memory.values())]
    yield ["Seconds; load", f"{done.summary['loop_seconds']:.0f}; {load()}"]


def kills() -> Iterator[list[str]]:
    rng, forks = random.Random(0), multiprocessing.get_context("fork")
    resumed = away = reverted = early = 0
    with cases.scratch() as folder:
        free = {"kind": "yaw_duty", "max_duty": 1, "max_starts_per_hour": 1000}
        site, ports = modbus_site(
            cases.row3(folder),
            TURBINES,
            {"clock": 1200},
            _logged(folder),
            guards=[free, {"kind": "signature"}],
            plugins=[PROBES],
        )
        out, log = folder / "run", folder / "receipts"

        def control() -> None:
            field.CHECKPOINT_S, field.FOLD_S = 0.1, 0.3  # so that kills land in those too
            controller.run(site, steps=10**9, write=True, out=out, resume=True)

        def life(wait: Callable[[int], bool]) -> bool:
            child, size = forks.Process(target=control), log.stat().st_size
            child.start()
            try:
                return wait(size) and child.is_alive()
            finally:
                child.kill()
                child.join()

        def starting(_: int) -> bool:
            time.sleep(rng.uniform(0, 0.2))
            return True

        def running(size: int) -> bool:
            commanding = _soon(lambda: log.stat().st_size > size, 20)
            time.sleep(rng.uniform(0, 0.6))
            return commanding

        with emulator_process(site):
            controller.run(site, steps=5, write=True, out=out)  # warms this process up
            for kill in range(KILLS):
                if kill % 4 == 0:
                    early += life(starting)
                    _soon(lambda: _neutral(ports), 5)
                resumed += life(running)
                away += not _neutral(ports)
                reverted += _soon(lambda: _neutral(ports), 5)
            stopped = Event()
            stopped.set()  # so that the last start only folds the journal, and sends neutral
            controller.run(site, steps=10**9, write=True, out=out, resume=True, stop=stopped)
        steps = pd.read_parquet(out / "steps")
        receipts = np.fromfile(log, RECEIPT)
        fallbacks = (out / "events.jsonl").read_text().count("journal_behind")
    lost = 0
    for device, (_, rows) in enumerate(steps[steps.sent].groupby("agent")):
        recorded = iter((100 * rows[COMMAND]).round().tolist())
        lost += sum(raw not in recorded for raw in receipts["raw"][receipts["device"] == device])
    numbers = steps.step[steps.agent == "T01"]
    for label, count in {
        "Kills while commanding": KILLS,
        "More kills, during start-up": early,
        "Starts that resumed and commanded": resumed,
        "Kills that left a device off neutral": away,
        "Kills after which every device reverted": reverted,
        "Commands that the devices accepted": len(receipts),
        "Of those, not in `steps/`": lost,
        "Steps skipped or repeated in `steps/`": (np.diff(numbers) != 1).sum(),
        "Cycles with the safe law, for a slow journal": fallbacks,
    }.items():
        yield [label, f"{count:,}"]
    yield ["Load", load()]


def _logged(folder: Path) -> dict[str, object]:
    wind = {"speed_ms": cases.SPEED_MS, "direction_deg": cases.DIRECTION_DEG}
    return {"kind": "logged_floris", "wind": wind, "log": str(folder / "receipts")}


def _record(run: Path) -> dict[str, np.ndarray]:
    """Each column, as steps by turbines."""
    steps = pd.read_parquet(run / "steps")
    return {name: steps[name].to_numpy().reshape(-1, TURBINES) for name in steps}


def _triples(times: np.ndarray, commands: np.ndarray) -> list[tuple[int, float, int]]:
    """The receipt that each command should have left."""
    devices = np.broadcast_to(np.arange(TURBINES), commands.shape)
    raw = (100 * commands).round().astype(int)
    return list(zip(*(each.ravel().tolist() for each in (devices, times, raw)), strict=True))


def _neutral(ports: list[int]) -> bool:
    """Whether every device's set-point and measured offset are zero."""
    for port in ports:
        with ModbusTcpClient("127.0.0.1", port=port) as client:
            if client.read_holding_registers(100).registers != [0]:
                return False
            if client.read_input_registers(2).registers != [0]:
                return False
    return True


def _soon(condition: Callable[[], bool], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
