"""A farm's turbines and inflow as arrays, for any of the compiled wake models."""

from abc import ABC, abstractmethod
from functools import cache
from typing import cast, get_type_hints

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Records
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.rotor_kernel import GRID_REACH_D, CurvePoint, Rotor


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


class KernelWakes[R: Rotor](ABC):
    """Not for use from two threads at once: each instance has its own scratch arrays."""

    engine = "compiled"

    def __init__(self, farm: Farm, rotor_type: type) -> None:
        self.farm = farm
        flow, count = farm.core.flow_field, len(farm.names)
        size = farm.core.solver["turbine_grid_points"]
        grid = np.linspace(-GRID_REACH_D, GRID_REACH_D, size) if size > 1 else np.zeros(1)
        self._grid = tuple(grid.tolist())
        self._upwind_first = np.zeros(count, np.int64)
        self._unlimited = np.full(count, np.inf)
        self.rotors = rotors = cast(Records[R], np.zeros(count, _dtype(rotor_type, size)))
        rotors["diameter_m"] = farm.diameter_m
        rotors["hub_m"] = [turbine.hub_height for turbine in farm.core.farm.turbine_map]
        rotors["height_m"] = rotors["hub_m"][:, None] + grid * farm.diameter_m[:, None]
        rotors["free_wind"] = (rotors["height_m"] / flow.reference_wind_height) ** flow.wind_shear
        rotors["yaw_loss"] = [curve["cosine_loss_exponent_yaw"] for curve in farm.curves]
        rotors["density_factor"] = [
            (flow.air_density / curve["ref_air_density"]) ** (1 / 3) for curve in farm.curves
        ]
        self._curves = _join_curves(farm, rotors)

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        winds, yaw_deg = np.ascontiguousarray(winds, float), np.ascontiguousarray(yaw_deg, float)
        if yaw_deg.shape != (len(winds), len(self.rotors)):
            raise ValueError("the offsets need a row for each wind and a column for each turbine")
        power_w = np.empty(yaw_deg.shape)
        speeds = np.empty(yaw_deg.shape) if rotor_speed_ms is None else rotor_speed_ms
        limit_w = self._unlimited if limit_w is None else limit_w
        self._solve_rows(winds, yaw_deg, limit_w, power_w, speeds)
        return power_w

    @abstractmethod
    def _solve_rows(
        self, winds: Floats2, yaw_deg: Floats2, limit_w: Floats, power_w: Floats2, speeds: Floats2
    ) -> None: ...


@cache  # numba is quickest to recognise the very same object
def _dtype(rotor_type: type, size: int) -> np.dtype:
    arrays = {Floats: (float, (size,)), Floats2: (float, (size, size))}
    hints = get_type_hints(rotor_type, include_extras=True)
    return np.dtype([(name, arrays.get(hint, hint)) for name, hint in hints.items()], align=True)


def _join_curves(farm: Farm, rotors: Records[Rotor]) -> Records[CurvePoint]:
    """The curves of all turbine types, end to end. Gives each rotor its span of them."""
    points: list[tuple[float, float, float]] = []
    spans = {}
    for key, curve in {id(curve): curve for curve in farm.curves}.items():
        power_w = 1000 * np.asarray(curve["power"])
        spans[key] = len(points), len(points) + len(power_w) - 1
        points += zip(curve["wind_speed"], power_w, curve["thrust_coefficient"], strict=True)
    rotors["curve_first"], rotors["curve_last"] = np.transpose([spans[id(c)] for c in farm.curves])
    return np.array(points, CurvePoint.dtype)
