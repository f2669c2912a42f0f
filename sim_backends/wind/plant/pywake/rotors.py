"""A farm file's turbines, as PyWake takes them."""

from typing import NamedTuple

import numpy as np
from py_wake.wind_turbines import WindTurbines
from py_wake.wind_turbines.power_ct_functions import PowerCtFunction

from wakegrid.controller import Floats
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.rotor_kernel import LEAST_THRUST, MOST_THRUST, STOPPED_THRUST
from wakegrid.sim_backends.wind.plant.pywake.options import YawLoss

POWER, THRUST = range(2)  # PyWake asks for one at a time, by these numbers


class Rotor(NamedTuple):
    """One type of turbine."""

    speeds_ms: Floats
    power_w: Floats
    thrust: Floats  # the coefficient
    density_factor: float  # gives the wind with the same power at the curve's own air density
    yaw_exponent: float  # of the cosine, in the power below rated wind

    def operate(
        self, ws: Floats, run_only: int, yaw: Floats, limit: Floats | None = None, **_: object
    ) -> Floats:
        """Power or the thrust coefficient. PyWake chooses the names, and adds `tilt`, which is 0.

        Thrust in yaw is that of PyWake's SimpleYawModel. Under a limit, in watts, it falls in
        proportion to the power, as in FLORIS.
        """
        cos = np.cos(np.radians(yaw))
        if run_only == POWER:
            power_w = self._free_power_w(ws, cos)
            return power_w if limit is None else np.minimum(power_w, limit)
        thrust = np.interp(ws * cos, self.speeds_ms, self.thrust, LEAST_THRUST, LEAST_THRUST)
        if limit is not None:
            kept = np.minimum(limit / np.maximum(self._free_power_w(ws, cos), 1.0), 1.0)
            thrust = np.maximum(thrust * kept, STOPPED_THRUST)
        return thrust * cos**2

    def _free_power_w(self, speed_ms: Floats, cos: Floats) -> Floats:
        effective_ms = speed_ms * self.density_factor * cos ** (self.yaw_exponent / 3)
        return np.interp(effective_ms, self.speeds_ms, self.power_w, 0.0, 0.0)


def wind_turbines(farm: Farm, yaw_loss: YawLoss) -> tuple[WindTurbines, list[int]]:
    """The farm's turbine types, and the number of each turbine's type."""
    turbines, air_density = farm.core.farm.turbine_map, farm.core.flow_field.air_density
    names = [turbine.turbine_type for turbine in turbines]
    types = list(dict.fromkeys(names))
    examples = [names.index(name) for name in types]
    functions = []
    for curve in (farm.curves[index] for index in examples):
        rotor = Rotor(
            speeds_ms=np.array(curve["wind_speed"], float),
            power_w=1000 * np.array(curve["power"], float),
            thrust=np.clip(curve["thrust_coefficient"], LEAST_THRUST, MOST_THRUST),
            density_factor=(air_density / curve["ref_air_density"]) ** (1 / 3),
            yaw_exponent=curve["cosine_loss_exponent_yaw"] if yaw_loss == "farm_file" else 3.0,
        )
        functions.append(PowerCtFunction(["ws", "yaw"], rotor.operate, "w", ["tilt", "limit"], []))
    hubs_m = [turbines[index].hub_height for index in examples]
    result = WindTurbines(types, farm.diameter_m[examples], hubs_m, functions)
    if len(functions) == 1:  # saves sorting the turbines by type, for each turbine in each solve
        result.powerCtFunction = functions[0]
    return result, [types.index(name) for name in names]
