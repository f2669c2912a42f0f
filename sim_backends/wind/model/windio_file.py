"""Turbines and layouts from a windIO 2 plant file, as FLORIS describes them."""

import math
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from wakegrid.controller import InputError
from wakegrid.controller.api.options import validate
from wakegrid.controller.inputs.yaml_file import Document

AIR_DENSITY, EDGE_MS = 1.225, 0.01
YAW_LOSS, TILT_DEG, TIP_SPEED_RATIO = 1.88, 5.0, 8.0  # windIO leaves these out; FLORIS's NREL 5 MW


class _Performance(BaseModel, allow_inf_nan=False):
    Ct_curve: dict[str, list[float]]
    Cp_curve: dict[str, list[float]] | None = None
    power_curve: dict[str, list[float]] | None = None
    rated_power: float | None = Field(None, gt=0)
    rated_wind_speed: float | None = None
    cutin_wind_speed: float | None = None
    cutout_wind_speed: float | None = None
    generator_efficiency: float = Field(1, gt=0, le=1)

    def curve(self, name: str) -> tuple[list[float], list[float]]:
        given = getattr(self, f"{name}_curve")
        speeds, values = (given.get(f"{name}_{part}", []) for part in ("wind_speeds", "values"))
        if not 1 < len(speeds) == len(values) or np.any(np.diff(speeds) < 0):
            raise ValueError(
                f"{name}_curve needs rising {name}_wind_speeds, and as many {name}_values"
            )
        return speeds, values

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name in ("Ct", "Cp", "power"):
            if getattr(self, f"{name}_curve") is not None:
                self.curve(name)
        if self.Cp_curve and max(self.curve("Cp")[1]) > 1:
            raise ValueError("Cp_values are fractions, so 45 % is 0.45")
        cut_in, rated = self.cutin_wind_speed or 0, self.rated_wind_speed or 0
        has_ramp = self.rated_power and cut_in < rated < (self.cutout_wind_speed or 0)
        if not (self.Cp_curve or self.power_curve or has_ramp):
            raise ValueError(
                "needs a power_curve, a Cp_curve, or rated_power with its three wind speeds"
            )
        return self


class _Turbine(BaseModel, allow_inf_nan=False):
    performance: _Performance
    hub_height: float
    rotor_diameter: float
    TSR: float = Field(TIP_SPEED_RATIO, gt=0)


class _Coordinates(BaseModel):
    x: list[float]
    y: list[float]


class _Layout(BaseModel, coerce_numbers_to_str=True):
    coordinates: _Coordinates
    turbine_types: list[str] | None = None
    turbine_identifiers: list[str] | None = None


def is_windio(data: dict[str, Any]) -> bool:
    return "layouts" in data or "wind_farm" in data


def read_windio(
    document: Document,
) -> tuple[list[float], list[float], list[dict[str, Any]], list[str] | None]:
    """x, y, each turbine's FLORIS definition, and their names or None."""
    place = ("wind_farm",) if "wind_farm" in document.data else ()
    farm = document.data.get("wind_farm", document.data)
    layouts = farm.get("layouts") if isinstance(farm, dict) else None
    where = document.where(*place, "layouts")
    if isinstance(layouts, list) and len(layouts) != 1:
        raise InputError(f"{where}: there are {len(layouts)} layouts; keep the one to control")
    inner: tuple[str | int, ...] = ("layouts", 0) if isinstance(layouts, list) else ("layouts",)
    only = layouts[0] if isinstance(layouts, list) else layouts
    layout = validate(_Layout, only, document, *place, *inner)
    x, y, names = layout.coordinates.x, layout.coordinates.y, layout.turbine_identifiers
    types = layout.turbine_types or [""] * len(x)
    if len(types) != len(x) or (names and not len(set(names)) == len(names) == len(x)):
        raise InputError(
            f"{where}: each of {len(x)} positions needs one type and its own identifier"
        )
    definitions = {}
    for name in dict.fromkeys(types):
        keys = ("turbine_types", name) if name else ("turbines",)
        block = farm.get(keys[0])
        if name and isinstance(block, dict):
            block = block.get(name)
        definitions[name] = _definition(name, validate(_Turbine, block, document, *place, *keys))
    return x, y, [definitions[name] for name in types], names


def _definition(name: str, turbine: _Turbine) -> dict[str, Any]:
    given = turbine.performance
    if given.power_curve:
        speeds, power_w = map(np.array, given.curve("power"))
    elif given.Cp_curve:
        known, values = given.curve("Cp")
        speeds = np.union1d(known, np.arange(known[0], known[-1], 0.25))
        swept = AIR_DENSITY * math.pi * turbine.rotor_diameter**2 / 8 * given.generator_efficiency
        power_w = swept * np.interp(speeds, known, np.array(values) * np.array(known) ** 3)
        power_w = np.minimum(power_w, given.rated_power or np.inf)
    else:  # the cubic ramp of IEA Wind Task 37's case studies
        assert given.rated_power and given.rated_wind_speed and given.cutout_wind_speed
        speeds = np.linspace(given.cutin_wind_speed or 0, given.rated_wind_speed, 30)
        speeds = np.append(speeds, given.cutout_wind_speed)
        power_w = given.rated_power * np.append(np.linspace(0, 1, 30), 1) ** 3
    thrust = given.curve("Ct")
    ends = [0, max(speeds[0] - EDGE_MS, 0), speeds[-1] + EDGE_MS]
    grid = np.unique(np.r_[speeds, thrust[0], ends].round(6))
    return {
        "turbine_type": f"windio_{name}",
        "hub_height": turbine.hub_height,
        "rotor_diameter": turbine.rotor_diameter,
        "TSR": turbine.TSR,
        "operation_model": "cosine-loss",
        "power_thrust_table": {
            "ref_air_density": AIR_DENSITY,
            "ref_tilt": TILT_DEG,
            "cosine_loss_exponent_yaw": YAW_LOSS,
            "cosine_loss_exponent_tilt": YAW_LOSS,
            "wind_speed": grid.tolist(),
            "power": np.interp(grid, speeds.round(6), power_w / 1000, 0, 0).tolist(),
            "thrust_coefficient": np.interp(grid, np.round(thrust[0], 6), thrust[1], 0, 0).tolist(),
        },
    }
