"""`calibrate`: what an advisor learns from a site's history, saved as a run to start from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError, Results, Setup, Step, hooks, protocols
from wakegrid.controller.commands.run import Run
from wakegrid.controller.runtime.publish import publish
from wakegrid.controller.site.assembly import build, build_guards, guard_policy, with_task
from wakegrid.controller.site.resolved_hooks import LearnerHooks, PartHooks, TaskHooks
from wakegrid.controller.site.site_file import Site, load_site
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
        if able := [part for part in loaded.advisors if part.hooks.calibrates]:
            break
    else:
        raise InputError(
            f"{loaded.task.where}: the task {loaded.task.kind} has nothing to calibrate"
        )
    setup = with_task(loaded, Setup(loaded.settings.period_s))
    setup = replace(setup, learner=build(loaded.learner, setup, protocols.Learner))
    task, learner = TaskHooks(setup.task), LearnerHooks(setup.learner)
    advisor = build(able[0], setup, hooks.Calibrate)
    if not learner.adopt or learner.stateful is None:
        raise InputError(f"{loaded.learner.where}: {loaded.learner.kind} can keep no calibration")
    learner.adopt(advisor.calibrate(Path(scada)).prior)
    results = Results(title=f"{loaded.document.path.stem}: calibrated from {Path(scada).name}")
    for part in (learner, PartHooks(advisor)):
        part.report(results)
    results.figures = plain(results.figures)
    manifest = {
        "agents": list(setup.agents),
        "identity": {"learner.kind": loaded.learner.kind, "the command": "calibrate"},
        "fingerprint": fingerprint(loaded.task.kind, setup.agents, task),
    }
    table = _guarded_table(loaded, setup, task)
    path = Path(out) if out else fresh_path("calibration")
    folder = RunFolder.create(path, loaded.resolved(), manifest)
    checkpoint.save(path, checkpoint.pack({"learner": learner.stateful.state()}))
    publish(folder, results, table)
    return Run(path, results, interrupted=False)


def _guarded_table(site: Site, setup: Setup, task: TaskHooks) -> hooks.Policy | None:
    """The learner's table within the guards' caps, as a run would export it."""
    guards = build_guards(site, setup)
    try:
        step = Step(setup.agents, [signal.name for signal in setup.task.signals])
        cut, table = guard_policy(guards, step, setup), task.policy_table(setup.learner)
        return cut(table) if cut and table else table
    finally:
        for guard in guards.values():
            PartHooks(guard).close()
