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

DAY_S, TURBINES, SAMPLES = 86_400, 80, 120 * 144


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
    state["advisor.twin"]["reviewed"] = SAMPLES
    state["advisor.twin"]["log"] |= {
        "readings": rng.random((SAMPLES, 4, TURBINES), np.float32),
        "numbers": np.arange(SAMPLES),
        "count": SAMPLES,
    }
    for name in ("evidence", "offsets_deg", "levels", "corrections"):
        state["learner"][name] = rng.random(state["learner"][name].shape)
    checkpoint.save(run, checkpoint.pack(state), compressed=True)
