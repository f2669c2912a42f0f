"""Shows a farm's history to the learners, row by row."""

from collections.abc import Iterator

import numpy as np

from wakegrid.controller import Floats, Floats3
from wakegrid.plugins.wind.learners.adaptive import AdaptiveTable
from wakegrid.plugins.wind.local.consensus import SAMPLE_S
from wakegrid.plugins.wind.readings import mean_direction
from wakegrid.plugins.wind.signals import SPEED

GAP_PERIODS = 3  # after a longer gap, the last row says nothing about the next


def replay(learner: AdaptiveTable, times_s: Floats, readings: Floats3) -> Iterator[None]:
    """Yields after each row, where an advisor may have its say."""
    period_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else SAMPLE_S
    after_gap = np.diff(times_s, prepend=-np.inf) > GAP_PERIODS * period_s
    speeds_ms = np.fmax.reduce(readings[:, SPEED], axis=1).tolist()  # a rough free stream
    valid = np.ones(readings.shape[2], dtype=np.bool_)
    for row, speed_ms, gap in zip(
        np.ascontiguousarray(readings), speeds_ms, after_gap, strict=True
    ):
        if gap:
            learner.critics.forget_recent()
        winds = learner.agree(row, mean_direction(row), speed_ms, period_s)
        learner.learn(row, valid, winds, period_s, learning=True)
        yield
    learner.critics.forget_recent()
