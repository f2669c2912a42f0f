"""Columns of a table as functions of the step."""

from collections.abc import Sequence

import numpy as np

from wakegrid.controller.arrays import Floats, Floats2
from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs.table import Table

TIME = ("time_s", "time", "timestamp", "datetime", "date_time", "date", "time_utc")
GAP_SPACINGS = 3.5  # a hole longer than this many usual spacings is a gap, not interpolated


class Timeline:
    """Linear between complete rows, NaN in a gap, and repeated when it ends."""

    def __init__(self, table: Table, columns: Sequence[Floats], period_s: float) -> None:
        rows, times = table.time_order(table.find(*TIME) or "")
        values = np.column_stack(columns)[rows]
        known = ~np.isnan(values).any(axis=1)
        if not known.any():
            raise InputError(f"{table.path}: every row lacks a value")
        self.values: Floats2 = values[known]
        self._times = times[known] - times[known][0]
        self._spacing_s = float(np.median(np.diff(times))) if len(times) > 1 else period_s
        self._period_s = period_s
        self.steps = int(self._times[-1] / period_s + 1e-9) + 1

    def at(self, steps: np.ndarray) -> Floats2:
        """A row for each step."""
        times = steps % self.steps * self._period_s
        before = self._times.searchsorted(times, side="right") - 1
        after = np.minimum(before + 1, len(self._times) - 1)
        since_s, hole_s = times - self._times[before], self._times[after] - self._times[before]
        share = np.divide(since_s, hole_s, out=np.zeros(len(times)), where=hole_s > 0)
        share[(hole_s > GAP_SPACINGS * self._spacing_s) & (since_s > 0)] = np.nan
        return self.values[before] + share[:, None] * (self.values[after] - self.values[before])
