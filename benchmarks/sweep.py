"""A sweep on one process and on two: the whole command, start-up and report included."""

import json

from benchmarks import cases
from benchmarks.commands import WAKEGRID, measure
from benchmarks.tables import print_table

LEARNERS, SEEDS = ("network_mql", "mql"), 4
SECONDS = 60  # of stepping in the sweep, which the first, short sweep sizes it for
PROBE_STEPS = 2000


def main() -> None:
    with cases.scratch() as folder:
        site = cases.site(cases.grid16(folder))

        def sweep(name: str, seeds: int, steps: int, jobs: int) -> float:
            words = ("--seeds", seeds, "--steps", steps, "--jobs", jobs, "--out", folder / name)
            learners = ",".join(LEARNERS)
            return measure(WAKEGRID, "compare", site, "--learners", learners, *words).seconds

        sweep("probe", 1, PROBE_STEPS, 1)  # it also fills numba's cache
        probe = json.loads((folder / "probe" / "summary.json").read_text(encoding="utf-8"))
        per_seed = sum(each["loop_seconds"]["mean"] for each in probe.values())
        steps = max(1000, int(round(PROBE_STEPS * SECONDS / SEEDS / per_seed, -3)))
        seconds = {jobs: sweep(f"jobs{jobs}", SEEDS, steps, jobs) for jobs in (1, 2)}
    trials = f"{len(LEARNERS) * SEEDS} × {steps:,} steps, 16 turbines"
    print_table(
        ["Processes", "Trials", "Seconds", "Speed-up"],
        (
            [str(jobs), trials, f"{each:.1f}", f"{seconds[1] / each:.2f}"]
            for jobs, each in seconds.items()
        ),
    )
