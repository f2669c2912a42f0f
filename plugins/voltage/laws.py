"""The fixed local laws: the baselines, and the safe laws."""

from typing import ClassVar

import numpy as np

from wakegrid.controller import Floats, Floats2, Portable
from wakegrid.plugins.voltage import VoltageTask

INTEGRATOR_GAIN = 1.0  # ours: each step corrects the whole error of an island's source voltage
# IEEE 1547-2018, category B: bus voltage in per unit, and reactive power as a share of rated VA.
VOLT_VAR_PU, VOLT_VAR_SHARE = (0.92, 0.98, 1.02, 1.08), (0.44, 0.0, 0.0, -0.44)
VOLT_VAR_SMOOTHING = 0.5  # all DGs moving the whole way at once would oscillate


def volt_var(
    voltage_pu: Floats, previous: Floats, rating_va: Floats, smoothing: float = VOLT_VAR_SMOOTHING
) -> Floats:
    """Towards the curve; towards zero where the voltage is missing."""
    wanted = np.nan_to_num(np.interp(voltage_pu, VOLT_VAR_PU, VOLT_VAR_SHARE)) * rating_va
    return previous + smoothing * (wanted - previous)


def integrate(voltage_pu: Floats, level: Floats, gain: float | Floats, levels: Floats2) -> Floats:
    """Stays where it is while the voltage is missing, and does not wind up."""
    return np.clip(level + gain * np.nan_to_num(1 - voltage_pu), levels[:, 0], levels[:, -1])


class SteppedIntegrator(Portable):
    """Integrates each DG's error from neutral, and gives the nearest of its set-point steps."""

    saved = ("level",)
    agent_axes: ClassVar = {"level": -1}

    def __init__(self, task: VoltageTask, gain: float = INTEGRATOR_GAIN) -> None:
        self._gain = gain * (1.0 if task.network.islanded else task.network.rating_va)
        self._levels, self.level = task.levels, task.command.neutral.copy()

    def setpoints(self, voltage_pu: Floats) -> Floats:
        self.level = integrate(voltage_pu, self.level, self._gain, self._levels)
        lowest, size = self._levels[:, 0], self._levels[:, 1] - self._levels[:, 0]
        return np.minimum(
            lowest + size * np.round((self.level - lowest) / size), self._levels[:, -1]
        )
