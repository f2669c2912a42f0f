"""The fixed laws that voltage control is compared with."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation
from wakegrid.controller.numerics.arrays import Floats
from wakegrid.plugins.voltage import laws


class Integrator(Portable):
    """Each DG integrates its own voltage error, and sends the nearest set-point step."""

    class Options(options.Options):
        gain: float = Field(laws.INTEGRATOR_GAIN, gt=0, le=1e6)
        """Per step: set-point, in per unit or as a share of rating, for 1 pu of error."""

    actions: Literal["setpoint"] = "setpoint"
    saved = ("level",)
    agent_axes: ClassVar = {"level": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        if not hasattr(setup.task, "network"):
            raise ValueError("this baseline is for voltage control")
        network, self._levels = setup.task.network, setup.task.levels
        self._gain = options.gain * (1.0 if network.islanded else network.rating_va)
        self.level = setup.task.command.neutral.copy()

    def act(self, observation: Observation) -> Floats:
        self.level = laws.integrate(1 + observation.raw[0], self.level, self._gain, self._levels)
        return laws.nearest_step(self.level, self._levels)


class VoltVar:
    """IEEE 1547 volt-var, category B."""

    class Options(options.Options):
        smoothing: float = Field(laws.VOLT_VAR_SMOOTHING, gt=0, le=1)
        """The share of the way to the curve that each step goes."""

    actions: Literal["setpoint"] = "setpoint"

    def __init__(self, options: Any, setup: Setup) -> None:
        if setup.task.command.name != "reactive_power_cmd_var":
            raise ValueError("this baseline is for grid-connected voltage control")
        self._rating_va, self._smoothing = setup.task.network.rating_va, options.smoothing

    def act(self, observation: Observation) -> Floats:
        return laws.volt_var(
            1 + observation.raw[0], observation.setpoint, self._rating_va, self._smoothing
        )
