import numpy as np
import pandas as pd
import pytest

from wakegrid.controller import Setup, load_site, run
from wakegrid.controller.errors import InputError
from wakegrid.controller.site.assembly import assemble
from wakegrid.sim_backends.wind.model.scatter import mean_powers

STEADY, WIND = {"speed_ms": 8, "direction_deg": 270}, np.array([[270.0, 8, 0.06]])
MARKOV = {"directions_deg": [266, 272, 90], "speeds_ms": [0, 7, 9], "stay": 0.7}
EVERYTHING = {
    "kind": "floris",
    "wind": {"markov": MARKOV, "direction_spread_deg": 2},
    "sensors": {
        "north_bias_deg": 4,
        "vane_bias_deg": [2, -3, 1],
        "north_drift_deg_per_month": 1,
        "vane_drift_deg_per_month": 1,
        "direction_noise_deg": 2,
        "speed_noise": 0.03,
        "power_noise": 0.06,
        "turbulence_noise": 0.1,
        "anemometer_gain_per_deg": 0.002,
        "jumps": [
            {"turbine": "T01", "at_s": 1200, "north_deg": 5, "power_share": 0.02},
            {"turbine": "T03", "at_s": 6000, "vane_deg": 2, "speed_share": 0.02},
        ],
    },
    "yaw_controller": {"deadband_deg": 2},
    "wake_travel": True,
    "outages": [
        {"per_month": 500, "lasts_s": 900},
        {"turbines": ["T02"], "from_s": 600, "until_s": 6000, "limit_w": 3e5},
    ],
}


@pytest.fixture
def plant_of(site):
    def build(period_s=60, farm=None, **keys):
        block = {"kind": "floris", "wind": STEADY} | keys
        loaded = load_site(site(farm, plant=block, learner={"kind": "hold"}, period_s=period_s))
        return assemble(loaded, Setup(period_s)).plant

    return build


def follow(plant, command, steps):
    """Signals by name, each steps by turbines: one reading, and then those under `command`."""
    readings = [plant.read()[1].copy()]
    plant.write(np.array(command, float))
    readings += [plant.read()[1].copy() for _ in range(steps)]
    return dict(zip(plant.signals, np.swapaxes(readings, 0, 1), strict=True))


def test_biases_and_spread(plant_of):
    sensors = {"north_bias_deg": [4, 95, -3], "vane_bias_deg": 2}
    plant = plant_of(wind=STEADY | {"direction_spread_deg": 3}, sensors=sensors)
    seen = follow(plant, [20, 10, 0], 1)
    expected = mean_powers(plant.wakes, WIND, np.array([[22.0, 12, 2]]), 3)
    assert len(seen) == 4 and seen["wind_direction_deg"][1].tolist() == [274, 5, 267]
    assert seen["yaw_offset_deg"][1].tolist() == [20, 10, 0]
    assert seen["power_w"][1:] == pytest.approx(expected)
    assert plant.true_powers(WIND, [[20, 10, 0]]) == pytest.approx(expected)


def test_noise_leaves_the_true_energy_exact(plant_of):
    plant = plant_of(sensors={"direction_noise_deg": 2, "speed_noise": 0.03, "power_noise": 0.06})
    seen, true = follow(plant, [0, 0, 0], 999), plant.true_powers(WIND, 0)
    assert seen["wind_direction_deg"].std() == pytest.approx(2, rel=0.1)
    assert seen["wind_speed_ms"][:, 0].std() == pytest.approx(0.24, rel=0.1)
    assert (seen["power_w"] / true).std() == pytest.approx(0.06, rel=0.1)
    assert plant.greedy.power_sum_w == pytest.approx(1000 * true.sum())


def test_an_anemometer_that_feels_the_true_offset(plant_of):
    vane = {"vane_bias_deg": [0, 0, 5]}
    gains = {"anemometer_gain_per_deg": 0.002, "anemometer_gain_per_abs_deg": 0.001}
    right, wrong = (
        follow(plant_of(sensors=each), [20, -20, 5], 1) for each in (vane, vane | gains)
    )
    assert wrong["wind_speed_ms"][1] / right["wind_speed_ms"][1] == pytest.approx(
        [1.06, 0.98, 1.03]
    )
    assert (wrong["power_w"] == right["power_w"]).all()


