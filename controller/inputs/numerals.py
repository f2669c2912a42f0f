"""Numbers from text cells: which decimal mark they have, and a cast by pyarrow."""

from collections.abc import Callable

import numpy as np

from wakegrid.controller.arrays import Bools, Floats
from wakegrid.controller.inputs.csv_cells import Column

_MISSING = r"(?i)^(|na|n/a|[-+]?nan|#n/a|#na|<na>|null|none)$"
_GROUPING = {".": "[, '’\xa0\u2009\u202f]", ",": "[. '’\xa0\u2009\u202f]"}  # by decimal mark
_WHOLE = {mark: rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)" for mark, gap in _GROUPING.items()}


def is_number(column: Column, mark: str) -> Bools:
    """Which cells are numbers if `mark` is the decimal mark."""
    return column.matches(rf"^[-+−]?({_WHOLE[mark]}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$")


def evident_mark(column: Column) -> str | None:
    """The decimal mark, if some cells make sense only with it and none only with the other."""
    point, comma = is_number(column, "."), is_number(column, ",")
    marks = [mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(
    column: Column, decimal: str | None, file_mark: Callable[[str], str | None], *, missing: bool
) -> Floats:
    """Finite numbers, and NaN for missing cells if they are allowed.

    Without `decimal` the column decides the mark, and failing that `file_mark` does.
    """
    import pyarrow.compute as pc

    absent = column.matches(_MISSING)
    if not missing:
        column.refuse(absent, "is a missing value; a number is needed")
    point, comma = is_number(column, "."), is_number(column, ",")
    mark = decimal or _decimal_mark(column, point, comma, file_mark)
    invalid = ~((point if mark == "." else comma) | absent)
    if (point | comma)[invalid.argmax()]:
        source = "the option `decimal` sets" if decimal else "rows above it use"
        column.refuse(invalid, f"does not have the decimal mark '{mark}' that {source}")
    column.refuse(invalid, "is not a finite number")
    plain = pc.if_else(absent, "nan", column.cells)
    if column.matches(f"{_GROUPING[mark]}|[,−]").any():
        plain = pc.replace_substring_regex(plain, _GROUPING[mark], "")
        plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    values = np.array(plain.cast("float64"))
    column.refuse(np.isinf(values), "is not a finite number")
    return values


def _decimal_mark(
    column: Column, point: Bools, comma: Bools, file_mark: Callable[[str], str | None]
) -> str:
    """`point` and `comma` say which cells are numbers with each mark."""
    if (settles := point != comma).any():
        return "." if point[settles.argmax()] else ","
    ambiguous = point & column.matches("[.,]")
    mark = file_mark(column[ambiguous.argmax()]) if ambiguous.any() else "."
    if mark is None:
        cause = "could have a decimal mark or a thousands separator"
        column.refuse(ambiguous, f"{cause}; set the option `decimal` to '.' or ','")
    return mark or "."
