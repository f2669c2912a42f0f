"""Series of any length, summarised in fixed memory."""

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints, Saved


class Curve(Saved):
    """Means over at most `bins` equal spans of steps; the spans double as the run grows."""

    saved = ("sums", "counts", "peaks", "width")

    def __init__(self, series: int, bins: int = 512) -> None:
        self.sums = np.zeros((series, bins))
        self.counts = np.zeros((series, bins))
        self.peaks = np.full((series, bins), np.nan)
        self.width = 1

    def add(self, first: int, values: Floats2) -> None:
        """Add series by steps, starting at step `first`. NaN is left out."""
        series, bins = self.sums.shape
        steps = first + np.arange(values.shape[1])
        while steps[-1] >= bins * self.width:
            for table in (self.sums, self.counts):
                table[:, : bins // 2] = table.reshape(series, -1, 2).sum(axis=2)
                table[:, bins // 2 :] = 0
            self.peaks[:, : bins // 2] = np.fmax(self.peaks[:, ::2], self.peaks[:, 1::2])
            self.peaks[:, bins // 2 :] = np.nan
            self.width *= 2
        spans = steps // self.width
        starts = np.flatnonzero(np.diff(spans, prepend=-1))
        highest = np.fmax.reduceat(values, starts, axis=1)
        self.peaks[:, spans[starts]] = np.fmax(self.peaks[:, spans[starts]], highest)
        for row, each in enumerate(values):
            known = ~np.isnan(each)
            self.sums[row] += np.bincount(spans[known], each[known], bins)
            self.counts[row] += np.bincount(spans[known], minlength=bins)

    def points(self) -> tuple[Ints, Floats2]:
        """The middle step of each span, and the means there."""
        used = np.flatnonzero(self.counts.any(axis=0))
        with np.errstate(invalid="ignore"):
            return used * self.width + self.width // 2, self.sums[:, used] / self.counts[:, used]

    def highest(self) -> Floats2:
        """The largest values in each span of `points`."""
        return self.peaks[:, self.counts.any(axis=0)]

    def mean(self, last: float = 1.0) -> Floats:
        """The mean of each series over the `last` share of the run, to the nearest span."""
        used = np.flatnonzero(self.counts.any(axis=0))
        used = used[-max(1, round(len(used) * last)) :]
        with np.errstate(invalid="ignore"):
            return self.sums[:, used].sum(axis=1) / self.counts[:, used].sum(axis=1)
