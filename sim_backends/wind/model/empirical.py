"""FLORIS's empirical Gauss wake model, laid out as arrays for its kernel."""

import math

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.sim_backends.wind.model import empirical_kernel as kernel
from wakegrid.sim_backends.wind.model import farm_arrays
from wakegrid.sim_backends.wind.model.farm import Farm

_MODELS = {
    "velocity_model": "empirical_gauss",
    "deflection_model": "empirical_gauss",
    "combination_model": "sosfs",
    "turbulence_model": "wake_induced_mixing",
}
_SAME_AS_SIDEWAYS = -1  # FLORIS's marker, as a vertical deflection gain


def unsupported_reason(farm: Farm) -> str | None:
    """Why the compiled empirical Gauss model cannot run this farm, or None if it can."""
    if reason := farm_arrays.unsupported_reason(farm, _MODELS):
        return reason
    wake = farm.core.wake
    for switch in ("active_wake_mixing", "secondary_steering", "transverse_velocities"):
        if getattr(wake, f"enable_{switch}"):
            return f"it has {switch.replace('_', ' ')}"
    deficit = wake.velocity_model
    try:
        model, rates = _model(farm), np.array(deficit.wake_expansion_rates, float)
    except (TypeError, ValueError, IndexError):
        return "its wake parameters are not numbers, or its rates and breakpoints do not pair up"
    positive = model[[kernel.WIDTH_D, kernel.SMOOTHING_D, kernel.DEFLECTION_RATE]]
    if not np.isfinite(model).all() or positive.min() <= 0:
        return "its wake parameters are out of range"
    if min(rates.min(), model[kernel.MIXING_GROWTH]) < 0:
        return "its wakes can narrow downwind"
    return None


class EmpiricalWakes:
    """Not for use from two threads at once: each instance has its own scratch arrays."""

    engine = "compiled"

    def __init__(self, farm: Farm) -> None:
        self.farm = farm
        grid = farm_arrays.rotor_grid(farm)
        count, size = len(farm.names), len(grid)
        curves, curve_of = farm_arrays.curve_tables(farm)
        self._unlimited = np.full(count, np.inf)
        self._kernel_arrays = (
            _model(farm),
            curves,
            _rotors(farm, curve_of),
            np.array(farm_arrays.sheared_inflow(farm, grid)),
            tuple(grid.tolist()),
            np.zeros(count, np.int64),
            np.zeros((size**2 + 3, count)),
            np.zeros(size),
        )
        self.solve(270.0, 8.0, 0.06, np.zeros(count), np.zeros(count), np.zeros(count))

    def solve(
        self,
        direction_deg: float,
        speed_ms: float,
        turbulence: float,
        yaw_deg: Floats,
        power_w: Floats,
        rotor_speed_ms: Floats,
        limit_w: Floats | None = None,
    ) -> float:
        if not math.isfinite(direction_deg):
            raise ValueError(f"the wind direction is {direction_deg}")
        limit_w = self._unlimited if limit_w is None else limit_w
        return kernel.solve(
            float(direction_deg),
            float(speed_ms),
            float(turbulence),
            yaw_deg,
            limit_w,
            *self._kernel_arrays,
            power_w,
            rotor_speed_ms,
        )

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        winds, yaws = (np.ascontiguousarray(each, dtype=float) for each in (winds, yaw_deg))
        if yaws.shape != (len(winds), len(self._unlimited)):
            raise ValueError("the offsets need a row for each wind and a column for each turbine")
        if not np.isfinite(winds[:, 0]).all():
            raise ValueError("a wind direction is not a number")
        power_w = np.empty(yaws.shape)
        speeds = np.empty(yaws.shape) if rotor_speed_ms is None else rotor_speed_ms
        limit_w = self._unlimited if limit_w is None else limit_w
        kernel.solve_rows(winds, yaws, limit_w, *self._kernel_arrays, power_w, speeds)
        return power_w


def _rotors(farm: Farm, curve_of: list[int]) -> Floats2:
    rotors = np.zeros((kernel.CURVE + 1, len(curve_of)))
    rotors[kernel.DIAMETER] = farm.diameter_m
    rotors[kernel.HUB] = [turbine.hub_height for turbine in farm.core.farm.turbine_map]
    rotors[kernel.EAST] = farm.x_m - farm.x_m.mean()
    rotors[kernel.NORTH] = farm.y_m - farm.y_m.mean()
    rotors[kernel.TILT] = np.radians([curve["ref_tilt"] for curve in farm.curves])
    rotors[kernel.COS_TILT] = np.cos(rotors[kernel.TILT])
    rotors[kernel.DENSITY] = [farm_arrays.density_factor(farm, curve) for curve in farm.curves]
    rotors[kernel.YAW_LOSS] = [curve["cosine_loss_exponent_yaw"] for curve in farm.curves]
    rotors[kernel.CURVE] = curve_of
    return rotors


def _model(farm: Farm) -> Floats:
    wake = farm.core.wake
    deficit, deflection = wake.velocity_model, wake.deflection_model
    sideways = deflection.horizontal_deflection_gain_D
    upward = deflection.vertical_deflection_gain_D
    model = np.zeros(kernel.CORNERS)
    model[kernel.WIDTH_D] = deficit.sigma_0_D
    model[kernel.GROWTH] = deficit.wake_expansion_rates[0]
    model[kernel.SMOOTHING_D] = deficit.smoothing_length_D
    model[kernel.MIXING_GROWTH] = deficit.mixing_gain_velocity
    model[kernel.VEER] = math.radians(farm.core.flow_field.wind_veer)
    model[kernel.SIDEWAYS_D] = sideways
    model[kernel.UPWARD_D] = sideways if upward == _SAME_AS_SIDEWAYS else upward
    model[kernel.DEFLECTION_RATE] = deflection.deflection_rate
    model[kernel.MIXING_DEFLECTION] = deflection.mixing_gain_deflection
    if wake.enable_yaw_added_recovery:
        model[kernel.YAW_MIXING] = deflection.yaw_added_mixing_gain
    model[kernel.AMBIENT_MIXING] = wake.turbulence_model.atmospheric_ti_gain
    corners = zip(deficit.breakpoints_D, np.diff(deficit.wake_expansion_rates), strict=True)
    return np.append(model, np.array(list(corners), float))