def test_sensors_jump_once(plant_of):
    jumps = [
        {"turbine": "T01", "at_s": 0, "north_deg": 10},
        {"turbine": "T01", "at_s": 100, "north_deg": -3, "speed_share": 0.05},
        {"turbine": "T03", "at_s": 120, "vane_deg": 8, "power_share": -0.1},
    ]
    plant = plant_of(sensors={"jumps": jumps})
    before = plant.true_powers(WIND, 0)[0, 2]
    seen = follow(plant, [0, 0, 0], 3)
    after = plant.true_powers(WIND, 0)[0, 2]
    assert seen["wind_direction_deg"].T.tolist() == [[280, 280, 277, 277], [270] * 4, [270] * 4]
    speeds = seen["wind_speed_ms"][:, 0]
    assert speeds / speeds[0] == pytest.approx([1, 1, 1.05, 1.05])
    assert after < 0.99 * before and not seen["yaw_offset_deg"].any()
    assert seen["power_w"][:, 2] == pytest.approx([before, before, 0.9 * after, 0.9 * after])
    assert plant.biases_sensors({"sensors": {"jumps": jumps}})


def test_turbulence_is_reported_on_request_and_changes_no_other_reading(plant_of):
    noise = {"power_noise": 0.06}
    without, seen = (
        follow(plant_of(sensors=each), [0, 0, 0], 300)
        for each in (noise, noise | {"turbulence_noise": 0.1})
    )
    turbulence = seen.pop("turbulence_intensity")
    assert (turbulence.mean(), turbulence.std()) == pytest.approx((0.06, 0.006), rel=0.1)
    np.testing.assert_equal(seen, without)


def test_drives_resume_from_one_direction_for_the_whole_farm(plant_of):
    wind = {"markov": {"directions_deg": [355, 5], "speeds_ms": [8], "stay": 0}}
    whole, resumed = (plant_of(10, wind=wind, yaw_controller={"deadband_deg": 0}) for _ in "ab")
    follow(whole, [5, 0, 0], 3)
    state = whole.state()
    drives = state["_turbines"]["_drives"]
    drives |= {name: float(drives[name][0, 0]) for name in ("_direction_deg", "_lag_deg")}
    resumed.restore(state)
    np.testing.assert_equal(follow(resumed, [5, 0, 0], 3), follow(whole, [5, 0, 0], 3))


def test_drift_in_a_month(plant_of, farm_file):
    drift = {"north_drift_deg_per_month": 2, "vane_drift_deg_per_month": 0.5}
    plant = plant_of(86400, farm_file(range(0, 60000, 600), [0] * 100), sensors=drift)
    follow(plant, [0] * 100, 30)
    assert plant.sensors.north_bias_deg.std() == pytest.approx(2, rel=0.25)
    assert plant.sensors.vane_bias_deg.std() == pytest.approx(0.5, rel=0.25)


def test_a_drive_has_a_deadband_and_a_rate(plant_of):
    plant = plant_of(20, yaw_controller={}, sensors={"vane_bias_deg": 3, "north_bias_deg": 1})
    seen = follow(plant, [15, 3, -5], 3)
    expected = np.array([[0, 0, 0], [6, 0, -5], [12, 0, -5], [15, 0, -5]])
    assert seen["yaw_offset_deg"] == pytest.approx(expected)
    assert seen["heading_deg"] == pytest.approx(271 - expected)
    assert seen["power_w"][1] == pytest.approx(plant.true_powers(WIND, expected[1])[0])


