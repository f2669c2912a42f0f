import numpy as np
import pandas as pd
import pytest

from wakegrid.controller import InputError, Observation, Setup, export, load_site, run
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.transfer import start_from
from wakegrid.plugins.wind.learners.adaptive import Prior

SENSORS = {"north_bias_deg": [5, 4, 3], "vane_bias_deg": [3, -2, 0], "power_noise": 0.03}
HEADER = "wind_direction_deg,wind_speed_ms,T01,T02,T03\n"


@pytest.fixture
def real(site, tmp_path):
    """A row of three with its sensors off, in a wind that sweeps across it."""
    steps = np.arange(400)
    wind = {"time_s": 600 * steps, "wind_direction_deg": 270 + 22 * np.sin(steps / 11)}
    pd.DataFrame(wind | {"wind_speed_ms": 8 + np.sin(steps / 7)}).to_csv(tmp_path / "wind.csv")
    wind = {"series": "wind.csv", "direction_spread_deg": 2}
    plant = {"kind": "floris", "wind": wind, "sensors": SENSORS}
    return site(plant=plant, learner=None, period_s=600)


def steps_of(folder):
    return pd.read_parquet(folder / "steps")


def test_it_finds_the_sensors_errors_and_beats_the_lookup_table(real, tmp_path):
    ours = run(real, steps=400, out=tmp_path / "a").summary
    found = ours["calibration"]
    assert list(found["north_error_deg"].values()) == pytest.approx([5, 4, 3], abs=0.5)
    assert found["vane_error_deg"]["T01"] == pytest.approx(3, abs=0.7)
    overrides = {"learner": {"kind": "lookup_table"}}
    rival = run(real, steps=400, out=tmp_path / "b", overrides=overrides).summary
    assert ours["run_gain_pct"] > 1.5 * rival["run_gain_pct"] > 0
    assert ours["fallbacks"] == 0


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
    assert first.parts.learner.twin["calibration"]["samples"]


def test_a_resumed_run_equals_an_unbroken_one(real, tmp_path):
    run(real, steps=150, out=tmp_path / "a")
    run(real, steps=50, out=tmp_path / "b")
    run(real, steps=150, out=tmp_path / "b", resume=True)
    pd.testing.assert_frame_equal(steps_of(tmp_path / "a"), steps_of(tmp_path / "b"))


def test_it_falls_back_when_steering_measures_worse(real, loop_of):
    """A loss that no twin can have: any turbine's offset costs the whole farm."""
    loop = loop_of(real)
    read = loop.parts.plant.read

    def punishing():
        time_s, readings = read()
        factor = 0.7 if np.abs(readings[1]).mean() > 4 else 1
        return time_s, readings * np.array([factor, 1, 1, 1])[:, None]

    loop.parts.plant.read = punishing
    for _ in range(300):
        loop.cycle()
    assert loop.parts.learner.twin["fallbacks"]
    assert np.abs(loop.parts.learner.offsets_deg).max() <= 25 / 2


def probing(real, loop_of, power_of_last=lambda offset: 1.0):
    """The first turbine is told 18°, and its best offset is 12°. Returns its commands."""
    parts = loop_of(real).parts
    learner, rng = parts.learner, np.random.default_rng(0)
    offsets = np.zeros_like(learner.offsets_deg)
    offsets[135:140] = 18
    learner.adopt(Prior(offsets, 1 + 0 * offsets, np.zeros(3), {}))
    graph = parts.task.graph.copy()
    graph.remove_edges_from([(0, 2), (1, 2)])
    seen, commands = Observation(3, parts.task.spaces, graph), [np.zeros(3)]
    seen.valid[:] = True
    for step in range(3000):
        seen.raw[1], seen.raw[2] = 274 if step % 2 else 200, 8
        gain = 0.02 - 5e-4 * (commands[-1][0] - 12) ** 2 + 0.01 * rng.normal()
        seen.raw[3] = 1, 1 + gain, power_of_last(commands[-1][0])
        commands.append(learner.act(seen).copy())
    return np.array(commands)[:, 0]


def test_a_turbine_corrects_a_wrong_prior_from_its_own_neighbourhood(real, loop_of):
    commands = probing(real, loop_of)
    assert commands[-200:].sum() / 100 == pytest.approx(12, abs=1.5)
    assert probing(real, loop_of, lambda offset: offset / 20).tolist() == commands.tolist()


def test_calibrate_starts_a_run_and_a_lone_turbine(real, command, tmp_path):
    history = run(real, steps=300, out=tmp_path / "a", overrides={"learner": {"kind": "hold"}})
    steps_of(history.folder).to_csv(tmp_path / "scada.csv", index=False)
    code, text = command("calibrate", real, "scada.csv", "--out", "found")
    assert code == 0
    assert float(text.split("the north error is ")[1].split("°")[0]) == pytest.approx(4, abs=0.7)
    assert "the vane error of T01, T02, T03" in text
    table = pd.read_csv(export(tmp_path / "found", tmp_path / "table.csv"))
    assert table.T01.abs().max() > 15
    assert command("run", real, "--from", "found", "--steps", 3, "--out", "b")[0] == 0
    assert steps_of(tmp_path / "b").yaw_offset_cmd_deg.iloc[0] != 0

    parts = assemble(load_site(real), Setup(600), ["T01"])
    start_from(tmp_path / "found", parts)
    before, loop = parts.learner.offsets_deg.copy(), Loop(parts, lambda *_: None)
    for _ in range(80):
        loop.cycle()
    assert np.array_equal(parts.learner.offsets_deg, before)


def test_a_history_with_the_wrong_sign_is_refused(real, command, tmp_path):
    steps = steps_of(run(real, steps=300, out=tmp_path / "a").folder)
    steps.assign(yaw_offset_deg=-steps.yaw_offset_deg).to_csv(tmp_path / "scada.csv", index=False)
    code, text = command("calibrate", real, "scada.csv")
    assert code == 2
    assert "check their sign" in text


def follow(site, loop_of, tmp_path, text, directions):
    (tmp_path / "table.csv").write_text(text)
    parts = loop_of(
        site(learner={"kind": "lookup_table", "table": "table.csv", "filter_s": 0})
    ).parts
    seen, commands = Observation(3, parts.task.spaces, parts.task.graph), []
    for seen.raw[1] in directions:
        seen.raw[2] = 8
        commands.append(parts.learner.act(seen)[0])
    return commands


def test_a_table_changes_side_only_past_its_hysteresis(site, loop_of, tmp_path):
    rows = "".join(f"{d},8,{20 if d >= 270 else -20},0,0\n" for d in range(260, 281))
    found = follow(site, loop_of, tmp_path, HEADER + rows, [272, 269, 267, 270, 272, 300])
    assert found == [20, 20, -20, -20, 20, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("270,8,50,0,0\n", "line 2, T01.*steered further"),
        ("270,8,1,0,0\n272,9,1,0,0\n", "no row for 270° at 9 m/s"),
        ("0,8,1,0,0\n360,8,2,0,0\n", "line 3: an earlier row"),
    ],
)
def test_a_bad_table_is_refused(site, loop_of, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        follow(site, loop_of, tmp_path, HEADER + rows, [])
