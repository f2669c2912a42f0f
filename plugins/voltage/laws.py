"""The fixed local laws: the baselines, and the safe laws."""

from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from wakegrid.controller import Floats, Floats2, Portable
from wakegrid.plugins.voltage import VoltageTask

INTEGRATOR_GAIN = 1.0  # ours: each step corrects the whole error of an island's source voltage
# IEEE 1547-2018, category B: bus voltage in per unit, and reactive power as a share of rated VA.
IEEE_1547_CURVE = [(0.92, 0.44), (0.98, 0.0), (1.02, 0.0), (1.08, -0.44)]
VOLT_VAR_SMOOTHING = 0.5  # all DGs moving the whole way at once would oscillate


def _checked(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    for voltage, share in points:
        if not 0.5 <= voltage <= 1.5:
            raise ValueError(f"{voltage:g} is not a voltage in per unit, where 102 % is 1.02")
        if abs(share) > 1:
            raise ValueError(f"{share:g} is not a share of the rating, where 44 % is 0.44")
    for (voltage, share), (higher, then) in pairwise(points):
        if higher <= voltage:
            raise ValueError(f"the voltages must rise, but {higher:g} follows {voltage:g}")
        if then > share:
            raise ValueError(
                f"the vars rise with the voltage at {higher:g} pu, which would drive it further "
                "out; vars are positive when they are injected"
            )
    return points


VoltVarCurve = Annotated[
    list[tuple[float, float]], Field(min_length=2, max_length=100), AfterValidator(_checked)
]
"""Points of a voltage in per unit, and the reactive power there as a share of the rating."""


def volt_var_share(voltage_pu: np.ndarray, curve: VoltVarCurve) -> np.ndarray:
    voltages, shares = zip(*curve, strict=True)
    return np.interp(voltage_pu, voltages, shares)


def volt_var(
    voltage_pu: Floats,
    previous: Floats,
    rating_va: Floats,
    curve: VoltVarCurve = IEEE_1547_CURVE,
    smoothing: float = VOLT_VAR_SMOOTHING,
) -> Floats:
    """Towards the curve; towards zero where the voltage is missing."""
    wanted = np.where(np.isnan(voltage_pu), 0.0, volt_var_share(voltage_pu, curve)) * rating_va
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
