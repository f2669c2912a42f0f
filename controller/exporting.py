"""`export`: a run's learned policy as a CSV table."""

import csv
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from wakegrid.controller.errors import InputError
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
    try:
        with np.load(folder.policy, allow_pickle=False) as policy:
            columns, values = policy["columns"].tolist(), np.round(policy["values"], 6) + 0.0
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise InputError(f"{folder.policy}: damaged: {error}") from None
    if Path(table).exists():
        raise InputError(f"{table} already exists and is not overwritten; choose another name")
    write_csv(Path(table), columns, (row.tolist() for row in values))
    return Path(table)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    try:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(map(_as_text, columns))
            writer.writerows(map(_as_text, row) for row in rows)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell
