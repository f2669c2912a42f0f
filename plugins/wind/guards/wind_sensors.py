"""The `wind_sensors` guard: each sensor against the turbine's others, and its neighbours'."""

import numpy as np
from pydantic import Field

from wakegrid.controller import Change, Reporting, Response, Saved, Setup, Step, api, hooks
from wakegrid.controller.api.protocols import Inspector, Trip
from wakegrid.controller.api.results import Results
from wakegrid.controller.arrays import Floats, Ints2, State
from wakegrid.controller.numerics import field_rows
from wakegrid.plugins.guards.suspicion import TRUSTED, Finding, Suspicion
from wakegrid.plugins.wind.guards.wind_evidence import CURVE_STEP_MS, Rated, SensorNotes, examine
from wakegrid.plugins.wind.signals import DIRECTION
from wakegrid.sim_backends.wind.model.task import wind_task

NEIGHBOURS = 6  # ours: enough to outvote two wrong sensors
_FINDINGS = (  # in the order of their numbers in wind_evidence
    Finding("every signal", "is frozen", Response.OUT),
    Finding("wind_direction_deg", "disagrees with the neighbours'", Response.OK),
    Finding("wind_direction_deg", "is frozen, while the neighbours' turns", Response.SAFE),
    Finding("wind_speed_ms", "disagrees with the power or the neighbours' wind", Response.OUT),
    Finding("power_w", "disagrees with the turbine's wind speed", Response.OUT),
)


class WindSensors(Saved, Inspector, hooks.ForgetRecent, hooks.CarryOver, Reporting):
    """Blanks a reading that the others contradict, and names its sensor if that lasts."""

    class Options(api.Options):
        direction_tolerance_deg: float = Field(35, gt=0, le=180)
        """How far two neighbours' directions may differ: terrain gives 10°, and a wake 15° more."""

    saved = ("suspicion", "last", "still", "then", "notes")

    def __init__(self, options: Options, setup: Setup) -> None:
        farm, count = wind_task(setup).farm, len(setup.agents)
        self._neighbours = _nearest(farm.x_m, farm.y_m)
        self._rated = Rated.array(count, power_w=farm.rated_power_w, speed_ms=farm.rated_speed_ms)
        powers_w = farm.free_stream_power_w(np.arange(0, 30, CURVE_STEP_MS))
        self._curves_w = np.maximum.accumulate(powers_w, axis=1)  # with no cut-out
        self._tolerance_deg = float(options.direction_tolerance_deg)
        self.suspicion = Suspicion(DIRECTION + 1, _FINDINGS, setup)
        self.last = np.full((DIRECTION + 1, count), np.nan)
        self.still = np.zeros((DIRECTION + 1, count), dtype=np.int64)
        self.then = np.full((DIRECTION + 1, self._neighbours.shape[1], count), np.nan)
        self._notes = SensorNotes.array(count)
        self.notes = field_rows(self._notes)

    def inspect(self, step: Step, trip: Trip) -> None:
        suspicion = self.suspicion
        if examine(
            step.readings,
            self._neighbours,
            self._rated,
            self._curves_w,
            self.last,
            self.still,
            self.then,
            self._notes,
            suspicion.score,
            suspicion.finding,
            suspicion.stuck_values,
            suspicion.weight,
            self._tolerance_deg,
        ):
            suspicion.act(trip)
            if np.isnan(step.readings[DIRECTION]).all():
                doubted = suspicion.finding[DIRECTION] != TRUSTED
                trip(doubted, Response.SAFE, "no turbine's wind direction can be believed")

    def forget_recent(self) -> None:
        self.last[:] = np.nan

    def carry_over(self, state: State, change: Change) -> None:
        self.suspicion.carry_over(state["suspicion"], change)

    def report(self, results: Results) -> None:
        self.suspicion.report(results)


def _nearest(x_m: Floats, y_m: Floats) -> Ints2:
    most = min(NEIGHBOURS, len(x_m) - 1)
    orders = (
        np.hypot(x_m - x, y_m - y).argsort(kind="stable") for x, y in zip(x_m, y_m, strict=True)
    )
    return np.array([order[1 : most + 1] for order in orders], dtype=np.int64)
