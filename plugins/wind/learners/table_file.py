"""Reads a table of offsets from a CSV file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from wakegrid.controller import Floats, Floats3, InputError
from wakegrid.controller.api.options import DecimalMark
from wakegrid.controller.inputs.table import read_table
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.interface import MAX_OFFSET_DEG
from wakegrid.sim_backends.wind.model.winds import DIRECTION_COLUMNS, MAX_SPEED_MS, SPEED_COLUMNS

FINEST_DEG = 0.5  # the spacing to which a file's uneven directions are resampled


def read_offsets(
    path: Path, turbines: Sequence[str], most_deg: float, decimal: DecimalMark
) -> tuple[Floats, Floats3]:
    """Speeds, and offsets by direction, speed and turbine. Winds outside the file get zero.

    An offset beyond `most_deg` is kept, so that a tighter limit needs no new file.
    """
    table = read_table(path, [DIRECTION_COLUMNS, SPEED_COLUMNS, *turbines], decimal=decimal)
    direction, speed = (table.find(*names) or "" for names in (DIRECTION_COLUMNS, SPEED_COLUMNS))
    bearings = table.numbers(direction, unit="deg", low=-360, high=720)
    table.refuse_radians(direction, bearings)
    winds = bearings % 360, table.numbers(speed, unit="m/s", low=0, high=MAX_SPEED_MS)
    hint = "no turbine is steered further"
    degrees = partial(table.numbers, unit="deg", low=-MAX_OFFSET_DEG, high=MAX_OFFSET_DEG)
    offsets = np.column_stack([degrees(name, hint=hint) for name in turbines])
    table.refuse_radians(turbines[0], offsets, np.radians(most_deg) + 0.01)
    (directions, rows), (speeds, columns) = (np.unique(each, return_inverse=True) for each in winds)
    cells, first = np.unique(rows * len(speeds) + columns, return_index=True)
    if len(cells) < len(directions) * len(speeds):
        row, column = divmod(
            np.argmax(np.append(cells, -1) != np.arange(len(cells) + 1)), len(speeds)
        )
        raise InputError(f"{path}: no row for {directions[row]:g}° at {speeds[column]:g} m/s")
    grid = offsets[first].reshape(len(directions), len(speeds), -1)
    if (differs := (grid[rows, columns] != offsets).any(axis=1)).any():
        place = table.where(int(differs.argmax()))
        raise InputError(f"{place}: an earlier row has this wind, with other offsets")
    step = np.median(np.diff(speeds)) if len(speeds) > 1 else 1.0
    speeds = np.array([speeds[0] - step, *speeds, speeds[-1] + step])
    return speeds, np.pad(_all_round(directions, grid), ((0, 0), (1, 1), (0, 0)))


def _all_round(directions: Floats, grid: Floats3) -> Floats3:
    """Evenly spaced from north, each from the nearest direction within the file's usual spacing."""
    spacing = np.median(np.diff(directions)) if len(directions) > 1 else 2.0
    even = np.linspace(0, 360, len(directions), endpoint=False)
    if len(directions) > 1 and np.allclose(directions, even):
        return grid
    apart = np.abs(wrapped(np.arange(0, 360, FINEST_DEG)[:, None] - directions))
    return grid[apart.argmin(axis=1)] * (apart.min(axis=1) <= spacing)[:, None, None]
