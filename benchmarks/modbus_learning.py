"""The share of Serial-Refine's gain that NetworkMQL holds over Modbus TCP, in lockstep."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import cases
from benchmarks.modbus_sites import load, modbus_site
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.api.setup import numbered
from wakegrid.controller.commands.emulate import emulator_process

SEEDS, STEPS = 5, 5_000


def main() -> None:
    columns = ["Farm", "Controller", "Serial-Refine gain, %", "Gain, %", "Share, %"]
    print_table([*columns, "Lowest share, %", "Seconds a run", "Load"], _rows())


def _rows() -> Iterator[list[str]]:
    # The gains are those of FLORIS's own Serial-Refine, as in the `learning` benchmark.
    for farm, count, possible, label, control in (
        (cases.rows16, 16, 8.02, "One process", _together),
        (cases.row3, 3, 22.28, "A process for each turbine", _apart),
    ):
        began = time.monotonic()
        gains = np.array([_gain(farm, count, control, seed) for seed in range(SEEDS)])
        shares = 100 * gains / possible
        yield [
            farm.__name__,
            label,
            f"{possible:.2f}",
            f"{gains.mean():.2f} ± {gains.std():.2f}",
            f"{shares.mean():.1f} ± {shares.std():.1f}",
            f"{shares.min():.1f}",
            f"{(time.monotonic() - began) / SEEDS:.0f}",
            load(),
        ]


def _gain(
    farm: Callable[[Path], Path], count: int, control: Callable[[Path, int], None], seed: int
) -> float:
    with cases.scratch() as folder:
        site, _ = modbus_site(farm(folder), count, {"clock": "lockstep"}, {})
        with emulator_process(site, seed=seed) as truth:
            control(site, seed)
    return truth.figures["gain_pct"]


def _together(site: Path, seed: int) -> None:
    controller.run(site, steps=STEPS, seed=seed, write=True, out=site.with_name("run"))


def _apart(site: Path, seed: int) -> None:
    command = [sys.executable, "-m", "wakegrid.controller", "run", site, "--write"]
    command += ["--steps", str(STEPS), "--seed", str(seed)]
    with ExitStack() as stack:
        children = []
        for name in numbered("T", 3):
            own = ["--agents", name, "--out", site.with_name(name)]
            children.append(subprocess.Popen([*command, *own], stdout=subprocess.DEVNULL))
            stack.callback(children[-1].kill)
        while None in (codes := [child.poll() for child in children]) and not any(codes):
            time.sleep(0.1)
        if any(codes):
            raise SystemExit(f"a controller failed: {codes}")
