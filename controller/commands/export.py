"""`export`: a run's learned policy as a CSV table."""

import codecs
import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from wakegrid.controller.errors import InputError
from wakegrid.controller.store.files import read_arrays, reading, writing
from wakegrid.controller.store.folder import RunFolder


def export(run: str | Path, table: str | Path) -> Path:
    """Write the policy without exploration to a new file."""
    folder = RunFolder.open(run)
    if not folder.results.exists():
        raise InputError(f"{run}: this run has no results yet; let it finish, or --resume it")
    if not folder.policy.exists():
        raise InputError(
            f"{run}: this run has no policy table, which needs wake steering, and a learner with "
            "`offset_table` or `preferences`. "
            "To use its policy again, run with --from"
        )
    with reading(folder.policy):
        policy = read_arrays(folder.policy)
        names, values = policy["columns"], policy["values"]
        if names.dtype.kind != "U" or not names.size or (names.size,) != values.shape[1:]:
            raise ValueError("its columns do not match its values")
        columns, values = names.ravel().tolist(), np.round(values.astype(float), 6) + 0.0
    if Path(table).exists():
        raise InputError(f"{table} already exists and is not overwritten; choose another name")
    write_csv(Path(table), columns, (row.tolist() for row in values))
    return Path(table)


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
