"""Writes that leave either the old file or the whole new one, and reads that trust nothing."""

import codecs
import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from pydantic import ValidationError

from wakegrid.controller.api import InputError

Json = Any  # as the json module has it
MAX_JSON_BYTES = 256 * 2**20
MAX_INFLATED_BYTES = 2 * 2**30  # what an .npz file may hold beyond its own size


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """Write under a name that Parquet readers ignore, then rename. `durable` waits for the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # in someone else's folder, it may be a link
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """`replacing`, for a file that the user asked for."""
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame `path` for any failure: zipfile, numpy and matplotlib raise all kinds on bad data."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: not a file")
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: damaged: {place}: {first['msg']}") from None
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path}: damaged: {cause[:300] or type(error).__name__}") from None


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz file. Never unpickles."""
    with reading(path), ZipFile(path) as archive:
        members = archive.infolist()
        if (size := sum(each.file_size for each in members)) > (
            path.stat().st_size + MAX_INFLATED_BYTES
        ):
            raise ValueError(f"it claims to hold {size / 2**30:,.0f} GB")
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
            if array.size > member.file_size:  # of items without a size
                raise ValueError(f"it claims to hold {array.size:,} values")
            arrays[member.filename.removesuffix(".npy")] = array
        return arrays


def write_json(path: Path, data: object, indent: int | None = 2, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as file:
        file.write(json.dumps(plain(data), indent=indent).encode() + b"\n")


def plain(value: object) -> Json:
    """`value` as strict JSON: numpy types as Python's, and NaN as null."""
    if hasattr(value, "tolist"):  # numpy's, and also pandas's or another library's
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with writing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        writer.writerow(map(_as_text, columns))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell
