"""Cutting a CSV file into a header and rows of text cells, each row with its line in the file.

pyarrow splits plain lines, and `csv` those with quotes. `pandas.read_csv` would pad a short row
unseen and `pyarrow.csv` would accept an unclosed quote, and neither gives a row's line.
"""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from wakegrid.controller.arrays import Bools, Ints
from wakegrid.controller.errors import InputError, suggest
from wakegrid.controller.inputs.text_file import quote
from wakegrid.controller.inputs.units import split_unit

MAX_COLUMNS = 20_000
MAX_HEADER_LINE = 50

ArrowArray = Any  # pyarrow is imported only when a file is read

_SEPARATORS = ";,\t|"  # a tie goes to the first, so a lone column can hold decimal commas
_PADDING = " \t\n\xa0\u2009\u202f\u200b\ufeff"
_BATCH_CHARACTERS = 2**20


@dataclass(frozen=True)
class Header:
    names: list[str]  # up to the last cell that is not empty
    cell_count: int
    separator: str
    last_line: int


@dataclass(frozen=True)
class Rows:
    cells: ArrowArray  # a list of strings for each row
    lines: Ints  # where each row starts in the file


@dataclass(frozen=True)
class Column:
    cells: ArrowArray  # a string for each row
    where: Callable[[int], str]  # the start of a message about a row

    def __getitem__(self, row: int | np.integer) -> str:
        return self.cells[row].as_py()

    def matches(self, pattern: str) -> Bools:
        import pyarrow.compute as pc

        return np.asarray(pc.match_substring_regex(self.cells, pattern))

    def refuse(self, bad: Bools, cause: str) -> None:
        """Raise for the first cell marked `bad`, if there is one, and count the others."""
        if count := int(bad.sum()):
            row = int(bad.argmax())
            shown = quote(self[row]) if self[row] else "an empty cell"
            more = f" (and {count - 1:,} more in this column)" if count > 1 else ""
            raise InputError(f"{self.where(row)}: {shown} {cause}{more}")


def column_key(name: str) -> str:
    """What is compared of a name: its letters and digits, with `T1_11` kept apart from `T11_1`."""
    return re.sub(r"(?<=\d)([\W_])+(?=\d)|[\W_]", lambda m: "_" if m[1] else "", name.casefold())


def column_keys(name: str) -> set[str]:
    """The keys that a column answers to: with its unit, and without."""
    return {column_key(name), column_key(split_unit(name)[0])}


def no_such_column(names: Sequence[str], columns: Iterable[str]) -> str:
    """The cause for a message: none of the alternative `names` is among `columns`."""
    written = {column_key(column): column[:60] for column in columns if column}
    near = [key for name in names for key in get_close_matches(column_key(name), written, n=1)]
    advice = f"did you mean '{written[near[0]]}'?" if near else suggest("", written.values())
    return f"no column {' or '.join(map(quote, names))}; {advice}"


def find_header(path: Path, file: TextIO, required: Sequence[Sequence[str]]) -> Header:
    """The first row that has a name from each entry of `required`, with its separator."""
    lines = list(islice(file, MAX_HEADER_LINE))
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE) if lines else None
    wanted = [{column_key(name) for name in names} for names in required]
    candidates: list[tuple[Header, list[int]]] = []
    for index in range(bool(declared), len(lines)):
        headers = [_header_at(lines, index, s) for s in (declared[1] if declared else _SEPARATORS)]
        for header in sorted(headers, key=lambda header: -header.cell_count):
            if len(header.names) > MAX_COLUMNS:
                raise InputError(f"{path}, line {index + 1}: more than {MAX_COLUMNS:,} columns")
            keys = {key for name in header.names for key in column_keys(name)} - {""}
            if not keys:
                continue
            absent = [i for i, names in enumerate(wanted) if not names & keys]
            if not absent:
                return header
            candidates.append((header, absent))
    if not candidates:
        raise InputError(f"{path}: empty, or no header in the first {MAX_HEADER_LINE} lines")
    header, absent = min(candidates, key=lambda pair: (len(pair[1]), -len(pair[0].names)))
    place = f"{path}, line {header.last_line}"
    unclaimed = [n for n in header.names if not any(column_keys(n) & keys for keys in wanted)]
    raise InputError(
        *(f"{place}: {no_such_column(required[i], unclaimed or header.names)}" for i in absent)
    )


