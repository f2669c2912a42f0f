"""Gathers a run's results from its parts, and writes them to the run folder."""

from collections import Counter

import numpy as np

from wakegrid.controller.api import Grid, Results
from wakegrid.controller.api.hooks import Policy
from wakegrid.controller.reporting.page import write_report
from wakegrid.controller.runtime.driver import Driver
from wakegrid.controller.runtime.limits import CAUSES
from wakegrid.controller.site.observers import REPORT_WAIT_S
from wakegrid.controller.site.resolved_hooks import PartHooks
from wakegrid.controller.site.site_file import Site
from wakegrid.controller.store.files import plain, replacing, write_json
from wakegrid.controller.store.folder import RunFolder


def title(site: Site) -> str:
    return f"{site.document.path.stem}: {site.learner.kind} on {site.plant.kind}"


def gather(driver: Driver, observers_s: float = REPORT_WAIT_S) -> Results:
    """In real time, the observers have `observers_s` between them."""
    loop, parts, site = driver.loop, driver.loop.parts, driver.loop.parts.site
    results = Results(title=title(site), notes=site.notes())
    results.figures |= {
        "steps": loop.step.index,
        "agents": len(parts.task.agents),
        "loop_seconds": driver.loop_seconds,
        "seed": parts.setup.seed,
        "task": site.task.kind,
        "plant": site.plant.kind,
        "learner": site.learner.kind,
        "commands_clamped": dict(zip(CAUSES, loop.limits.clamped, strict=True)),
        "guard_trips": loop.interlock.trips(),
    }
    if loop.step.index:
        for hooks in (*parts.hooks.values(), PartHooks(parts.converter)):
            hooks.report(results)
        driver.report(results)
        for observer in parts.observers:
            observer.report(results, observers_s / len(parts.observers))
    if trips := loop.interlock.trips():
        rows = [[reason, f"{count:,}"] for reason, count in trips.items()]
        results.tables.append(Grid(title="Guards", columns=["Reason", "Agents tripped"], rows=rows))
        commonest = "; ".join(f"{why} ({count:,})" for why, count in Counter(trips).most_common())
        results.notes.append(f"Guards tripped: {commonest}.")
    for reason, count in Counter(loop.step.reasons.values()).most_common(3):
        results.notes.append(f"At the last step, {count} under a guard: {reason}.")
    results.figures = plain(results.figures)
    return results


def publish(folder: RunFolder, results: Results, table: Policy | None) -> None:
    store(folder, results, table)
    write_report(folder, results)


def store(folder: RunFolder, results: Results, table: Policy | None) -> None:
    write_json(folder.summary, results.figures)
    if table:
        columns, rows = table
        with replacing(folder.policy) as file:
            np.savez_compressed(file, columns=np.array(columns), values=rows)
    write_json(folder.results, results.model_dump(), indent=None)
