"""The plants of the terrain benchmark. They were fixed before any learner ran on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from floris.turbine_library import __file__ as floris_library

from benchmarks import cases
from benchmarks.terrain_ground import Hills, ParqueFicticio
from benchmarks.wind_year import MAX_OFFSET_DEG, SPREAD_DEG

PERIOD_S = 600
NOISE = {"direction_noise_deg": 2, "speed_noise": 0.03, "power_noise": 0.06}
OWN_NORTH_DEG, VANE_DEG = 4.0, 2.5  # standard deviations, as in benchmarks/wind_year.py


def _turbine(name: str) -> dict[str, Any]:
    """One of PyWake's example turbines, or one of FLORIS's."""
    from py_wake.examples.data import example_data_path, hornsrev1, lillgrund
    from py_wake.wind_turbines import WindTurbines

    examples = {
        "V80": hornsrev1.V80,
        "SWT-2.3-93": lillgrund.SWT23,
        "V112": lambda: WindTurbines.from_WAsP_wtg(f"{example_data_path}Vestas V112-3.0 MW.wtg"),
    }
    if name not in examples:
        return yaml.safe_load(Path(floris_library).with_name(f"{name}.yaml").read_text("utf-8"))
    found, speeds = examples[name](), np.arange(3, 25.1, 0.5)
    power_kw, thrust = (
        np.pad(each, 2).tolist() for each in (found.power(speeds) / 1000, found.ct(speeds))
    )
    size_m = float(found.hub_height()), float(found.diameter())
    return cases.turbine(name, *size_m, [0, 2.9, *speeds, 25.1, 50], power_kw, thrust)


def _lattice(
    columns: int, rows: int, east_d: tuple, north_d: tuple, scatter_d: float, diameter_m: float
) -> np.ndarray:
    """`east_d` leads from one column to the next, and `north_d` from one row to the next."""
    places = np.array(list(product(range(columns), range(rows)))) @ np.array([east_d, north_d])
    scatter = np.random.default_rng(len(places)).uniform(-scatter_d, scatter_d, places.shape)
    return diameter_m * (places + scatter)


def _named(name: str, **arguments: Any) -> dict[str, Any]:
    return {"name": name} | ({"arguments": arguments} if arguments else {})


@dataclass(frozen=True)
class Plant:
    name: str
    ground: ParqueFicticio | Hills
    turbine: str
    layout: Callable[[float], np.ndarray]  # from the rotor's diameter
    wake_model: dict[str, Any]
    yaw_loss: str
    north_deg: float  # the error that all its turbines share
    errors_seed: int

    def site(self, folder: Path) -> Path:
        """The controller gets the layout and the turbine, on flat ground with FLORIS's defaults."""
        turbine = _turbine(self.turbine)
        places = self.layout(turbine["rotor_diameter"]).round()
        farm = cases.farm(folder, "farm", places.tolist(), "gch", turbine)
        north, vane = np.random.default_rng(self.errors_seed).standard_normal((2, len(places)))
        errors = {
            "north_bias_deg": (self.north_deg + OWN_NORTH_DEG * north).round(1).tolist(),
            "vane_bias_deg": (VANE_DEG * vane).round(1).tolist(),
        }
        plant = {
            "kind": "pywake",
            "site": self.ground.site(folder, turbine["hub_height"]),
            "wake_model": self.wake_model,
            "yaw_loss": self.yaw_loss,
            "wind": {"series": cases.wind_year(folder).name, "direction_spread_deg": SPREAD_DEG},
            "sensors": errors | NOISE,
        }
        task = {"kind": "wake_steering", "farm": farm.name, "max_offset_deg": MAX_OFFSET_DEG}
        site = {"task": task, "plant": plant, "period_s": PERIOD_S}
        return cases.write_yaml(folder / "site.yaml", site)


_RIDGE, _JIMENEZ = ParqueFicticio(), _named("JimenezWakeDeflection")
TUNING = Plant(
    name="tuning",
    ground=_RIDGE,
    turbine="SWT-2.3-93",
    layout=lambda diameter_m: _RIDGE.highest(12, 3.5 * diameter_m, hub_m=65),
    wake_model=_named("Niayifar_PorteAgel_2016", deflectionModel=_JIMENEZ),
    yaw_loss="pywake",
    north_deg=4,
    errors_seed=0,
)
REPORTED = (
    Plant(
        name="ridge8",
        ground=_RIDGE,
        turbine="V80",
        layout=lambda _: _RIDGE.own_layout(),
        wake_model=_named("Zong_PorteAgel_2020", deflectionModel=_JIMENEZ),
        yaw_loss="pywake",
        north_deg=-6,
        errors_seed=1,
    ),
    Plant(
        name="grid16",
        ground=Hills(seed=2, relief_m=80, wavelength_m=3000),
        turbine="nrel_5MW",
        layout=partial(_lattice, 4, 4, (5, 1), (-0.8, 4), 0),
        wake_model=_named(
            "Blondel_Cathelain_2020",
            deflectionModel=_JIMENEZ,
            turbulenceModel=_named("CrespoHernandez"),
        ),
        yaw_loss="farm_file",
        north_deg=3,
        errors_seed=2,
    ),
    Plant(
        name="scattered9",
        ground=Hills(seed=3, relief_m=130, wavelength_m=4000),
        turbine="iea_10MW",
        layout=partial(_lattice, 3, 3, (5, 0), (2, 4.5), 0.8),
        wake_model=_named("CarbajoFuertes_etal_2018", deflectionModel=_named("GCLHillDeflection")),
        yaw_loss="farm_file",
        north_deg=8,
        errors_seed=3,
    ),
    Plant(
        name="upland40",
        ground=Hills(seed=4, relief_m=65, wavelength_m=2500),
        turbine="V112",
        layout=partial(_lattice, 8, 5, (6, 0.7), (0.7, 5), 0.7),
        wake_model=_named("Bastankhah_PorteAgel_2014", k=0.04, deflectionModel=_JIMENEZ),
        yaw_loss="pywake",
        north_deg=-3,
        errors_seed=4,
    ),
)
PLANTS = {plant.name: plant for plant in (TUNING, *REPORTED)}
