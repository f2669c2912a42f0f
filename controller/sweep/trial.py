"""One run of a sweep. It records no steps, and returns only what the comparison shows."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from threadpoolctl import threadpool_limits

from wakegrid.controller.api import RunError, Setup
from wakegrid.controller.runtime.publish import gather
from wakegrid.controller.runtime.simulation import Simulation
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.site_file import load_site
from wakegrid.controller.store.files import plain
from wakegrid.controller.sweep.bundle import Names


@dataclass(frozen=True)
class Trial:
    label: str
    overrides: dict[str, Any]
    seed: int
    steps: int
    key: str  # names the result on disk; changes with anything that would change the result
    names: Names  # the files that it reads


def run_trial(site: Path, trial: Trial) -> dict[str, Any]:
    loaded = load_site(site, trial.overrides)
    setup = Setup(loaded.settings.period_s, trial.seed)
    # One BLAS thread: trials fill the cores, and sums keep one order on any number of them.
    with threadpool_limits(1), closing(assemble(loaded, setup)) as parts:
        simulation = Simulation(parts, None)
        simulation.run(trial.steps, Event(), lambda _: None)
        if failure := simulation.loop.failure:
            raise RunError(f"{trial.label}, seed {trial.seed}: {type(failure).__name__}: {failure}")
        results = gather(simulation)
    chart = results.charts[0].model_dump() if results.charts else None
    shown = {"figures": results.figures, "compared": parts.task_hooks.compared, "chart": chart}
    return plain({"label": trial.label} | shown)
