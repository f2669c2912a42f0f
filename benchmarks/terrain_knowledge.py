"""Full knowledge: a table of offsets optimised on the true plant, for the `lookup_table` learner.

It knows the terrain, the wake model, each sensor's error and the statistics of the wind. It does
not know the next period's wind, in which its command is carried out.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.terrain_plants import NOISE, PERIOD_S
from benchmarks.wind_year import MAX_OFFSET_DEG, SPREAD_DEG
from wakegrid import controller
from wakegrid.controller.numerics import wrapped
from wakegrid.controller.site.assembly import assemble
from wakegrid.plugins.wind.readings import robust_direction
from wakegrid.sim_backends.wind.model.wake_cone import wake_cones
from wakegrid.sim_backends.wind.search import offset_table

# Equally likely winds for the next period: quantiles of the direction's change, each with a change
# of speed in standard deviations. The pattern has no mean, and is the same on both sides.
QUANTILES = (np.arange(9) + 0.5) / 9
SPEED_CHANGES = np.array([1, -1, 1, -1, 0, -1, 1, -1, 1])
BIN_MS = np.arange(3.0, 19.0)


class Sight:
    """The true wind behind the direction and the speed that the task makes of the readings."""

    def __init__(self, plant: Any) -> None:
        self._true_deg = np.arange(360.0)
        self.north_deg = float(plant.sensors.north_bias_deg.mean())
        seen_deg, self._speed_up = [], []
        for direction in self._true_deg:
            local = plant.terrain.local_wind((direction, 8.0, 0.1))
            seen = robust_direction((local.direction_deg + plant.sensors.north_bias_deg) % 360)
            unwaked = ~wake_cones(plant.farm, seen).waked.any(axis=0)
            seen_deg.append(seen)
            self._speed_up.append(np.median(local.speed_ms[unwaked]) / 8.0)
        self._seen_deg = np.array(seen_deg)

    def true_wind(self, seen_deg: np.ndarray, seen_ms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors_deg = wrapped(self._seen_deg - self._true_deg)
        true_deg = seen_deg - np.interp(seen_deg, self._seen_deg, errors_deg, period=360)
        return true_deg, seen_ms / np.interp(true_deg, self._true_deg, self._speed_up, period=360)


class Climate:
    """By wind speed: the usual turbulence, and how the wind differs one period later."""

    def __init__(self, series: Path, turbines: int) -> None:
        wind = pd.read_csv(series)
        reading_deg = NOISE["direction_noise_deg"] / np.sqrt(turbines)
        scatter = np.random.default_rng(0).normal(0, np.hypot(SPREAD_DEG, reading_deg), len(wind))
        wind["turn_deg"] = wrapped(-wind.wind_direction_deg.diff(-1).to_numpy()) + scatter
        wind["rise_ms"] = -wind.wind_speed_ms.diff(-1)
        bins = [wind[(wind.wind_speed_ms - speed).abs() < 1].dropna() for speed in BIN_MS]
        turns_deg = np.array([each.turn_deg.quantile(QUANTILES) for each in bins])
        self.turns_deg = (turns_deg - turns_deg[:, ::-1]) / 2
        self.rise_ms = np.array([each.rise_ms.std() for each in bins])
        self.turbulence = np.array([each.turbulence_intensity.median() for each in bins])


@dataclass(frozen=True)
class NextPeriod(offset_table.Conditions):
    """The search's winds are those that the task sees, less the common north error."""

    sight: Sight = field(kw_only=True)
    climate: Climate = field(kw_only=True)

    def mean_powers(self, wakes: Any, winds: np.ndarray, offsets_deg: np.ndarray) -> np.ndarray:
        direction, speed = self.sight.true_wind(winds[:, 0] + self.north_deg, winds[:, 1])
        climate, row = self.climate, np.abs(speed[:, None] - BIN_MS).argmin(axis=1)
        turns_deg = climate.turns_deg[row]
        later = np.broadcast_arrays(
            direction[:, None] + turns_deg,
            speed[:, None] + climate.rise_ms[row, None] * SPEED_CHANGES,
            climate.turbulence[row, None],
        )
        # The heading follows the change between periods, but not the spread within one.
        unfollowed = self.spread_deg**2 / np.mean(turns_deg**2, axis=1, keepdims=True)
        offsets = offsets_deg[:, None] + (turns_deg * np.minimum(unfollowed, 1))[..., None]
        cases = np.stack(later, axis=-1).reshape(-1, 3)
        power_w = wakes.powers(cases, offsets.reshape(len(cases), -1))
        return power_w.reshape(offsets.shape).mean(axis=1)


def write_table(site_file: Path, path: Path) -> Path:
    site = controller.load_site(site_file, {"learner": {"kind": "hold"}})
    plant: Any = assemble(site, controller.Setup(PERIOD_S)).plant
    names, vane_deg = plant.farm.names, plant.sensors.vane_bias_deg
    sight, climate = Sight(plant), Climate(site.plant.options.wind.series, len(names))
    directions, speeds = offset_table.DIRECTIONS_DEG, offset_table.speeds_ms(plant.farm)
    turbulence = np.interp(speeds, BIN_MS, climate.turbulence)
    conditions = NextPeriod(
        turbulence, SPREAD_DEG, north_deg=sight.north_deg, sight=sight, climate=climate
    )
    limits = vane_deg - MAX_OFFSET_DEG, vane_deg + MAX_OFFSET_DEG
    commands = offset_table.optimise(plant.wakes, conditions, directions, *limits) - vane_deg
    columns = ["wind_direction_deg", "wind_speed_ms"]
    winds = pd.MultiIndex.from_product([directions, speeds], names=columns)
    pd.DataFrame(commands.reshape(len(winds), -1), winds, names).round(2).to_csv(path)
    return path
