"""A wake model as a real plant runs it: in scattered wind, and at any misalignment."""

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.sim_backends.wind.model.scatter import mean_powers
from wakegrid.sim_backends.wind.model.wakes import Wakes

MAX_YAW_DEG = 80.0  # ours: the models fail at 90°, which a drive can lag by when the wind swings


class _BoundedYaw(Wakes):
    def __init__(self, wakes: Wakes) -> None:
        self._wakes, self.farm, self.engine = wakes, wakes.farm, wakes.engine

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        yaw_deg = yaw_deg.clip(-MAX_YAW_DEG, MAX_YAW_DEG)
        if limit_w is not None:
            yaw_deg[:, np.isfinite(limit_w)] = 0.0
        return self._wakes.powers(winds, yaw_deg, rotor_speed_ms, limit_w)


class TrueWakes(_BoundedYaw):
    """Means over the spread of directions, in each of which a limited turbine has no yaw."""

    def __init__(self, wakes: Wakes, spread_deg: float) -> None:
        super().__init__(_BoundedYaw(wakes))
        self.spread_deg = spread_deg

    def powers(
        self,
        winds: Floats2,
        yaw_deg: Floats2,
        rotor_speed_ms: Floats2 | None = None,
        limit_w: Floats | None = None,
    ) -> Floats2:
        return mean_powers(
            self._wakes, winds, yaw_deg, self.spread_deg, 0.0, rotor_speed_ms, limit_w
        )
