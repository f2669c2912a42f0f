"""Keeps an observer from changing or stalling control."""

import json
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

from wakegrid.controller.api import Observer, Results, Setup, Step
from wakegrid.controller.site.resolved_hooks import PartHooks
from wakegrid.controller.store.files import plain

BACKLOG_STEPS = 64
CLOSE_WAIT_S = 2.0
REPORT_WAIT_S = 60.0  # in real time, once control has ended


class IsolatedObserver:
    """Hands over copies, and drops an observer that raises.

    In real time the observer runs on its own thread and misses steps when it falls behind. A
    simulation has no deadline, so there it sees every step.
    """

    def __init__(self, kind: str, observer: Observer, setup: Setup) -> None:
        self._kind, self._observer, self._log = kind, observer, setup.log
        self._submit, self._hooks = setup.submit, PartHooks(observer)
        self._failed = False
        self._missed = 0
        self._queue: Queue[Step | None] = Queue(BACKLOG_STEPS)
        self._thread = Thread(target=self._drain, daemon=True) if setup.real_time else None
        if self._thread:
            self._thread.start()

    def on_step(self, step: Step) -> None:
        if self._failed:
            return
        snapshot = step.copy()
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
        self._safely(lambda: self._observer.on_step(step), step=step.index)

    def _safely(self, work: Callable[[], None], **details: int) -> None:
        try:
            work()
        except Exception, SystemExit:
            self._failed = True
            self._log.exception("observer_dropped", observer=self._kind, **details)

    def report(self, results: Results, within_s: float = REPORT_WAIT_S) -> None:
        """Only a whole report, and one that JSON can hold, reaches `results`."""
        draft = results.model_copy(deep=True)

        def work() -> None:
            self._hooks.report(draft)
            Results.model_validate_json(json.dumps(plain(draft.model_dump())))

        if not self._failed:
            if not wait([self._submit(lambda: self._safely(work))], within_s).done:
                results.notes.append(f"The observer {self._kind} was too slow to report.")
            elif not self._failed:
                for name, value in draft:
                    setattr(results, name, value)
        if self._failed:
            results.notes.append(f"The observer {self._kind} failed; events.jsonl has its error.")
        if self._missed:
            results.notes.append(
                f"The observer {self._kind} was too slow for {self._missed} steps."
            )

    def close(self) -> None:
        if self._thread:
            with suppress(Full):
                self._queue.put(None, timeout=CLOSE_WAIT_S)
                self._thread.join(CLOSE_WAIT_S)
        self._safely(self._hooks.close)
