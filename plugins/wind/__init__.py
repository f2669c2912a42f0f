"""Wake steering: a yaw offset per turbine, for the farm's power. These names are for plugins."""

from wakegrid.plugins.wind.interface import (
    KnownNorth,
    OffsetLimit,
    OffsetTable,
    SteeringTask,
    steering_task,
)
from wakegrid.sim_backends.wind.model.task import WindTask, wind_task

__all__ = [
    "KnownNorth",
    "OffsetLimit",
    "OffsetTable",
    "SteeringTask",
    "WindTask",
    "steering_task",
    "wind_task",
]
