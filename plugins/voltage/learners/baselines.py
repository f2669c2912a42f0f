"""The fixed laws that voltage control is compared with."""

from pydantic import Field

from wakegrid.controller import Floats, Learner, Observation, Setup, api, hooks
from wakegrid.plugins.voltage import laws, voltage_task
from wakegrid.plugins.voltage.cost import CostedTask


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
    """Volt-var: IEEE 1547's category B, or the utility's own curve."""

    class Options(api.Options):
        curve: laws.VoltVarCurve | None = None
        """Points of voltage in pu, and vars as a share of rating. Left out: the task's."""
        smoothing: float = Field(laws.VOLT_VAR_SMOOTHING, gt=0, le=1)
        """The share of the way to the curve that each step goes."""

    actions, neighbourhood_hops = "setpoint", 0

    def __init__(self, options: Options, setup: Setup) -> None:
        if setup.task.command.name != "reactive_power_cmd_var":
            raise ValueError("this baseline is for grid-connected voltage control")
        task = voltage_task(setup)
        own = task.volt_var_curve if hooks.offers(task, CostedTask) else laws.IEEE_1547_CURVE
        self._law = (task.network.rating_va, options.curve or own, options.smoothing)

    def act(self, observation: Observation) -> Floats:
        voltage_pu = 1 + observation["voltage_error_pu"]
        return laws.volt_var(voltage_pu, observation.setpoint, *self._law)
