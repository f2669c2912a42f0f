"""A farm's wake model: compiled where that is exact, and FLORIS itself otherwise."""

import copy
from typing import Protocol

import floris
import numpy as np

from wakegrid.controller import Floats, Floats2, InputError
from wakegrid.sim_backends.wind.model import empirical, gch
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.rotor_kernel import CALM_MS
from wakegrid.sim_backends.wind.model.winds import DIRECTION, SPEED, TRIAL_WIND, TURBULENCE

_BATCH_TURBINES = 20_000  # ours, to bound memory: cases times turbines in one call to FLORIS
_NO_LIMIT_W, _STOPPED_W = 1e12, 0.001  # FLORIS's POWER_SETPOINT_DEFAULT and _DISABLED


class Wakes(Protocol):
    farm: Farm
    engine: str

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
        """Fill `power_w` and `rotor_speed_ms`; returns the total. A limited turbine has no yaw."""
        wind = np.array([[direction_deg, speed_ms, turbulence]])
        power_w[:] = self.powers(wind, yaw_deg[None], rotor_speed_ms[None], limit_w)[0]
        return float(power_w.sum())

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        """Cases by turbines, for rows of (direction, speed, turbulence) and rows of offsets."""


def wakes_for(farm: Farm) -> Wakes:
    if why_not_compiled(farm):
        return FlorisWakes(farm)
    return empirical.EmpiricalWakes(farm) if _is_empirical(farm) else gch.CompiledWakes(farm)


def why_not_compiled(farm: Farm) -> str | None:
    """Why this farm has to run in FLORIS itself, or None if a compiled engine covers it."""
    return (empirical if _is_empirical(farm) else gch).unsupported_reason(farm)


def _is_empirical(farm: Farm) -> bool:
    return farm.core.wake.model_strings["velocity_model"] == "empirical_gauss"


class FlorisWakes(Wakes):
    engine = "floris"

    def __init__(self, farm: Farm) -> None:
        self.farm = farm
        self._model = floris.FlorisModel(copy.deepcopy(farm.config))
        self._winds = np.zeros((0, 3))
        self._can_limit = False
        try:
            self.powers(np.array([TRIAL_WIND]), np.zeros((1, len(farm.names))))
        except Exception as error:
            raise InputError(f"{farm.path}: FLORIS cannot run this farm: {error}") from None

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        size, power_w = max(1, _BATCH_TURBINES // yaw_deg.shape[1]), np.empty(yaw_deg.shape)
        for first in range(0, len(winds), size):
            rows = slice(first, first + size)
            power_w[rows] = self._run(winds[rows], yaw_deg[rows], limit_w)
            if rotor_speed_ms is not None:
                free, found = winds[rows, SPEED, None], self._model.turbine_average_velocities
                rotor_speed_ms[rows] = np.where(free < CALM_MS, free, found)
        return power_w

    def _run(self, winds: Floats2, yaw_deg: Floats2, limit_w: Floats | None) -> Floats2:
        if not np.isfinite(winds).all():
            raise ValueError("the wind's direction, speed or turbulence is not a number")
        if limit_w is not None and not self._can_limit:
            self._allow_limits()
        if not np.array_equal(winds, self._winds):
            self._set_winds(winds)
        setpoints = np.clip(_NO_LIMIT_W if limit_w is None else limit_w, _STOPPED_W, _NO_LIMIT_W)
        self._model.set_operation(
            yaw_angles=np.array(yaw_deg, dtype=float),
            power_setpoints=np.full(yaw_deg.shape, setpoints) if self._can_limit else None,
        )
        with np.errstate(all="ignore"):
            self._model.run()
            power_w = self._model.get_turbine_powers()
        calm = winds[:, SPEED, None] < CALM_MS
        return np.where(calm | (setpoints == _STOPPED_W), 0.0, power_w)

    def _set_winds(self, winds: Floats2) -> None:
        varying = self.farm.config["flow_field"].get("heterogeneous_inflow_config")
        if varying:
            varying = varying | {
                "speed_multipliers": np.tile(varying["speed_multipliers"], (len(winds), 1))
            }
        self._model.reset_operation()
        self._model.set(
            wind_directions=winds[:, DIRECTION].astype(float),
            wind_speeds=np.maximum(winds[:, SPEED], CALM_MS),
            turbulence_intensities=winds[:, TURBULENCE].astype(float),
            heterogeneous_inflow_config=varying,
        )
        self._winds = winds.copy()

    def _allow_limits(self) -> None:
        """FLORIS's default operation model ignores limits; `mixed` is the same with them."""
        models = {turbine.operation_model for turbine in self.farm.core.farm.turbine_map}
        if not models <= {"cosine-loss", "mixed"}:
            raise InputError(
                f"{self.farm.path}: stops and curtailment need the operation model cosine-loss or "
                f"mixed, not {', '.join(sorted(models))}"
            )
        self._model.set_operation_model("mixed")
        self._can_limit = True
