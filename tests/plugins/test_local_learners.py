"""The default wind learner in closed loop, on a small farm in a wind that sweeps across it."""

import numpy as np
import pandas as pd
import pytest
from floris import FlorisModel

from wakegrid.controller import Results, Setup, export, load_site, run
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble

SENSORS = {"north_bias_deg": [5, 4, 3], "vane_bias_deg": [3, -2, 0], "power_noise": 0.03}
DAY, KEEPING = 144, "learner={kind: adaptive_table, learn: false}"


@pytest.fixture
def real(site, tmp_path):
    """A row of three with its sensors off."""
    steps = np.arange(2000)
    wind = {"time_s": 600 * steps, "wind_direction_deg": 270 + 22 * np.sin(steps / 11)}
    pd.DataFrame(wind | {"wind_speed_ms": 8 + np.sin(steps / 7)}).to_csv(tmp_path / "wind.csv")
    wind = {"series": "wind.csv", "direction_spread_deg": 2}
    plant = {"kind": "floris", "wind": wind, "sensors": SENSORS}
    return site(plant=plant, learner=None, period_s=600)


@pytest.fixture
def results_of(real, loop_of):
    def cycle(steps, overrides=None):
        loop, results = loop_of(real, overrides), Results()
        for _ in range(steps):
            loop.cycle()
        assert not loop.failure
        for name in ("plant", "learner"):
            loop.hooks[name].report(results)
        return results

    return cycle


def steps_of(folder):
    return pd.read_parquet(folder / "steps")


def test_it_finds_the_sensors_errors_and_beats_the_table_and_its_own_start(results_of):
    ours = results_of(600).figures
    found = ours["calibration"]
    assert list(found["north_error_deg"].values()) == pytest.approx([5, 4, 3], abs=0.7)
    for name, vane_deg in zip(found["vane_error_deg"], SENSORS["vane_bias_deg"], strict=True):
        assert abs(found["vane_error_deg"][name] - vane_deg) < found["vane_uncertainty_deg"][name]
    assert not ours["sensor_jumps"]
    for rival in ({"kind": "lookup_table"}, {"kind": "adaptive_table", "learn": False}):
        theirs = results_of(600, {"learner": rival}).figures
        assert ours["run_gain_pct"] > 1.5 * theirs["run_gain_pct"] > 0
        assert "calibration" not in theirs


@pytest.mark.parametrize("north_deg", [-17, 55, 180])
def test_it_finds_a_north_error_of_any_size(results_of, north_deg):
    found = results_of(400, {"plant.sensors.north_bias_deg": north_deg}).figures
    error_deg = found["calibration"]["common_north_error_deg"] - north_deg
    assert abs((error_deg + 180) % 360 - 180) < 1
    assert found["run_gain_pct"] > 1


@pytest.fixture
def two_rows(farm_file):
    """Overrides for a farm where a turbine that steers has another beside it, in free wind."""
    farm = farm_file(x=(0, 630, 0, 630), y=(0, 0, 900, 1100))
    sensors = {"north_bias_deg": 4, "vane_bias_deg": [3, 0, -2, 0], "power_noise": 0.03}
    return {"task.farm": farm.name, "plant.sensors": sensors}


def test_an_anemometer_that_reads_more_with_the_offset_makes_no_vane_error(results_of, two_rows):
    found = results_of(1200, two_rows | {"plant.sensors.anemometer_gain_per_deg": 0.002}).figures
    vanes_deg = list(found["calibration"]["vane_error_deg"].values())
    assert vanes_deg[::2] == pytest.approx([3, -2], abs=1)


@pytest.mark.parametrize(
    ("turbines", "jump", "told"),
    [
        (["T02"], {"north_deg": 12}, ("T02", "north", 12)),
        (["T01"], {"vane_deg": -7}, ("T01", "vane", -7)),
        (["T01", "T02", "T03", "T04"], {"north_deg": 40}, ("every turbine", "north", 40)),
    ],
)
def test_a_sensor_that_jumps_is_followed_within_days_and_named(
    results_of, two_rows, turbines, jump, told
):
    jumps = [{"turbine": name, "at_s": 8.5 * 86_400} | jump for name in turbines]
    results = results_of(13 * DAY + 2, two_rows | {"plant.sensors.jumps": jumps})
    (found,) = results.figures["sensor_jumps"]
    assert (found["turbine"], found["sensor"]) == told[:2] and 8.5 <= found["day"] < 11
    assert found["change"] == pytest.approx(told[2], rel=0.2)
    assert any(f"The {told[1]} error of {told[0]} jumped" in line for line in results.headlines)


