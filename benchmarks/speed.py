"""`wakegrid run` against a plain FLORIS loop, its peak memory, and the time of `--help`."""

import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from floris import FlorisModel

from benchmarks import cases
from benchmarks.commands import WAKEGRID, measure, step_cost
from benchmarks.tables import print_table

REPEATS = 3
STEPS = (5_000, 50_000)
MEMORY_STEPS = (100_000, 1_000_000)
FLORIS_STEPS = 10
WALK_DEG = 1.0  # the standard deviation of one step


def main() -> None:
    columns = ["Farm", "Direction", "Steps", "FLORIS, ms a step", "Wakegrid, µs a step"]
    print_table([*columns, "Ratio"], _ratios())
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
                site = cases.site(farm)
            else:
                series = cases.series(folder / "wind.csv", cases.SPEED_MS, directions)
                site = cases.site(farm, series)
            times = [
                (floris_step_s(farm, directions), step_cost(site, steps).seconds)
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
        ]


def floris_step_s(farm: Path, directions: np.ndarray | None, steps: int = FLORIS_STEPS) -> float:
    model = FlorisModel(farm)
    model.run()
    offsets = np.random.default_rng(0).uniform(-25, 25, (steps, 1, model.n_turbines))
    start = time.perf_counter()
    for step, yaw in enumerate(offsets):
        if directions is None:
            model.set_operation(yaw_angles=yaw)
        else:
            model.set(wind_directions=[directions[step]], yaw_angles=yaw)
        model.run()
        model.get_turbine_powers()
    return (time.perf_counter() - start) / steps


def _footprint() -> Iterator[list[str]]:
    help_s = min(measure(WAKEGRID, "--help").seconds for _ in range(REPEATS))
    yield ["`wakegrid --help`", f"{help_s:.2f} s"]
    for steps in MEMORY_STEPS:
        with cases.scratch() as folder:
            cost = step_cost(cases.site(cases.rows16(folder)), steps)
        yield [f"Peak memory, rows16, {steps:,} steps", f"{cost.mebibytes:.0f} MiB"]
