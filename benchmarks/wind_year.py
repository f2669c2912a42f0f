"""Sites in a year of measured wind, and the score of a table of offsets in them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import cases
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.model.scatter import mean_powers
from wakegrid.sim_backends.wind.model.wakes import wakes_for
from wakegrid.sim_backends.wind.search.serial_refine import serial_refine

LEARNING_STEPS, SPREAD_DEG, MAX_OFFSET_DEG = 90 * 144, 2.5, 25
VANES_DEG = np.array([2, -3, 1, 4, -2, 0, 3, -1, -4, 2, 1, -3, 0, 2, -2, 3], float)
NORTHS_DEG = np.array([3, -5, 1, 6, -2, -4, 0, 5, -6, 2, 4, -1, -3, 7, -4, -3], float)


@dataclass(frozen=True)
class Plant:
    layout: str
    physics: cases.Physics
    north_deg: float = 0.0  # the common part; with any, the vanes are off too
    per_turbine: bool = False

    def __str__(self) -> str:
        north = f"north {self.north_deg:+g}°" + " ± 4°" * self.per_turbine
        return f"{self.layout}, {self.physics}, {north if self.north_deg else 'sensors right'}"

    def errors(self, turbines: int) -> tuple[np.ndarray, np.ndarray]:
        own = np.resize(NORTHS_DEG, turbines) * self.per_turbine
        return self.north_deg + own, np.resize(VANES_DEG, turbines) * bool(self.north_deg)

    def site(self, folder: Path, **more: Any) -> Path:
        """The controller believes in the layout under FLORIS's default physics."""
        build = getattr(cases, self.layout)
        true = build(folder, physics=self.physics)
        north, vane = self.errors(len(load_farm(true).names))
        noise = {"direction_noise_deg": 2, "speed_noise": 0.03, "power_noise": 0.06}
        plant = {
            "kind": "floris",
            "farm": true.name,
            "wind": {"series": cases.wind_year(folder).name, "direction_spread_deg": SPREAD_DEG},
            "sensors": {"north_bias_deg": north.tolist(), "vane_bias_deg": vane.tolist(), **noise},
        }
        return cases.site(build(folder), plant=plant | more, learner=None, period_s=600)


class Truth:
    """A true farm in the rest of the year's wind, binned by 1° and 1 m/s."""

    def __init__(self, layout: str, physics: cases.Physics) -> None:
        with cases.scratch() as folder:
            self._wakes = wakes_for(load_farm(getattr(cases, layout)(folder, physics=physics)))
            year = pd.read_csv(cases.wind_year(folder)).iloc[LEARNING_STEPS:]
        self.farm, self.engine = self._wakes.farm, self._wakes.engine
        keys = [year.wind_direction_deg.round() % 360, year.wind_speed_ms.round()]
        bins = year.groupby(keys).turbulence_intensity.agg(["mean", "size"]).reset_index()
        bins = bins[bins.wind_speed_ms.between(3, 17)].to_numpy()  # no offset matters outside
        self._winds, self._hours = bins[:, :3], bins[:, 3] / 6
        self.best = self._energy(serial_refine(self, self._winds, MAX_OFFSET_DEG))

    def powers(self, winds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return mean_powers(self._wakes, winds, offsets, SPREAD_DEG)

    def _energy(self, offsets: np.ndarray) -> float:
        return self._hours @ self.powers(self._winds, offsets).sum(axis=1)

    def lost_pct(self, rows: np.ndarray, plant: Plant) -> float:
        """(best − ours) / (best − greedy), for a table as `export` writes it."""
        north, vane = plant.errors(len(self.farm.names))
        directions, speeds = np.unique(rows[:, 0]), np.unique(rows[:, 1])
        table = rows[:, 2:].reshape(len(directions), len(speeds), -1)
        column = np.abs(self._winds[:, 1:2] - speeds).argmin(axis=1)
        ours = 0.0
        for within in (-0.25, 0.25):  # the halves of a bin may fall in different rows
            place = (self._winds[:, 0] + within + north.mean()) * len(directions) / 360
            ours += self._energy(table[place.round().astype(int) % len(directions), column] + vane)
        greedy = self._energy(np.tile(vane, (len(self._winds), 1)))
        return 100 * (self.best - ours / 2) / (self.best - greedy)


truth = cache(Truth)
