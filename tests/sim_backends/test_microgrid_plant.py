"""The plant's events and sensors, and the figures and baselines that it reports."""

import copy
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandapower as pp
import pytest
import yaml

from wakegrid.controller import Block, InputError, Results, Setup, hooks
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import plain
from wakegrid.sim_backends.microgrid.model import feeder
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE
from wakegrid.sim_backends.microgrid.model.tally import StepFacts, Tally
from wakegrid.sim_backends.microgrid.model.task import VoltageTask
from wakegrid.sim_backends.microgrid.plant import baselines, replay
from wakegrid.sim_backends.microgrid.plant.microgrid_plant import MicrogridPlant

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
opened = cache(feeder.open_network)
TWO = [{"name": f"PV{bus}", "bus": bus, "p_mw": 0.3, "sn_mva": 0.5} for bus in (21, 24)]
LINE = {"r_ohm": 0.2, "x_ohm": 0.2}
DROOP = {"mp_rad_s_per_w": 1e-4, "nq_v_per_var": 1e-3, "r_ohm": 0.03, "x_ohm": 0.13}
ISLAND = {
    "nominal_voltage_v": 480,
    "nominal_frequency_hz": 60,
    "generators": [{"bus": bus, "rating_va": 1e5, **DROOP} for bus in (1, 3)],
    "lines": [{"from_bus": bus, "to_bus": bus + 1, **LINE} for bus in (1, 2, 3)],
    "loads": [{"bus": bus, "r_ohm": 8.0, "x_ohm": 3.0} for bus in (2, 4)],
}
VARYING = {"spread": 0.3, "walk": 0.05}


@pytest.fixture
def grid(tmp_path, loop_of, monkeypatch):
    """The loop of a small island, or with `generators` of case33bw, around these plant options."""
    monkeypatch.setattr(feeder, "open_network", lambda source: copy.deepcopy(opened(source)))
    monkeypatch.setattr(baselines, "MOST_OPTIMA", 2)
    monkeypatch.setattr(baselines, "SLOW_OPTIMA", 1)
    (tmp_path / "island.yaml").write_text(yaml.safe_dump(ISLAND))

    def build(task=None, learner="hold", period_s=60, **plant):
        network = "case33bw" if "generators" in (task or {}) else "island.yaml"
        site = {
            "task": {"kind": "voltage_control", "network": network} | (task or {}),
            "plant": {"kind": "microgrid"} | plant,
            "learner": {"kind": learner},
            "period_s": period_s,
        }
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        return loop_of(tmp_path / "site.yaml")

    return build


def readings(loop, steps):
    return np.array([loop.parts.plant.read()[1].copy() for _ in range(steps)])


def reported(loop, steps):
    """After so many more steps. The task tallies them as it would from the recorder."""
    parts, first, found = loop.parts, loop.step.index, []
    loop._record = lambda _, readings: found.append(readings.copy())
    for _ in range(steps):
        loop.cycle()
    times = 60.0 * np.arange(first, first + steps)
    parts.tally(Block(first, parts.plant.signals, times, np.array(found), None))
    parts.task.report(results := Results())
    parts.plant.report(results)
    return results


def test_a_tie_closes_for_its_span_and_a_meter_reads_its_bus(grid):
    ties = [{"line": "32-17", "from_s": 60, "until_s": 120}]
    loop = grid({"generators": TWO, "meters": [{"bus": 17}]}, ties=ties)
    task, found = loop.parts.task, readings(loop, 3)
    net, (meter,) = copy.deepcopy(task.network.net), task.meters
    for step, closed in enumerate([False, True, False]):
        net.line.loc[task.network.line_names.index("17-32"), "in_service"] = closed
        pp.runpp(net, numba=False)
        assert found[step, -1, meter.agent] == pytest.approx(net.res_bus.vm_pu[17], abs=1e-7)
    assert np.isnan(found[:, -1, 1 - meter.agent]).all()


def test_a_tie_beside_a_closed_line_closes_by_its_switch_in_pandapower_too(grid, tmp_path):
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_buses(net, 2, 0.4)[0])
    pp.create_lines(net, [0, 0], [1, 1], 0.5, "NAYY 4x50 SE")
    pp.create_switch(net, 1, 1, "l", closed=False)
    pp.create_load(net, 1, 0.04, const_z_p_percent=100)
    pp.to_json(net, tmp_path / "net.json")
    task = {"network": "net.json", "generators": [{"bus": 1, "p_mw": 0, "sn_mva": 0.01}]}
    figures = reported(grid(task, ties=[{"line": "0-1", "from_s": 60}]), 2).figures
    pp.runpp(net, numba=False)
    assert figures["solver"] == "pandapower" and figures["all_in_band_pct"] == 50
    for each in (figures, figures["baselines"]["hold"]):
        assert each["highest_line_loading_pct"] == pytest.approx(net.res_line.loading_percent[0])


def test_bad_events_are_refused_together(grid):
    with pytest.raises(InputError) as refusal:
        grid({"generators": TWO}, ties=[{"line": "3-4"}, {"line": "3-40"}], stuck=[{"dg": "PV2"}])
    for words in ("ties[0]: the line 3-4 is closed already", "17-32", "no line 3-40", "no DG PV2"):
        assert words in str(refusal.value)


def test_readings_are_late_and_noisy_as_asked(grid):
    exact = readings(grid(loads=VARYING), 600)
    late = readings(grid(loads=VARYING, delay_steps=3), 600)
    np.testing.assert_array_equal(late, np.concatenate([exact[[0, 0, 0]], exact[:-3]]))
    noise = {"voltage_pu": 0.002, "power_share": 0.01}
    noisy = readings(grid(loads=VARYING, noise=noise), 600)
    spread = (noisy - exact).std(axis=(0, 2))
    assert spread == pytest.approx([0.002, 1000, 1000, 0.002, 0], rel=0.1)
    metered = readings(grid({"meters": [{"bus": 4}]}, loads=VARYING, noise=noise), 600)
    np.testing.assert_array_equal(metered[:, :-1], noisy)


def test_a_stuck_dg_keeps_its_output_and_still_reports(grid):
    plant = grid({"generators": TWO}, stuck=[{"dg": "PV21", "from_s": 120, "until_s": 240}])
    plant, found = plant.parts.plant, []
    for step in range(5):
        plant.write(np.full(2, 1000.0 * step))
        found.append(plant.read()[1].copy())
    found = np.array(found)
    assert (found[:, REACTIVE].T / 1000).tolist() == [[0, 1, 1, 1, 4], [0, 1, 2, 3, 4]]
    assert np.isfinite(found[:, [VOLTAGE, ACTIVE]]).all()


TROUBLED = {
    "loads": VARYING,
    "noise": {"voltage_pu": 0.002},
    "delay_steps": 2,
    "stuck": [{"dg": "DG01", "from_s": 600, "until_s": 2400}],
    "trips": [{"line": "3-4", "from_s": 900, "until_s": 1500}],
}


def test_a_resumed_plant_equals_an_unbroken_one(grid):
    whole, resumed = (grid(learner="integrator", **TROUBLED) for _ in range(2))
    for _ in range(20):
        whole.cycle()
    resumed.restore(checkpoint.unpack(checkpoint.pack(whole.state())))
    for _ in range(30):
        whole.cycle()
        resumed.cycle()
        np.testing.assert_array_equal(resumed.step.readings, whole.step.readings)
    assert plain(reported(resumed, 1).figures["by_day"]) == plain(
        reported(whole, 1).figures["by_day"]
    )
    assert resumed.parts.plant.audit.tally().totals == pytest.approx(
        whole.parts.plant.audit.tally().totals, rel=0, abs=0, nan_ok=True
    )


def test_a_checkpoint_without_a_tally_resumes_and_says_what_is_covered(grid):
    before, resumed = grid(), grid()
    reported(before, 20)
    state = before.state()
    del state["task"]["figures"]["known"]
    for key in ("audit", "in_force", "sensors"):
        del state["plant"][key]
    resumed.restore(state)
    results = reported(resumed, 10)
    assert results.figures["counted_from_step"] == 20
    assert results.figures["by_day"]["minutes"].tolist() == [10]
    assert results.headlines[0].startswith("From step 20 on")


def test_buses_without_a_dg_count(grid):
    """Both DGs are in band, and 20 other buses are not."""
    loop = grid({"generators": TWO}, noise={"voltage_pu": 0.002}, delay_steps=1)
    results, net = reported(loop, 5), copy.deepcopy(loop.parts.task.network.net)
    pp.runpp(net, numba=False)
    figures, voltages = results.figures, net.res_bus.vm_pu
    assert (figures["in_band_pct"], figures["all_in_band_pct"]) == (100, 0)
    assert figures["worst_voltage_pu"] == pytest.approx(voltages.min(), abs=1e-7)
    assert figures["worst_bus"] == voltages.idxmin() and figures["minutes_out_of_band"] == 5
    assert figures["losses_kwh"] == pytest.approx(1000 * net.res_line.pl_mw.sum() * 5 / 60)
    assert "0 % of the steps had all 33 buses" in results.headlines[0]
    assert "bus 17, with 0.915 pu at step 0" in results.headlines[0]
    loop.parts.plant.glance(loop.step, glance := Results())
    assert glance.figures["buses_out_of_band"] == (voltages < 0.95).sum() == 20


def test_one_dg_that_is_always_out_leaves_no_step_in_band(grid):
    buses = (1, 2, 3, 17, 18, 19, 20, 21, 22, 23, 24, 4)
    many = [{"bus": bus, "p_mw": 0.01, "sn_mva": 0.1} for bus in buses]
    figures = reported(grid({"generators": many}), 2).figures
    assert figures["in_band_pct"] == pytest.approx(100 * 11 / 12)
    assert figures["all_in_band_pct"] == figures["baselines"]["hold"]["all_in_band_pct"] == 0


def test_a_blackout_counts_as_out_of_band(grid):
    trips = [{"dg": name, "from_s": 180} for name in ("DG01", "DG02")]
    light = {"scale": 0.1}
    for loop, expected in ((grid(loads=light), 100), (grid(loads=light, trips=trips), 75)):
        assert reported(loop, 4).figures["all_in_band_pct"] == expected
        assert loop.parts.plant.live.all_in_band() == (expected == 100)


def test_on_devices_the_dgs_and_meters_are_known_and_none_may_be_unread(grid):
    task = grid({"meters": [{"bus": 4}]}).parts.task
    task.figures.counts_buses = True  # as it is without the simulated plant
    signals, found = tuple(each.name for each in task.signals), np.ones((5, 6, 2))
    found[:, -1, 0] = np.nan  # the first DG has no meter
    found[1, -1, 1], found[2, -1, 1], found[3, VOLTAGE, 0] = 0.93, np.nan, np.nan
    task.tally(Block(0, signals, 1.8e9 + 60 * np.arange(5), found, None))
    task.report(results := Results())
    assert results.figures["all_in_band_pct"] == 40 and results.figures["in_band_pct"] == 100
    assert results.figures["known_bus_numbers"] == [1, 3, 4]
    assert results.figures["cost"] == pytest.approx((0.04 / 0.02) ** 2 / 2 / 5)
    for words in ("3 of the network's 4", "bus 4, with 0.930 pu", "2027-01-15 08:01:00 UTC"):
        assert words in results.headlines[0]


@pytest.mark.parametrize(("period_s", "days_each"), [(3600, 1), (86_400, 4)])
def test_a_tally_equals_plain_sums_however_it_is_cut(period_s, days_each):
    rng, steps = np.random.default_rng(period_s), 2400
    found, voltages = rng.normal(1, 0.01, (steps, 3, 2)), rng.normal(1, 0.025, (steps, 5))
    found[rng.random(found.shape) < 0.02] = voltages[rng.random(voltages.shape) < 0.02] = np.nan
    flows = {name: rng.random(steps) for name in ("losses_w", "line_pct", "cost")}
    facts = StepFacts.array(steps, step=np.arange(steps), transformer_pct=np.nan, **flows)
    tally, cuts = Tally(2, period_s, missing_is_dead=False), np.unique(rng.integers(1, steps, 9))
    for block in zip(*(np.split(each, cuts) for each in (facts, found, voltages)), strict=True):
        tally.add(*block, 10 * np.arange(5))
    out = ~(np.abs(voltages - 1) <= 0.05).all(axis=1)
    jumps = np.r_[False, (np.abs(np.diff(found[:, VOLTAGE], axis=0)) > 0.03).any(axis=1)]
    step, bus = np.unravel_index(np.nanargmax(np.abs(voltages - 1)), voltages.shape)
    expected = {
        "all_in_band_pct": 100 - 100 * out.mean(),
        "worst_step": step,
        "worst_bus": 10 * bus,
        "losses_kwh": flows["losses_w"].sum() * period_s / 3.6e6,
        "reactive_energy_kvarh": np.nansum(np.abs(found[:, REACTIVE])) * period_s / 3.6e6,
        "highest_line_loading_pct": flows["line_pct"].max(),
        "highest_transformer_loading_pct": np.nan,
    }
    assert {key: tally.figures()[key] for key in expected} == pytest.approx(expected, nan_ok=True)
    days, shape = tally.by_day(), (-1, days_each * 86_400 // period_s)
    assert days.days_each == days_each
    assert days.jumps.tolist() == jumps.reshape(shape).sum(axis=1).tolist()
    assert days.minutes_out_of_band == pytest.approx(out.reshape(shape).sum(axis=1) * period_s / 60)
    assert days.cost == pytest.approx(flows["cost"].reshape(shape).mean(axis=1))


def test_a_rivals_replay_equals_its_own_run_and_leaves_the_plant_alone(grid):
    task = {"generators": TWO, "meters": [{"bus": 17}], "rate_per_s": 1e-4}
    troubles = TROUBLED | {"trips": [], "stuck": [{"dg": "PV24", "from_s": 600, "until_s": 1200}]}
    loop = grid(task, "volt_var", **troubles | {"loads": VARYING | {"scale": 2}})
    figures = reported(loop, 40).figures
    ours, theirs, idle = (figures["baselines"][name] for name in ("this run", "volt_var", "hold"))
    assert loop.limits.clamped[2] and ours["cost"] < idle["cost"]
    assert ours == pytest.approx(theirs, nan_ok=True)
    assert ours["cost"] == pytest.approx(figures["by_day"]["cost"][0])
    assert ours["reactive_energy_kvarh"] == pytest.approx(figures["reactive_energy_kvarh"])
    before = checkpoint.pack(loop.parts.plant.state())
    loop.parts.plant.report(Results())
    np.testing.assert_equal(checkpoint.pack(loop.parts.plant.state()), before)


def test_a_task_with_only_the_required_members_gets_its_baselines(grid):
    task = grid().parts.task
    bare = SimpleNamespace(**{name: getattr(task, name) for name in hooks.members(VoltageTask)})
    plant = MicrogridPlant(MicrogridPlant.Options(), Setup(60, task=bare))
    for _ in range(5):
        plant.read()
    plant.report(results := Results())
    scores = results.figures["baselines"]
    assert scores["integrator"]["mean_deviation_pu"] < scores["hold"]["mean_deviation_pu"]


@pytest.mark.parametrize("stuck", [[], [{"dg": "DG01"}]])
def test_no_setpoints_beat_the_optimum_with_meters_and_curtailment(grid, stuck):
    full = [{"bus": bus, "p_mw": 2.0, "sn_mva": 2.0} for bus in (12, 17)]
    loop = grid({"generators": full, "meters": [{"bus": 15}, {"bus": 32}]}, stuck=stuck)
    ((_, playback),) = replay.under_optimum(loop.parts.plant.scenario, [0])
    best, least = playback.in_force.copy(), playback.cost()
    assert playback.grid.curtailed_w > 0 and (best[0] == 0) == bool(stuck)
    near = (best + np.array(move) for move in product([-5e3, 0, 5e3], repeat=2))
    for command in (*near, *product(np.linspace(-1e6, 1e6, 9), repeat=2)):
        playback.solve(0, np.array(command))
        assert playback.cost() >= least * (1 - 1e-4)