@pytest.mark.parametrize("limit_w", [0, 3e5, 1.3e6])
def test_no_turbine_steers_for_those_that_are_stopped_or_curtailed(site, loop_of, limit_w):
    outages = [{"turbines": ["T02", "T03"], "from_s": 600, "limit_w": limit_w}]
    plant = {"kind": "floris", "wind": {"speed_ms": 8, "direction_deg": 275}, "outages": outages}
    loop, offsets = loop_of(site(plant=plant, learner=None)), []
    for _ in range(20):
        loop.cycle()
        offsets.append(loop.step.command[0])
    assert offsets[9] > 15 and np.abs(offsets[13:]).max() < 2


def test_it_plans_within_its_limits(real, loop_of):
    """What it asks for needs no cutting, and its true offset is within them too."""
    loop, aims = (
        loop_of(real, {"task.offset_limits": [{"min_offset_deg": -25, "max_offset_deg": 10}]}),
        [],
    )
    for _ in range(300):
        loop.cycle()
        aims.append(loop.parts.learner.actors.aim_deg[0])
    assert min(aims) < -18 and 9 < max(aims) <= 10
    offsets = loop.parts.learner.offset_table()[:, 2]
    assert offsets.min() < -18 and 0 < offsets.max() < 9.5


def test_it_stops_steering_where_wakes_do_not_move(real, loop_of, farm_file, tmp_path):
    wind = pd.read_csv(tmp_path / "wind.csv")
    wind["wind_direction_deg"] += np.random.default_rng(0).normal(0, 3, len(wind))
    wind.to_csv(tmp_path / "wind.csv", index=False)
    wake = FlorisModel.get_defaults()["wake"]
    wake["wake_deflection_parameters"]["gauss"]["dm"] = 0.0
    wake["enable_yaw_added_recovery"] = False
    overrides = {"plant.farm": farm_file(wake=wake).name, "plant.sensors.vane_bias_deg": 0}
    loop, sizes_deg = loop_of(real, overrides), []
    for _ in range(1000):
        loop.cycle()
        sizes_deg.append(abs(loop.step.command[0]))
    assert np.mean(sizes_deg[:10]) > 6 and np.mean(sizes_deg[-200:]) < 3


def test_in_a_steady_wind_it_does_not_chase_the_noise_of_the_directions(site, loop_of):
    wind, sensors = {"speed_ms": 8, "direction_deg": 270}, {"direction_noise_deg": 2}
    plant = {"kind": "floris", "wind": wind, "sensors": sensors}
    loop, sides = loop_of(site(plant=plant, learner=None, period_s=600)), []
    for _ in range(400):
        loop.cycle()
        sides.append(np.sign(loop.step.command[0]))
    assert np.count_nonzero(np.diff(sides[100:])) < 5


def test_reported_turbulence_changes_the_offsets(site, loop_of):
    def offset_deg(turbulence):
        wind = {"speed_ms": 8, "direction_deg": 273, "turbulence_intensity": turbulence}
        plant = {"kind": "floris", "wind": wind, "sensors": {"turbulence_noise": 0}}
        learner = {"kind": "adaptive_table", "learn": False}
        loop = loop_of(site(plant=plant, learner=learner, period_s=600))
        loop.cycle()
        return loop.step.command[0]

    assert offset_deg(0.05) > offset_deg(0.25) + 5


def test_nothing_under_plant_reaches_the_controller(real, loop_of, farm_file):
    """Another plant block, made to give the same readings, gets the same commands."""
    first = loop_of(real)
    other = {"kind": "floris", "farm": farm_file(y=(0, 300, 600)).name}
    second = loop_of(real, {"plant": other | {"wind": {"speed_ms": 5, "direction_deg": 10}}})
    second.parts.plant.read = lambda: (first.step.time_s, first.step.readings[:4])
    for _ in range(90):
        first.cycle()
        second.cycle()
        assert second.step.command.tolist() == first.step.command.tolist()
    assert first.parts.learner.critics.samples.all()


