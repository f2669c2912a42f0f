import itertools

import numpy as np
import pytest

from wakegrid.controller.api.step import Response

OK, HOLD, SAFE, OUT = Response


@pytest.fixture
def steered(site, loop_of):
    """A loop whose learner asks for the given offsets in turn."""

    def build(offsets, overrides=None, **keys):
        loop, wanted = loop_of(site(learner={"kind": "hold"}, **keys), overrides), iter(offsets)
        loop.parts.learner.act = lambda _: np.full(3, next(wanted), float)
        return loop

    return build


def advance(loop, steps, **faults):
    """T01's responses and commands, while it reports `faults` in place of its readings."""
    seen = []
    for _ in range(steps):
        loop.step.readings[:] = np.nan
        loop.sense()
        for signal, value in faults.items():
            loop.step[signal][0] = value
        loop.decide()
        loop.send()
        loop.step.index += 1
        seen.append((loop.step.response[0], loop.step.command[0]))
    return seen


def test_a_rogue_learner_keeps_to_range_and_rate(steered):
    offsets = [1e9] * 12 + [np.nan, np.inf] + [-1e9] * 20
    guards = [{"kind": "yaw_duty", "max_duty": 1}]
    loop = steered(offsets, {"task.yaw_rate_deg_s": 0.05}, guards=guards)
    commands = np.array([0, *(sent for _, sent in advance(loop, len(offsets)))])
    assert (commands.min(), commands.max()) == (-25, 25)
    assert np.abs(np.diff(commands)).max() == pytest.approx(3)


@pytest.mark.parametrize("power_w", [np.nan, 1e12])
def test_a_bad_reading_holds_then_falls_back_and_is_released_late(steered, power_w):
    loop = steered(itertools.repeat(10))
    advance(loop, 2)
    assert advance(loop, 4, power_w=power_w) == [(HOLD, 10)] * 3 + [(OUT, 0)]
    assert loop.step.command[1:].tolist() == [10, 10]
    assert advance(loop, 3) == [(OUT, 0), (OUT, 0), (OK, 10)]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"status": 0}, "stopped"),
        ({"power_w": 0}, "stopped"),
        ({"power_limit_w": 1e6}, "curtailed"),
        ({"wind_speed_ms": 15}, "above rated"),
    ],
)
def test_a_turbine_that_should_not_steer_gets_zero(steered, fault, reason):
    loop = steered(itertools.repeat(10))
    advance(loop, 2)
    assert advance(loop, 1, **fault) == [(OUT, 0)]
    assert reason in loop.step.reasons[0]


def test_a_turbine_that_does_not_follow_gets_zero(steered):
    seen = advance(steered(itertools.repeat(15)), 13, yaw_offset_deg=0)
    assert seen == [(OK, 15)] * 12 + [(SAFE, 0)]


@pytest.mark.parametrize(("swing", "starts", "travel"), [((1, 2), 29, 29), ((9, -9), 8, 108)])
def test_yaw_starts_and_travel_are_rationed_by_the_hour(steered, swing, starts, travel):
    loop = steered(itertools.cycle(swing))
    moves = np.abs(np.diff([0, *(sent for _, sent in advance(loop, 130))]))
    assert (np.count_nonzero(moves[:60]), moves[:60].sum()) == (starts, travel)
    assert moves[60:].any()


@pytest.mark.parametrize("wanted", [0, 1.5, -19])
def test_a_spent_yaw_drive_still_goes_back_to_zero(steered, wanted):
    guards = [{"kind": "yaw_duty", "max_starts_per_hour": 3}]
    loop = steered([10, 10, 19, 19, 23, 23, wanted, wanted], guards=guards)
    assert [sent for _, sent in advance(loop, 8)] == [10, 10, 19, 19, 19, 19, 1, 0]
