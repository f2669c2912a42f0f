"""The record of a field run: journal first, Parquet and checkpoints later, all off the loop."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
import pyarrow.parquet as pq

from wakegrid.controller.api import Bools, Floats, Floats2, RunError, State, Step
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.columns import Columns
from wakegrid.controller.store.folder import RunFolder
from wakegrid.controller.store.journal import command_journal, outcome_journal, sync_folder
from wakegrid.controller.store.recorder import UNKNOWN, Recorder

MAX_BACKLOG = 1000  # writes that wait for the disk, before the run gives up
# Together under 1 GB, so that an industrial computer's flash lasts for years.
CHECKPOINT_BYTES_A_DAY, GUARD_BYTES_A_DAY = 500e6, 200e6


class WriteBudget:
    """Spaces out the writes of one file, so that they keep within so many bytes a day."""

    def __init__(self, bytes_a_day: float) -> None:
        self._s_per_byte, self._due = 86_400 / bytes_a_day, 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._due

    def spend(self, size: float, ago_s: float = 0.0) -> None:
        self._due = time.monotonic() - ago_s + size * self._s_per_byte


class FieldRecord:
    def __init__(self, parts: Parts, folder: RunFolder) -> None:
        setup, columns = parts.setup, parts.columns
        self._folder, self._durable, self._write = folder, setup.real_time, setup.write
        converted = [parts.converter.agents] if parts.converter else []
        self._recorded = np.array([setup.own, *converted])  # by column of commands
        self.recorder = Recorder(columns, folder.steps, parts.tally, on_devices=self.later)
        self._commands = command_journal(folder.journal, columns)
        self._outcomes = outcome_journal(folder.journal, columns)
        self._newest = folder.path / checkpoint.NAMES[0]
        self.checkpoints = WriteBudget(CHECKPOINT_BYTES_A_DAY)
        self.guard_states = WriteBudget(GUARD_BYTES_A_DAY)
        # Apart, so that a slow sync does not keep the next record out of the file.
        self._appender, self._syncer, self._saver = (ThreadPoolExecutor(1) for _ in range(3))
        self._appends: deque[Future[None]] = deque()
        self._saves: deque[Future[None]] = deque()

    def add(
        self,
        step: Step,
        readings: Floats2,
        wire: Floats,
        within_s: float | None,
        *,
        again: bool = False,
    ) -> bool:
        """Journal a step. False if that did not reach the disk in time.

        With `again` it replaces the last, and waits only until the system has taken it.
        """
        self.recorder.count -= again
        commands = np.where(self._recorded, [step.command, wire][: len(self._recorded)], np.nan)
        sent = ~np.isnan(wire) & self._write
        self.recorder.put(step.time_s, readings, commands, sent)
        entry = np.array((step.index, step.time_s, readings, commands, sent), self._commands.record)
        segment = self.recorder.first
        done = appended = self._appender.submit(self._commands.append, segment, entry.tobytes())
        if self._durable:
            done = self._syncer.submit(self._sync, appended, segment)
        self._appends.append(done)
        awaited = appended if again else done
        return bool(wait([awaited], within_s).done) and not awaited.exception()

    def note_outcome(self, step: Step, unanswered: Bools) -> None:
        """Of the step that was added last. A kill before this leaves it unknown."""
        recorder, arrived = self.recorder, np.where(unanswered, UNKNOWN, step.applied)
        recorder.put_outcome(arrived, step.moved)
        index = recorder.first + recorder.count - 1
        entry = np.array((index, arrived, step.moved), self._outcomes.record).tobytes()
        self._appends.append(self._appender.submit(self._outcomes.append, recorder.first, entry))

    def _sync(self, appended: Future[None], segment: int) -> None:
        appended.result()
        self._commands.sync(segment)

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
        self.checkpoints.spend(np.inf)  # until its size is known

        def write() -> None:
            for save in earlier:
                save.result()  # the journal stays if a Parquet file failed
            checkpoint.save(self._folder.path, arrays, durable=True, compressed=True)
            (self._folder.path / checkpoint.GUARDS).unlink(missing_ok=True)
            sync_folder(self._folder.steps)
            wait(appends)  # a late one would bring its segment back
            for journal in (self._outcomes, self._commands):
                journal.drop_before(folded)
            self.checkpoints.spend(self._newest.stat().st_size)

        self.later(write)

    def count_last_checkpoint(self) -> None:
        """So that a service that restarts often neither wears the disk, nor never saves."""
        if self._newest.exists():
            found = self._newest.stat()
            self.checkpoints.spend(found.st_size, max(time.time() - found.st_mtime, 0.0))

    def save_guards(self, state: State) -> None:
        arrays = checkpoint.pack(state)
        self.guard_states.spend(np.inf)
        self.later(
            lambda: self.guard_states.spend(checkpoint.save_guards(self._folder.path, arrays))
        )

    def drain(self) -> None:
        wait([*self._appends, *self._saves])
        self.check()

    def close(self) -> None:
        for worker in (self._appender, self._syncer, self._saver):
            worker.shutdown()


def fold_journal(parts: Parts, folder: RunFolder, state: State) -> tuple[int, float | None]:
    """Fold what a killed run left in its journal. Returns the next step, and the last time."""
    manifest = folder.manifest()  # of the last start; Wakegrid 0.1 had the task's command alone
    signals, commands = manifest["identity"]["the signals"], manifest.get("commands")
    names = manifest["agents"], signals, commands or [parts.command.name]
    columns = Columns(*map(tuple, names))
    stored = False  # are these steps in a file already, where they may be more complete?
    recorder = Recorder(
        columns, folder.steps, parts.tally, on_devices=lambda write: None if stored else write()
    )
    stretches = outcome_journal(folder.journal, columns).stretches()
    outcomes = {int(each["step"]): each for stretch in stretches for each in stretch}
    for records in command_journal(folder.journal, columns).stretches():
        first = recorder.first = int(records["step"][0])
        stored = _in_steps(folder, first)
        for record in records:
            recorder.put(record["time_s"], record["readings"], record["commands"], record["sent"])
            if (outcome := outcomes.get(int(record["step"]))) is not None:
                recorder.put_outcome(outcome["arrived"], outcome["moved"])
        recorder.flush(tally=first >= state.get("folded", 0) and columns == parts.columns)
    step, time_s = state.get("step", 0), state.get("time_s")
    for part in sorted(folder.steps.glob("part-*.parquet"))[-1:]:
        last = pq.read_table(part, columns=["step", "time_s"])
        step, time_s = max(step, last["step"][-1].as_py() + 1), last["time_s"][-1].as_py()
    return step, time_s


def _in_steps(folder: RunFolder, step: int) -> bool:
    name = f"part-{step:012d}.parquet"
    earlier = [part for part in folder.steps.glob("part-*.parquet") if part.name <= name]
    return bool(earlier) and pq.read_table(max(earlier))["step"][-1].as_py() >= step
