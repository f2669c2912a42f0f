"""The reader for every CSV file: layouts, wind series, SCADA history, profiles, lookup tables."""

from collections.abc import Sequence
from functools import partial
from math import inf, tau
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wakegrid.controller.arrays import Floats, Ints
from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs import csv_cells, numerals, timestamps
from wakegrid.controller.inputs.csv_cells import Column, Header, Rows, column_key, no_such_column
from wakegrid.controller.inputs.text_file import open_text, quote
from wakegrid.controller.inputs.units import SIZES, is_units_row, plain_unit, split_unit

MAX_BYTES = 2 * 2**30

_TOTAL_LABELS = ("total", "totals", "grandtotal", "sum")
_SAMPLE_CELLS = 50_000  # searched for the decimal mark, where a column does not show it


class Table:
    """The rows of a CSV file, numbered from 0. A column is converted when it is asked for."""

    def __init__(
        self,
        path: Path,
        header: Header,
        rows: Rows,
        units: list[str],
        decimal: str | None,
        day_first: bool | None,
    ) -> None:
        self.path = path
        self.columns = list(header.names)
        self._header, self._rows, self._lines = header, rows.cells, rows.lines
        self._decimal, self._day_first = decimal, day_first
        self._units = units
        self._exact: dict[str, list[int]] = {}
        bare: dict[str, list[int]] = {}
        for index, name in enumerate(header.names):
            if name:
                self._exact.setdefault(column_key(name), []).append(index)
                bare.setdefault(column_key(split_unit(name)[0]), []).append(index)
        self._indices = bare | self._exact

    def __len__(self) -> int:
        return len(self._lines)

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, spelled as in `names`.

        Failing that, the first that is a column once its unit is left out.
        """
        found = (n for keys in (self._exact, self._indices) for n in names if column_key(n) in keys)
        return next(found, None)

    def unit_size(self, column: str, unit: str) -> float | None:
        """The size in `unit` of the unit that the file gives a column; None if it gives none."""
        index = self._index(column)
        _, written, apart = split_unit(self._header.names[index])
        if below := plain_unit(self._units[index]):
            written = below
        elif not written or (not apart and column_key(column) in self._exact):
            return SIZES[unit].get(written)  # the end of a full name need not be a unit
        if written not in SIZES[unit]:
            raise InputError(
                f"{self._heading(index)}: the unit {quote(written)} cannot be converted; "
                f"give this column {'as a' if unit == 'fraction' else 'in'} {unit}"
            )
        return SIZES[unit][written]

    def refuse_radians(self, column: str, angles: Floats, most: float = tau + 0.01) -> None:
        """Refuse finely written angles that all lie within `most`, unless the unit is set apart."""
        index, known = self._index(column), np.abs(angles[~np.isnan(angles)])
        stated = plain_unit(self._units[index]) or split_unit(self._header.names[index])[2]
        if stated or self.unit_size(column, "deg") not in (None, 1) or not len(known):
            return
        if known.max() <= most and not np.allclose(known, known.round(1)):
            raise InputError(
                f"{self._heading(index)}: no angle passes {known.max():.3g}, so these look like "
                "radians; end the column's name with (rad), or with (deg) if they are degrees"
            )

    def where(self, row: int, column: str | None = None) -> str:
        """The start of a message: the file, the line of `row`, and the column as it is written."""
        place = f"{self.path}, line {self._lines[row]}"
        if column is None:
            return place
        indices = self._indices.get(column_key(column))
        return f"{place}, {self._header.names[indices[0]] if indices else column}"

    def text(self, column: str) -> list[str]:
        """The cells of a column, without quotes or padding, and with ordinary spaces."""
        return [cell.replace("\xa0", " ") for cell in self._column(column).cells.to_pylist()]

    def numbers(
        self,
        column: str,
        *,
        unit: str | None = None,
        low: float = -inf,
        high: float = inf,
        missing: bool = False,
        hint: str = "",
    ) -> Floats:
        """Finite numbers from `low` to `high` inclusive; with `missing`, NaN for absent values.

        They are converted to `unit`, a key of `SIZES`, from the unit that the file gives.
        `hint` ends the message about a value that is out of range.
        """
        cells, advice = self._column(column), f"; {hint}" if hint else ""
        values = numerals.parse_numbers(cells, self._decimal, self._file_mark, missing=missing)
        if unit and (size := self.unit_size(column, unit)) not in (None, 1):
            values = (values * size).round(9)  # so that 25° in radians is not above 25°
        cells.refuse(values < low, f"is below the minimum of {low:.12g}{advice}")
        cells.refuse(values > high, f"is above the maximum of {high:.12g}{advice}")
        return values

    def times(self, column: str) -> Floats:
        """Seconds: numbers in their unit, dates as Unix time (UTC if they have no offset)."""
        stamps = self._column(column)
        first = Column(stamps.cells[:1], stamps.where)
        if not any(numerals.is_number(first, mark)[0] for mark in ".,"):
            return timestamps.parse_dates(stamps, self._day_first)
        seconds = self.numbers(column, unit="s")
        timestamps.refuse_day_numbers(seconds, stamps)
        timestamps.refuse_long_numbers(seconds, stamps)
        return seconds

    def time_order(
        self, column: str, *, within: Sequence[Any] | NDArray[Any] | None = None
    ) -> tuple[Ints, Floats]:
        """Row indices sorted by time, and their times. Rows at equal times keep the file's order.

        A row that repeats another is dropped, and a time repeated with other values is refused.
        `within` labels each row with its group, such as its turbine; groups may share times.
        """
        times, groups = self.times(column), np.zeros(len(self), np.int64)
        if within is not None:
            codes: dict[Any, int] = {}
            groups = np.array([codes.setdefault(label, len(codes)) for label in within])
        order = np.lexsort((times, groups))
        repeats = (np.diff(times[order]) == 0) & (np.diff(groups[order]) == 0)
        earlier, later = order[:-1][repeats], order[1:][repeats]
        if len(later):
            self._refuse_conflicts(column, earlier, later)
        rows = np.delete(np.arange(len(self), dtype=np.int64), later)
        rows = rows[np.argsort(times[rows], kind="stable")]
        return rows, times[rows]

    def _refuse_conflicts(self, column: str, earlier: Ints, later: Ints) -> None:
        import pyarrow.compute as pc

        time_index = self._index(column)
        for index, name in enumerate(self._header.names):
            if index == time_index or not name:  # a column without a name holds row numbers
                continue
            cells = self._cells(index)
            differs = np.asarray(pc.not_equal(cells.take(earlier), cells.take(later)))
            if differs.any():
                first, second = earlier[differs.argmax()], later[differs.argmax()]
                stamp = quote(self._column(column)[second])
                raise InputError(
                    f"{self.where(second, column)}: {stamp} is also on line {self._lines[first]}, "
                    f"with a different {name}; a clock change is a likely cause, so write the "
                    "times in UTC or with offsets such as +02:00"
                )

    def _heading(self, index: int) -> str:
        return f"{self.path}, line {self._header.last_line}, {self._header.names[index]}"

    def _index(self, column: str) -> int:
        place = f"{self.path}, line {self._header.last_line}"
        indices = self._indices.get(column_key(column))
        if indices is None:
            raise InputError(f"{place}: {no_such_column([column], self._header.names)}")
        if len(indices) > 1:
            both = " and ".join(f"{i + 1} ({quote(self._header.names[i])})" for i in indices[:2])
            raise InputError(f"{place}: columns {both} are duplicates; remove or rename one")
        return indices[0]

    def _column(self, name: str) -> Column:
        return Column(self._cells(self._index(name)), partial(self.where, column=name))

    def _cells(self, index: int) -> csv_cells.ArrowArray:
        import pyarrow.compute as pc

        return pc.list_element(self._rows, index).cast("large_string").combine_chunks()

    def _file_mark(self, ambiguous: str) -> str | None:
        """The decimal mark for a column that has only values like `ambiguous`, if it is known."""
        if "." in ambiguous and (self._header.separator == "," or self._header.cell_count == 1):
            return "."
        rows = self._rows[: _SAMPLE_CELLS // len(self.columns) + 1].combine_chunks()
        return numerals.evident_mark(Column(rows.flatten()[:_SAMPLE_CELLS], self.where))


def read_table(
    path: Path,
    required: Sequence[str | Sequence[str]],
    *,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
) -> Table:
    """Read a CSV file that has the `required` columns and at least one row.

    Each entry of `required` is a name or a list of alternatives. Names match regardless of case,
    spaces, punctuation and a unit at the end. `decimal` and `day_first` are needed only where the
    file is ambiguous.
    """
    alternatives = [[entry] if isinstance(entry, str) else entry for entry in required]
    with open_text(path, MAX_BYTES) as file:
        header = csv_cells.find_header(path, file, alternatives)
        rows = csv_cells.read_rows(path, file, header)
    units = [""] * len(header.names)
    if len(rows.lines) and is_units_row(first := rows.cells[0].as_py()[: len(units)]):
        units, rows = first, Rows(rows.cells[1:], rows.lines[1:])
    if not len(rows.lines):
        raise InputError(f"{path}, line {header.last_line}: there are no rows below the header")
    if column_key(rows.cells[-1][0].as_py()) in _TOTAL_LABELS:
        raise InputError(f"{path}, line {rows.lines[-1]}: a row of totals is not data; remove it")
    return Table(path, header, rows, units, decimal, day_first)
