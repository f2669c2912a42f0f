"""The ten-minute means that a twin is calibrated from."""

from dataclasses import dataclass, fields

import numpy as np

from wakegrid.controller import Change, Floats, Floats2, Floats3, State
from wakegrid.controller.numerics import kernel, wrapped
from wakegrid.plugins.wind.readings import is_stopped
from wakegrid.plugins.wind.signals import DIRECTION, LIMIT, OFFSET, POWER, SPEED, STATUS
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.wake_cone import wake_cones

SAMPLE_S = 600.0
KEPT = 4  # the first rows of the readings: power, offset, speed and direction
FIRST, SUM, COUNT, SWING = range(4)
MOST_SWING_DEG = 15.0  # within one sample; after a larger move, the mean offset describes nothing


class Log:
    """The latest `capacity` samples. A turbine that was stopped or curtailed has no power."""

    def __init__(self, turbines: int, capacity: int) -> None:
        self._readings = np.zeros((capacity, KEPT, turbines), dtype=np.float32)
        self._numbers = np.zeros(capacity, dtype=np.int64)  # time over SAMPLE_S
        self._open, self._number = np.zeros((4, KEPT, turbines)), 0
        self.count = 0

    def add(self, time_s: float, readings: Floats2) -> None:
        number = int(time_s // SAMPLE_S)
        if number != self._number:
            self.close()
            self._number = number
        _accumulate(readings, self._open)

    def close(self) -> None:
        first, sums, counts, swing = self._open
        if counts.any():
            with np.errstate(invalid="ignore"):
                means = first + sums / counts
            means[POWER, swing[OFFSET] > MOST_SWING_DEG] = np.nan
            place = self.count % len(self._numbers)
            self._readings[place], self._numbers[place] = means, self._number
            self.count += 1
            self._open[:] = 0

    def copy(self) -> tuple[np.ndarray, Floats3]:
        """Numbers and readings, oldest first."""
        order = np.arange(max(0, self.count - len(self._numbers)), self.count) % len(self._numbers)
        return self._numbers[order], self._readings[order].astype(float)

    def state(self) -> State:
        arrays = {"readings": self._readings[: self.count], "numbers": self._numbers[: self.count]}
        return arrays | {"open": self._open, "number": self._number, "count": self.count}

    def restore(self, state: State) -> None:
        self._open[:], self._number, self.count = state["open"], state["number"], state["count"]
        self._readings[: self.count] = state["readings"]
        self._numbers[: self.count] = state["numbers"]

    def carry_over(self, state: State, change: Change) -> None:
        """The newest samples that fit. A new turbine has none."""
        newest = np.roll(np.arange(len(state["numbers"])), -state["count"])[-len(self._numbers) :]
        self.count = len(newest) if len(newest) < len(self._numbers) else state["count"]
        places = np.arange(self.count - len(newest), self.count) % len(self._numbers)
        self._readings[places] = change.by_agent(state["readings"][newest], np.nan)
        self._numbers[places] = state["numbers"][newest]


@kernel
def _accumulate(readings: Floats2, sample: Floats3) -> None:
    for turbine in range(readings.shape[1]):
        for row in range(KEPT):
            value = readings[row, turbine]
            if np.isnan(value) or (row == DIRECTION and is_stopped(readings, turbine)):
                continue
            if not sample[COUNT, row, turbine]:
                sample[FIRST, row, turbine] = value
            change = value - sample[FIRST, row, turbine]
            change = wrapped(change) if row == DIRECTION else change
            sample[SUM, row, turbine] += change
            sample[COUNT, row, turbine] += 1
            sample[SWING, row, turbine] = max(sample[SWING, row, turbine], abs(change))
        status, power = readings[STATUS, turbine], readings[POWER, turbine]
        if (
            status < 1
            or status > 1
            or power > 0.8 * readings[LIMIT, turbine] > 0
            or readings[LIMIT, turbine] <= 0
        ):
            sample[SUM, POWER, turbine] = np.nan


@dataclass(frozen=True)
class Samples:
    """In order of direction, which the wake model solves fastest."""

    number: np.ndarray
    direction_deg: Floats  # as the site measures it, to the nearest degree
    speed_ms: Floats  # a first estimate of the free stream
    offset_deg: Floats2
    power_w: Floats2  # NaN where the twin cannot explain it
    rotor_ms: Floats2

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(*(getattr(self, each.name)[rows] for each in fields(self)))

    def thinned(self, most: int) -> "Samples":
        return self[np.linspace(0, len(self) - 1, min(most, len(self))).astype(int)]


def usable(farm: Farm, numbers: np.ndarray, readings: Floats3, direction_deg: Floats) -> Samples:
    """Winds between cut-in and rated, without the turbines in the wake of one that was out."""
    rotor_ms, rated_ms = readings[:, SPEED], np.median(farm.rated_speed_ms)
    fastest = -np.sort(-rotor_ms, axis=1)[:, : -(-len(farm.names) // 4)]
    speed = np.ma.masked_invalid(fastest).mean(axis=1).filled(np.nan)
    rows = np.flatnonzero((speed > 0.42 * rated_ms) & (speed < rated_ms) & ~np.isnan(direction_deg))
    rounded = direction_deg[rows].round() % 360
    rows, rounded = rows[rounded.argsort(kind="stable")], np.sort(rounded)
    power, offset = readings[rows, POWER], readings[rows, OFFSET]
    idle = (power <= 0) & (rotor_ms[rows] > 0.42 * rated_ms)
    out = np.isnan(power + offset) | idle | (np.abs(offset) > 45)
    for direction in np.unique(rounded[out.any(axis=1)]):
        here = rounded == direction
        out[here] |= out[here].astype(np.float32) @ wake_cones(farm, direction, 20).waked > 0
    offset = np.nan_to_num(offset).clip(-45, 45)
    found = Samples(
        numbers[rows], rounded, speed[rows], offset, np.where(out, np.nan, power), rotor_ms[rows]
    )
    return found[(~out).sum(axis=1) >= min(2, len(farm.names))]
