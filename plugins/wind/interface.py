"""What the learners and advisors of wake steering, and its task, may ask of each other."""

from typing import Protocol

from wakegrid.controller import Floats2, Setup, hooks
from wakegrid.sim_backends.wind.model.task import WindTask

FEATURES = ("yaw_offset_deg", "wind_direction_deg", "wind_speed_ms", "relative_power")
OWN_OFFSET, FREE_DIRECTION, FREE_SPEED, RELATIVE_POWER = range(len(FEATURES))
MAX_OFFSET_DEG = 45  # our choice: well past the 20° to 30° of field trials


class SteeringTask(WindTask, Protocol):
    """A wind task that estimates the free stream, and whose observations have `FEATURES`."""

    direction_deg: float  # of the free stream, as it was last known
    speed_ms: float
    decision_s: float  # the time between two decisions

    def unit_power_w(self, speed_ms: float) -> float:
        """One turbine's power in the free stream: the unit of reward. Never below 2 % of rated."""


class OffsetTable(Protocol):
    def offset_table(self) -> Floats2:
        """A learner's hook for `export`: rows of direction, speed and each turbine's offset."""


def steering_task(setup: Setup) -> SteeringTask:
    """For a part's constructor: refuses a site with another kind of task."""
    if not hooks.offers(setup.task, SteeringTask):
        raise ValueError("this is for wake steering")
    return setup.task
