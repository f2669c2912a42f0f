"""What the learners and advisors of wake steering, and its task, may ask of each other."""

from collections.abc import Sequence
from typing import Protocol, Self

from pydantic import Field, model_validator

from wakegrid.controller import Floats, Floats2, Options, Setup, hooks
from wakegrid.sim_backends.wind.model.task import WindTask

FEATURES = ("yaw_offset_deg", "wind_direction_deg", "wind_speed_ms", "relative_power")
OWN_OFFSET, FREE_DIRECTION, FREE_SPEED, RELATIVE_POWER = range(len(FEATURES))
MAX_OFFSET_DEG = 45  # our choice: well past the 20° to 30° of field trials


class OffsetLimit(Options):
    """The offsets that some turbines may take in some winds. Of several, the tightest holds."""

    turbines: list[str] | None = Field(default=None, min_length=1)
    """Left out: all."""
    max_offset_deg: float = Field(default=MAX_OFFSET_DEG, ge=0, le=MAX_OFFSET_DEG)
    """The furthest on the positive side, and on the negative one unless that has its own."""
    min_offset_deg: float | None = Field(default=None, ge=-MAX_OFFSET_DEG, le=0)
    """The furthest on the negative side."""
    from_deg: float = Field(default=0, ge=0, le=360)
    to_deg: float = Field(default=360, ge=0, le=360)
    """The sector of the site's wind direction runs clockwise, and may cross north."""
    from_ms: float = Field(default=0, ge=0)
    to_ms: float | None = Field(default=None, gt=0)
    """The band of the turbine's own wind speed. Left out: it has no upper end."""

    @property
    def low_deg(self) -> float:
        return -self.max_offset_deg if self.min_offset_deg is None else self.min_offset_deg

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.model_fields_set & {"min_offset_deg", "max_offset_deg"}:
            raise ValueError("this limits nothing; give min_offset_deg, max_offset_deg or both")
        if self.to_ms is not None and self.to_ms <= self.from_ms:
            raise ValueError(f"to_ms is {self.to_ms:g}, and must be above from_ms")
        if self.from_deg == self.to_deg or (self.from_deg, self.to_deg) == (360, 0):
            raise ValueError("this sector has no width; for all directions, leave out both ends")
        return self


class SteeringTask(WindTask, Protocol):
    """A wind task that estimates the free stream, and whose observations have `FEATURES`."""

    direction_deg: float  # of the free stream, as it was last known
    speed_ms: float
    decision_s: float  # the time between two decisions

    def unit_power_w(self, speed_ms: float) -> float:
        """One turbine's power in the free stream: the unit of reward. Never below 2 % of rated."""

    def offset_bounds(self, direction_deg: float, speeds_ms: Floats) -> tuple[Floats, Floats]:
        """Each turbine's lowest and highest offset, at the wind speed that it has itself.

        Zero is always between them, and is all that is left above rated wind or at a NaN speed.
        """

    def add_offset_limits(self, limits: Sequence[OffsetLimit]) -> None:
        """For a guard's constructor: makes its caps known to learners and to exports."""


class KnownNorth(Protocol):
    """A learner that is told the site's north error, which the guards then allow for too."""

    north_deg: float  # the measured direction is the true one plus this


class OffsetTable(Protocol):
    def offset_table(self) -> Floats2:
        """A learner's hook for `export`: rows of direction, speed and each turbine's offset."""


def steering_task(setup: Setup) -> SteeringTask:
    """For a part's constructor: refuses a site with another kind of task."""
    if not hooks.offers(setup.task, SteeringTask):
        raise ValueError("this is for wake steering")
    return setup.task
