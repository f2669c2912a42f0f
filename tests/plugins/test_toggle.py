"""The toggle test: its schedule, its estimate and its interval."""

import numpy as np
import pytest

from wakegrid.controller import InputError, Setup, Step, run
from wakegrid.controller.api.results import Results
from wakegrid.controller.store.checkpoint import pack, unpack
from wakegrid.plugins.wind.task.wake_steering import WakeSteering
from wakegrid.plugins.wind.toggle import uplift
from wakegrid.plugins.wind.toggle.advisor import Toggle

NAN = np.nan


@pytest.fixture
def trial(farm_file):
    """Feeds an advisor, with the loop's delays. `edit(step, on)` changes a step's readings."""

    def call(edit, steps=410, speed=8.0, resume_at=(), **options):
        task = WakeSteering(WakeSteering.Options(farm=farm_file()), Setup(600))
        toggle = Toggle(Toggle.Options(**options), Setup(600, task=task))
        step, shown, sent = Step(task.agents, [each.name for each in task.signals]), True, True
        for index in range(steps):
            if index in resume_at:
                state = unpack(pack(toggle.state()))
                toggle = Toggle(Toggle.Options(**options), Setup(600, task=task))
                toggle.restore(state)
            step.time_s = 600.0 * index
            step.readings[:] = np.array([1e6, 0, speed, 270, 1, NAN, NAN, NAN])[:, None]
            step.index = index
            edit(step, shown)
            task.observe(step)
            advice = toggle.advise(step)
            shown, sent = sent, not advice.suspend if advice else sent
        toggle.report(results := Results())
        return toggle, results

    return call


def gain(step, on):
    step["power_w"][:] *= 1.02 if on else 1


def test_pairs_have_one_block_of_each_at_no_fixed_hour(trial):
    toggle, _ = trial(gain, steps=0)
    on = np.array([toggle.is_on(block) for block in range(24 * 100)])
    assert (on[::2] != on[1::2]).all()
    assert np.abs(on.reshape(-1, 24).mean(axis=0) - 0.5).max() < 0.2


def test_settling_gaps_stops_and_curtailment_leave_the_uplift_alone(trial):
    def edit(step, on):
        gain(step, on)
        power, turn = step["power_w"], step.index % 11
        if on and step.index % 6 == 1:
            power[:] = 0
        elif on and turn < 3:
            power[turn], step["status"][turn] = 0, 0
        elif turn == 3:
            power[0] = step["power_limit_w"][0] = 2e5
        elif turn == 4:
            power[1] = NAN
        elif turn == 5:
            power[:], step["wind_speed_ms"][:] = 4e6, NAN

    figures = trial(edit, settle_s=1000, block_s=3600)[1].figures
    assert [figures[f"uplift{end}_pct"] for end in ("", "_low", "_high")] == pytest.approx([2] * 3)


def test_a_turbine_that_a_wake_stops_counts_as_zero(trial):
    def edit(step, on):
        step["power_w"][2], step["status"][2] = 1e6 * on, on

    assert trial(edit, speed=4.0)[1].figures["uplift_pct"] == pytest.approx(50)


def test_yaw_wear_comes_from_headings_and_a_dead_meter_is_named(trial):
    def edit(step, on):
        step["heading_deg"][:] = (359, 1)[step.index % 2] if on else 0
        step["power_w"][0] = NAN

    results = trial(edit, settle_s=1000, block_s=3600)[1]
    names = ("yaw_travel_deg_per_hour", "motor_starts_per_hour")
    wear = [results.figures[f"{name}_{state}"] for name in names for state in ("on", "off")]
    assert wear == pytest.approx([12, 0, 6, 0])
    assert "(T01)" in results.notes[0]


@pytest.mark.parametrize("steps", [0, 5, 100])
def test_too_little_data_is_said_plainly(trial, steps):
    results = trial(gain, steps)[1]
    assert results.figures["uplift_pct"] is None
    assert "too little data" in results.headlines[0]


def test_memory_is_bounded(trial):
    assert len(trial(gain, 1000)[0].state()["sums"]["keys"]) == 2 * uplift.GROUPS


def test_the_interval_covers_the_uplift():
    rng, covered = np.random.default_rng(1), 0
    for true in [0, 3] * 100:
        sums = np.zeros((4, uplift.GROUPS, 2, uplift.COLUMNS))
        counts = sums[:, :30, :, uplift.SAMPLES] = rng.poisson(1.0, (4, 30, 2))
        sums[:, :30, :, uplift.REFERENCE] = 1e6 * counts
        weather = rng.normal(1, 0.05, (30, 2)) * rng.uniform(0.5, 1, (4, 1, 1))
        sums[:, :30, :, uplift.POWER] = 1e6 * counts * weather * [1, 1 + true / 100]
        found = uplift.estimate(sums)
        covered += found.low_pct <= true <= found.high_pct
    assert 180 <= covered <= 198


def test_a_resumed_test_equals_an_unbroken_one(trial):
    def edit(step, on):
        step["power_w"][:] *= 1 + 0.02 * on + 0.1 * np.sin(step.index)
        step["heading_deg"][:] = step.index**2 % 7

    assert trial(edit, resume_at=(0, 1, 6, 7, 400), settle_s=700)[1] == trial(edit, settle_s=700)[1]


def test_a_run_reports_the_uplift(site, farm_file, tmp_path):
    blocks = {"learner": {"kind": "lookup_table"}, "advisors": [{"kind": "toggle", "block_s": 900}]}
    done = run(site(farm_file((0, 630), (0, 63)), **blocks), steps=450, out=tmp_path / "run")
    assert done.summary["uplift_pct"] == pytest.approx(2 * done.summary["run_gain_pct"], rel=0.1)
    assert "Uplift by wind direction" in (done.folder / "report.html").read_text(encoding="utf-8")


def test_a_block_must_outlast_its_settling(site, loop_of):
    with pytest.raises(InputError, match="block_s must be at least 660"):
        loop_of(site(advisors=[{"kind": "toggle", "block_s": 600, "settle_s": 600}]))
