"""Opening an input file as UTF-8 text, with a readable message for each way that can fail."""

import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TextIO

from wakegrid.controller.errors import InputError

FINDER: ContextVar[Callable[[Path], Path]] = ContextVar("finder", default=Path.resolve)
HOMES: ContextVar[Callable[[Path], Path]] = ContextVar("homes", default=Path.expanduser)


def input_path(path: Path) -> Path:
    """Where an input really is. A sweep notes it here, and its workers are led to their copy."""
    return FINDER.get()(path)


def expanded(path: Path) -> Path:
    """`path` with its `~` spelled out; on a sweep's worker, as the client spelled it."""
    return HOMES.get()(path)


@contextmanager
def open_text(path: Path, max_bytes: int) -> Iterator[TextIO]:
    """Open `path` for reading, without its byte-order mark and with every line end as `\\n`."""
    try:
        found = input_path(path)
        status = (found if found.exists() else path).stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise InputError(f"{path}: this is {kind}, not a file")
        if status.st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // 2**20:,} MB")
        with found.open(encoding="utf-8-sig") as file:
            if "\0" in file.read(4096):
                raise InputError(f"{path}: has NUL bytes, as UTF-16 does; save the file as UTF-8")
            file.seek(0)
            yield file
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        line = _first_undecodable_line(found)
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def quote(text: str) -> str:
    """A value from a file as a message shows it: quoted, on one line, and short."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _first_undecodable_line(path: Path) -> int:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
