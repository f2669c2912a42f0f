"""Keeps an observer from changing or stalling control."""

import copy
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

from wakegrid.controller.protocols import Observer, Reporting
from wakegrid.controller.reporting.results import Results
from wakegrid.controller.setup import Setup
from wakegrid.controller.step import Step

BACKLOG_STEPS = 64
CLOSE_WAIT_S = 2.0


class Shielded:
    """Hands over copies, and drops an observer that raises.

    In real time the observer runs on its own thread and misses steps when it falls behind. A
    simulation has no deadline, so there it sees every step.
    """

    def __init__(self, kind: str, observer: Observer, setup: Setup) -> None:
        self._kind, self._observer, self._log = kind, observer, setup.log
        self._failed = False
        self._missed = 0
        self._queue: Queue[Step | None] = Queue(BACKLOG_STEPS)
        self._thread = Thread(target=self._drain, daemon=True) if setup.real_time else None
        if self._thread:
            self._thread.start()

    def on_step(self, step: Step) -> None:
        if self._failed:
            return
        snapshot = copy.copy(step)
        for name in ("readings", "previous", "applied", "command", "response", "reasons"):
            setattr(snapshot, name, getattr(step, name).copy())
        if self._thread is None:
            self._deliver(snapshot)
        elif self._queue.full():
            self._missed += 1
        else:
            self._queue.put(snapshot)

    def _drain(self) -> None:
        while (step := self._queue.get()) is not None and not self._failed:
            self._deliver(step)

    def _deliver(self, step: Step) -> None:
        try:
            self._observer.on_step(step)
        except Exception:
            self._failed = True
            self._log.exception("observer_dropped", observer=self._kind, step=step.index)

    def report(self, results: Results) -> None:
        if self._failed:
            results.notes.append(f"The observer {self._kind} failed; events.jsonl has its error.")
        elif isinstance(self._observer, Reporting):
            self._observer.report(results)
        if self._missed:
            results.notes.append(
                f"The observer {self._kind} was too slow for {self._missed} steps."
            )

    def close(self) -> None:
        if self._thread:
            with suppress(Full):
                self._queue.put(None, timeout=CLOSE_WAIT_S)
                self._thread.join(CLOSE_WAIT_S)
        if hasattr(self._observer, "close"):
            self._observer.close()
