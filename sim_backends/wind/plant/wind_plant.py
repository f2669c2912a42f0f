"""What every simulated wind farm does, whichever model solves its wakes."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from wakegrid.controller import Reporting, Results, Saved, Setup, Simulator, Step, hooks
from wakegrid.controller.arrays import Floats, Floats2, State
from wakegrid.sim_backends.wind.model.farm import Farm, load_farm
from wakegrid.sim_backends.wind.model.task import WindTask
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.plant.greedy_baseline import GreedyBaseline
from wakegrid.sim_backends.wind.plant.inflow import Wind, inflow_for
from wakegrid.sim_backends.wind.plant.options import WindPlantOptions
from wakegrid.sim_backends.wind.plant.sensors import SensorOptions, Sensors
from wakegrid.sim_backends.wind.plant.terrain import FlatGround, Terrain
from wakegrid.sim_backends.wind.plant.true_wakes import TrueWakes
from wakegrid.sim_backends.wind.plant.turbines import Turbines


class WindPlant(
    Saved,
    Simulator,
    hooks.Reset,
    hooks.Steps,
    hooks.BiasesSensors,
    hooks.Glance,
    hooks.Describe,
    Reporting,
):
    """The wind, sensors, yaw drives and outages around a wake model."""

    saved = ("step", "readings", "inflow", "greedy", "_turbines")
    renamed: ClassVar = {"greedy": "yardstick"}
    command = "yaw_offset_cmd_deg"
    signals: tuple[str, ...] = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")

    def __init__(
        self, options: WindPlantOptions, setup: Setup, wakes: Wakes, terrain: Terrain | None = None
    ) -> None:
        self.farm, self.wakes = wakes.farm, wakes
        self.terrain = terrain or FlatGround(len(self.farm.names))
        self.inflow = inflow_for(options.wind, self.farm.turbulence_intensity, setup)
        self.steps = self.inflow.steps
        self.sensors = Sensors(options.sensors or SensorOptions(), setup)
        self._true_wakes = TrueWakes(self.wakes, options.wind.direction_spread_deg)
        self._turbines: Turbines | None = None  # only for a realistic plant
        effects = (options.sensors, options.yaw_controller, options.wake_travel, options.outages)
        if terrain or any(effects) or options.wind.direction_spread_deg:
            self._turbines = Turbines(options, self._true_wakes, self.terrain, self.sensors, setup)
            self.signals += self._turbines.extra_signals
        self.greedy = GreedyBaseline(
            self._true_wakes if self._turbines else wakes,
            float(setup.task.command.high.max()),
            self.sensors.vane_bias_deg,
        )
        self.step, self._period_s = 0, setup.period_s
        self.readings = np.zeros((len(self.signals), len(self.farm.names)))
        self._power, self._yaw, self._speed, self._direction = self.readings[:4]
        self._command = self._turbines.command if self._turbines else self._yaw
        self._gap = np.full_like(self.readings, np.nan)
        self._shown_direction = math.nan

    @staticmethod
    def biases_sensors(block: Mapping[str, Any]) -> bool:
        """Would a policy rehearsed under this `plant:` block have made-up sensor errors in it?"""
        sensors = block.get("sensors") or {}
        return any(np.any(value) for name, value in sensors.items() if "noise" not in name)

    def read(self) -> tuple[float, Floats2]:
        step = self.step
        self.step = step + 1
        wind: Wind = self.inflow.at(step)
        if self._turbines is not None:
            total, greedy_w = self._turbines.advance(step * self._period_s, wind, self.readings)
            if math.isfinite(total + greedy_w):
                self.greedy.add(step, wind, total, greedy_w)
            return step * self._period_s, self.readings
        direction, speed, turbulence = wind
        if direction != self._shown_direction:
            if math.isnan(direction):
                return step * self._period_s, self._gap
            self._direction[:] = self._shown_direction = direction
        total = self.wakes.solve(direction, speed, turbulence, self._yaw, self._power, self._speed)
        if total == total:  # not NaN
            self.greedy.add(step, wind, total)
        return step * self._period_s, self.readings

    def write(self, command: Floats) -> None:
        self._command[...] = command

    def reset(self) -> None:
        self._command[:] = 0.0
        if self._turbines:
            self._turbines.reset()

    def true_powers(self, winds: Floats2, commanded_offsets: Floats2) -> Floats2:
        """Cases by turbines, for rows of true (direction, speed, turbulence) and of commands.

        With the spread and the present vane errors; settled, and with no outage.
        """
        winds = np.asarray(winds, dtype=float)
        offsets = np.broadcast_to(commanded_offsets, (len(winds), len(self.farm.names)))
        return self._true_wakes.powers(winds, offsets + self.sensors.vane_bias_deg)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._shown_direction = math.nan

    def describe(self, results: Results) -> None:
        results.figures["engine"] = self.wakes.engine

    def glance(self, step: Step, results: Results) -> None:
        self.greedy.glance(results)

    def report(self, results: Results) -> None:
        self.describe(results)
        results.figures["true_energy_mwh"] = self.greedy.power_sum_w * self._period_s / 3.6e9
        if self.steps and self.step > self.steps:
            results.notes.append(f"The wind series lasts {self.steps:,} steps, and was repeated.")
        if self._turbines:
            self._turbines.report(results, self.step * self._period_s / 3600)
        self.greedy.report(results)


def true_farm(options: WindPlantOptions, setup: Setup) -> Farm:
    if options.farm:
        farm = load_farm(options.farm, options.turbine)
    elif hooks.offers(setup.task, WindTask) and isinstance(setup.task.farm, Farm):
        farm = setup.task.farm
    else:
        raise ValueError("the task names no wind farm, so the plant needs its own `farm`")
    if len(farm.names) != len(setup.agents):
        raise ValueError(
            f"{farm.path} has {len(farm.names)} turbines, the task {len(setup.agents)}"
        )
    return farm
