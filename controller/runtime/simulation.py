"""Drives the loop against a simulator, as fast as it goes."""

import time
from collections.abc import Callable
from threading import Event

from wakegrid.controller.runtime.driver import Driver
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.folder import RunFolder
from wakegrid.controller.store.recorder import Recorder

DEFAULT_STEPS = 5000
STEPS_AFTER_FAILURE = 100  # time for the safe law to take hold
LOOK_UP_S = 0.1  # between looks at the clock, the progress bar and the stop flag
CHECKPOINT_S = 2.0
CHECKPOINT_SHARE = 0.03  # of the run's time, at most, once checkpoints grow large
SLOW_CHECKPOINT_S = 20.0  # a slow plant does not wait for its block to fill


class Simulation(Driver):
    def __init__(self, parts: Parts, folder: RunFolder | None) -> None:
        self._folder = folder
        steps, every = folder.steps if folder else None, parts.site.settings.record.every
        self._recorder = Recorder(parts.columns, steps, parts.tally, every=every)
        self.loop = Loop(parts, self._recorder.add)

    def resume(self) -> None:
        assert self._folder
        if state := checkpoint.load(self._folder.path):
            self.loop.restore(state)
            self.loop_seconds = state["loop_seconds"]
        self._recorder.rewind(self.loop.step.index)

    def run(self, steps: int | None, stop: Event, progress: Callable[[int], None]) -> None:
        try:
            self._run(steps, stop, progress)
        finally:
            self._recorder.sync()  # after a failure too, nothing is written once the lock is gone

    def _run(self, steps: int | None, stop: Event, progress: Callable[[int], None]) -> None:
        step, cycle, recorder = self.loop.step, self.loop.cycle, self._recorder
        saved = now = time.perf_counter()
        origin = now - self.loop_seconds
        stride, interval = 1, CHECKPOINT_S
        steps = steps or DEFAULT_STEPS
        while step.index < steps and not stop.is_set():
            if self.loop.failure:
                steps = min(steps, step.index + STEPS_AFTER_FAILURE)
            for _ in range(min(stride, steps - step.index, recorder.capacity - recorder.count)):
                cycle()
            before, now = now, time.perf_counter()
            stride = stride * 2 if now - before < LOOK_UP_S / 2 else max(1, stride // 2)
            stride = min(stride, recorder.capacity)
            if recorder.count == recorder.capacity or now - saved > interval + SLOW_CHECKPOINT_S:
                recorder.flush()
                if now - saved > interval:
                    recorder.sync()
                    now = time.perf_counter()
                    self._save(now - origin)
                    saved = time.perf_counter()
                    interval = max(CHECKPOINT_S, (saved - now) / CHECKPOINT_SHARE)
            progress(step.index)
        recorder.flush()
        recorder.sync()
        self._save(time.perf_counter() - origin)

    def _save(self, loop_seconds: float) -> None:
        self.loop_seconds = loop_seconds
        if self._folder and not self.loop.failure:
            state = self.loop.state() | {"loop_seconds": loop_seconds}
            checkpoint.save(self._folder.path, checkpoint.pack(state), durable=True)
