"""Months on devices: edits of the site, restarts, a wrong clock, and the disk's wear."""

import json
import time
from threading import Event

import numpy as np
import pandas as pd
import pytest
import yaml

from wakegrid.controller import InputError, export, run
from wakegrid.controller.runtime import clock, field, field_record
from wakegrid.controller.store import checkpoint
from wakegrid.plugins.wind.local.parameters import VANE

Q = {"learner": {"kind": "network_mql"}}


@pytest.fixture
def farm(mocks):
    return mocks().add_turbines([{"noise_deg": 0.1}] * 3)


def visits(folder):
    """By agent and state."""
    learner = checkpoint.load(folder)["learner"]
    return learner["pool"][learner["rows"], 1].sum(axis=(0, 3))


def edits(folder):
    return json.loads((folder / "run.json").read_text())["edits"]


def test_a_tighter_limit_resumes_with_what_was_learned_inside_it(farm):
    farm.run(100, Q)
    before = visits(farm.out)
    farm.task["max_offset_deg"] = 2
    farm.run(101, Q)
    assert before[:, 23:28].sum() > 0 and (visits(farm.out) == before[:, 23:28]).all()
    assert farm.run(130, Q).summary["steps"] == 130
    assert farm.column("yaw_offset_cmd_deg")[100:].abs().max(axis=None) <= 2
    changes = {"task.max_offset_deg": {"from": 25, "to": 2}}
    assert edits(farm.out) == [{"step": 100, "changes": changes, "started_afresh": []}]
    assert farm.events("site_edited")[0]["changes"] == changes
    limits = [
        yaml.safe_load((farm.out / name).read_text())["task"]["max_offset_deg"]
        for name in ("edits/000000000100/site.yaml", "site.yaml")
    ]
    assert limits == [25, 2]


def test_turbines_keep_their_own_tables_when_others_come_and_go(farm):
    farm.run(60, Q)
    before = visits(farm.out)
    farm.close()
    farm.servers = []
    del farm.add_turbines([{"by_heading": True}]).devices[0]
    farm.run(61, Q)
    assert (visits(farm.out) == [before[1], before[2], 0 * before[0]]).all()
    steps = pd.read_parquet(farm.out / "steps")
    assert steps.groupby("agent").size().tolist() == [60, 61, 61, 1]
    assert steps.heading_cmd_deg.notna().sum() == 1
    assert edits(farm.out)[0]["changes"]["plant.devices.T01.name"] == {"from": "T01", "to": None}


def test_another_period_keeps_the_tables_and_the_energy(farm):
    energy = farm.run(60, Q).summary["energy_mwh"]
    before = visits(farm.out)
    done = farm.run(61, Q | {"period_s": 6})
    assert (visits(farm.out) == before).all()
    assert done.summary["energy_mwh"] == pytest.approx(energy, rel=0.003)


def test_the_default_learner_keeps_its_calibration_for_a_larger_farm(farm, tmp_path):
    farm.run(5)
    state = checkpoint.load(farm.out)
    state["learner"]["critics"]["mean"][:, VANE] = 1, 2, 3
    checkpoint.save(farm.out, checkpoint.pack(state))
    farm.close()
    farm.servers = []
    farm.add_turbines([{}]).task["max_offset_deg"] = 10
    farm.run(60, {"advisors": [{"kind": "twin", "memory_days": 30}]})
    vanes_deg = checkpoint.load(farm.out)["learner"]["critics"]["mean"][:, VANE]
    assert vanes_deg == pytest.approx([1, 2, 3, 0], abs=0.4)
    assert not edits(farm.out)[0]["started_afresh"]
    table = pd.read_csv(export(farm.out, tmp_path / "table.csv")).iloc[:, 2:]
    assert table.shape[1] == 4 and 5 < table.abs().max(axis=None) <= 10


def test_narrower_set_points_keep_an_actor_critic_s_policy(mocks):
    site = mocks().add_inverters([{"style": "VarSet"}] * 2, reach=1)
    keys = {"learner": {"kind": "scalable_actor_critic", "critic": "linear", "batch_steps": 5}}
    site.run(30, keys)
    site.task["setpoints"] = [-0.3, 0.3, 25]
    before = checkpoint.load(site.out)["learner"]["parts"][0][1]["weights"]
    site.run(31, keys)
    after = checkpoint.load(site.out)["learner"]["parts"][0][1]["weights"]
    assert before.any() and after[:, 0] == pytest.approx(2 * before[:, 0])  # steps half the size
    assert after[:, 1] == pytest.approx(before[:, 1])  # and so is the set-point's own scale


