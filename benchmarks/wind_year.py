"""Sites in a year of measured wind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases
from wakegrid.sim_backends.wind.model.farm import load_farm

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
