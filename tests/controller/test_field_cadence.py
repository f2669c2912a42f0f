"""The cadence, on an injected clock."""

import numpy as np
import pytest

from wakegrid.controller.runtime.cadence import Cadence


def starts(work_s, oversleep_s=()):
    """When each cycle began, and the cadence, for a period of one second."""
    now, late, began = [1000.0], iter(oversleep_s), []

    def sleep(seconds):
        now[0] += seconds + next(late, 0)

    cadence = Cadence(1, sleep, lambda: now[0])
    for seconds in work_s:
        cadence.wait()
        began.append(now[0] - 1000)
        now[0] += seconds
    return began, cadence


def test_neither_work_nor_late_waking_makes_it_drift():
    work_s = np.random.default_rng(0).uniform(0, 0.9, 10_000)
    began, cadence = starts(work_s, [0.01] * 10_000)
    assert began[1:] == pytest.approx(np.arange(1, 10_000) + 0.01, abs=1e-6)
    assert cadence.overruns == 0
    assert 0.01 <= cadence.jitter_s(0.99) < 0.011


def test_an_overrun_is_counted_and_skipped():
    began, cadence = starts([0.1, 3.5, 0.1, 0.1])
    assert began == pytest.approx([0, 1, 5, 6])
    assert cadence.overruns == 3


@pytest.mark.parametrize(("late_s", "expected"), [(0.9, 2), (60.2, 62)])
def test_waking_very_late_causes_no_burst(late_s, expected):
    began, cadence = starts([0.01] * 3, [late_s])
    assert began == pytest.approx([0, expected, expected + 1])
    assert cadence.overruns == expected - 1


def test_a_stop_ends_the_wait():
    cadence = Cadence(3600, lambda _: True, lambda: 0.0)
    cadence.wait()
    cadence.wait()
    assert cadence.overruns == 0