def test_a_drive_follows_the_filtered_wind_across_north(plant_of):
    wind = {"markov": {"directions_deg": [355, 5], "speeds_ms": [8], "transitions": [[0, 1]] * 2}}
    plant = plant_of(2, wind=wind, yaw_controller={"filter_s": 20, "deadband_deg": 0})
    offsets = follow(plant, [0, 0, 0], 30)["yaw_offset_deg"][:, 0]
    assert offsets[1] == pytest.approx(9.4) and offsets[30] == pytest.approx(10 / np.e**3)


def test_a_wake_takes_time_to_arrive(plant_of):
    plant = plant_of(10, wake_travel=True)
    power = follow(plant, [20, 0, 0], 18)["power_w"]
    assert power[-1] == pytest.approx(plant.true_powers(WIND, [20, 0, 0])[0])
    assert power[1, 0] == pytest.approx(power[-1, 0])
    assert (np.abs(power - power[0]) > 1).argmax(axis=0).tolist() == [1, 8, 16]  # 79 s apart


@pytest.mark.parametrize("solver", [{}, {"type": "turbine_cubature_grid"}])
def test_stops_and_curtailment(plant_of, farm_file, solver):
    outages = [
        {"turbines": ["T01"], "from_s": 60, "until_s": 120},
        {"turbines": ["T01"], "from_s": 60, "until_s": 180, "limit_w": 1e6},
    ]
    wind = STEADY | {"direction_spread_deg": 2}
    seen = follow(plant_of(farm=farm_file(solver=solver), wind=wind, outages=outages), [20] * 3, 3)
    assert seen["status"][:, 0].tolist() == [1, 0, 1, 1]
    assert seen["yaw_offset_deg"][:, 0].tolist() == [0, 0, 0, 20]
    assert seen["power_w"][1:3, 0] == pytest.approx([0, 1e6])
    assert np.isfinite(seen["power_limit_w"]).sum() == 1 and seen["power_limit_w"][2, 0] == 1e6
    assert seen["power_w"][1, 1] > seen["power_w"][2, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sensors": {"vane_bias_deg": [1, 2]}}, "vane_bias_deg has 2 values for 3 turbines"),
        ({"sensors": {"power_noise": 6}}, "this is a fraction"),
        ({"sensors": {"north_bias_deg": "east"}}, "a number, or a list"),
        ({"sensors": {"anemometer_gain_per_deg": 0.2}}, "0.2 % is 0.002"),
        ({"sensors": {"jumps": [{"turbine": "T01", "at_s": 5}]}}, "a jump needs north_deg"),
        ({"sensors": {"jumps": [{"turbine": "T1", "at_s": 5, "vane_deg": 1}]}}, "no turbine 'T1'"),
        ({"outages": [{"turbines": ["T1"]}]}, "no turbine 'T1'"),
        ({"outages": [{"per_month": 1}]}, "both per_month and lasts_s"),
        ({"outages": [{"from_s": 9, "until_s": 3}]}, "after from_s"),
    ],
)
def test_bad_options(plant_of, keys, message):
    with pytest.raises(InputError, match=message):
        plant_of(**keys)


def test_holding_zero_is_greedy(site, tmp_path):
    done = run(site(plant=EVERYTHING, learner={"kind": "hold"}), steps=300, out=tmp_path / "run")
    assert done.summary["run_gain_pct"] == done.summary["gain_pct"] == 0
    assert done.summary["true_yaw_travel_deg_per_hour"] > 0
    steps = pd.read_parquet(done.folder / "steps")
    assert steps.power_w.notna().all() and 0.05 < (steps.status == 0).mean() < 0.3


def test_a_resumed_run_equals_a_whole_one(site, tmp_path):
    path = site(plant=EVERYTHING, learner={"kind": "network_mql"})
    run(path, steps=70, seed=1, out=tmp_path / "parts")
    parts = run(path, steps=150, out=tmp_path / "parts", resume=True)
    whole = run(path, steps=150, seed=1, out=tmp_path / "whole")
    first, second = (pd.read_parquet(each.folder / "steps") for each in (parts, whole))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    for name in whole.summary.keys() - {"loop_seconds", "steps_per_second"}:
        assert parts.summary[name] == whole.summary[name], name
