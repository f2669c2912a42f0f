"""A learner's policy as a table of offsets by wind."""

from typing import Any

import numpy as np

from wakegrid.controller.numerics.arrays import Floats, Floats2, Ints
from wakegrid.plugins.wind.task.kernels import STAY

TOP_SPEED_MS = 26
MIN_UPDATES = 500  # in one wind bin; with fewer, an agent's offset is still exploration


def table(task: Any, learner: Any) -> Floats2 | None:
    """Rows of direction, speed and each turbine's offset. A rare wind gets zero offsets."""
    if hasattr(learner, "offset_table"):
        return learner.offset_table()
    if not hasattr(learner, "preferences"):
        return None
    directions = np.arange(task.direction_bins) * 360 / task.direction_bins
    speeds = np.arange(0, TOP_SPEED_MS + 1e-9, task.options.speed_bin_ms)
    offsets = np.zeros((len(directions), len(speeds), len(task.agents)))
    for context in learner.contexts():
        direction, speed = task.wind_of(context)
        if speed <= speeds[-1]:
            place = directions.searchsorted(direction - 1e-6), speeds.searchsorted(speed - 1e-6)
            offsets[place] = task.offsets_deg[_resting_states(*learner.preferences(context))]
    return rows_of(directions, speeds, offsets)


def rows_of(directions: Floats, speeds: Floats, offsets: np.ndarray) -> Floats2:
    winds = np.stack(np.meshgrid(directions, speeds, indexing="ij"), axis=-1)
    return np.concatenate([winds, offsets], axis=-1).reshape(-1, 2 + offsets.shape[-1])


def _resting_states(preferences: np.ndarray, visits: Floats2) -> Ints:
    """Where each agent's best actions lead from its most visited state."""
    agents, states = np.arange(len(visits)), visits.shape[1]
    moves = preferences.argmax(axis=2) - STAY
    moves[preferences[:, :, STAY] >= preferences.max(axis=2)] = 0
    state = visits.argmax(axis=1)
    for _ in range(states):
        before, state = state, (state + moves[agents, state]).clip(0, states - 1)
    state = np.where(visits[agents, before] > visits[agents, state], before, state)  # a 2-cycle
    return np.where(visits.sum(axis=1) >= MIN_UPDATES, state, states // 2)