def test_a_process_for_one_turbine_learns_what_one_for_all_does(real, loop_of):
    """It is shown the readings of the farm that the other steers."""
    whole = loop_of(real)
    alone = Loop(assemble(load_site(real), Setup(600), ["T01"]), lambda *_: None)
    alone.parts.plant.read = lambda: (whole.step.time_s, whole.step.readings[:4])
    apart_deg = []
    for _ in range(300):
        whole.cycle()
        alone.cycle()
        apart_deg.append(abs(alone.step.command[0] - whole.step.command[0]))
    assert np.mean(apart_deg) < 0.5
    critics = (each.parts.learner.critics for each in (alone, whole))
    assert next(critics).samples == pytest.approx(next(critics).samples, rel=0.03)


def test_a_resumed_run_equals_an_unbroken_one(real, tmp_path):
    run(real, steps=200, out=tmp_path / "a")
    run(real, steps=50, out=tmp_path / "b")
    run(real, steps=200, out=tmp_path / "b", resume=True)
    pd.testing.assert_frame_equal(steps_of(tmp_path / "a"), steps_of(tmp_path / "b"))


def test_calibrate_learns_from_a_history_what_the_run_did(real, command, tmp_path):
    history = run(real, steps=300, out=tmp_path / "a")
    steps = steps_of(history.folder)
    steps.to_csv(tmp_path / "scada.csv", index=False)
    code, text = command("calibrate", real, "scada.csv", "--out", "found", "--set", KEEPING)
    north_deg = float(text.split("the north error is ")[1].split("°")[0])
    assert code == 0 and "T03, for lack of steering" in " ".join(text.split())
    assert north_deg == pytest.approx(
        history.summary["calibration"]["common_north_error_deg"], abs=0.2
    )
    table = pd.read_csv(export(tmp_path / "found", tmp_path / "table.csv"))
    at_8 = table[table.wind_speed_ms == 8].set_index("wind_direction_deg").T01
    assert at_8[270] < -12 and at_8[278] > 12 and abs(at_8[180]) < 4
    assert command("run", real, "--from", "found", "--steps", 3, "--out", "b")[0] == 0
    assert steps_of(tmp_path / "b").yaw_offset_cmd_deg.iloc[0] > 12

    steps.assign(yaw_offset_deg=-steps.yaw_offset_deg).to_csv(tmp_path / "scada.csv", index=False)
    code, text = command("calibrate", real, "scada.csv")
    assert code == 2 and "check their sign" in text
    steps[:30].to_csv(tmp_path / "scada.csv", index=False)
    code, text = command("calibrate", real, "scada.csv")
    assert code == 2 and "a calibration needs 36" in text


def test_options_of_the_first_release_are_accepted_with_a_note(real, command):
    code, text = command("check", real, "--set", "learner={kind: adaptive_table, probe_deg: 0}")
    assert code == 0 and "adaptive_table now ignores probe_deg" in " ".join(text.split())


@pytest.mark.parametrize("count", [1, 2, 7])
def test_whatever_is_read_it_commands_within_its_bounds(site, loop_of, farm_file, count):
    rng = np.random.default_rng(count)
    farm = farm_file(x=400 * np.arange(count), y=rng.uniform(-200, 200, count))
    loop = loop_of(site(farm, learner=None, period_s=7200))
    parts, step = loop.parts, loop.step
    low, high = np.array(
        [[-1e5, 6e6], [-60, 60], [0, 14], [250, 290], [1, 1], [0, 9e6], [0, 1], [0, 1]]
    ).T
    for _ in range(300):
        step.readings[:] = rng.uniform(low, high, (count, len(low))).T
        step.readings[rng.random(step.readings.shape) < 0.15] = np.nan
        step.readings[rng.random(step.readings.shape) < 0.03] = 0.0
        seen = parts.task.observe(step)
        seen.valid[:], seen.consensus = True, parts.learner.consensus(seen)
        assert (np.abs(parts.learner.act(seen)) <= 25).all()
        loop._consult()
    assert all(np.isfinite(each).all() for each in parts.learner.critics.beliefs)
    assert (np.linalg.eigvalsh(parts.learner.critics.covariance) > 0).all()
