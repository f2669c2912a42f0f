"""The compiled path: FLORIS's default wake model, laid out as arrays for the kernel."""

import math
from itertools import pairwise

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.sim_backends.wind.model import farm_arrays, gauss, gch_kernel, vortices
from wakegrid.sim_backends.wind.model.farm import Farm

_MODELS = {
    "velocity_model": "gauss",
    "deflection_model": "gauss",
    "combination_model": "sosfs",
    "turbulence_model": "crespo_hernandez",
}


def unsupported_reason(farm: Farm) -> str | None:
    """Why the compiled GCH model cannot run this farm, or None if it can."""
    return farm_arrays.unsupported_reason(farm, _MODELS)


class CompiledWakes:
    """Not for use from two threads at once: each instance has its own scratch arrays."""

    engine = "compiled"

    def __init__(self, farm: Farm) -> None:
        self.farm = farm
        grid = farm_arrays.rotor_grid(farm)
        count, size = len(farm.names), len(grid)
        self._grid = tuple(grid.tolist())
        self._curves, curve_of = farm_arrays.curve_tables(farm)
        self.rotors = _rotors(farm, grid, curve_of)
        flow = farm.core.flow_field
        z, profile = farm_arrays.sheared_inflow(farm, grid)
        self._heights = np.array(
            [z, profile, np.abs(flow.wind_shear * profile / z) / profile.mean()]
        )
        self.model = _model(farm, profile.mean())
        self._placed_rotors = np.zeros((gch_kernel.ORIGIN + 1, count))
        self._placed_heights = np.zeros_like(self._heights)
        self._coefficients = np.zeros((2 + 2 * size**2, count * (count + 1) // 2))
        self._work = np.zeros((size**2 + size + 2, count))
        self._unlimited = np.full(count, np.inf)
        self._direction_deg = math.nan
        self._kernel_arrays = (
            self._curves,
            self._placed_rotors,
            self._placed_heights,
            self._coefficients,
            self._grid,
            self._work,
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
        if direction_deg != self._direction_deg:
            self._turn(direction_deg)
        limit_w = self._unlimited if limit_w is None else limit_w
        return gch_kernel.solve(
            speed_ms,
            turbulence,
            yaw_deg,
            limit_w,
            self.model,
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
        """Quickest where rows of one direction follow each other."""
        winds, yaws = (np.ascontiguousarray(each, dtype=float) for each in (winds, yaw_deg))
        power_w = np.empty(yaws.shape)
        speeds = np.empty(yaws.shape) if rotor_speed_ms is None else rotor_speed_ms
        limit_w = self._unlimited if limit_w is None else limit_w
        turns = (np.flatnonzero(winds[1:, 0] != winds[:-1, 0]) + 1).tolist()
        for first, stop in pairwise([0, *turns, len(winds)] if len(winds) else []):
            if winds[first, 0] != self._direction_deg:
                self._turn(float(winds[first, 0]))
            gch_kernel.solve_rows(
                first, stop, winds, yaws, limit_w, self.model, *self._kernel_arrays, power_w, speeds
            )
        return power_w

    def retune(self, model: Floats, yaw_loss: Floats) -> None:
        """Other wake parameters, laid out as `self.model`, and cosine exponents of the yaw loss."""
        self.model[:], self.rotors[gch_kernel.YAW_LOSS] = model, yaw_loss
        self._direction_deg = math.nan

    def _turn(self, direction_deg: float) -> None:
        if not math.isfinite(direction_deg):
            raise ValueError(f"the wind direction is {direction_deg}")
        x, y = self.farm.rotated(direction_deg)
        gch_kernel.arrange(
            x.argsort(),
            x,
            y,
            self.rotors,
            self._heights,
            self._grid,
            self._placed_rotors,
            self._placed_heights,
            self._coefficients,
        )
        self._direction_deg = direction_deg


def _rotors(farm: Farm, grid: Floats, curve_of: list[int]) -> Floats2:
    flow, columns = farm.core.flow_field, {}
    for turbine, curve, number in zip(
        farm.core.farm.turbine_map, farm.curves, curve_of, strict=True
    ):
        if number not in columns:
            diameter, hub = turbine.rotor_diameter, turbine.hub_height
            top, bottom = (
                ((hub + tip) / hub) ** flow.wind_shear for tip in (diameter / 2, -diameter / 2)
            )
            own = vortices.own_crossflow(diameter, top, bottom, grid)
            density = farm_arrays.density_factor(farm, curve)
            yaw_loss = curve["cosine_loss_exponent_yaw"]
            columns[number] = [
                diameter,
                hub,
                top,
                bottom,
                turbine.TSR,
                *own,
                density,
                yaw_loss,
                number,
            ]
    return np.array([columns[number] for number in curve_of], dtype=float).T.copy()


def _model(farm: Farm, mean_wind: float) -> Floats:
    wake = farm.core.wake
    deficit, deflection, added = wake.velocity_model, wake.deflection_model, wake.turbulence_model
    model = np.zeros(gch_kernel.MEAN_WIND + 1)
    for place, part in ((gauss.DEFICIT, deficit), (gauss.DEFLECTION, deflection)):
        model[place : place + 4] = part.alpha, part.beta, part.ka, part.kb
    veer = math.radians(farm.core.flow_field.wind_veer)
    model[gauss.AD : gauss.VEER + 1] = deflection.ad, deflection.bd, deflection.dm, veer
    model[gch_kernel.TI_INITIAL :] = (
        *(added.initial, added.constant, added.ai, added.downstream),
        wake.enable_secondary_steering,
        wake.enable_yaw_added_recovery,
        wake.enable_transverse_velocities,
        mean_wind,
    )
    return model
