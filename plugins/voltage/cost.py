"""A DG's cost, and what a learner that follows its slope needs of the task."""

from typing import Protocol

from wakegrid.controller import Floats, Setup, hooks
from wakegrid.controller.numerics import Record, inline
from wakegrid.plugins.voltage.laws import VoltVarCurve
from wakegrid.sim_backends.microgrid.model.task import Metered, VoltageTask


class CostWeights(Record):
    powernet: bool  # that paper's cost, which has no use for the rest
    deadband_pu: float
    voltage_scale_pu: float
    effort_weight: float


class CostedTask(VoltageTask, Metered, Protocol):
    weights: CostWeights
    controlled: int  # the row of the voltage that the cost holds near 1
    unit: Floats  # of each DG's set-points: its rating on a feeder, and 1 pu in an island
    bus_rise: Floats  # of each of `network.bus_numbers`, when every set-point rises by its unit
    volt_var_curve: VoltVarCurve


def costed_task(setup: Setup) -> CostedTask:
    if not hooks.offers(setup.task, CostedTask):
        raise ValueError("this is for the task voltage_control, whose cost it follows")
    return setup.task


@inline
def cost(voltage: float, share: float, weights: CostWeights) -> float:
    """PowerNet's is 0.05 less its reward (Chen et al. 2022), so that it is |1 − v| in band."""
    error = abs(voltage - 1)
    if weights.powernet:
        if voltage < 0.8 or voltage > 1.25:
            return 10.05
        return error if error <= 0.05 else error + 0.05
    excess = 0.0 if error < weights.deadband_pu else error - weights.deadband_pu
    excess /= weights.voltage_scale_pu
    return excess * excess + weights.effort_weight * share * share
