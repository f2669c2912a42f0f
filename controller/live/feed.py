"""The loop's side of the live page: takes a snapshot between two steps, now and then."""

import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from wakegrid.controller.api.results import Results
from wakegrid.controller.live.server_process import ServerProcess
from wakegrid.controller.live.snapshot import Outline, Snapshot
from wakegrid.controller.runtime.publish import title
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.store.files import plain

EVERY_S, AT_LEAST_EVERY_S = 0.9, 5.0  # under a second, to catch every cycle at 1 Hz
SHARE = 0.003  # of the loop's time; dearer snapshots come less often
STALL_PERIODS = 3
STALL_S = 30.0  # the least patience with a loop that has no cadence
START_S = 120.0  # the first step may have to compile


class Feed:
    def __init__(self, server: ServerProcess, driver: Any, steps: int | None) -> None:
        self._server, self._driver, self._loop, self._steps = server, driver, driver.loop, steps
        self._parts: Parts = driver.loop.parts
        named = self._parts.named()
        watched = {"plant": None, "task": None, "figures": getattr(named["task"], "figures", None)}
        self._glances = {
            name: partial(part.glance, self._loop.step)
            for name, part in (watched | named).items()
            if part is not None and hasattr(part, "glance")
        }
        self._toggle: Any = named.get("advisor.toggle")
        self._uplift, self._uplift_due = Results(), 0.0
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
        loop, step, period_s = self._loop, self._loop.step, self._parts.wall_period_s
        (then, before), self._last = self._last, (now, step.index)
        cadence: dict[str, float] = getattr(self._driver, "status", dict)()
        patience_s = AT_LEAST_EVERY_S + STALL_PERIODS * period_s if period_s else STALL_S
        if self._due and step.index > before:  # the first step has no period before it
            cadence["steps_per_s"] = rate = (step.index - before) / max(now - then, 1e-9)
            patience_s = patience_s if period_s else max(patience_s, STALL_PERIODS / rate)
        return Snapshot(
            taken_s=now,
            patience_s=patience_s + START_S * (phase == "starting"),
            phase=phase,
            failure=loop.failure and f"{type(loop.failure).__name__}: {loop.failure}",
            step=step.index,
            steps=self._steps,
            cadence=cadence,
            readings=step.readings[loop.rows],
            command=step.command,
            applied=step.applied | np.isnan(getattr(loop, "wire", 0.0)),  # or none was due
            response=step.response,
            reasons={agent: str(why) for agent, why in step.reasons.items()},
            faults={int(agent): str(why) for agent, why in _faults(self._parts).items()},
            trips={str(why): count for why, count in loop.interlock.trips().items()},
            results=self._results(phase).model_dump_json(),
        )

    def _results(self, phase: str) -> Results:
        results = Results()
        if self._loop.failure:  # a part that failed may be in any state
            return results
        if self._toggle and "advisor.toggle" not in self._glances:
            self._review()
        if phase != "starting":
            for name, glance in list(self._glances.items()):
                if not self._safely(name, glance, results):
                    del self._glances[name]
        results.headlines += self._uplift.headlines
        results.figures = plain(results.figures | self._uplift.figures)
        return results

    def _review(self) -> None:
        """The uplift is dear. On a cadence, it is taken at the start and from the hourly report."""
        began, step = time.monotonic(), self._loop.step.index
        found = getattr(self._driver, "published", None)
        if found:
            step = found.figures["steps"]
        elif began >= self._uplift_due:
            worked = self._safely("advisor.toggle", self._toggle.report, found := Results())
            again = worked and not self._parts.wall_period_s
            wait_s = min((time.monotonic() - began) / SHARE, 300) if again else np.inf
            self._uplift_due = began + wait_s
        else:
            return
        self._uplift = Results(
            headlines=[f"At step {step:,}: {each}" for each in found.headlines if "toggle" in each],
            figures={name: value for name, value in found.figures.items() if "uplift" in name},
        )

    def _safely(self, name: str, add: Callable[[Results], None], results: Results) -> bool:
        try:
            add(results)
        except Exception:
            self._parts.setup.log.exception("glance_dropped", part=name)
            return False
        return True


def _faults(parts: Parts) -> dict[int, str]:
    return dict(getattr(parts.plant, "faults", {}))


def _outline(parts: Parts) -> Outline:
    task: Any = parts.task
    setup, positions = parts.setup, None
    with suppress(Exception):  # a task need not have any
        positions = np.array(task.positions(), dtype=float).reshape(2, len(task.agents)).tolist()
    required = {signal.name for signal in task.signals if not signal.optional}
    return Outline(
        title=title(parts.site),
        agents=list(map(str, task.agents)),
        signals=list(map(str, parts.plant.signals)),
        required=[name in required for name in parts.plant.signals],
        command=str(parts.command.name),
        controlled=setup.own,
        writing=parts.plant.simulated or setup.write,
        wall_period_s=parts.wall_period_s,
        positions=positions,
    )
