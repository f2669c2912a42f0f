"""What reaches a device, and what the record says of it, fault by fault."""

import itertools
from threading import Event

import numpy as np
import pandas as pd
import pytest
from wire.turbine import wrapped

from wakegrid.controller import InputError, check

OFFSET, HEADING = "yaw_offset_cmd_deg", "heading_cmd_deg"
HOLD = {"learner": {"kind": "hold"}}


@pytest.fixture
def row(mocks, tmp_path):
    """Three turbines, and site keys for a table that steers T01 by 19° in wind along the row."""
    cells = itertools.product(range(0, 360, 2), (4, 25))
    rows = "".join(f"{wd},{ws},{19 * (abs(wd - 270) <= 10)},0,0\n" for wd, ws in cells)
    (tmp_path / "table.csv").write_text("wind_direction_deg,wind_speed_ms,T01,T02,T03\n" + rows)
    keys = {"learner": {"kind": "lookup_table", "table": "table.csv"}}
    keys["guards"] = [{"kind": "yaw_duty", "max_duty": 1}]
    return lambda reach=18, **style: (mocks().add_turbines([style] * 3, 25, reach), keys)


def during(site, script):
    """`script` has, by step, the fault that T01 has from the next step on."""
    site.on_step = lambda step: step in script and setattr(site.devices[0], "fault", script[step])


def turns(device):
    return np.abs(wrapped(np.diff(device.received)))


@pytest.mark.parametrize("fault", ["sentinel", "spike"])
def test_one_bad_direction_does_not_turn_a_nacelle(row, fault):
    site, _ = row(by_heading=True, noise_deg=0)
    during(site, {3: fault, 4: None})
    site.run(10, HOLD)
    assert set(site.devices[0].received) == {270} and not site.objections(site.out)


def test_a_spike_at_every_turbine_is_not_followed(row):
    site, _ = row(by_heading=True, noise_deg=0)
    site.wind.direction, readings = 358, {3: 180, 4: 2}
    site.advance()
    site.on_step = lambda step: setattr(
        site.wind, "direction", readings.get(step, site.wind.direction)
    )
    site.run(12, HOLD)
    assert np.abs(wrapped(np.array(site.devices[0].received))).max() <= 2


def test_vane_noise_seldom_moves_a_nacelle_and_the_summary_counts_each_move(row):
    site, keys = row(by_heading=True, noise_deg=4)
    summary = site.run(60, keys).summary
    moves = [np.abs(wrapped(np.diff([270, *each.received]))) for each in site.devices]
    assert max((each > 0.02).sum() for each in moves) <= 10
    assert summary["yaw_travel_deg_per_hour"] == pytest.approx(np.sum(moves) / 3, abs=0.1)
    assert not site.objections(site.out)


def test_yaw_duty_counts_the_turns_that_follow_the_wind(row):
    site, _ = row(by_heading=True, noise_deg=5)
    site.run(60, HOLD | {"guards": [{"kind": "yaw_duty", "max_starts_per_hour": 3}]})
    assert 0 < max((turns(each)[:-1] > 0.02).sum() for each in site.devices) <= 3


def test_a_nacelle_follows_the_wind_at_the_rate_limit(row):
    site, _ = row(3, by_heading=True, noise_deg=0)
    site.on_step = lambda step: step == 2 and setattr(site.wind, "direction", 310)
    site.run(25, HOLD)
    assert site.devices[0].received[-1] == 310 and turns(site.devices[0]).max() == pytest.approx(3)


@pytest.mark.parametrize("by_heading", [True, False])
def test_a_parked_turbine_is_not_turned(row, by_heading):
    site, keys = row(0.3, by_heading=by_heading)
    site.devices[0].fault = "parked"
    site.advance()
    site.run(6, keys)
    assert site.devices[0].received == ([] if by_heading else [0] * 6)
    assert site.column("sent").T01.tolist() == [not by_heading] * 6


def test_a_frozen_direction_is_named_and_the_nacelle_turns_with_its_neighbours(row):
    site, _ = row(by_heading=True)

    def on_step(step):
        site.devices[0].fault = "vane_frozen" if step > 3 else None
        site.wind.direction += 3 * (5 < step <= 36)

    site.on_step = on_step
    site.run(45, HOLD)
    assert abs(site.devices[0].offset) < 10 and site.devices[0].setpoint is not None
    assert [(each["agent"], each["signal"]) for each in site.events("sensor_suspect")] == [
        ("T01", "wind_direction_deg")
    ]


def test_a_turbine_whose_north_is_set_anew_is_handed_back(row):
    site, keys = row(by_heading=True)
    during(site, {5: "rezeroed"})
    site.run(20, keys)
    assert len(site.devices[0].received) == 6 and site.devices[0].setpoint is None
    assert [each["agent"] for each in site.events("heading_handed_back")] == ["T01"]


def test_refused_writes_do_not_add_up_and_the_record_shows_them(row):
    site, keys = row(1)
    during(site, {2: "refuses_writes", 8: None})
    site.devices[0].watchdog_steps = 100
    site.run(30, keys)
    assert site.devices[0].received[:6] == [1, 2, 3, 4, 5, 6]
    assert site.column("arrived").T01.tolist() == [True] * 3 + [False] * 6 + [True] * 21
    start, end = site.events("command_failed", "command_accepted")
    assert (start["step"], end["step"], start["device"]) == (3, 9, "T01")
    assert [start["time_s"], end["time_s"]] == site.column("time_s").T01[[3, 9]].tolist()


def test_after_its_watchdog_has_run_out_a_device_is_ramped_up_again(row):
    site, keys = row(2)
    during(site, {12: "busy", 18: None})
    site.run(45, keys)
    assert not site.objections(site.out) and site.devices[0].received.count(2) == 3


def test_a_device_that_refuses_reads_is_still_led_to_neutral(row):
    site, keys = row(5)
    during(site, {6: "refuses_reads"})
    site.devices[0].watchdog_steps = 100
    site.run(20, keys)
    assert site.devices[0].received[6:14] == [19, 19, 19, 19, 14, 9, 4, 0]
    assert not site.objections(site.out)


def test_a_stop_ramps_to_neutral_and_a_busy_reply_does_not_lose_it(row):
    (site, keys), stop = row(7), Event()

    def on_step(step):
        site.devices[0].busy_writes = step == 7
        if step == 5:
            stop.set()

    site.on_step = on_step
    done = site.run(None, keys, stop=stop)
    assert site.devices[0].received[-4:] == [19, 12, 5, 0] and not site.objections(site.out)
    assert "Every device accepted neutral as its last command." in done.results.headlines


def test_a_resume_does_not_steer_for_the_wind_of_before(row):
    site, keys = row()
    keys["learner"] |= {"filter_s": 600}
    site.run(8, keys)
    site.wind.direction = 300
    site.advance()
    site.run(14, keys)
    assert site.devices[0].received[7:] == [0] * 7


def test_a_turbine_that_falls_back_is_tried_less_and_less_and_not_learned_from(row, tmp_path):
    site, keys = row()
    site.devices[0].fault = "falls_back"
    (tmp_path / "spy.py").write_text(SPY)
    site.run(500, keys | {"plugins": ["spy.py"], "learner": {"kind": "spy"}})
    steered = site.column(OFFSET).T01.to_numpy() > 0
    tries = np.flatnonzero(np.diff(steered, prepend=False) & steered)
    assert len(tries) == 4 and (np.diff(tries, 2) > 50).all()
    learned = list(map(int, (tmp_path / "learned").read_text().split()))
    assert learned[0] < len(tries) and learned[1] > 490  # its only lessons are at zero offset


SPY = """
from pathlib import Path

from wakegrid.controller import hookimpl


class Spy:
    actions = "setpoint"

    def __init__(self, options, setup):
        self.learned = 0

    def act(self, seen):
        self.learned += seen.valid
        return [19, 0, 0]

    def close(self):
        Path(__file__).with_name("learned").write_text(" ".join(map(str, self.learned)))


@hookimpl
def register_learners(register):
    register("spy", Spy)
"""


def test_a_device_without_a_watchdog_is_steered_only_if_the_site_says_so(row, tmp_path):
    site, keys = row()
    bare = {"plant.maps.T02.heartbeat": None}
    with pytest.raises(InputError, match=r"T02: it has no heartbeat.*steer_without_watchdog"):
        site.run(3, keys, overrides=bare)
    assert "T02" in check(tmp_path / "site.yaml", bare).figures["problems"][0]
    assert not site.devices[0].received
    site.run(3, keys, overrides=bare | {"plant.devices.1.steer_without_watchdog": True})
    assert len(site.devices[1].received) == 3


def test_a_coarse_register_is_not_rounded_out_of_range(row):
    site, keys = row(unit=1)
    site.run(5, keys, overrides={"task.max_offset_deg": 15.8})
    assert max(site.devices[0].received) == 15


def test_a_dry_run_records_the_headings_that_it_would_send(row):
    site, keys = row(by_heading=True, noise_deg=0)
    site.run(3, keys, write=False)
    steps = pd.read_parquet(site.out / "steps")
    assert steps[HEADING][0] == 252 and not (steps.sent | steps.arrived).any()
    assert not site.devices[0].received


@pytest.mark.parametrize("fault", ["stuck", "falls_back"])
def test_a_nacelle_that_does_not_follow_its_heading_is_rested(row, fault):
    site, keys = row(1, by_heading=True, noise_deg=0.5)
    site.devices[0].fault = fault
    site.run(70, keys)
    assert [each["reason"] for each in site.events("guard_tripped")] == [
        "the turbine is not following its command"
    ]
    assert not site.column(OFFSET).T01[50:].any() and not site.objections(site.out)


def test_readings_are_screened_first_however_the_guards_are_listed(row):
    site, _ = row()
    during(site, {1: "sentinel"})
    site.run(9, HOLD | {"guards": [{"kind": "readings", "hold_periods": 1}]})
    assert "implausible" in site.events("guard_tripped")[0]["reason"]
    assert not site.events("sensor_suspect")


def test_gusts_at_a_short_period_do_not_skip_the_filter(mocks):
    site = mocks(period_s=1).add_turbines([{"by_heading": True, "noise_deg": 0}] * 3, 25, 0.3)
    site.on_step = lambda step: setattr(site.wind, "direction", 270 + 30 * (step % 50 > 44))
    site.run(150, HOLD)
    assert set(site.devices[0].received) == {270}


def test_a_device_that_is_found_out_of_range_is_brought_inside_and_logged(row):
    site, keys = row(3)
    site.devices[0].holding[100], site.devices[0].setpoint = 2000, 20
    site.advance()
    site.run(6, keys, overrides={"task.max_offset_deg": 5})
    assert site.devices[0].received[0] == 5
    assert site.events("found_out_of_range")[0]["held"] == {"T01": 20}
