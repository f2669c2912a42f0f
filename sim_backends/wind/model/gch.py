"""The compiled path: FLORIS's default wake model, laid out as arrays for the kernel."""

import math
from itertools import groupby

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Records
from wakegrid.sim_backends.wind.model import farm_arrays, gch_kernel, vortices
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.gch_kernel import GchParameters
from wakegrid.sim_backends.wind.model.winds import DIRECTION, TRIAL_WIND

_MODELS = {
    "velocity_model": "gauss",
    "deflection_model": "gauss",
    "combination_model": "sosfs",
    "turbulence_model": "crespo_hernandez",
}


def unsupported_reason(farm: Farm) -> str | None:
    """Why the compiled GCH model cannot run this farm, or None if it can."""
    return farm_arrays.unsupported_reason(farm, _MODELS)


class CompiledWakes(farm_arrays.KernelWakes[vortices.GchRotor]):
    """`powers` is quickest where rows of one direction follow each other."""

    def __init__(self, farm: Farm) -> None:
        super().__init__(farm, vortices.GchRotor)
        count, rotors, shear = len(farm.names), self.rotors, farm.core.flow_field.wind_shear
        mean_wind = rotors["free_wind"].T.flatten().mean()
        rotors["gradient"] = np.abs(shear * rotors["free_wind"] / rotors["height_m"]) / mean_wind
        rotors["tip_speed_ratio"] = [turbine.TSR for turbine in farm.core.farm.turbine_map]
        vortices.describe_rotors(rotors, shear, self._grid)
        self.model = _parameters(farm, mean_wind)
        self._direction_deg = math.nan
        table = vortices.empty_table(count, len(self._grid))
        self._layout = (rotors, self._upwind_first, self._grid, table)
        self._arrays = (self.model, self._curves, *self._layout, *np.zeros((2, count)))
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
        if direction_deg != self._direction_deg:
            self._turn(direction_deg)
        limit_w = self._unlimited if limit_w is None else limit_w
        return gch_kernel.solve(
            speed_ms, turbulence, yaw_deg, limit_w, power_w, rotor_speed_ms, self._arrays
        )

    def _solve_rows(
        self, winds: Floats2, yaw_deg: Floats2, limit_w: Floats, power_w: Floats2, speeds: Floats2
    ) -> None:
        stop = 0
        for direction_deg, alike in groupby(winds[:, DIRECTION].tolist()):
            if direction_deg != self._direction_deg:
                self._turn(direction_deg)
            first, stop = stop, stop + len(list(alike))
            gch_kernel.solve_rows(
                first, stop, winds, yaw_deg, limit_w, power_w, speeds, self._arrays
            )

    def _turn(self, direction_deg: float) -> None:
        if not math.isfinite(direction_deg):
            raise ValueError(f"the wind direction is {direction_deg}")
        x, y = self.farm.rotated(direction_deg)
        self._upwind_first[:] = x.argsort()
        vortices.arrange(x, y, *self._layout)
        self._direction_deg = direction_deg


def _parameters(farm: Farm, mean_wind: float) -> Records[GchParameters]:
    wake, model = farm.core.wake, GchParameters.array(1, mean_wind=mean_wind)
    for part, prefix, names in (
        (wake.velocity_model, "", ("alpha", "beta", "ka", "kb")),
        (wake.deflection_model, "deflection_", ("alpha", "beta", "ka", "kb")),
        (wake.deflection_model, "", ("ad", "bd", "dm")),
        (wake.turbulence_model, "ti_", ("initial", "constant", "ai", "downstream")),
    ):
        for name in names:
            model[prefix + name] = getattr(part, name)
    model["veer_rad"] = math.radians(farm.core.flow_field.wind_veer)
    model["secondary_steering"] = wake.enable_secondary_steering
    model["yaw_added_recovery"] = wake.enable_yaw_added_recovery
    model["transverse_velocities"] = wake.enable_transverse_velocities
    return model
