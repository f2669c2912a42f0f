"""The append-only journal, where a field run's commands go before they go on the wire.

A segment is named for its first step, and holds fixed-size records, each with a CRC-32. A later
record of the same step replaces an earlier one.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np


class Journal:
    def __init__(self, folder: Path, signals: int, agents: int) -> None:
        self._folder = folder
        self.record = np.dtype(
            [
                ("step", "<i8"),
                ("time_s", "<f8"),
                ("readings", "<f8", (signals, agents)),
                ("commands", "<f8", (agents,)),
                ("sent", "?", (agents,)),
            ]
        )
        self._file: IO[bytes] | None = None
        self._segment = -1
        folder.mkdir(exist_ok=True)

    def append(self, segment: int, record: bytes, *, durable: bool) -> None:
        if self._file is None or segment != self._segment:
            self.close()
            self._file, self._segment = self._path(segment).open("ab"), segment
            if durable and os.name == "posix":  # the new name must survive a power cut too
                folder = os.open(self._folder, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)
        self._file.write(record + zlib.crc32(record).to_bytes(4, "little"))
        self._file.flush()
        if durable:
            os.fsync(self._file.fileno())

    def segments(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each segment's first step and its records, up to the first that is torn."""
        size = self.record.itemsize
        for path in sorted(self._folder.glob("*.journal")):
            content, records = path.read_bytes(), {}
            for start in range(0, len(content) - size - 3, size + 4):
                record = content[start : start + size]
                if (
                    zlib.crc32(record).to_bytes(4, "little")
                    != content[start + size : start + size + 4]
                ):
                    break
                records[record[:8]] = record
            yield int(path.stem), np.frombuffer(b"".join(records.values()), self.record)

    def drop_before(self, step: int) -> None:
        for path in self._folder.glob("*.journal"):
            if int(path.stem) < step:
                path.unlink()

    def drop(self, segment: int) -> None:
        self._path(segment).unlink()

    def _path(self, segment: int) -> Path:
        return self._folder / f"{segment:012d}.journal"

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()
