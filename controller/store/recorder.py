"""Collects steps in a fixed block, and writes each full block as one Parquet file."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wakegrid.controller.api import Block, Bools, Floats, Floats2, Step
from wakegrid.controller.store.columns import Columns
from wakegrid.controller.store.files import replacing

BLOCK_ROWS = 2**17
UNKNOWN = -1  # whether a command arrived
ALL_COLUMNS = "columns.parquet"  # has no rows, and comes first


class Recorder:
    """With no folder it still feeds the task's figures, and writes nothing."""

    def __init__(
        self,
        columns: Columns,
        folder: Path | None,
        tally: Callable[[Block], None],
        *,
        every: int = 1,
        on_devices: Callable[[Callable[[], None]], None] | None = None,
    ) -> None:
        """A run on devices has more columns, and hands the writing of each file to `on_devices`."""
        self._columns, self._folder, self._tally, self._every = columns, folder, tally, every
        self._field, self._do = on_devices is not None, on_devices or self._in_background
        self._agents, agents = pa.array(list(columns.agents)), len(columns.agents)
        self.capacity = max(16, BLOCK_ROWS // agents)
        self._time_s = np.zeros(self.capacity)
        self._readings = np.zeros((self.capacity, len(columns.signals), agents))
        self._all_commands = np.zeros((len(columns.commands), self.capacity, agents))
        self._commands = self._all_commands[0]
        self._sent = np.zeros((self.capacity, agents), dtype=np.bool_)
        self._arrived = np.zeros((self.capacity, agents), dtype=np.int8)
        self._moves = np.zeros((self.capacity, agents))
        self._writing: Future[None] | None = None
        self.first = 0  # the first step that is not yet in a file
        self.count = 0

    def add(self, step: Step, readings: Floats2) -> None:
        row = self.count
        self._time_s[row] = step.time_s
        self._readings[row] = readings
        self._commands[row] = step.command
        self.count = row + 1

    def put(self, time_s: float, readings: Floats2, commands: Floats2, sent: Bools) -> None:
        """A step on devices, before its outcome is known."""
        row = self.count
        self._time_s[row], self._readings[row] = time_s, readings
        self._all_commands[:, row], self._sent[row] = commands, sent
        self._arrived[row], self._moves[row] = UNKNOWN * sent, 0.0
        self.count = row + 1

    def put_outcome(self, arrived: np.ndarray, moved: Floats) -> None:
        self._arrived[self.count - 1], self._moves[self.count - 1] = arrived, moved

    def flush(self, *, tally: bool = True) -> None:
        if not self.count:
            return
        if self._folder:
            self._write(self._folder / f"part-{self.first:012d}.parquet")
        if tally:
            rows, signals = slice(self.count), self._columns.signals
            steps = self._time_s[rows], self._readings[rows], self._commands[rows]
            self._tally(
                Block(self.first, signals, *steps, self._moves[rows] if self._field else None)
            )
        self.first += self.count
        self.count = 0

    def sync(self) -> None:
        """Wait for the disk to hold a simulation's files. Raises what writing the last one did."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _in_background(self, write: Callable[[], None]) -> None:
        """A simulation goes on while one file is compressed and the disk takes it."""
        self.sync()
        writer = ThreadPoolExecutor(1, "recorder")
        self._writing = writer.submit(write)
        writer.shutdown(wait=False)

    def rewind(self, step: int) -> None:
        """Go back to a checkpoint, dropping the files written after it."""
        self.first, self.count = step, 0
        for part in self._folder.glob(f"part-{12 * '[0-9]'}.parquet") if self._folder else ():
            if int(part.stem.removeprefix("part-")) >= step:
                part.unlink()

    def _write(self, path: Path) -> None:
        kept = slice(-self.first % self._every, self.count, self._every)
        steps = np.arange(self.first, self.first + self.count)[kept]
        if not steps.size:
            return
        # Copied now, as the block is filled again while the file is written.
        time_s, names = self._time_s[kept].copy(), (*self._columns.signals, *self._columns.commands)
        values = (*self._readings[kept].swapaxes(0, 1), *self._all_commands[:, kept])
        floats = {name: each.flatten() for name, each in zip(names, values, strict=True)}
        outcomes = {}
        if self._field:
            arrived = self._arrived[kept].flatten()
            outcomes["sent"] = self._sent[kept].flatten()
            outcomes["arrived"] = pa.array(arrived > 0, mask=arrived == UNKNOWN)

        def write() -> None:
            count = len(self._agents)
            numbers = np.tile(np.arange(count, dtype=np.int32), len(steps))
            columns = {
                "step": np.repeat(steps, count),
                "time_s": np.repeat(time_s, count),
                "agent": pa.DictionaryArray.from_arrays(numbers, self._agents),
            }
            columns |= {name: _nullable(each) for name, each in floats.items()}
            self._store(path, pa.table(columns | outcomes))

        self._do(write)

    def _store(self, path: Path, table: pa.Table) -> None:
        self._store_table(path, table)
        if not self._field:
            return
        # Readers take a folder's columns from its first file, and a field run can gain some.
        known = pq.read_schema(min(path.parent.glob("[!.]*.parquet")))
        if gained := [field for field in table.schema if field.name not in known.names]:
            self._store_table(
                path.with_name(ALL_COLUMNS), pa.schema([*known, *gained]).empty_table()
            )

    def _store_table(self, path: Path, table: pa.Table) -> None:
        with replacing(path, durable=True) as file:
            pq.write_table(
                table,
                file,
                compression="snappy",
                use_dictionary=["agent"],
                write_statistics=["step"],
                write_batch_size=BLOCK_ROWS,
                store_schema=False,  # so that `agent` reads back as plain text
            )


def _nullable(flat: Floats) -> pa.Array:
    known = np.packbits(~np.isnan(flat), bitorder="little")  # many times quicker than a `mask`
    return pa.Array.from_buffers(pa.float64(), len(flat), [pa.py_buffer(known), pa.py_buffer(flat)])
