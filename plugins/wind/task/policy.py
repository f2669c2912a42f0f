"""A learner's policy as a table of offsets by wind."""

import numpy as np

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.plugins.wind.task.kernels import STAY

TOP_SPEED_MS = 26  # just past the usual cut-out of 25
MIN_UPDATES = 500  # ours, in one wind bin: with fewer, an agent's offset is still exploration


def rows_of(directions: Floats, speeds: Floats, offsets: np.ndarray) -> Floats2:
    winds = np.stack(np.meshgrid(directions, speeds, indexing="ij"), axis=-1)
    return np.concatenate([winds, offsets], axis=-1).reshape(-1, 2 + offsets.shape[-1])


def resting_states(preferences: np.ndarray, visits: Floats2) -> Ints:
    """Where each agent's best actions lead from its most visited state."""
    agents, states = np.arange(len(visits)), visits.shape[1]
    moves = preferences.argmax(axis=2) - STAY
    moves[preferences[:, :, STAY] >= preferences.max(axis=2)] = 0
    state = visits.argmax(axis=1)
    for _ in range(states):
        before, state = state, (state + moves[agents, state]).clip(0, states - 1)
    state = np.where(visits[agents, before] > visits[agents, state], before, state)  # a 2-cycle
    return np.where(visits.sum(axis=1) >= MIN_UPDATES, state, states // 2)
