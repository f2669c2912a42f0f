"""The loop's side of the live page: takes a snapshot between two steps, now and then."""

import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from wakegrid.controller.api import Results
from wakegrid.controller.live.server_process import ServerProcess
from wakegrid.controller.live.snapshot import Outline, Snapshot
from wakegrid.controller.runtime.driver import Driver
from wakegrid.controller.runtime.publish import title
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.store.files import plain

EVERY_S, AT_LEAST_EVERY_S = 0.9, 5.0  # under a second, to catch every cycle at 1 Hz
SHARE = 0.003  # of the loop's time; slower snapshots come less often
AT_LEAST_REVIEW_S = 300.0
STALL_PERIODS = 3
STALL_S = 30.0  # the least patience with a loop that has no cadence
START_S = 120.0  # the first step may have to compile


class Feed:
    def __init__(self, server: ServerProcess, driver: Driver, steps: int | None) -> None:
        self._server, self._driver, self._loop, self._steps = server, driver, driver.loop, steps
        self._parts, hooks = driver.loop.parts, driver.loop.parts.hooks
        self._glances: dict[str, Callable[[Results], None]] = {
            name: partial(hooks[name].glance, self._loop.step) for name in ("plant", *hooks)
        }
        self._reviews = {name: each.review for name, each in hooks.items() if each.review}
        self._reviewed, self._review_due, self._reports = Results(), 0.0, driver.reports
        self._last = time.monotonic(), self._loop.step.index
        self._due, self._failed = 0.0, False
        server.start(pickle.dumps(_outline(self._parts)))
        self._send("starting")

    def tick(self) -> None:
        if time.monotonic() >= self._due or (self._loop.failure and not self._failed):
            self._send("running")

    def finish(self) -> None:
        self._send("finished")

    def _send(self, phase: str) -> None:
        began, self._failed = time.monotonic(), bool(self._loop.failure)
        try:
            self._server.offer(pickle.dumps(self._snapshot(phase, began)))
        except Exception:
            self._parts.setup.log.exception("snapshot_failed")
            self._due = began + 60
            return
        if phase == "running":
            cost_s = time.monotonic() - began
            wait_s = cost_s / SHARE if self._loop.step.index > 1 else 0
            self._due = began + min(max(EVERY_S, wait_s), AT_LEAST_EVERY_S)

    def _snapshot(self, phase: str, now: float) -> Snapshot:
        loop, step, plant = self._loop, self._loop.step, self._parts.plant_hooks
        period_s = plant.wall_period_s
        (then, before), self._last = self._last, (now, step.index)
        cadence = self._driver.timing()
        patience_s = AT_LEAST_EVERY_S + STALL_PERIODS * period_s if period_s else STALL_S
        if self._due and step.index > before:  # the first step has no period before it
            cadence["steps_per_s"] = rate = (step.index - before) / max(now - then, 1e-9)
            patience_s = patience_s if period_s else max(patience_s, STALL_PERIODS / rate)
        return Snapshot(
            taken_s=now,
            patience_s=patience_s + START_S * (phase == "starting"),
            phase=phase,
            failure=f"{type(loop.failure).__name__}: {loop.failure}" if loop.failure else None,
            step=step.index,
            steps=self._steps,
            cadence=cadence,
            readings=step.readings[loop.rows],
            command=step.command,
            applied=loop.confirmed(),
            response=step.response,
            reasons={agent: str(why) for agent, why in step.reasons.items()},
            faults={int(agent): str(why) for agent, why in plant.faults().items()},
            trips={str(why): count for why, count in loop.interlock.trips().items()},
            results=self._results(phase).model_dump_json(),
        )

    def _results(self, phase: str) -> Results:
        results = Results()
        if self._loop.failure:  # a part that failed may be in any state
            return results
        self._review()
        if phase != "starting":
            self._collect(self._glances, results)
        results.headlines += self._reviewed.headlines
        results.figures = plain(results.figures | self._reviewed.figures)
        return results

    def _review(self) -> None:
        """Reviews are slow. On a cadence, they are made at the start and after each report."""
        began, reports = time.monotonic(), self._driver.reports
        if began < self._review_due and reports == self._reports:
            return
        self._collect(self._reviews, found := Results())
        found.headlines = [f"At step {self._loop.step.index:,}: {each}" for each in found.headlines]
        wait_s = min((time.monotonic() - began) / SHARE, AT_LEAST_REVIEW_S)
        self._review_due = np.inf if self._parts.setup.real_time else began + wait_s
        self._reviewed, self._reports = found, reports

    def _collect(self, sources: dict[str, Callable[[Results], None]], results: Results) -> None:
        """A part that raises is not asked again."""
        for name, add in list(sources.items()):
            try:
                add(results)
            except Exception:
                self._parts.setup.log.exception("glance_dropped", part=name)
                del sources[name]


def _outline(parts: Parts) -> Outline:
    task, setup, positions = parts.task, parts.setup, None
    with suppress(Exception):  # the page can do without a map
        if found := parts.task_hooks.positions:
            positions = np.array(found(), dtype=float).reshape(2, len(task.agents)).tolist()
    required = {signal.name for signal in task.signals if not signal.optional}
    return Outline(
        title=title(parts.site),
        agents=list(map(str, task.agents)),
        signals=list(map(str, parts.plant.signals)),
        required=[name in required for name in parts.plant.signals],
        command=str(parts.command.name),
        controlled=setup.own,
        writing=parts.plant.simulated or setup.write,
        wall_period_s=parts.plant_hooks.wall_period_s,
        positions=positions,
    )
