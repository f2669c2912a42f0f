"""Numbers from text cells, with either decimal mark and with thousands separators."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from wakegrid.controller.inputs.csv_cells import Strings
from wakegrid.controller.inputs.text_file import quote

_MISSING = r"(?i)^(|na|n/a|[-+]?nan|#n/a|#na|<na>|null|none)$"
_GROUPING = " '’\xa0\u2009\u202f"
_OTHER_MARK = {".": ",", ",": "."}


class CellError(Exception):
    """A cell that cannot be used. The table adds the file, the line and the column."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause


def refuse_first(bad: NDArray[np.bool_], cells: Strings, cause: str) -> None:
    """Raise for the first cell marked `bad`, if there is one, and say how many more there are."""
    if count := int(bad.sum()):
        row = int(bad.argmax())
        text = cells[row].as_py()
        more = f" (and {count - 1:,} more in this column)" if count > 1 else ""
        raise CellError(row, f"{quote(text) if text else 'an empty cell'} {cause}{more}")


def is_number(cells: Strings, mark: str) -> NDArray[np.bool_]:
    """Which cells are numbers if `mark` is the decimal mark."""
    import pyarrow.compute as pc

    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+)"
    pattern = rf"^[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    return np.asarray(pc.match_substring_regex(cells, pattern))


def evident_mark(cells: Strings) -> str | None:
    """The decimal mark, if some cells make sense only with it and none only with the other."""
    point, comma = is_number(cells, "."), is_number(cells, ",")
    marks = [mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(
    cells: Strings, decimal: str | None, file_mark: Callable[[str], str | None], *, missing: bool
) -> NDArray[np.float64]:
    """Finite numbers, and NaN for missing cells if they are allowed.

    Without `decimal` the column decides the mark, and failing that `file_mark` does.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    absent = np.asarray(pc.match_substring_regex(cells, _MISSING))
    if not missing:
        refuse_first(absent, cells, "is a missing value; a number is needed")
    mark = decimal or _decimal_mark(cells, file_mark)
    invalid = ~(is_number(cells, mark) | absent)
    if invalid.any() and is_number(cells, _OTHER_MARK[mark])[invalid.argmax()]:
        source = "the option `decimal` sets" if decimal else "rows above it use"
        refuse_first(invalid, cells, f"does not have the decimal mark '{mark}' that {source}")
    refuse_first(invalid, cells, "is not a finite number")
    plain = pc.if_else(absent, "nan", cells)
    for old, new in ((f"[{_OTHER_MARK[mark]}{_GROUPING}]", ""), (",", "."), ("−", "-")):
        if pc.any(pc.match_substring_regex(plain, old)).as_py():
            plain = pc.replace_substring_regex(plain, old, new)
    values = np.array(pc.cast(plain, pa.float64()), dtype=np.float64)
    refuse_first(np.isinf(values), cells, "is not a finite number")
    return values


def _decimal_mark(cells: Strings, file_mark: Callable[[str], str | None]) -> str:
    import pyarrow.compute as pc

    point, comma = is_number(cells, "."), is_number(cells, ",")
    if (settles := point != comma).any():
        return "." if point[settles.argmax()] else ","
    ambiguous = point & np.asarray(pc.match_substring_regex(cells, "[.,]"))
    if not ambiguous.any():
        return "."
    mark = file_mark(cells[ambiguous.argmax()].as_py())
    if mark is None:
        cause = "could have a decimal mark or a thousands separator"
        refuse_first(ambiguous, cells, f"{cause}; set the option `decimal` to '.' or ','")
    return mark or "."
