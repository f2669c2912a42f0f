"""`export`: a run's learned policy as a CSV table."""

from pathlib import Path

import numpy as np

from wakegrid.controller.api import InputError
from wakegrid.controller.store.files import read_arrays, reading, write_csv
from wakegrid.controller.store.folder import RunFolder


def export(run: str | Path, table: str | Path) -> Path:
    """Write the policy without exploration to a new file."""
    folder = RunFolder.open(run)
    if not folder.results.exists():
        raise InputError(f"{run}: this run has no results yet; let it finish, or --resume it")
    if not folder.policy.exists():
        raise InputError(
            f"{run}: this run has no policy table, as its task makes none from this learner. "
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
