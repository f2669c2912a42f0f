"""FLORIS's empirical Gauss wake model, laid out as arrays for its kernel."""

import math

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Records, field_rows
from wakegrid.sim_backends.wind.model import empirical_kernel as kernel, farm_arrays
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.winds import DIRECTION, TRIAL_WIND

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
    try:
        model, bends = _parameters(farm)
        rates = np.array(wake.velocity_model.wake_expansion_rates, float)
    except TypeError, ValueError, IndexError:
        return "its wake parameters are not numbers, or its rates and breakpoints do not pair up"
    finite = np.isfinite(np.r_[field_rows(model).flat, bends["at_d"], rates]).all()
    positive = [model[name] for name in ("sigma_0_D", "smoothing_length_D", "deflection_rate")]
    if not finite or np.min(positive) <= 0:
        return "its wake parameters are out of range"
    if rates.min() < 0 or model["mixing_gain_velocity"] < 0:
        return "its wakes can narrow downwind"
    return None


class EmpiricalWakes(farm_arrays.KernelWakes[kernel.EmpiricalRotor]):
    def __init__(self, farm: Farm) -> None:
        super().__init__(farm, kernel.EmpiricalRotor)
        count, rotors = len(farm.names), self.rotors
        rotors["east_m"], rotors["north_m"] = farm.x_m - farm.x_m.mean(), farm.y_m - farm.y_m.mean()
        tilt = np.radians([curve["ref_tilt"] for curve in farm.curves])
        rotors["tilt_rad"], rotors["cos_tilt"] = tilt, np.cos(tilt)
        self._arrays = (*_parameters(farm), self._curves, rotors, self._upwind_first, self._grid)
        self.solve(*TRIAL_WIND, np.zeros(count), np.zeros(count), np.zeros(count))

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
        wind = float(direction_deg), float(speed_ms), float(turbulence)
        return kernel.solve(*wind, yaw_deg, limit_w, power_w, rotor_speed_ms, self._arrays)

    def _solve_rows(
        self, winds: Floats2, yaw_deg: Floats2, limit_w: Floats, power_w: Floats2, speeds: Floats2
    ) -> None:
        if not np.isfinite(winds[:, DIRECTION]).all():
            raise ValueError("a wind direction is not a number")
        kernel.solve_rows(winds, yaw_deg, limit_w, power_w, speeds, self._arrays)


def _parameters(farm: Farm) -> tuple[Records[kernel.EmpiricalParameters], Records[kernel.Bend]]:
    wake = farm.core.wake
    deficit, deflection = wake.velocity_model, wake.deflection_model
    sideways = deflection.horizontal_deflection_gain_D
    upward = deflection.vertical_deflection_gain_D
    yaw_mixing = deflection.yaw_added_mixing_gain if wake.enable_yaw_added_recovery else 0.0
    model = kernel.EmpiricalParameters.array(
        1,
        sigma_0_D=deficit.sigma_0_D,
        first_expansion_rate=deficit.wake_expansion_rates[0],
        smoothing_length_D=deficit.smoothing_length_D,
        mixing_gain_velocity=deficit.mixing_gain_velocity,
        horizontal_deflection_gain_D=sideways,
        vertical_deflection_gain_D=sideways if upward == _SAME_AS_SIDEWAYS else upward,
        deflection_rate=deflection.deflection_rate,
        mixing_gain_deflection=deflection.mixing_gain_deflection,
        yaw_added_mixing_gain=yaw_mixing,
        atmospheric_ti_gain=wake.turbulence_model.atmospheric_ti_gain,
        veer_rad=math.radians(farm.core.flow_field.wind_veer),
    )
    bends = zip(deficit.breakpoints_D, np.diff(deficit.wake_expansion_rates), strict=True)
    return model, np.array(list(bends), kernel.Bend.dtype)