@pytest.mark.parametrize("keys", [{"learner": {"kind": "lql"}}, {"task.step_deg": 2}])
def test_what_no_longer_holds_starts_afresh_and_is_kept_aside(farm, keys):
    farm.run(30, Q)
    before = visits(farm.out)
    farm.run(31, Q, overrides=keys)
    assert edits(farm.out)[0]["started_afresh"] == ["learner"]
    assert (visits(farm.out / "edits" / "000000000030") == before).all()


def test_another_site_is_still_refused(farm, mocks):
    farm.run(2, Q)
    with pytest.raises(InputError, match=r"task\.kind was wake_steering"):
        mocks().add_inverters([{"style": "VarSet"}]).run(4)


def test_a_service_goes_on_after_a_short_trial(farm):
    farm.run(2, Q)
    stop = Event()
    farm.on_step = lambda step: step == 9 and stop.set()
    assert farm.run(None, Q, stop=stop).summary["steps"] > 12


@pytest.mark.parametrize("wrong_start", [0, 1])
@pytest.mark.parametrize("years", [10, -30])
def test_one_start_with_a_wrong_clock_does_not_shift_the_rest(
    farm, monkeypatch, wrong_start, years
):
    wall = time.time
    for start in range(3):
        error_s = years * 3.15e7 * (start == wrong_start)
        monkeypatch.setattr(time, "time", lambda error_s=error_s: wall() + error_s)
        farm.run(3 * start + 3, Q)
    times = farm.column("time_s").T01
    assert times[6:].tolist() == pytest.approx([wall()] * 3, abs=clock.STEP_S)
    assert times.is_monotonic_increasing == (years < 0)


def test_a_clock_that_is_put_right_during_a_run_is_followed(farm, monkeypatch):
    wall = time.time
    monkeypatch.setattr(time, "time", lambda: wall() - 1.7e9)
    farm.on_step = lambda step: step == 2 and monkeypatch.setattr(time, "time", wall)
    farm.run(6, Q)
    assert farm.column("time_s").T01[3] == pytest.approx(wall(), abs=clock.STEP_S)
    assert [each["step"] for each in farm.events("clock_stepped")] == [3]


@pytest.mark.parametrize("size", [20e3, 30e6])
def test_checkpoints_keep_within_their_bytes_a_day(monkeypatch, size):
    ration, written = field_record.WriteBudget(field_record.CHECKPOINT_BYTES_A_DAY), 0
    for now in np.arange(0, 86_400, field.CHECKPOINT_S):
        monkeypatch.setattr(field_record, "time", type("", (), {"monotonic": lambda now=now: now}))
        if ration.due():
            ration.spend(size)
            written += size
    assert 50e6 < written + field_record.GUARD_BYTES_A_DAY < 1e9 and written >= 16 * size


def test_the_guards_state_is_kept_fresh_while_a_checkpoint_waits(farm, monkeypatch):
    monkeypatch.setattr(field, "CHECKPOINT_S", 0)
    monkeypatch.setattr(field_record, "GUARD_BYTES_A_DAY", 1e18)
    found = []
    farm.on_step = lambda _: found.append(checkpoint.load_guards(farm.out, after=1))
    farm.run(60, Q)
    assert found[-1]["guard.yaw_duty"]["used"].any() and "learner" not in found[-1]


@pytest.mark.parametrize(
    ("learner", "sensors", "used"),
    [
        ("adaptive_table", {"north_bias_deg": 4, "vane_bias_deg": 3}, False),
        ("network_mql", {"north_bias_deg": 4}, False),
        ("network_mql", {"power_noise": 0.01}, True),
    ],
)
def test_a_rehearsal_s_sensor_errors_never_reach_devices(farm, tmp_path, learner, sensors, used):
    keys = {"learner": {"kind": learner}}
    plant = {"kind": "floris", "wind": {"speed_ms": 8, "direction_deg": 270}, "sensors": sensors}
    path, overrides = farm.write_site(tmp_path, **keys), {"plant": plant, "period_s": 600}
    rehearsal = run(path, steps=100, out=tmp_path / "rehearsal", overrides=overrides)
    done = farm.run(3, keys, from_run=rehearsal.folder)
    assert any("started afresh" in line for line in done.results.headlines) != used
    if learner == "adaptive_table":
        assert "calibration" in rehearsal.summary and "calibration" not in done.summary
        assert abs(checkpoint.load(farm.out)["learner"]["critics"]["mean"][:, VANE]).max() < 0.1
    else:
        assert (len(checkpoint.load(farm.out)["learner"]["rows"]) > 0) == used
