"""The offsets that the turbines would take, as a table by direction and speed."""

import numpy as np

from wakegrid.controller import Floats2
from wakegrid.plugins.wind.interface import SteeringTask
from wakegrid.plugins.wind.local.actors import Actors
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.task import policy
from wakegrid.sim_backends.wind.search.offset_table import DIRECTIONS_DEG

UNCERTAINTY_DEG = 3.0  # a table cannot know how much the wind has lately turned
UNWAKED = 0.98  # of its wind, that a turbine keeps


def offset_table(critics: Critics, actors: Actors, task: SteeringTask) -> Floats2:
    """A row's speed is the task's: the median over the turbines in free wind."""
    speeds_ms, count = np.arange(policy.TOP_SPEED_MS + 1.0), len(task.agents)
    offsets_deg = np.zeros((len(DIRECTIONS_DEG), len(speeds_ms), count))
    lowest_ms, rated_ms = critics.layout.turbines["lowest_ms"].min(), task.farm.rated_speed_ms.max()
    steered = np.flatnonzero((speeds_ms > lowest_ms - 1) & (speeds_ms <= rated_ms))
    winds, kept = critics.usual_wind(), np.zeros(count)
    winds["uncertainty_deg"] = UNCERTAINTY_DEG
    for direction_deg, offsets in zip(DIRECTIONS_DEG, offsets_deg, strict=True):
        winds["direction_deg"], speed_ups = direction_deg, critics.speed_ups(direction_deg)
        critics.unsteered(winds, critics.layout.physics["usual_speed_ms"] * speed_ups, kept)
        usual_speed_up = np.median(speed_ups[kept >= UNWAKED * kept.max()])
        for column in steered:
            winds["speed_ms"] = speeds_ms[column] / usual_speed_up
            free_ms = winds["speed_ms"] * speed_ups
            critics.unsteered(winds, free_ms, kept)
            bounds = task.offset_bounds(direction_deg, free_ms * kept)
            offsets[column] = actors.from_rest(winds, *bounds)
    return policy.rows_of(DIRECTIONS_DEG, speeds_ms, offsets_deg)