def read_rows(path: Path, file: TextIO, header: Header) -> Rows:
    """The data rows below the header. They are cut a few megabytes at a time."""
    import pyarrow as pa
    import pyarrow.compute as pc

    file.seek(0)
    done = sum(1 for _ in islice(file, header.last_line))
    batches = []
    while lines := file.readlines(_BATCH_CHARACTERS):
        if any('"' in line for line in lines):
            rows, bounds = _split_quoted(path, lines, file, header.separator, done)
            cells = pa.array(rows, pa.list_(pa.string()))
        else:
            cells = pc.split_pattern(pa.array(lines, pa.string()), header.separator)
            bounds = done + np.arange(len(lines) + 1)
        done = int(bounds[-1])
        batches.append(_data_rows(path, Rows(cells, bounds[:-1] + 1), header))
    return Rows(
        pa.chunked_array([batch.cells for batch in batches], pa.list_(pa.string())),
        np.concatenate([np.empty(0, np.int64), *(batch.lines for batch in batches)]),
    )


def _header_at(lines: list[str], index: int, separator: str) -> Header:
    reader = csv.reader(lines[index:], delimiter=separator, skipinitialspace=True)
    try:
        names = [cell.strip(_PADDING) for cell in next(reader)]
    except csv.Error:  # a cell too long to be a name: this is not the separator
        names = []
    cell_count = len(names)
    while names and not names[-1]:
        names.pop()
    return Header(names, cell_count, separator, index + reader.line_num)


def _split_quoted(
    path: Path, lines: list[str], rest: TextIO, separator: str, done: int
) -> tuple[list[list[str]], Ints]:
    """Split `lines`, reading on in `rest` to close a quote. Returns rows and their last lines."""
    source: Iterable[Any] = chain(lines, rest, [None])  # a quote that runs on to None is an error
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    rows, bounds = [], [0]
    try:
        while bounds[-1] < len(lines):
            rows.append(next(reader))
            bounds.append(reader.line_num)
    except csv.Error:
        place = f"{path}, line {done + bounds[-1] + 1}"
        limit = f"{csv.field_size_limit():,} characters"
        raise InputError(f'{place}: a quote (") is not closed, or a cell passes {limit}') from None
    return rows, done + np.array(bounds)


def _data_rows(path: Path, rows: Rows, header: Header) -> Rows:
    """Drop the empty rows and the repeats of the header, and refuse ragged rows."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pc.utf8_trim(rows.cells.flatten(), _PADDING)
    offsets = rows.cells.offsets.to_numpy().astype(np.int64)
    starts, counts, width = offsets[:-1], np.diff(offsets), len(header.names)
    filled_before = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0)])
    keep = filled_before[offsets[1:]] > filled_before[starts]
    spills = filled_before[offsets[1:]] > filled_before[starts + np.minimum(counts, width)]
    # A row as long as the header may have notes under the header's empty cells.
    ragged = keep & ((counts < width) | (spills & (counts != header.cell_count)))
    if ragged.any():
        row = ragged.argmax()
        advice = f"; quote cells that contain {quote(header.separator)}" if spills[row] else ""
        raise InputError(
            f"{path}, line {rows.lines[row]}: the header on line {header.last_line} has {width} "
            f"columns, but this row has {counts[row]}{advice}"
        )
    repeats = np.flatnonzero(keep)
    for index, name in enumerate(header.names):
        if len(repeats):
            repeats = repeats[np.asarray(pc.equal(cells.take(starts[repeats] + index), name))]
    keep[repeats] = False
    return Rows(pa.ListArray.from_arrays(offsets, cells).filter(keep), rows.lines[keep])
