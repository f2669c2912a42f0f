"""The fixed laws that voltage control is compared with."""

from pydantic import Field

from wakegrid.controller import Floats, Learner, Observation, Setup, api, hooks
from wakegrid.plugins.voltage import laws, voltage_task


class Integrator(laws.SteppedIntegrator, Learner, hooks.Neighbourhood):
    """Each DG integrates its own voltage error, and sends the nearest set-point step."""

    class Options(api.Options):
        gain: float = Field(laws.INTEGRATOR_GAIN, gt=0, le=1e6)
        """Per step: set-point, in per unit or as a share of rating, for 1 pu of error."""

    actions, neighbourhood_hops = "setpoint", 0

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(voltage_task(setup), options.gain)

    def act(self, observation: Observation) -> Floats:
        return self.setpoints(1 + observation["voltage_error_pu"])


class VoltVar(Learner, hooks.Neighbourhood):
    """IEEE 1547 volt-var, category B."""

    class Options(api.Options):
        smoothing: float = Field(laws.VOLT_VAR_SMOOTHING, gt=0, le=1)
        """The share of the way to the curve that each step goes."""

    actions, neighbourhood_hops = "setpoint", 0

    def __init__(self, options: Options, setup: Setup) -> None:
        if setup.task.command.name != "reactive_power_cmd_var":
            raise ValueError("this baseline is for grid-connected voltage control")
        self._rating_va, self._smoothing = voltage_task(setup).network.rating_va, options.smoothing

    def act(self, observation: Observation) -> Floats:
        voltage_pu = 1 + observation["voltage_error_pu"]
        return laws.volt_var(voltage_pu, observation.setpoint, self._rating_va, self._smoothing)
