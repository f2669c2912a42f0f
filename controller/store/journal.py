"""Append-only journals: a field run's commands go there before they go on the wire.

A segment is named for its first step, and holds fixed-size records, each with a CRC-32. A later
record of the same step replaces an earlier one.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from wakegrid.controller.store.columns import Columns


def command_journal(folder: Path, columns: Columns) -> Journal:
    """What was read, and what is about to be sent."""
    agents = len(columns.agents)
    fields = [
        ("time_s", "<f8"),
        ("readings", "<f8", (len(columns.signals), agents)),
        ("commands", "<f8", (len(columns.commands), agents)),
        ("sent", "?", (agents,)),
    ]
    return Journal(folder, "journal", fields)


def outcome_journal(folder: Path, columns: Columns) -> Journal:
    """What became of those commands."""
    agents = len(columns.agents)
    return Journal(folder, "outcomes", [("arrived", "i1", (agents,)), ("moved", "<f8", (agents,))])


class Journal:
    def __init__(self, folder: Path, suffix: str, fields: list) -> None:
        self._folder, self._suffix = folder, suffix
        self.record = np.dtype([("step", "<i8"), *fields])
        self._size = self.record.itemsize + 4
        self._named = -1  # the segment whose name is known to be on the disk
        folder.mkdir(exist_ok=True)

    def append(self, segment: int, record: bytes) -> None:
        """From here on, the record survives the death of the process."""
        with self._path(segment).open("ab") as file:
            if torn := file.tell() % self._size:  # or every later record would be out of line
                file.truncate(file.tell() - torn)
            file.write(record + _crc(record))

    def sync(self, segment: int) -> None:
        """From here on, what was appended survives a power cut."""
        with suppress(FileNotFoundError), self._path(segment).open("r+b") as file:  # or folded
            os.fsync(file.fileno())
        if segment != self._named:
            sync_folder(self._folder)
            self._named = segment

    def stretches(self) -> Iterator[np.ndarray]:
        """Records of consecutive steps, a segment at most. A damaged record costs only itself."""
        for path in sorted(self._folder.glob(f"*.{self._suffix}")):
            content, whole = path.read_bytes(), {}
            for end in range(self._size, len(content) + 1, self._size):
                record = content[end - self._size : end - 4]
                if _crc(record) == content[end - 4 : end]:
                    whole[record[:8]] = record
            if whole:
                records = np.frombuffer(b"".join(whole.values()), self.record)
                yield from np.split(records, np.flatnonzero(np.diff(records["step"]) != 1) + 1)

    def drop_before(self, step: int) -> None:
        for path in self._folder.glob(f"*.{self._suffix}"):
            if int(path.stem) < step:
                path.unlink()

    def _path(self, segment: int) -> Path:
        return self._folder / f"{segment:012d}.{self._suffix}"


def sync_folder(path: Path) -> None:
    """Make the names in a folder survive a power cut."""
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _crc(record: bytes) -> bytes:
    return zlib.crc32(record).to_bytes(4, "little")
