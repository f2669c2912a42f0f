"""One period of a realistic farm, from commands to readings, with greedy control beside it."""

import math

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints, Results, Saved, Setup
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.model.winds import DIRECTION, TRIAL_WIND
from wakegrid.sim_backends.wind.plant.inflow import Wind
from wakegrid.sim_backends.wind.plant.options import WindPlantOptions
from wakegrid.sim_backends.wind.plant.outages import Outages
from wakegrid.sim_backends.wind.plant.sensors import Sensors
from wakegrid.sim_backends.wind.plant.terrain import Terrain
from wakegrid.sim_backends.wind.plant.travel import WakeTravel
from wakegrid.sim_backends.wind.plant.yaw_drive import YawDrives

OURS, GREEDY = range(2)  # greedy has drives and wakes of its own, and always commands zero
# Rows of the readings, as the plant lists its signals. The extra signals follow them.
POWER, OFFSET, WIND_SPEED, WIND_DIRECTION, FIRST_EXTRA = range(5)


class Turbines(Saved):
    saved = ("command", "_sensors", "_outages", "_drives", "_travel")

    def __init__(
        self,
        options: WindPlantOptions,
        wakes: Wakes,
        terrain: Terrain,
        sensors: Sensors,
        setup: Setup,
    ) -> None:
        count, period_s = len(setup.agents), setup.period_s
        self._wakes, self._terrain, self._sensors = wakes, terrain, sensors
        self._commands = np.zeros((2, count))
        self.command: Floats = self._commands[OURS]
        controller = options.yaw_controller
        self._drives = YawDrives(controller, (2, count), period_s) if controller else None
        self._travel = WakeTravel(wakes.farm, 2, period_s) if options.wake_travel else None
        self._outages = Outages(options.outages, setup) if options.outages else None
        self._each = np.arange(count)
        self.extra_signals: tuple[str, ...] = ("status", "power_limit_w") if self._outages else ()
        self.extra_signals += ("heading_deg",) if self._drives else ()
        self.extra_signals += ("turbulence_intensity",) if sensors.reads_turbulence else ()
        self._row = {name: row for row, name in enumerate(self.extra_signals, FIRST_EXTRA)}
        if self._outages:  # a farm that cannot be limited is refused now, not at the first stop
            wind, zeros = np.array([TRIAL_WIND]), np.zeros((1, count))
            wakes.powers(wind, zeros, None, zeros[0])

    def advance(self, time_s: float, wind: Wind, readings: Floats2) -> tuple[float, float]:
        """Fill `readings`. Returns the farm's true power and greedy's, NaN in a gap."""
        sensors, row = self._sensors, self._row
        sensors.advance(time_s)
        limit_w = self._outages.limits_w(time_s) if self._outages else None
        if math.isnan(wind[DIRECTION]):
            self._settle()
            readings[:] = np.nan
            return math.nan, math.nan
        asked, local = self._commands, self._terrain.local_wind(wind)
        if limit_w is not None:
            limited, stopped = np.isfinite(limit_w), limit_w == 0
            readings[row["status"]] = ~stopped
            readings[row["power_limit_w"]] = np.where(limited & ~stopped, limit_w, np.nan)
            asked, limit_w = np.where(limited, 0.0, asked), limit_w if limited.any() else None
        offsets, readings[OFFSET] = asked + sensors.vane_bias_deg, asked[OURS]
        if self._drives:
            offsets = self._drives.follow(local.direction_deg, offsets)
            readings[OFFSET] = offsets[OURS] - sensors.vane_bias_deg
            heading_deg = local.direction_deg + sensors.north_bias_deg - readings[OFFSET]
            readings[row["heading_deg"]] = heading_deg % 360
        power_w, speed_ms, greedy_w = self._solve(wind, offsets, limit_w)
        measured = sensors.measure(local.direction_deg, speed_ms, power_w, offsets[OURS])
        readings[WIND_DIRECTION], readings[WIND_SPEED], readings[POWER] = measured
        if sensors.reads_turbulence:
            readings[row["turbulence_intensity"]] = sensors.measure_turbulence(local.turbulence)
        return float(power_w.sum()), float(greedy_w.sum())

    def reset(self) -> None:
        self.command[:] = 0.0
        self._settle()

    def report(self, results: Results, hours: float) -> None:
        if self._drives and hours:
            rows = self._drives.rows
            results.figures["true_yaw_travel_deg_per_hour"] = rows.travel_deg[OURS].mean() / hours
            results.figures["true_motor_starts_per_hour"] = rows.starts[OURS].mean() / hours

    def _settle(self) -> None:
        for part in (self._drives, self._travel):
            if part:
                part.reset()

    def _solve(
        self, wind: Wind, offsets: Floats2, limit_w: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        """Our powers and rotor speeds, and greedy's powers."""
        cases, (direction, speed, _) = offsets, wind
        ours: int | Ints = OURS  # the case that holds each turbine's answer
        greedy: int | Ints = GREEDY
        if self._travel:
            seen, band = self._travel.seen(direction, speed, offsets)
            cases = seen.reshape(-1, len(band))
            fresh = np.append(True, (cases[1:] != cases[:-1]).any(axis=1))  # repeats share a case
            cases, (ours, greedy) = cases[fresh], (fresh.cumsum() - 1).reshape(2, -1)[:, band]
        speed_ms = np.empty(cases.shape)
        power_w = self._wakes.powers(np.full((len(cases), 3), wind), cases, speed_ms, limit_w)
        return power_w[ours, self._each], speed_ms[ours, self._each], power_w[greedy, self._each]
