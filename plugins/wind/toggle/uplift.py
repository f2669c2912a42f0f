"""The statistics of a toggle test: a binned energy ratio, and its randomisation interval."""

from dataclasses import dataclass

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, State

SAMPLES, POWER, REFERENCE, COUNTED, TRAVEL, STARTS = range(COLUMNS := 6)
OFF, ON = range(2)
GROUPS = 61  # pairs are dealt into this many, which bounds the memory; a prime ignores the day
DRAWS = 2000  # of swaps: 50 lie beyond each end of the interval
MIN_PAIRS = 12  # the fewest with more possible swaps than twice DRAWS
MIN_MATCHED = 0.5  # ours: of the energy


@dataclass(frozen=True)
class Uplift:
    pct: float
    low_pct: float  # the ends of the 95 % interval
    high_pct: float
    matched: float  # the share of the energy in bins that were seen both on and off


class Sums:
    """Sums of each column by group, state and wind bin, for the bins that occurred."""

    def __init__(self) -> None:
        self._cells: dict[tuple[int, ...], Floats] = {}

    def cell(self, pair: int, on: bool, direction_bin: int, speed_bin: int) -> Floats:
        key = (pair % GROUPS, int(on), direction_bin, speed_bin)
        if key not in self._cells:
            self._cells[key] = np.zeros(COLUMNS)
        return self._cells[key]

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins as rows of direction and speed, and sums by bin, group, state and column."""
        state = self.state()
        keys = state["keys"]
        bins, index = np.unique(keys[:, 2:], axis=0, return_inverse=True)
        sums = np.zeros((len(bins), GROUPS, 2, COLUMNS))
        sums[index.ravel(), keys[:, 0], keys[:, 1]] = state["sums"]
        return bins, sums

    def state(self) -> State:
        return {
            "keys": np.array(list(self._cells), np.int32).reshape(-1, 4),
            "sums": np.array(list(self._cells.values())).reshape(-1, COLUMNS),
        }

    def restore(self, state: State) -> None:
        keys = map(tuple, state["keys"].tolist())
        self._cells = dict(zip(keys, state["sums"].copy(), strict=True))


def estimate(sums: np.ndarray) -> Uplift | None:
    """From sums by bin, group, state and column. None if there is too little data.

    The order in each pair was drawn at random. So with the true uplift divided out, the result is
    one draw among those with on and off swapped in any groups. Each swap ties with the result at
    one uplift, and the middle 95 % of those are the uplifts that this test does not reject.
    """
    if np.count_nonzero(sums[..., SAMPLES].sum(axis=0).min(axis=1)) < MIN_PAIRS:
        return None
    (off,), (on,) = np.sum(_energies(sums, np.zeros((1, GROUPS))), axis=1)
    reference = sums[..., REFERENCE].sum(axis=1)
    power = sums[..., POWER].sum(axis=(1, 2))
    matched = power[reference.all(axis=1)].sum() / max(power.sum(), 1.0)
    if min(off, on) <= 0 or matched < MIN_MATCHED:
        return None
    swaps = np.random.default_rng(0).integers(2, size=(DRAWS, GROUPS)).astype(float)
    parts = np.concatenate([_energies(sums, each) for each in np.split(swaps, 20)], axis=-1)
    (off_kept, on_moved), (off_moved, on_kept) = parts
    # The gain g at which (on_kept + g off_moved) / (on_moved + g off_kept) = on / (g off).
    a, b, c = off * off_moved, off * on_kept - on * off_kept, -on * on_moved
    with np.errstate(all="ignore"):
        gains = (np.sqrt(b * b - 4 * a * c) - b) / (2 * a)
    # A swap that ties at no uplift, or at all of them, rejects none.
    low = np.quantile(np.where(np.isfinite(gains), gains, 0), 0.025, method="lower")
    high = np.quantile(np.where(np.isfinite(gains), gains, np.inf), 0.975, method="higher")
    if not 0 < low <= high < np.inf:
        return None
    pct, low_pct, high_pct = (100 * float(gain - 1) for gain in (on / off, low, high))
    return Uplift(pct, low_pct, high_pct, float(matched))


def _energies(sums: np.ndarray, swaps: Floats2) -> Floats3:
    """Energy in a common wind, by state after the swap, by true state, and by swap.

    In each bin that has both states, a state's power over its reference is weighted by the
    reference of both.
    """
    shares = np.array([[1 - swaps, swaps], [swaps, 1 - swaps]])
    power, reference = (shares @ sums[..., column].T for column in (POWER, REFERENCE))
    reference = reference.sum(axis=1)
    weights = np.divide(
        reference.sum(axis=0), reference, out=np.zeros(reference.shape), where=reference.all(axis=0)
    )
    return np.einsum("stdb,sdb->std", power, weights)
