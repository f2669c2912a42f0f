"""What a day of 80 turbines at 1 s writes to the disk, with the default learner's memory full."""

import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from benchmarks import cases
from benchmarks.modbus_sites import PROBES
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.runtime import field, field_record
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.controller.store import checkpoint

DAY_S, TURBINES = 86_400, 80


def main() -> None:
    now, written, saves = [0.0], Counter(), Counter()
    replace = Path.replace

    def sleep(seconds: float) -> None:
        now[0] += seconds

    def counting(partial: Path, target: Path) -> Path:
        if partial.name.endswith(".partial"):
            name = "steps/" if target.suffix == ".parquet" else target.name
            written[name] += partial.stat().st_size
            saves[name] += 1
        return replace(partial, target)

    with cases.scratch() as folder, ExitStack() as patches:
        plant = {"kind": "noisy_turbines"}
        farm = cases.scattered(folder, TURBINES)
        site = cases.site(farm, plant=plant, learner=None, period_s=1, plugins=[PROBES])
        clock = SimpleNamespace(monotonic=lambda: now[0], sleep=sleep, time=time.time)
        for module, name, value in (
            (field, "Cadence", lambda each, _: Cadence(each, sleep, clock.monotonic)),
            (field, "time", clock),
            (field_record, "time", clock),
        ):
            patches.enter_context(patch.object(module, name, value))
        keys = {"write": True, "out": folder / "run", "resume": True}
        controller.run(site, steps=2, **keys)
        _fill_memory(folder / "run")
        patches.enter_context(patch.object(Path, "replace", counting))
        controller.run(site, steps=DAY_S, **keys)
    rows = (
        [name, f"{saves[name]:,}", f"{size / 1e6:,.0f}"] for name, size in written.most_common(4)
    )
    print_table(["File", "Writes a day", "MB a day"], rows)


def _fill_memory(run: Path) -> None:
    """With noise, which compresses worst."""
    state, rng = checkpoint.load(run), np.random.default_rng(0)
    critics = state["learner"]["critics"]
    for name in ("mean", "pair_base", "pair_links", "profiles"):
        critics[name] = 1e-3 * rng.random(critics[name].shape)
    for name in ("covariance", "pair_covariance"):
        noise = 1e-4 * rng.random(critics[name].shape)
        critics[name] += noise @ noise.swapaxes(1, 2)
    checkpoint.save(run, checkpoint.pack(state), compressed=True)
