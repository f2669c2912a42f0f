"""What the turbines' sensors get wrong: biases, their drift, and noise."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import ValidationError, WrapValidator

from wakegrid.controller import Floats, Options, Saved, Setup

MONTH_S = 30 * 86400.0


def _within(low: float, high: float, hint: str = "") -> WrapValidator:
    def check(value: object, handler: Callable[[object], list[float]]) -> object:
        try:
            numbers = handler(value)
        except ValidationError:
            raise ValueError("should be a number, or a list of one per turbine") from None
        if not all(low <= each <= high for each in np.atleast_1d(numbers)):
            raise ValueError(f"should be from {low:g} to {high:g}{hint}")
        return numbers

    return WrapValidator(check)


Deviation = Annotated[float | list[float], _within(0, 30)]
Relative = Annotated[float | list[float], _within(0, 0.5, ": this is a fraction, so 3 % is 0.03")]


class SensorOptions(Options):
    """Each is one value, or one per turbine."""

    north_bias_deg: Annotated[float | list[float], _within(-180, 180)] = 0.0
    """Measured direction = true direction + this."""
    vane_bias_deg: Annotated[float | list[float], _within(-30, 30)] = 0.0
    """True offset = reported offset + this."""
    north_drift_deg_per_month: Deviation = 0.0
    """Each turbine's bias walks at random, with this standard deviation after 30 days."""
    vane_drift_deg_per_month: Deviation = 0.0
    """The same for the vane."""
    direction_noise_deg: Deviation = 0.0
    """A standard deviation, per reading."""
    speed_noise: Relative = 0.0
    """A relative standard deviation, per reading."""
    power_noise: Relative = 0.0
    """A relative standard deviation, per reading."""


class Sensors(Saved):
    """`north_bias_deg` and `vane_bias_deg` are the present errors, drift included."""

    saved = ("_biases", "_drift_rng", "_noise_rng")

    def __init__(self, options: SensorOptions, setup: Setup) -> None:
        count = len(setup.agents)

        def rows(*names: str) -> np.ndarray:
            for name in names:
                if isinstance(value := getattr(options, name), list) and len(value) != count:
                    raise ValueError(
                        f"sensors.{name} has {len(value)} values for {count} turbines; "
                        "give one number, or one per turbine"
                    )
            return np.array([np.full(count, getattr(options, name), float) for name in names])

        self._biases = rows("north_bias_deg", "vane_bias_deg")
        self.north_bias_deg: Floats = self._biases[0]
        self.vane_bias_deg: Floats = self._biases[1]
        self._walk = rows("north_drift_deg_per_month", "vane_drift_deg_per_month")
        self._walk *= math.sqrt(setup.period_s / MONTH_S)
        self._noise = rows("direction_noise_deg", "speed_noise", "power_noise")
        self._drifts = bool(self._walk.any())
        self._drift_rng, self._noise_rng = setup.rng("sensor drift"), setup.rng("sensor noise")

    def drift(self) -> None:
        """One period on."""
        if self._drifts:
            self._biases += self._walk * self._drift_rng.standard_normal(self._walk.shape)

    def measure(
        self, direction_deg: float, speed_ms: Floats, power_w: Floats
    ) -> tuple[Floats, Floats, Floats]:
        errors = self._noise * self._noise_rng.standard_normal(self._noise.shape)
        factors = np.maximum(1 + errors[1:], 0.0)
        direction = (direction_deg + self.north_bias_deg + errors[0]) % 360
        return direction, speed_ms * factors[0], power_w * factors[1]
