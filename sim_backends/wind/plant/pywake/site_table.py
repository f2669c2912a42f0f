"""A site's wind at the turbines, from a table. Interpolating its grid takes a third of a step."""

import numpy as np
from py_wake.site import Site
from py_wake.site._site import LocalWind

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import wrapped

_DIRECTIONS_DEG = np.arange(361.0)
_SPEED_MS = 8.0  # any would do
_TOLERANCE = 1e-5  # in degrees, and as a share of the speed; grids are often in single precision


class SiteTable(Site):
    """Speed-up and turning at each turbine, for every degree. It has no turbulence."""

    def __init__(self, site: Site, x_m: Floats, y_m: Floats, hub_m: Floats) -> None:
        self._site, self._places = site, (x_m, y_m, hub_m)
        self.ds: dict[str, object] = {}  # where PyWake looks for more inputs of the turbines
        self._table = self._from_site(_DIRECTIONS_DEG % 360, np.full(361, _SPEED_MS))

    @property
    def distance(self) -> object:
        return self._site.distance

    def elevation(self, x_i: Floats, y_i: Floats) -> Floats:
        return self._site.elevation(x_i, y_i)

    def is_exact(self) -> bool:
        """Not where the flow depends on the speed, or is not linear between whole degrees."""
        directions_deg = np.arange(0.25, 360, 0.5)
        speeds_ms = np.resize([3.0, 7.0, 12.0, 25.0, 5.0], len(directions_deg))
        errors = self._from_site(directions_deg, speeds_ms) - self._look_up(directions_deg)
        return bool(np.abs(errors).max() < _TOLERANCE)

    def _local_wind(self, wind: LocalWind, ws_bins: object = None) -> LocalWind:
        directions_deg, speeds_ms = wind.coords["wd"], wind.coords["ws"]
        speed_up, turning_deg = self._look_up(directions_deg)
        wind["WS_ilk"] = (speeds_ms * speed_up)[..., None]
        wind["WD_ilk"] = ((directions_deg + turning_deg) % 360)[..., None]
        return wind

    def _look_up(self, directions_deg: Floats) -> np.ndarray:
        below = np.minimum(directions_deg.astype(int), 359)
        share = directions_deg - below
        return (1 - share) * self._table[..., below] + share * self._table[..., below + 1]

    def _from_site(self, directions_deg: Floats, speeds_ms: Floats) -> np.ndarray:
        """Speed-up and turning, each turbines by cases."""
        found = self._site.local_wind(*self._places, wd=directions_deg, ws=speeds_ms, time=True)
        each: Floats2 = np.ones((len(self._places[0]), 1))
        speed_up = found["WS_ilk"][..., 0] / speeds_ms
        return np.array([each * speed_up, each * wrapped(found["WD_ilk"][..., 0] - directions_deg)])
