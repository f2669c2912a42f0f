"""A farm on a PyWake site: the wind that the terrain gives each turbine, and the wakes."""

import numpy as np
from py_wake.site import XRSite
from py_wake.wind_farm_models.wind_farm_model import WindFarmModel

from wakegrid.controller import Floats, Floats2
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.rotor_kernel import CALM_MS
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.model.winds import DIRECTION, SPEED, TRIAL_WIND, TURBULENCE
from wakegrid.sim_backends.wind.plant.inflow import Wind
from wakegrid.sim_backends.wind.plant.pywake.options import PyWakeOptions
from wakegrid.sim_backends.wind.plant.pywake.recipes import (
    blamed_on,
    make_distance,
    make_model,
    make_site,
)
from wakegrid.sim_backends.wind.plant.pywake.rotors import wind_turbines
from wakegrid.sim_backends.wind.plant.pywake.site_table import SiteTable
from wakegrid.sim_backends.wind.plant.terrain import LocalWind

_BATCH_TURBINES = 10_000  # ours, to bound memory: cases times turbines in one call to PyWake
# Ours, tried in turn. The first is not zero, because some models divide by it.
_LEAST_TURBULENCES = (0.001, 0.02, 0.03, 0.04, 0.06)


class PyWakeWakes(Wakes):
    """`winds` are the site's reference wind. An offset is from the turbine's own local wind."""

    engine = "pywake"

    def __init__(self, farm: Farm, options: PyWakeOptions) -> None:
        self.farm, self._site_turbulence = farm, options.site_turbulence
        turbines, self._types = wind_turbines(farm, options.yaw_loss)
        self._hubs_m = turbines.hub_height(self._types)
        with blamed_on("site"):
            self.site = make_site(options.site)
            self._check_site()
        with blamed_on("distance"):
            self.site.distance = make_distance(options.distance)
        with blamed_on("wake_model"):
            model = make_model(options.wake_model, self.site, turbines)
            table = SiteTable(self.site, farm.x_m, farm.y_m, self._hubs_m)
            if not options.site_turbulence and table.is_exact():
                model.site = table
            self.model: WindFarmModel = model
            self.powers(np.array([TRIAL_WIND]), np.zeros((1, len(farm.names))))

    def local_wind(self, wind: Wind) -> LocalWind:
        direction_deg, speed_ms, turbulence = wind
        farm, speed_ms = self.farm, max(speed_ms, CALM_MS)
        found = self.model.site.local_wind(
            farm.x_m, farm.y_m, self._hubs_m, wd=[direction_deg % 360], ws=[speed_ms], time=True
        )
        local_turbulence = found["TI_ilk"] if self._site_turbulence else turbulence
        fields = found["WD_ilk"], found["WS_ilk"], local_turbulence
        return LocalWind(*(np.full(len(farm.names), np.ravel(each), float) for each in fields))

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
            power_w[rows], speed_ms = self._solve(winds[rows], yaw_deg[rows], limit_w)
            if rotor_speed_ms is not None:
                rotor_speed_ms[rows] = speed_ms
        return power_w

    def _solve(
        self, winds: Floats2, yaw_deg: Floats2, limit_w: Floats | None
    ) -> tuple[Floats2, Floats2]:
        """Powers and rotor speeds. Some models have no solution in very smooth air.

        The turbulence is then raised for all cases alike, so that they can still be compared.
        """
        for least in _LEAST_TURBULENCES:
            turbulence = np.maximum(winds[:, TURBULENCE], least)
            power_w, speed_ms = self._run(winds, turbulence, yaw_deg, limit_w)
            if np.isfinite(speed_ms).all():
                calm = winds[:, SPEED, None] < CALM_MS
                return power_w, np.where(calm, winds[:, SPEED, None], np.maximum(speed_ms, 0.0))
        case, turbine = np.argwhere(~np.isfinite(speed_ms))[0]
        raise ValueError(
            f"PyWake gives no wind speed at {self.farm.names[turbine]} in a wind of "
            f"{winds[case, SPEED]:g} m/s from {winds[case, DIRECTION]:g}°; try another wake_model"
        )

    def _run(
        self, winds: Floats2, turbulence: Floats, yaw_deg: Floats2, limit_w: Floats | None
    ) -> tuple[Floats2, Floats2]:
        """PyWake's axes are turbine, case and one that is not used."""
        inputs = {"yaw": yaw_deg.T[..., None]}
        if limit_w is not None:
            inputs["limit"] = np.broadcast_to(limit_w[:, None, None], inputs["yaw"].shape)
        if not self._site_turbulence:
            inputs["TI"] = turbulence[None, :, None]
        with np.errstate(all="ignore"):
            speed_ms, _, power_w, *_ = self.model(
                self.farm.x_m,
                self.farm.y_m,
                type=self._types,
                wd=winds[:, DIRECTION] % 360,
                ws=np.maximum(winds[:, SPEED], CALM_MS),
                tilt=0,
                time=True,
                verbose=False,
                return_simulationResult=False,
                **inputs,
            )
        return power_w[..., 0].T, speed_ms[..., 0].T

    def _check_site(self) -> None:
        farm, grid = self.farm, self.site.ds if isinstance(self.site, XRSite) else {}
        for axis, places_m in (("x", farm.x_m), ("y", farm.y_m), ("h", self._hubs_m)):
            if axis in grid and grid[axis].size > 1 and self.site.bounds == "check":
                low, high = float(grid[axis].min()), float(grid[axis].max())
                for turbine in np.flatnonzero((places_m < low) | (places_m > high)):
                    raise ValueError(
                        f"{farm.names[turbine]} in {farm.path} has {axis} = "
                        f"{places_m[turbine]:,.0f} m, and the site covers {low:,.0f} to "
                        f"{high:,.0f} m; the layout needs the site's coordinates"
                    )
        found = self.site.local_wind(farm.x_m, farm.y_m, self._hubs_m, ws=[TRIAL_WIND[SPEED]])
        if self._site_turbulence and "TI_ilk" not in found:
            raise ValueError("it has no turbulence, so leave site_turbulence out")
        known = np.isfinite(found["WD_ilk"] + found["WS_ilk"]).all(axis=(1, 2))
        for turbine in np.flatnonzero(~known):
            raise ValueError(f"it has no wind where {farm.names[turbine]} stands")
