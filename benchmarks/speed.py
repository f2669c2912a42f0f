"""`wakegrid run` against a plain FLORIS loop, its peak memory, and the time of `--help`."""

import json
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from floris import FlorisModel

from benchmarks import cases
from benchmarks.tables import print_table

REPEATS = 3
STEPS = (5_000, 50_000)
MEMORY_STEPS = (100_000, 1_000_000)
FLORIS_STEPS = 10
WALK_DEG = 1.0  # the standard deviation of one step
WAKEGRID = str(Path(sysconfig.get_path("scripts")) / "wakegrid")
# A child's peak starts from its parent's, so a small process stands between us and the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main() -> None:
    columns = ["Farm", "Direction", "Steps", "FLORIS, ms a step", "Wakegrid, µs a step"]
    print_table([*columns, "Ratio", "Target"], _ratios())
    print_table(["Measure", "Result"], _footprint())


def _ratios() -> Iterator[list[str]]:
    rng, length = np.random.default_rng(0), max(STEPS)
    winds = {
        "steady": None,
        "random walk": (cases.DIRECTION_DEG + rng.normal(0, WALK_DEG, length).cumsum()) % 360,
        "uniform": rng.uniform(0, 360, length),
    }
    for steps, build, name in product(STEPS, (cases.rows16, cases.horns_rev_1), winds):
        directions = winds[name]
        with cases.scratch() as folder:
            farm = build(folder)
            if directions is None:
                site, target = cases.site(farm), 500
            else:
                series = cases.series(folder / "wind.csv", cases.SPEED_MS, directions)
                site, target = cases.site(farm, series), 200
            times = [
                (_floris_step_s(farm, directions), _wakegrid_step_s(site, steps))
                for _ in range(REPEATS)
            ]
        floris, ours = np.min(times, axis=0)
        yield [
            build.__name__,
            name,
            f"{steps:,}",
            f"{floris * 1e3:.1f}",
            f"{ours * 1e6:.1f}",
            f"{floris / ours:,.0f}",
            f"{target}, {'met' if floris / ours >= target else '**missed**'}",
        ]


def _floris_step_s(farm: Path, directions: np.ndarray | None) -> float:
    model = FlorisModel(farm)
    model.run()
    offsets = np.random.default_rng(0).uniform(-25, 25, (FLORIS_STEPS, 1, model.n_turbines))
    start = time.perf_counter()
    for step, yaw in enumerate(offsets):
        if directions is None:
            model.set_operation(yaw_angles=yaw)
        else:
            model.set(wind_directions=[directions[step]], yaw_angles=yaw)
        model.run()
        model.get_turbine_powers()
    return (time.perf_counter() - start) / FLORIS_STEPS


def _wakegrid_step_s(site: Path, steps: int) -> float:
    with cases.scratch() as folder:
        _output(*_run(site, steps, folder / "run"))
        summary = json.loads((folder / "run" / "summary.json").read_text(encoding="utf-8"))
    return summary["loop_seconds"] / steps


def _footprint() -> Iterator[list[str]]:
    yield ["`wakegrid --help`", f"{min(_help_s() for _ in range(REPEATS)):.2f} s"]
    for steps in MEMORY_STEPS:
        with cases.scratch() as folder:
            command = _run(cases.site(cases.rows16(folder)), steps, folder / "run")
            peak = int(_output(sys.executable, "-c", PEAK, *command))
        mebibytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        yield [f"Peak memory, rows16, {steps:,} steps", f"{mebibytes:.0f} MiB"]


def _help_s() -> float:
    start = time.perf_counter()
    _output(WAKEGRID, "--help")
    return time.perf_counter() - start


def _run(site: Path, steps: int, out: Path) -> list[str]:
    return [WAKEGRID, "run", str(site), "--steps", str(steps), "--out", str(out)]


def _output(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout
