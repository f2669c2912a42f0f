"""The default learner for voltage control, its rivals, and the guards that stand behind it."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
import yaml

from wakegrid.controller import InputError, check, conformance, export, init, run
from wakegrid.controller.api.step import Response
from wakegrid.controller.conformance.bench import MIN_STEPS
from wakegrid.controller.store import checkpoint
from wakegrid.plugins.voltage.learners import curve_pair
from wakegrid.sim_backends.microgrid.model import feeder
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network
from wakegrid.sim_backends.microgrid.plant import baselines

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
PLANTS = [{"bus": bus, "p_mw": 1.5, "sn_mva": 1.8} for bus in (11, 17, 24, 31)]
DAYS = {"plant.loads": {"daily": "demand"}, "plant.generation": {"daily": "solar"}}
NOON = {"plant.loads": {"scale": 0.4}, "plant.generation": {"scale": 0.8}}
NIGHT = {"plant.generation": {"scale": 0}}
VOLT_VAR, FROZEN = {"learner.kind": "volt_var"}, {"learner.learn": False}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(baselines, "report", lambda *_, **__: None)
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)


@pytest.fixture
def grid(site):
    task = {"kind": "voltage_control", "network": "case33bw", "generators": PLANTS}
    learner = {"kind": "scalable_actor_critic"}
    return site(task=task, plant={"kind": "microgrid"}, learner=learner, period_s=120)


@pytest.fixture
def island(tmp_path):
    return init("microgrid", tmp_path / "island")


def play(loop, steps):
    """The true voltage of each DG by step."""
    found = []
    for _ in range(steps):
        loop.cycle()
        found.append(loop.parts.plant.live.truth[0].copy())
    assert loop.failure is None
    return np.array(found)


def figures(loop, steps):
    play(loop, steps)
    return loop.parts.plant.audit.tally().by_day()


def hunts(loop):
    return sum(count for why, count in loop.interlock.trips().items() if "hunting" in why)


def chain(buses):
    """A long feeder with a DG at every bus, of two sizes."""
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_buses(net, buses + 1, 20)[0], vm_pu=1.02)
    ends = np.arange(1, buses + 1)
    pp.create_lines(net, ends - 1, ends, 2.0, "94-AL1/15-ST1A 20.0")
    sizes = np.where(ends % 4, 0.1, 0.6)
    pp.create_sgens(net, ends, sizes, sn_mva=1.2 * sizes)
    pp.create_loads(net, ends, 0.05)
    return net


@pytest.mark.parametrize("curve", [None, [[0.94, 0.3], [0.99, 0], [1.01, 0], [1.06, -0.4]]])
def test_it_starts_as_the_safe_law_and_stays_so_when_frozen(grid, loop_of, curve):
    keys = NOON | ({"task.volt_var_curve": curve} if curve else {})
    safe, frozen, learning = (
        play(loop_of(grid, keys | each), 5) for each in (VOLT_VAR, FROZEN, {})
    )
    np.testing.assert_allclose(frozen, safe, atol=1e-12)
    assert np.abs(learning - safe)[:2].max() < 1e-3 < np.abs(safe[1] - safe[0]).max()


def test_it_beats_volt_var_from_its_first_day_and_is_level_with_the_central_rival(grid, loop_of):
    kinds = (VOLT_VAR, {}, {"learner.kind": "feedback_optimisation"})
    safe, ours, central = (figures(loop_of(grid, DAYS | each), 3 * 720) for each in kinds)
    assert (ours.jumps <= safe.jumps + 2).all()
    assert (ours.minutes_out_of_band < safe.minutes_out_of_band / 2).all()
    assert ours.cost[-1] < min(safe.cost[-1] / 3, 1.15 * central.cost[-1])


@pytest.mark.parametrize(
    "trouble",
    [
        {"plant.delay_steps": 3},
        {"plant.stuck": [{"dg": "DG02", "from_s": 30_000}]},
        {"plant.ties": [{"line": "17-32"}], "plant.trips": [{"line": "29-30"}]},
        {"plant.noise": {"voltage_pu": 0.002, "power_share": 0.01}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_in_trouble_it_does_not_hunt_and_stays_ahead(grid, loop_of, trouble):
    loop = loop_of(grid, DAYS | trouble)
    ours, safe = figures(loop, 1440), figures(loop_of(grid, DAYS | trouble | VOLT_VAR), 1440)
    assert not hunts(loop) and ours.cost[-1] < safe.cost[-1] * 0.7
    assert "plant.stuck" in trouble or not any("following" in w for w in loop.interlock.trips())


@pytest.mark.parametrize("seed", range(6))
def test_any_curves_of_the_family_settle_however_late_the_readings(grid, loop_of, seed):
    rng = np.random.default_rng(seed)
    loop = loop_of(grid, NOON | FROZEN | {"plant.delay_steps": seed})
    actor = loop.parts.learner.actor
    actor.notes[:, 1] = 1000  # its steps, so that it trusts the curves
    steepest = curve_pair.STEEPEST * curve_pair.SPACING_PU / actor.notes[:, :1]
    falls = (steepest * (rng.random((4, curve_pair.KNOTS)) < 0.8)).cumsum(axis=1)
    actor.settled.knots[:, : curve_pair.KNOTS] = falls[:, [48]] - falls - 0.1
    assert np.ptp(play(loop, 400)[-12:], axis=0).max() < 1e-4 and not hunts(loop)


def test_learning_never_leaves_the_family(grid, loop_of):
    loop = loop_of(grid, DAYS | {"learner.step_size": 50, "plant.noise": {"voltage_pu": 0.01}})
    play(loop, 720)
    actor = loop.parts.learner.actor
    for curves in (actor.quick, actor.settled):
        falls = -np.diff(curves.knots[:, : curve_pair.KNOTS]) * actor.notes[:, :1]
        assert falls.min() > -1e-12
        assert falls.max() == pytest.approx(curve_pair.STEEPEST * curve_pair.SPACING_PU)


@pytest.mark.parametrize("late", [0, 3])
@pytest.mark.parametrize(("gain", "reward"), [(0, "default"), (99, "default"), (99, "powernet")])
def test_an_islands_policy_is_bounded_so_that_it_settles(island, loop_of, gain, reward, late):
    keys = {"plant.loads": {}, "plant.delay_steps": late, "task.setpoints": [1, 1.2, 201]}
    loop = loop_of(island, keys | FROZEN | {"task.reward": reward})
    state = copy.deepcopy(loop.parts.learner.state())
    state["actor"]["notes"][:, :2] = gain, 99 - gain  # the gain and the droop
    loop.parts.learner.inherit(state)
    assert np.ptp(play(loop, 900)[-12:], axis=0).max() < 0.01 and not hunts(loop)


@pytest.mark.parametrize(("reward", "share"), [("default", 0.75), ("powernet", 1)])
def test_in_an_island_it_beats_the_integrator(island, loop_of, reward, share):
    kinds = ({}, {"learner.kind": "integrator"})
    ours, theirs = (
        figures(loop_of(island, {"task.reward": reward} | each), 1500) for each in kinds
    )
    assert ours.cost[0] < share * theirs.cost[0]


def test_it_reads_three_hops_and_yet_the_far_dgs_help(grid, loop_of, monkeypatch):
    net = chain(16)
    monkeypatch.setattr(feeder, "open_network", lambda _: copy.deepcopy(net))
    data = yaml.safe_load(grid.read_text())
    data["task"].pop("generators")
    data["plant"] |= {"generation": {"scale": 0.7, "spread": 0.02}}
    grid.write_text(yaml.safe_dump(data))
    conformance.check_learner("scalable_actor_critic", site=grid, steps=MIN_STEPS, decisions=300)
    loop = loop_of(grid)
    voltages = play(loop, 400)[-1]
    assert loop.parts.learner_hooks.hops == 3 and voltages[:7].max() < 1.03
    play(central := loop_of(grid, {"learner.kind": "feedback_optimisation"}), 50)
    assert 0.5 < loop.step.command[3] / central.step.command[3] < 2 and loop.step.command[3] < 0


def test_a_bus_without_a_dg_is_held_by_its_meter_or_by_an_estimate(grid, loop_of):
    keys = NIGHT | {"task.generators": [{"bus": bus, "p_mw": 2, "sn_mva": 4} for bus in (8, 27)]}

    def lowest(**more):
        play(loop := loop_of(grid, keys | more), 150)
        return loop.parts.plant.live.bus_voltages.min()

    assert lowest(**VOLT_VAR) < 0.95 < lowest() < 0.96
    assert lowest(**{"task.meters": [{"bus": 17}, {"bus": 32}]}) > 0.965


def test_a_frozen_policy_rests_on_its_exported_curves(grid, loop_of, tmp_path):
    trained = run(grid, steps=720, out=tmp_path / "a", overrides=DAYS).folder
    table = pd.read_csv(export(trained, tmp_path / "curves.csv"))
    sun = {"plant.loads": {"scale": 0.4}, "plant.generation": {"scale": 0.8}} | FROZEN
    frozen = run(grid, steps=120, from_run=trained, out=tmp_path / "b", overrides=sun).folder
    assert pd.read_csv(export(frozen, tmp_path / "again.csv")).equals(table)
    curves = table[np.isclose(table.active_power_share, 2 / 3, atol=1e-5)]
    for row in pd.read_parquet(frozen / "steps").tail(4).itertuples():
        on_curve = np.interp(row.voltage_pu, curves.voltage_pu, curves[row.agent])
        assert row.reactive_power_var / 1.8e6 == pytest.approx(on_curve, abs=0.02)
        assert (np.diff(curves[row.agent]) <= 1e-6).all()


def test_a_snapshot_keeps_its_curves_while_the_learner_goes_on(grid, loop_of):
    play(loop := loop_of(grid, NOON), 40)
    learner = loop.parts.learner
    snapshot, (_, before) = learner.snapshot(), learner.table()
    play(loop, 40)
    assert (snapshot.table()[1] == before).all() and (learner.table()[1] != before).any()


def test_an_island_exports_the_voltage_that_each_dg_holds(island, tmp_path):
    done = run(island, steps=1, out=tmp_path / "a").folder
    table = pd.read_csv(export(done, tmp_path / "lines.csv"), index_col="reactive_power_share")
    assert table.shape == (21, 12) and (table == 1).all(axis=None)


def test_a_policy_is_carried_to_a_switched_network(grid, tmp_path):
    net = open_network("case33bw")
    ends = net.line.from_bus.astype(str) + "-" + net.line.to_bus.astype(str)
    net.line.loc[ends.isin(["17-32", "29-30"]), "in_service"] ^= True
    pp.to_json(net, str(tmp_path / "switched.json"))
    trained = run(grid, steps=720, out=tmp_path / "a", overrides=DAYS).folder
    keys = DAYS | {"task.network": "switched.json"}
    ours = run(grid, steps=720, from_run=trained, out=tmp_path / "b", overrides=keys | FROZEN)
    safe = run(grid, steps=720, out=tmp_path / "c", overrides=keys | VOLT_VAR)
    assert ours.summary["cost"] < safe.summary["cost"] / 2
    assert not any("hunting" in why for why in ours.summary["guard_trips"])
    renamed = {"task.generators": [each | {"name": f"P{each['bus']}"} for each in PLANTS]}
    with pytest.raises(InputError, match="another site"):
        run(grid, steps=1, from_run=trained, out=tmp_path / "d", overrides=keys | renamed)


@pytest.mark.parametrize("kind", ["grid", "island"])
def test_a_resumed_run_equals_a_whole_one(request, tmp_path, kind):
    path = request.getfixturevalue(kind)
    keys = {"plant.loads": {"spread": 0.2, "walk": 0.05}, "plant.delay_steps": 2}
    whole = run(path, steps=90, out=tmp_path / "whole", overrides=keys).folder
    for steps in (20, 50, 90):
        parts = run(path, steps=steps, out=tmp_path / "parts", overrides=keys, resume=True).folder
    assert pd.read_parquet(parts / "steps").equals(pd.read_parquet(whole / "steps"))


def test_a_run_of_format_1_goes_on_in_its_own_form_from_the_users_site_file(tmp_path):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "data/format1/scalable_actor_critic.zip", tmp_path
    )
    site, out = tmp_path / "site.yaml", tmp_path / "run"
    data = {"task": {"kind": "voltage_control", "network": "network.yaml"}, "period_s": 0.05}
    plant = {"kind": "microgrid", "loads": {"spread": 0.2, "walk": 0.05}}
    site.write_text(yaml.safe_dump(data | {"plant": plant}))
    heir = run(site, steps=2, from_run=out, out=tmp_path / "heir")
    resumed = run(site, steps=125, out=out, resume=True)
    for done in (heir, resumed):
        assert checkpoint.load(done.folder)["learner"]["critic"] == "linear"
        assert any("keeps `critic: linear`" in note for note in done.results.notes)


def test_an_option_of_the_exploring_forms_changes_nothing_and_says_so(island, command):
    code, printed = command("check", island, "--set", "learner.exploration=0.02")
    assert code == 0 and "ignores exploration" in " ".join(printed.split())


@pytest.mark.parametrize(("kind", "most"), [("grid", 0.02), ("island", 0.03)])
def test_the_rate_limit_follows_from_the_network(request, loop_of, kind, most):
    keys = NIGHT if kind == "grid" else {"plant.loads": {}}
    loop = loop_of(request.getfixturevalue(kind), keys | {"learner.kind": "hold"})
    loop.parts.learner.act = lambda _: loop.parts.command.high
    assert np.diff(play(loop, 2), axis=0).max() == pytest.approx(most, rel=0.1)


def test_the_hunting_guard_damps_a_safe_law_that_hunts(grid, loop_of):
    steep = {"task.volt_var_curve": [[0.98, 0.44], [1.02, -0.44]]}
    keys = {"plant.loads": {"scale": 0.8}, "plant.generation": {"scale": 0.4}} | steep | VOLT_VAR
    unguarded = loop_of(grid, keys | {"guards": [{"kind": "hunting", "swing_pu": 1}]})
    assert np.abs(np.diff(play(unguarded, 400)[-100:], axis=0)).max() > 0.01
    loop = loop_of(grid, keys)
    moves = np.abs(np.diff(play(loop, 700), axis=0)).max(axis=1)
    assert hunts(loop) and (moves > 0.005).mean() < 0.15


def test_the_voltage_guard_does_not_cycle_against_a_bad_learner(grid, loop_of):
    keys = {"learner.kind": "hold", "plant.generation": {"scale": 0.5}}
    loop, entries, was = loop_of(grid, NOON | keys), 0, False
    loop.parts.learner.act = lambda _: loop.parts.command.high
    for _ in range(720):
        loop.cycle()
        now = loop.step.response[1] == Response.SAFE
        entries, was = entries + (now and not was), now
    assert 1 < entries <= 4 and was


def test_volt_var_takes_the_utilitys_curve(grid, loop_of):
    keys = VOLT_VAR | {"learner.curve": [[1.0, 0], [1.1, -0.2]], "learner.smoothing": 1}
    loop = loop_of(grid, NOON | keys)
    voltages = play(loop, 30)[-1]
    assert loop.step.command / 1.8e6 == pytest.approx(-2 * (voltages - 1).clip(0), abs=1e-6)


@pytest.mark.parametrize(
    ("curve", "cause"),
    [
        ([[92, 0.44], [108, -0.44]], "102 % is 1.02"),
        ([[0.92, 44], [1.08, -44]], "44 % is 0.44"),
        ([[1.08, 0.44], [0.92, -0.44]], "must rise"),
        ([[0.92, -0.44], [1.08, 0.44]], "positive when they are injected"),
    ],
)
def test_a_wrong_curve_is_refused_with_its_cause(grid, curve, cause):
    with pytest.raises(InputError, match=cause):
        check(grid, {"task.volt_var_curve": curve})


def test_at_full_output_the_rating_guard_lets_the_assured_vars_through(grid, loop_of):
    keys = VOLT_VAR | {"plant.generation": {"scale": 2}, "plant.loads": {"scale": 0.1}}
    for priority in (0.44, 0):
        play(loop := loop_of(grid, keys | {"task.reactive_priority": priority}), 30)
        assert loop.step["reactive_power_var"][1] == pytest.approx(-priority * 1.8e6, abs=100)
        assert loop.step["active_power_w"][1] == pytest.approx(
            1.8e6 * (1 - priority**2) ** 0.5, 1e-4
        )


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        ("grid", {"task.generators.1.sn_mva": 1800}, "DG02's, 1,800 MVA"),
        ("grid", {"task.setpoints": [0.95, 1.05, 11]}, "shares of the rating"),
        ("island", {"task.deadband_pu": 3}, "deadband_pu"),
        ("island", {"task.reactive_priority": 0}, "for pandapower networks"),
    ],
)
def test_a_slip_of_unit_or_of_network_is_refused(request, kind, keys, cause):
    with pytest.raises(InputError, match=cause):
        check(request.getfixturevalue(kind), keys)


def test_ratings_that_are_ample_on_purpose_are_accepted(grid, loop_of):
    assert loop_of(grid, {"task.rating_per_p": 1e4}).parts.task.bus_rise.max() > 10


def test_the_default_learner_can_be_frozen_without_being_named(grid, command):
    data = yaml.safe_load(grid.read_text())
    grid.write_text(yaml.safe_dump({key: data[key] for key in data.keys() - {"learner"}}))
    assert command("run", grid, "--steps", 40, "--out", "a", "--set", "learner.learn=false")[0] == 0
    assert not checkpoint.load(grid.parent / "a")["learner"]["actor"]["notes"][:, 1].any()
    assert "respond slowly" in command("export", "a", "--table", "a.csv")[1]
