"""The record of a field run: journal first, Parquet and checkpoints later, all off the loop."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
import pyarrow.parquet as pq

from wakegrid.controller.arrays import Floats2, State
from wakegrid.controller.assembly import Parts
from wakegrid.controller.errors import RunError
from wakegrid.controller.step import Step
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.folder import RunFolder
from wakegrid.controller.store.journal import Journal, sync_folder
from wakegrid.controller.store.recorder import Recorder

MAX_BACKLOG = 1000  # writes that wait for the disk, before the run gives up


class FieldRecord:
    def __init__(self, parts: Parts, folder: RunFolder) -> None:
        count, setup = len(parts.task.agents), parts.setup
        self._folder, self._durable = folder, setup.real_time
        self._own = np.ones(count, dtype=np.bool_) if setup.only is None else setup.only
        self._sent = self._own & setup.write
        self.recorder = Recorder(parts, folder.steps, self._store)
        self._stored_already = False
        self._journal = Journal(folder.journal, len(parts.plant.signals), count)
        self._entry = np.zeros((), self._journal.record)
        # Apart, so that a slow sync does not keep the next record out of the file.
        self._appender, self._syncer, self._saver = (ThreadPoolExecutor(1) for _ in range(3))
        self._appends: deque[Future[None]] = deque()
        self._saves: deque[Future[None]] = deque()

    def add(
        self, step: Step, readings: Floats2, within_s: float | None, *, again: bool = False
    ) -> bool:
        """Journal a step. False if that did not reach the disk in time.

        With `again` it replaces the last, and waits only until the system has taken it.
        """
        self.recorder.count -= again
        commands = np.where(self._own, step.command, np.nan)
        self.recorder.put(step.time_s, readings, commands, self._sent)
        self._entry[()] = (step.index, step.time_s, readings, commands, self._sent)
        segment = self.recorder.first
        done = appended = self._appender.submit(
            self._journal.append, segment, self._entry.tobytes()
        )
        if self._durable:
            done = self._syncer.submit(self._sync, appended, segment)
        self._appends.append(done)
        awaited = appended if again else done
        return bool(wait([awaited], within_s).done) and not awaited.exception()

    def _sync(self, appended: Future[None], segment: int) -> None:
        appended.result()
        self._journal.sync(segment)

    def _store(self, write: Callable[[], None]) -> None:
        if not self._stored_already:
            self.later(write)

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
        appends = list(self._appends)
        arrays = checkpoint.pack(state | {"folded": folded})

        def write() -> None:
            for save in earlier:
                save.result()  # the journal stays if a Parquet file failed
            checkpoint.save(self._folder.path, arrays, durable=True)
            sync_folder(self._folder.steps)
            wait(appends)  # a late one would bring its segment back
            self._journal.drop_before(folded)

        self.later(write)

    def recover(self, state: State) -> tuple[int, float]:
        """Fold what a killed run left in its journal. Returns the next step, and the last time."""
        for records in self._journal.stretches():
            first = self.recorder.first = int(records["step"][0])
            self._stored_already = self._in_steps(first)  # where it may be more complete
            for record in records:
                self.recorder.put(
                    record["time_s"], record["readings"], record["commands"], record["sent"]
                )
            self.recorder.flush(tally=first >= state.get("folded", 0))
        self._stored_already = False
        self.drain()
        step, time_s = state.get("step", 0), state.get("time_s", 0.0)
        for part in sorted(self._folder.steps.glob("part-*.parquet"))[-1:]:
            last = pq.read_table(part, columns=["step", "time_s"])
            step, time_s = max(step, last["step"][-1].as_py() + 1), last["time_s"][-1].as_py()
        self.recorder.first = step
        return step, time_s

    def _in_steps(self, step: int) -> bool:
        name = f"part-{step:012d}.parquet"
        earlier = [part for part in self._folder.steps.glob("part-*.parquet") if part.name <= name]
        return bool(earlier) and pq.read_table(max(earlier))["step"][-1].as_py() >= step

    def drain(self) -> None:
        wait([*self._appends, *self._saves])
        self.check()

    def close(self) -> None:
        for worker in (self._appender, self._syncer, self._saver):
            worker.shutdown()
