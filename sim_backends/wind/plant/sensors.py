"""What the turbines' sensors get wrong: biases, their drift and jumps, and noise."""

import math
from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field, ValidationError, WrapValidator, model_validator

from wakegrid.controller import Floats, Options, Saved, Setup
from wakegrid.controller.errors import suggest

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
PerDegree = Annotated[
    float | list[float], _within(-0.02, 0.02, ": this is a fraction, so 0.2 % is 0.002")
]


class JumpOptions(Options):
    """A lasting change in one turbine's sensors, as after maintenance."""

    turbine: str
    at_s: float = Field(ge=0)
    north_deg: float = Field(default=0, ge=-180, le=180)
    """Added to its north bias."""
    vane_deg: float = Field(default=0, ge=-30, le=30)
    """Added to its vane bias."""
    speed_share: float = Field(default=0, ge=-1, le=1)
    """Its anemometer reads this fraction more."""
    power_share: float = Field(default=0, ge=-1, le=1)
    """Its power meter reads this fraction more."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set - {"turbine", "at_s"}:
            raise ValueError("a jump needs north_deg, vane_deg, speed_share or power_share")
        return self


class SensorOptions(Options):
    """Each but `jumps` is one value, or one per turbine."""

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
    turbulence_noise: Relative | None = None
    """A relative standard deviation, per reading. Left out: turbulence is not reported."""
    anemometer_gain_per_deg: PerDegree = 0.0
    """The anemometer reads this fraction more per degree of true offset, with its sign."""
    anemometer_gain_per_abs_deg: PerDegree = 0.0
    """It reads this fraction more per degree of true offset to either side."""
    jumps: list[JumpOptions] = Field(default_factory=list)


class Sensors(Saved):
    """`north_bias_deg` and `vane_bias_deg` are the present errors, with drift and jumps."""

    saved = ("_biases", "_drift_rng", "_noise_rng", "_gains", "_time_s", "_turbulence_rng")
    added = ("_gains", "_time_s", "_turbulence_rng")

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
        self._gains = np.ones((2, count))  # of the anemometer and the power meter
        self._per_deg = rows("anemometer_gain_per_deg", "anemometer_gain_per_abs_deg")
        self._feels_yaw = bool(self._per_deg.any())
        self.reads_turbulence = options.turbulence_noise is not None
        self._turbulence_noise = rows("turbulence_noise")[0] if self.reads_turbulence else 0.0
        self._turbulence_rng = setup.rng("turbulence noise")
        self._jumps = [(jump, _index(jump.turbine, setup)) for jump in options.jumps]
        self._time_s = -1.0  # of the last period; before any jump at first

    def advance(self, time_s: float) -> None:
        """Drift and jump. Called once for each step, in order."""
        if self._drifts and time_s:
            self._biases += self._walk * self._drift_rng.standard_normal(self._walk.shape)
        for jump, turbine in self._jumps:
            if self._time_s < jump.at_s <= time_s:
                self._biases[:, turbine] += jump.north_deg, jump.vane_deg
                self._gains[:, turbine] *= 1 + jump.speed_share, 1 + jump.power_share
        self._time_s = time_s

    def measure(
        self, direction_deg: Floats, speed_ms: Floats, power_w: Floats, offset_deg: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The readings of direction, speed and power, from the true ones and the true offsets."""
        errors = self._noise * self._noise_rng.standard_normal(self._noise.shape)
        speed_factor, power_factor = self._gains * np.maximum(1 + errors[1:], 0.0)
        if self._feels_yaw:
            signed, absolute = self._per_deg
            speed_factor *= np.maximum(1 + signed * offset_deg + absolute * np.abs(offset_deg), 0.0)
        direction = (direction_deg + self.north_bias_deg + errors[0]) % 360
        return direction, speed_ms * speed_factor, power_w * power_factor

    def measure_turbulence(self, turbulence: Floats) -> Floats:
        errors = self._turbulence_noise * self._turbulence_rng.standard_normal(len(turbulence))
        return turbulence * np.maximum(1 + errors, 0.0)


def _index(turbine: str, setup: Setup) -> int:
    if turbine not in setup.agents:
        raise ValueError(f"sensors.jumps: no turbine '{turbine}'; {suggest(turbine, setup.agents)}")
    return setup.agents.index(turbine)
