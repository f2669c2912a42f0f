"""The `floris` plant."""

import math
from typing import Any

import numpy as np

from wakegrid.controller import options
from wakegrid.controller.arrays import Floats, Floats2
from wakegrid.controller.options import InputFile
from wakegrid.controller.reporting.results import Results
from wakegrid.controller.saved import Saved
from wakegrid.controller.setup import Setup
from wakegrid.sim_backends.wind.farm import Farm, load_farm
from wakegrid.sim_backends.wind.gch import uncovered
from wakegrid.sim_backends.wind.inflow import Wind, WindOptions, inflow_for
from wakegrid.sim_backends.wind.wakes import wakes_for
from wakegrid.sim_backends.wind.yardstick import Yardstick

_YAW_BLIND = {"simple", "simple-derating", "awc", "peak-shaving"}


class FlorisPlant(Saved):
    """A wind farm in FLORIS's physics."""

    class Options(options.Options):
        wind: WindOptions
        farm: InputFile | None = None
        """The true farm, if it differs from the one that the task believes in."""
        turbine: str | None = None
        """The turbine type, if `farm` is a CSV layout."""

    saved = ("step", "readings", "inflow", "yardstick")
    simulated = True
    command = "yaw_offset_cmd_deg"
    signals: tuple[str, ...] = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")

    def __init__(self, options: Any, setup: Setup) -> None:
        self.farm = _true_farm(options, setup)
        self.wakes = wakes_for(self.farm)
        self.inflow = inflow_for(options.wind, self.farm.turbulence_intensity, setup)
        self.steps = self.inflow.steps
        self.yardstick = Yardstick(self.wakes, float(setup.task.command.high.max()))
        self.step, self._period_s = 0, setup.period_s
        self.readings = np.zeros((len(self.signals), len(self.farm.names)))
        self._power, self._yaw, self._speed, self._direction = self.readings
        self._gap = np.full_like(self.readings, np.nan)
        self._shown_direction = math.nan
        setup.log.info("wake_engine", engine=self.wakes.engine, reason=uncovered(self.farm))

    def read(self) -> tuple[float, Floats2]:
        step = self.step
        self.step = step + 1
        wind: Wind = self.inflow.at(step)
        direction, speed, turbulence = wind
        if direction != self._shown_direction:
            if math.isnan(direction):
                return step * self._period_s, self._gap
            self._direction[:] = self._shown_direction = direction
        total = self.wakes.solve(direction, speed, turbulence, self._yaw, self._power, self._speed)
        if total == total:  # not NaN
            self.yardstick.add(step, wind, total)
        return step * self._period_s, self.readings

    def write(self, command: Floats) -> None:
        self._yaw[:] = command

    def reset(self) -> None:
        self._yaw[:] = 0.0

    def restore(self, state: Any) -> None:
        super().restore(state)
        self._shown_direction = math.nan

    def describe(self, results: Results) -> None:
        reason = uncovered(self.farm)
        results.figures["engine"] = self.wakes.engine
        results.notes.append(
            f"Wakes run in FLORIS itself, which is far slower, because {reason}."
            if reason
            else "Wakes run on the compiled GCH path."
        )
        if blind := {each.operation_model for each in self.farm.core.farm.turbine_map} & _YAW_BLIND:
            results.notes.append(
                f"The operation model {min(blind)} loses no power to yaw, so it overstates the "
                "gain from steering; cosine-loss does not."
            )

    def report(self, results: Results) -> None:
        self.describe(results)
        results.figures["true_energy_mwh"] = self.yardstick.power_sum_w * self._period_s / 3.6e9
        if self.steps and self.step > self.steps:
            results.notes.append(f"The wind series lasts {self.steps:,} steps, and was repeated.")
        self.yardstick.report(results)


def _true_farm(options: Any, setup: Setup) -> Farm:
    if options.farm:
        farm = load_farm(options.farm, options.turbine)
    elif isinstance(getattr(setup.task, "farm", None), Farm):
        farm = setup.task.farm
    else:
        raise ValueError("the task names no wind farm, so the plant needs its own `farm`")
    if len(farm.names) != len(setup.agents):
        raise ValueError(
            f"{farm.path} has {len(farm.names)} turbines, the task {len(setup.agents)}"
        )
    return farm
