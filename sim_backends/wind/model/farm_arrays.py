"""A farm's turbines and inflow as arrays, for any of the compiled wake models."""

from typing import Any

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.sim_backends.wind.model.farm import Farm


def unsupported_reason(farm: Farm, models: dict[str, str]) -> str | None:
    """Why these arrays, and a kernel for these FLORIS models, cannot stand for the farm."""
    core = farm.core
    for role, name in models.items():
        if core.wake.model_strings[role].lower() != name:
            return f"its {role} is {core.wake.model_strings[role]}"
    if core.solver["type"] != "turbine_grid":
        return f"its solver is {core.solver['type']}"
    if core.flow_field.heterogeneous_inflow_config is not None:
        return "its inflow is heterogeneous"
    if core.wake.enable_turbine_turbulence_grid:
        return "it has a turbulence grid on each rotor"
    for turbine in core.farm.turbine_map:
        if turbine.operation_model not in ("cosine-loss", "mixed"):
            return f"{turbine.turbine_type} has the operation model {turbine.operation_model}"
        if turbine.multi_dimensional_cp_ct or turbine.correct_cp_ct_for_tilt:
            return f"{turbine.turbine_type} floats or has several power curves"
    return None


def rotor_grid(farm: Farm) -> Floats:
    """Where the wind is sampled, across a rotor and up it, in diameters from the hub."""
    size = farm.core.solver["turbine_grid_points"]
    return np.linspace(-0.25, 0.25, size) if size > 1 else np.zeros(1)


def sheared_inflow(farm: Farm, grid: Floats) -> tuple[Floats2, Floats2]:
    """Grid rows by turbines: the height, and the free wind there over the reference wind."""
    flow = farm.core.flow_field
    hubs = np.array([turbine.hub_height for turbine in farm.core.farm.turbine_map], float)
    z = hubs + grid[:, None] * farm.diameter_m
    return z, (z / flow.reference_wind_height) ** flow.wind_shear


def density_factor(farm: Farm, curve: dict[str, Any]) -> float:
    """Scales a wind speed to the one with the same power at the curve's own air density."""
    return (farm.core.flow_field.air_density / curve["ref_air_density"]) ** (1 / 3)


def curve_tables(farm: Farm) -> tuple[np.ndarray, list[int]]:
    """Speed, power and thrust for each type, padded to one length, and each turbine's type."""
    distinct = {id(curve): curve for curve in farm.curves}
    longest = max(len(curve["power"]) for curve in distinct.values())
    tables = []
    for curve in distinct.values():
        table = np.array(
            [curve["wind_speed"], 1000 * np.asarray(curve["power"]), curve["thrust_coefficient"]],
            float,
        )
        tables.append(np.pad(table, ((0, 0), (0, longest - table.shape[1])), mode="edge"))
    numbers = {key: number for number, key in enumerate(distinct)}
    return np.array(tables), [numbers[id(curve)] for curve in farm.curves]
