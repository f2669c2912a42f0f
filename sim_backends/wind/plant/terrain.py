"""How the ground changes the free-stream wind on its way to each turbine."""

from typing import NamedTuple, Protocol

import numpy as np

from wakegrid.controller import Floats
from wakegrid.sim_backends.wind.plant.inflow import Wind


class LocalWind(NamedTuple):
    """What each turbine would meet if there were no wakes."""

    direction_deg: Floats
    speed_ms: Floats
    turbulence: Floats


class Terrain(Protocol):
    def local_wind(self, wind: Wind) -> LocalWind:
        """The arrays may be reused by the next call."""


class FlatGround:
    def __init__(self, turbines: int) -> None:
        self._winds = np.zeros((turbines, len(LocalWind._fields)))
        self._local = LocalWind(*self._winds.T)

    def local_wind(self, wind: Wind) -> LocalWind:
        self._winds[:] = wind
        return self._local
