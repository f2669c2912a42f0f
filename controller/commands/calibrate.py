"""`calibrate`: what an advisor learns from a site's history, saved as a run to start from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wakegrid.controller.api import protocols
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.commands.run import Run
from wakegrid.controller.errors import InputError
from wakegrid.controller.reporting.page import write_report
from wakegrid.controller.runtime.publish import store
from wakegrid.controller.site.assembly import build
from wakegrid.controller.site.site_file import load_site
from wakegrid.controller.site.transfer import fingerprint
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import plain
from wakegrid.controller.store.folder import RunFolder, fresh_path, refuse_existing


def calibrate(
    site: str | Path,
    scada: str | Path,
    *,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Uses the task's default learner if the site's has nothing to calibrate. Builds no plant."""
    if out is not None:
        refuse_existing(Path(out))
    for more in ({}, {"learner": None}):
        loaded = load_site(site, {**(overrides or {}), **more})
        if able := [part for part in loaded.advisors if hasattr(part.factory, "calibrate")]:
            break
    else:
        raise InputError(
            f"{loaded.task.where}: the task {loaded.task.kind} has nothing to calibrate"
        )
    setup = Setup(loaded.settings.period_s, registry=loaded.registry)
    task = build(loaded.task, setup, protocols.Task)
    learner = build(loaded.learner, replace(setup, task=task), protocols.Learner)
    advisor = build(able[0], replace(setup, task=task, learner=learner), protocols.Advisor)
    learner.adopt(advisor.calibrate(Path(scada)).prior)
    results = Results(title=f"{loaded.document.path.stem}: calibrated from {Path(scada).name}")
    advisor.report(results)
    results.figures = plain(results.figures)
    manifest = {
        "agents": list(task.agents),
        "identity": {"learner.kind": loaded.learner.kind, "the command": "calibrate"},
        "fingerprint": fingerprint(loaded.task.kind, task),
    }
    path = Path(out) if out else fresh_path("calibration")
    folder = RunFolder.create(path, loaded.resolved(), manifest)
    checkpoint.save(path, checkpoint.pack({"learner": learner.state()}))
    store(folder, results, task.policy_table(learner))
    write_report(folder, results)
    return Run(path, results, interrupted=False)
