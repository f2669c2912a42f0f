"""One period of a realistic farm, from commands to readings, with greedy control beside it."""

import math
from typing import Any

import numpy as np

from wakegrid.controller.api.results import Results
from wakegrid.controller.api.saved import Saved
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.numerics.arrays import Floats, Floats2
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.plant.inflow import Wind
from wakegrid.sim_backends.wind.plant.options import FlorisOptions
from wakegrid.sim_backends.wind.plant.outages import Outages
from wakegrid.sim_backends.wind.plant.sensors import Sensors
from wakegrid.sim_backends.wind.plant.travel import Travel
from wakegrid.sim_backends.wind.plant.yaw_drive import STARTS, TRAVEL, YawDrives

OURS, GREEDY = range(2)  # greedy has drives and wakes of its own, and always commands zero


class Turbines(Saved):
    saved = ("command", "_sensors", "_outages", "_drives", "_travel")

    def __init__(
        self, options: FlorisOptions, wakes: Wakes, sensors: Sensors, setup: Setup
    ) -> None:
        count, period_s = len(setup.agents), setup.period_s
        self._wakes, self._sensors = wakes, sensors
        self._commands = np.zeros((2, count))
        self.command: Floats = self._commands[OURS]
        controller = options.yaw_controller
        self._drives = YawDrives(controller, (2, count), period_s) if controller else None
        self._travel = Travel(wakes.farm, 2, period_s) if options.wake_travel else None
        self._outages = Outages(options.outages, setup) if options.outages else None
        self._each = np.arange(count)
        self.extra_signals: tuple[str, ...] = ("status", "power_limit_w") if self._outages else ()
        self.extra_signals += ("heading_deg",) if self._drives else ()
        if self._outages:  # a farm that cannot be limited is refused now, not at the first stop
            wind, zeros = np.array([[270.0, 8.0, 0.06]]), np.zeros((1, count))
            wakes.powers(wind, zeros, None, zeros[0])

    def advance(self, time_s: float, wind: Wind, readings: Floats2) -> tuple[float, float]:
        """Fill `readings`. Returns the farm's true power and greedy's, NaN in a gap."""
        sensors = self._sensors
        if time_s:
            sensors.drift()
        limit_w = self._outages.limits_w(time_s) if self._outages else None
        if math.isnan(wind[0]):
            self._settle()
            readings[:] = np.nan
            return math.nan, math.nan
        asked = self._commands
        if limit_w is not None:
            limited, stopped = np.isfinite(limit_w), limit_w == 0
            readings[4], readings[5] = ~stopped, np.where(limited & ~stopped, limit_w, np.nan)
            asked, limit_w = np.where(limited, 0.0, asked), limit_w if limited.any() else None
        offsets, readings[1] = asked + sensors.vane_bias_deg, asked[OURS]
        if self._drives:
            offsets = self._drives.follow(wind[0], offsets)
            readings[1] = offsets[OURS] - sensors.vane_bias_deg
            readings[-1] = (wind[0] + sensors.north_bias_deg - readings[1]) % 360
        power_w, speed_ms, greedy_w = self._solve(wind, offsets, limit_w)
        readings[3], readings[2], readings[0] = sensors.measure(wind[0], speed_ms, power_w)
        return float(power_w.sum()), float(greedy_w.sum())

    def reset(self) -> None:
        self.command[:] = 0.0
        self._settle()

    def report(self, results: Results, hours: float) -> None:
        if self._drives and hours:
            travel, starts = self._drives.drives[[TRAVEL, STARTS], OURS].mean(axis=1) / hours
            results.figures["true_yaw_travel_deg_per_hour"] = travel
            results.figures["true_motor_starts_per_hour"] = starts

    def _settle(self) -> None:
        for part in (self._drives, self._travel):
            if part:
                part.reset()

    def _solve(
        self, wind: Wind, offsets: Floats2, limit_w: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        """Our powers and rotor speeds, and greedy's powers."""
        cases = offsets
        ours: Any = OURS  # the case that holds each turbine's answer
        greedy: Any = GREEDY
        if self._travel:
            seen, band = self._travel.seen(wind[0], wind[1], offsets)
            cases = seen.reshape(-1, len(band))
            fresh = np.append(True, (cases[1:] != cases[:-1]).any(axis=1))  # repeats share a case
            cases, (ours, greedy) = cases[fresh], (fresh.cumsum() - 1).reshape(2, -1)[:, band]
        speed_ms = np.empty(cases.shape)
        power_w = self._wakes.powers(np.full((len(cases), 3), wind), cases, speed_ms, limit_w)
        return power_w[ours, self._each], speed_ms[ours, self._each], power_w[greedy, self._each]
