"""The record of a field run: journal first, Parquet and checkpoints later, all off the loop."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np
import pyarrow.parquet as pq

from wakegrid.controller.arrays import Floats2, State
from wakegrid.controller.assembly import Parts
from wakegrid.controller.errors import RunError
from wakegrid.controller.step import Step
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.folder import RunFolder
from wakegrid.controller.store.journal import Journal
from wakegrid.controller.store.recorder import Recorder

MAX_BACKLOG = 1000  # writes that wait for the disk, before the run gives up


class FieldRecord:
    def __init__(self, parts: Parts, folder: RunFolder) -> None:
        count, setup = len(parts.task.agents), parts.setup
        self._folder, self._durable = folder, setup.real_time
        self._own = np.ones(count, dtype=np.bool_) if setup.only is None else setup.only
        self._sent = self._own & setup.write
        self.recorder = Recorder(parts, folder.steps, self.later)
        self._journal = Journal(folder.journal, len(parts.plant.signals), count)
        self._entry = np.zeros((), self._journal.record)
        self._appender, self._saver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._appends: deque[Future[None]] = deque()
        self._saves: deque[Future[None]] = deque()

    def add(
        self, step: Step, readings: Floats2, within_s: float | None, *, again: bool = False
    ) -> bool:
        """Journal a step, or replace the last. False if that did not reach the disk in time."""
        self.recorder.count -= again
        commands = np.where(self._own, step.command, np.nan)
        self.recorder.put(step.time_s, readings, commands, self._sent)
        self._entry[()] = (step.index, step.time_s, readings, commands, self._sent)
        arguments = (self.recorder.first, self._entry.tobytes())
        appended = self._appender.submit(self._journal.append, *arguments, durable=self._durable)
        self._appends.append(appended)
        return bool(wait([appended], within_s).done) and not appended.exception()

    def later(self, work: Callable[[], None]) -> None:
        self._saves.append(self._saver.submit(work))

    def check(self) -> None:
        """Raise if the disk has failed, or has fallen too far behind."""
        for queue in (self._appends, self._saves):
            while queue and queue[0].done():
                if error := queue.popleft().exception():
                    raise RunError(f"cannot write to {self._folder.path}: {error}") from error
            if len(queue) > MAX_BACKLOG:
                raise RunError(f"the disk under {self._folder.path} has stopped responding")

    def save(self, state: State) -> None:
        folded, earlier = self.recorder.first, list(self._saves)
        arrays = checkpoint.pack(state | {"folded": folded})

        def write() -> None:
            for save in earlier:
                save.result()  # the journal stays if a Parquet file failed
            checkpoint.save(self._folder.path, arrays, durable=True)
            self._journal.drop_before(folded)

        self.later(write)

    def recover(self, state: State) -> tuple[int, float]:
        """Fold what a killed run left in its journal. Returns the next step, and the last time."""
        for first, records in self._journal.segments():
            if not len(records):
                self._journal.drop(first)
            self.recorder.first = first
            for record in records:
                self.recorder.put(
                    record["time_s"], record["readings"], record["commands"], record["sent"]
                )
            self.recorder.flush(tally=first >= state.get("folded", 0))
        self.drain()
        step, time_s = state.get("step", 0), state.get("time_s", 0.0)
        for part in sorted(self._folder.steps.glob("part-*.parquet"))[-1:]:
            last = pq.read_table(part, columns=["step", "time_s"])
            step, time_s = max(step, last["step"][-1].as_py() + 1), last["time_s"][-1].as_py()
        self.recorder.first = step
        return step, time_s

    def drain(self) -> None:
        wait([*self._appends, *self._saves])
        self.check()

    def close(self) -> None:
        self._appender.shutdown()
        self._saver.shutdown()
        with suppress(OSError):  # already reported by `check`
            self._journal.close()
