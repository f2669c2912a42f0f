"""Every command and its Python call, on sizes that nothing was tuned to, one size at a time."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import cases, grids
from benchmarks.commands import WAKEGRID, measure
from benchmarks.microgrid_speed import pandapower_step_s
from benchmarks.speed import floris_step_s
from benchmarks.tables import print_table
from wakegrid import controller

STEPS, TURBINES, GENERATORS, LENGTHS = 1000, (3, 48, 500), (6, 150, 3000), (1000, 10**5, 10**7)
Row = list[str]


def main() -> None:
    columns = ["Input", "Command", "Seconds", "MiB", "Python call, s", "Step, µs", "Peer's step"]
    print_table(columns, _rows())


def _rows() -> Iterator[Row]:
    for sizes, rows in (((0,), _starts), (TURBINES, _farm), (GENERATORS, _grid), (LENGTHS, _long)):
        for size in sizes:
            with cases.scratch() as folder:
                yield from rows(folder, size)


def _row(label: str, name: str, words: list, call: Callable | None, peer_s: float = 0) -> Row:
    """The command is a new process. The call is made in this one, whose imports are done."""
    cost, start, step, peer = measure(WAKEGRID, *words), time.perf_counter(), "", ""
    done = call and call()
    seconds = f"{time.perf_counter() - start:.2f}" if call else ""
    if "loop_seconds" in (summary := getattr(done, "summary", {})):
        step_s = summary["loop_seconds"] / summary["steps"]
        step = f"{step_s * 1e6:,.0f}"
        peer = f"{peer_s * 1e3:,.1f} ms, {peer_s / step_s:,.0f}×" if peer_s else ""
    return [label, name, f"{cost.seconds:.1f}", f"{cost.mebibytes:.0f}", seconds, step, peer]


def _run(label: str, name: str, site: Path, out: str, steps: int, peer_s: float = 0) -> Row:
    first, second = site.with_name(out), site.with_name(f"{out}_call")
    words = ["run", site, "--steps", steps, "--out", first]
    return _row(label, name, words, lambda: controller.run(site, steps=steps, out=second), peer_s)


def _stored(label: str, run: Path, *, table: bool = True) -> Iterator[Row]:
    yield _row(label, "report", ["report", run], lambda: controller.report(run))
    if table:
        words = ["export", run, "--table", run / "a.csv"]
        yield _row(label, "export", words, lambda: controller.export(run, run / "b.csv"))


def _starts(folder: Path, _: int) -> Iterator[Row]:
    yield _row("", "--help", ["--help"], None)
    yield _row("", "init", ["init", folder / "a"], lambda: controller.init("wind", folder / "b"))
    words = ["plugins", "new", folder / "one"]
    yield _row("", "plugins new", words, lambda: controller.new_plugin(folder / "two"))
    for kind in ("wind", "microgrid"):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / kind)):
            for start in ("Cold", "Warm"):
                words = ["demo", kind, "--steps", STEPS, "--out", folder / f"{kind}{start}"]
                yield _row(f"{start} start", f"demo {kind}", words, None)
    controller.plugins()
    controller.demo(steps=10, out=folder / "imports")
    yield _row("", "plugins", ["plugins"], controller.plugins)
    yield _row("", "schema", ["schema"], controller.schema)


def _farm(folder: Path, count: int) -> Iterator[Row]:
    label, farm = f"{count} turbines", cases.scattered(folder, count)
    site = cases.site(farm, 263.0)
    yield _row(label, "check", ["check", site], lambda: controller.check(site))
    yield _run(label, "run, network_mql", site, "q", STEPS, floris_step_s(farm, None, steps=2))
    yield from _stored(label, folder / "q")
    words = ["compare", site, "--seeds", 2, "--steps", STEPS, "--out", folder / "c"]
    if count < max(TURBINES):
        yield _row(
            label,
            "compare, 2 seeds",
            words,
            lambda: controller.compare(site, seeds=2, steps=STEPS, out=folder / "d"),
        )
        history = _history(folder, farm)
        words = ["calibrate", site, history, "--out", folder / "e"]
        yield _row(
            label,
            "calibrate, a week",
            words,
            lambda: controller.calibrate(site, history, out=folder / "f"),
        )
    words = ["run", cases.site(farm, 263.0, learner=None), "--steps", STEPS, "--out", folder / "t"]
    yield _row(label, "run, default learner", words, None)


def _history(folder: Path, farm: Path) -> Path:
    directions = np.random.default_rng(1).normal(0, 8, STEPS).cumsum() % 360
    wind = cases.series(folder / "week.csv", 8.0, directions, period_s=600)
    site = cases.site(farm, wind, learner={"kind": "hold"}, period_s=600)
    steps = pd.read_parquet(controller.run(site, out=folder / "week").folder / "steps")
    steps.to_csv(folder / "scada.csv", index=False)
    return folder / "scada.csv"


def _grid(folder: Path, count: int) -> Iterator[Row]:
    label, site = f"{count:,} DGs", grids.random_island(folder, count)
    yield _row(label, "check", ["check", site], lambda: controller.check(site))
    yield _run(label, "run", site, "run", STEPS, pandapower_step_s(count))
    yield from _stored(label, folder / "run", table=False)


def _long(folder: Path, steps: int) -> Iterator[Row]:
    """Three turbines. The longest runs only as a command."""
    label, site, run = (
        f"{steps:,} steps",
        cases.site(cases.scattered(folder, 3), 263.0),
        folder / "run",
    )
    words = ["run", site, "--out", run, "--steps"]
    yield _row(label, "run", [*words, steps], None)
    more = partial(controller.run, site, steps=steps + 20, out=run, resume=True)
    yield _row(label, "run --resume, 10 more", [*words, steps + 10, "--resume"], more)
    yield from _stored(label, run)
