"""The layout and the rewards choose the side on which a Q-learner climbs."""

import copy

import numpy as np
import pytest


@pytest.fixture
def row(site, loop_of):
    def build(direction_deg, **overrides):
        wind = {"speed_ms": 8, "direction_deg": direction_deg}
        dotted = {key.replace("__", "."): value for key, value in overrides.items()}
        return loop_of(site(wind=wind), dotted)

    return build


def advance(loop, steps):
    for _ in range(steps):
        loop.cycle()
    return loop.step.command.copy()


@pytest.mark.parametrize(
    ("direction_deg", "north_error_deg", "side"),
    [(269, 0, -1), (269, 4, -1), (270, 0, 1), (270, -4, 1), (271, -4, 1)],
)
def test_a_row_climbs_on_its_better_side_whatever_its_north(
    row, direction_deg, side, north_error_deg
):
    loop = row(direction_deg, plant__sensors={"north_bias_deg": north_error_deg})
    assert (side * advance(loop, 600)[:2] > 10).all()


def test_noise_seldom_overrules_the_layout(row):
    loop = row(269, plant__sensors={"power_noise": 0.2})
    trials, kept = loop.parts.learner._trials, []
    for _ in range(40):
        trials.assume_positive([])  # forgets the last trial
        advance(loop, 23)
        kept.append(trials.chosen(loop.parts.task._observation.context)[0] == -1)
    assert np.mean(kept) >= 0.9


def test_a_side_that_a_limit_cuts_short_is_given_up(row):
    loop = row(270, task__offset_limits=[{"min_offset_deg": -25, "max_offset_deg": 4}])
    assert (advance(loop, 600)[:2] < -10).all()


def test_a_trial_goes_on_from_a_checkpoint(row):
    first, second = (row(269, plant__sensors={"north_bias_deg": 4}) for _ in range(2))
    advance(first, 20)
    second.restore(copy.deepcopy(first.state()))
    np.testing.assert_array_equal(advance(second, 200), advance(first, 200))
    assert second.step.command[0] < -3
