"""Gathers a run's results from its parts, and writes them to the run folder."""

from collections import Counter
from typing import Any

import numpy as np

from wakegrid.controller.api.protocols import Reporting
from wakegrid.controller.api.results import Grid, Results
from wakegrid.controller.reporting.page import write_report
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.observers import REPORT_WAIT_S, Shielded
from wakegrid.controller.site.site_file import Site
from wakegrid.controller.store.files import plain, replacing, write_json
from wakegrid.controller.store.folder import RunFolder


def title(site: Site) -> str:
    return f"{site.document.path.stem}: {site.learner.kind} on {site.plant.kind}"


def gather(
    loop: Loop, loop_seconds: float, driver: object = None, observers_s: float = REPORT_WAIT_S
) -> Results:
    """In real time, the observers have `observers_s` between them."""
    parts, site = loop.parts, loop.parts.site
    results = Results(title=title(site))
    clamped = dict(zip(("not_a_number", "range", "rate"), loop.limits.clamped, strict=True))
    results.figures |= {
        "steps": loop.step.index,
        "agents": len(parts.task.agents),
        "loop_seconds": loop_seconds,
        "seed": parts.setup.seed,
        "task": site.task.kind,
        "plant": site.plant.kind,
        "learner": site.learner.kind,
        "commands_clamped": clamped,
        "guard_trips": loop.interlock.trips(),
    }
    for part in (*parts.named().values(), parts.converter, driver):
        if isinstance(part, Reporting) and loop.step.index:
            part.report(results)
    for observer in parts.observers:
        if isinstance(observer, Shielded) and loop.step.index:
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


def publish(folder: RunFolder, parts: Parts, results: Results) -> None:
    store(folder, results, policy_table(parts))
    write_report(folder, results)


def policy_table(parts: Parts) -> Any:
    return parts.task.policy_table(parts.learner) if hasattr(parts.task, "policy_table") else None


def store(folder: RunFolder, results: Results, table: Any) -> None:
    write_json(folder.summary, results.figures)
    if table:
        with replacing(folder.policy) as file:
            np.savez_compressed(file, columns=np.array(table[0]), values=table[1])
    write_json(folder.results, results.model_dump(), indent=None)
