"""No turbine gives up power for turbines that are stopped or curtailed."""

import numpy as np
import pytest

from wakegrid.plugins.learners.hold import Hold


@pytest.fixture
def commands(site, loop_of, farm_file):
    """By step, under a learner that asks every turbine for 20°."""

    def run(outage, steps=12, farm=None, direction_deg=270, speed_ms=8):
        wind = {"speed_ms": speed_ms, "direction_deg": direction_deg}
        plant = {"kind": "floris", "wind": wind, "outages": [outage]}
        loop, found = loop_of(site(farm, plant=plant, learner={"kind": "hold"})), []
        loop.parts.learner.act = lambda _: np.full(len(loop.step.agents), 20.0)
        for _ in range(steps):
            loop.cycle()
            found.append(loop.step.command.copy())
        return np.array(found)

    return run


@pytest.mark.parametrize(
    ("out", "limit_w", "direction_deg", "expected"),
    [
        (["T02", "T03"], 0, 270, [0, 0, 0]),
        (["T02", "T03"], 2e5, 270, [0, 0, 0]),
        (["T03"], 0, 270, [20, 0, 0]),
        (["T02"], 0, 270, [20, 0, 20]),
        (["T01"], 2e5, 90, [0, 0, 20]),
        (["T02", "T03"], 0, 0, [20, 0, 0]),
    ],
)
def test_steering_goes_on_only_for_turbines_that_run(
    commands, out, direction_deg, expected, limit_w
):
    found = commands({"turbines": out, "limit_w": limit_w}, direction_deg=direction_deg)
    assert found[-1].tolist() == expected


def test_steering_resumes_after_the_outage(commands):
    found = commands({"turbines": ["T02", "T03"], "until_s": 300})
    assert not found[:5].any() and found[-1].tolist() == [20, 20, 20]


def test_a_limit_that_binds_only_while_steering_causes_no_hunting(commands, farm_file):
    found = commands({"turbines": ["T02"], "limit_w": 8e5}, 60, farm_file((0, 630), (0, 0)))
    assert found[0, 0] > 0 and not found[5:, 0].any()


def test_a_limit_that_does_not_bind_stops_no_steering(commands):
    assert commands({"turbines": ["T02", "T03"], "limit_w": 4e6})[-1, 0] == 20


def test_a_far_turbine_does_not_repay_an_offset_meant_for_a_near_one(commands, farm_file):
    assert commands({"turbines": ["T02"]}, farm=farm_file((0, 880, 1760)))[-1, 0] == 0


def test_the_wakes_are_placed_by_the_north_that_a_table_is_told(site, loop_of, tmp_path):
    header = "wind_direction_deg,wind_speed_ms,T01,T02,T03"
    (tmp_path / "table.csv").write_text(f"{header}\n300,4,20,20,0\n300,9,20,20,0\n")
    plant = {
        "kind": "floris",
        "wind": {"speed_ms": 8, "direction_deg": 270},
        "sensors": {"north_bias_deg": 30},
        "outages": [{"turbines": ["T03"], "from_s": 300}],
    }
    learner = {"kind": "lookup_table", "table": "table.csv", "north_deg": 30}
    loop, found = loop_of(site(plant=plant, learner=learner)), []
    for _ in range(10):
        loop.cycle()
        found.append(loop.step.command.copy())
    assert found[3] == pytest.approx([20, 20, 0], abs=1)
    assert found[-1] == pytest.approx([20, 0, 0], abs=1)


def test_a_turbine_that_a_wake_has_becalmed_is_still_steered_for(commands):
    assert commands({"from_s": 1e9}, speed_ms=3.3)[-1, 0] == 20


def test_a_learner_that_plans_for_outages_is_left_to_it(commands, monkeypatch):
    monkeypatch.setattr(Hold, "plans_for_outages", True, raising=False)
    assert commands({"turbines": ["T02", "T03"]})[-1].tolist() == [20, 0, 0]
