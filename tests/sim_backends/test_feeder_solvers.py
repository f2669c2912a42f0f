"""Both of a feeder's solvers against pandapower, on a small network with one of everything."""

import copy
import json
import pickle
import random
from functools import cache

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
import yaml
from pandapower import control
from pandapower.timeseries import DFData, OutputWriter

from wakegrid.controller import InputError, Setup, check
from wakegrid.sim_backends.microgrid.model import feeder, pandapower_file
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, Factors, Switching
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network
from wakegrid.sim_backends.microgrid.plant.profiles import Profiles, ProfilesOptions

pytestmark = pytest.mark.filterwarnings("ignore")
CABLE = "NA2XS2Y 1x95 RM/25 12/20 kV"
COMMAND = np.array([4e5, -3e5])
FACTORS = Factors(
    np.array([0.7, 1.2]), np.array([0.9, 0.4]), np.array([-0.5, 1.5]), np.array([0.3])
)
SPUR, TIE, SWITCHED_TIE = 2, 3, 4  # lines


@cache
def _small():
    net = pp.create_empty_network()
    pp.create_buses(net, 8, [110, 20, 20, 20, 20, 20, 20, 10])
    pp.create_ext_grid(net, 0, 1.02)
    pp.create_transformer(net, 0, 1, "25 MVA 110/20 kV", tap_pos=1, df=0.9)
    pp.create_transformer3w(net, 0, 6, 7, "63/25/38 MVA 110/20/10 kV")
    pp.create_lines(net, [1, 2, 3, 1, 2], [2, 3, 4, 5, 4], 4.0, CABLE, parallel=[2, 1, 1, 1, 1])
    net.line.loc[TIE, "in_service"] = False
    pp.create_switch(net, 4, SWITCHED_TIE, "l", closed=False)
    pp.create_loads(net, [2, 4], [2.0, 1.5], [0.5, 0.6], scaling=[0.8, 1.0])
    pp.create_sgens(net, [3, 4], 1.0, sn_mva=1.5)
    pp.create_storage(net, 3, -0.5, 1.0, q_mvar=0.1)
    pp.create_ward(net, 7, 6.0, 1.0, 0.5, 0.1)
    pp.create_shunt(net, 2, -0.2, 0.05)
    return net


@pytest.fixture
def net():
    return copy.deepcopy(_small())


@pytest.fixture
def build(monkeypatch):
    def built(net, **options):
        monkeypatch.setattr(feeder, "open_network", lambda _: copy.deepcopy(net))
        return feeder.Feeder("net.json", **options)

    return built


def solved(grid, command=COMMAND, factors=FACTORS):
    readings = np.zeros((3, 2))
    return grid.solve(command, factors, readings), readings


def write_site(folder, network, **plant):
    task = {"kind": "voltage_control", "network": network}
    site = {"task": task, "plant": {"kind": "microgrid"} | plant, "learner": {"kind": "hold"}}
    (folder / "site.yaml").write_text(yaml.safe_dump(site | {"period_s": 1}))
    return folder / "site.yaml"


def run_reference(net, **options):
    """pandapower's solution at `COMMAND` and `FACTORS`."""
    net.load["p_mw"] *= FACTORS.loads
    net.load["q_mvar"] *= FACTORS.reactive_loads
    net.storage["p_mw"] *= FACTORS.storage
    net.sgen["p_mw"], net.sgen["q_mvar"] = net.sgen.p_mw * FACTORS.generation, COMMAND / 1e6
    pp.runpp(net, numba=False, **options)


def add_gen(net, **options):
    pp.create_gen(net, 2, 0.5, 1.01, min_q_mvar=-0.3, max_q_mvar=0.3, slack_weight=1.0)
    pp.set_user_pf_options(net, **options)


def add_svc(net):
    net.trafo["shift_degree"] = 0.0  # with FACTS, pandapower starts from flat angles
    pp.create_svc(net, 3, 20, -200, 1.0, 140)


def depend_on_voltage(net):
    net.load[["const_z_p_percent", "const_i_q_percent"]] = 60.0


CHANGES = {
    "plain": (lambda net: None, "compiled"),
    "gen": (add_gen, "compiled"),
    "bfsw": (lambda net: pp.set_user_pf_options(net, algorithm="bfsw"), "compiled"),
    "pi model": (
        lambda net: pp.set_user_pf_options(
            net, trafo_model="pi", trafo_loading="power", trafo3w_losses="star"
        ),
        "compiled",
    ),
    "voltage-dependent loads": (depend_on_voltage, "pandapower"),
    "xward": (lambda net: pp.create_xward(net, 3, 0.1, 0, 0.1, 0, 1, 9, 1.0), "pandapower"),
    "asymmetric_sgen": (lambda net: pp.create_asymmetric_sgen(net, 3, 0.4), "pandapower"),
    "dcline": (lambda net: pp.create_dcline(net, 6, 2, 1.0, 1, 0.01, 1.0, 1.0), "pandapower"),
    "svc": (add_svc, "pandapower"),
    "reactive limits": (lambda net: add_gen(net, enforce_q_lims=True), "pandapower"),
    "distributed slack": (lambda net: add_gen(net, distributed_slack=True), "pandapower"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_solution_and_its_slopes_agree_with_pandapower(net, build, name):
    change, solver = CHANGES[name]
    change(net)
    network = build(net)
    assert network.solver == solver and network.slow == (name in network.notes[0])
    grid = network.switched()
    losses_w, _ = solved(grid)
    slopes, voltages = grid.sensitivity(np.array([1])), grid.bus_voltages()
    run_reference(net, **({"algorithm": "iwamoto_nr"} if name == "bfsw" else {}))
    np.testing.assert_allclose(voltages, net.res_bus.vm_pu, atol=1e-7, rtol=0)
    branches = (net.res_line, net.res_trafo, net.res_trafo3w, net.res_dcline)
    assert losses_w == pytest.approx(1e6 * sum(each.pl_mw.sum() for each in branches), rel=1e-5)
    transformers = max(net.res_trafo.loading_percent[0], net.res_trafo3w.loading_percent[0])
    assert grid.loading() == pytest.approx((net.res_line.loading_percent.max(), transformers))
    solved(grid, COMMAND + np.array([0, 1e4]))
    moved = np.nan_to_num(grid.bus_voltages() - voltages) / 1e4
    np.testing.assert_allclose(slopes.buses[:, 0], moved, atol=1e-3 * moved.max())


def test_an_asymmetric_load_follows_the_loads_profile(net, build):
    pp.create_asymmetric_load(net, 3, 0.4, 0.2, q_c_mvar=0.3)
    network = build(net)
    grid = network.switched()
    solved(grid, factors=FACTORS._replace(loads=np.append(FACTORS.loads, 2.0)))
    net.asymmetric_load["scaling"] = 2.0
    run_reference(net)
    assert network.load_names == ("L01", "L02", "L03")
    np.testing.assert_allclose(grid.bus_voltages(), net.res_bus.vm_pu, atol=1e-7)


def test_a_three_winding_transformer_can_be_the_most_loaded(net, build):
    net.ward["ps_mw"] = 30.0
    grid = build(net).switched()
    solved(grid)
    run_reference(net)
    assert grid.loading().transformer_pct == pytest.approx(net.res_trafo3w.loading_percent[0])


@pytest.mark.parametrize("name", ["plain", "xward"])
def test_ties_close_and_a_dead_bus_has_no_voltage(net, build, name):
    CHANGES[name][0](net)
    network = build(net)
    assert network.open_lines == {TIE, SWITCHED_TIE}
    cut = network.switched(Switching(lines_out=frozenset({SPUR})))
    assert np.isnan(solved(cut)[1]).all(axis=0).tolist() == [False, True]
    assert np.flatnonzero(np.isnan(cut.bus_voltages())).tolist() == [4, 5]
    tied = network.switched(Switching(frozenset({SPUR}), lines_in=network.open_lines))
    solved(tied)
    net.line["in_service"], net.switch["closed"] = net.line.index != SPUR, True
    run_reference(net)
    np.testing.assert_allclose(tied.bus_voltages(), net.res_bus.vm_pu, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("seed", range(3))
def test_an_inverter_curtails_only_for_its_assured_vars(net, build, seed):
    rng, grid = np.random.default_rng(seed), build(net).switched()
    for command, sun in zip(
        rng.uniform(-2e6, 2e6, (50, 2)), rng.uniform(0, 2, (50, 2)), strict=True
    ):
        _, readings = solved(grid, command, FACTORS._replace(generation=sun))
        offered, active, reactive = np.minimum(1e6 * sun, 1.5e6), *readings[[ACTIVE, REACTIVE]]
        assert (np.hypot(active, reactive) <= 1.5e6 + 1e-3).all()
        assert (np.abs(reactive) >= np.minimum(np.abs(command), 0.44 * 1.5e6) - 1e-3).all()
        assert (np.abs(reactive[active < offered - 1e-3]) <= 0.44 * 1.5e6 + 1e-3).all()
        assert grid.curtailed_w == pytest.approx((offered - active).sum(), abs=1e-3)


def test_reactive_limits_are_enforced_on_request_and_otherwise_named(net, build):
    add_gen(net)
    assert any("limits of 1 gen are not enforced" in note for note in build(net).notes)
    grid = build(net, enforce_q_lims=True).switched()
    solved(grid)
    run_reference(net, enforce_q_lims=True)
    assert net.res_gen.q_mvar[0] == pytest.approx(0.3)
    np.testing.assert_allclose(grid.bus_voltages(), net.res_bus.vm_pu, atol=1e-7)


@pytest.mark.parametrize("saved", [{}, {"enforce_q_lims": False}])
def test_a_distribution_file_holds_a_gen_to_its_limits_unless_it_says_not(net, tmp_path, saved):
    add_gen(net, **saved)
    pp.to_json(net, str(tmp_path / "net.json"))
    grid = feeder.Feeder(tmp_path / "net.json").switched()
    solved(grid)
    run_reference(net, enforce_q_lims=not saved)
    assert (net.res_gen.q_mvar[0] > 0.31) == bool(saved)
    np.testing.assert_allclose(grid.bus_voltages(), net.res_bus.vm_pu, atol=1e-7)


def test_a_dg_reads_what_its_capability_curve_lets_it_give(net, build):
    curve = {"p_mw": [0.0, 1.0], "q_min_mvar": [-0.2, -0.1], "q_max_mvar": [0.2, 0.1]}
    net["q_capability_curve_table"] = pd.DataFrame({"id_q_capability_curve": 0} | curve)
    net.sgen["id_q_capability_characteristic"], net.sgen["curve_style"] = 0, "straightLineYValues"
    control.util.auxiliary.create_q_capability_characteristics_object(net)
    _, readings = solved(build(net, enforce_q_lims=True).switched())
    assert readings[REACTIVE] == pytest.approx([1.1e5, -1.6e5])


def test_a_tap_without_a_type_is_named_and_applied_on_request(net, build):
    typed = solved(build(net).switched())[1]
    net.trafo["tap_changer_type"] = None
    ignoring = build(net)
    assert any("trafo 0" in note and "1.5 %" in note for note in ignoring.notes)
    assert (solved(ignoring.switched())[1][0] > typed[0] + 0.01).all()
    np.testing.assert_allclose(solved(build(net, assume_tap_changers=True).switched())[1], typed)


def test_saved_tap_controllers_run_and_their_taps_are_state(net, tmp_path):
    control.DiscreteTapControl(net, 0, 1.03, 1.05)
    control.ContinuousTapControl(net, net.trafo3w.index, 0.98, side="mv", element="trafo3w")
    control.SplineCharacteristic(net, [0, 1, 2], [1, 2, 3])
    reference = copy.deepcopy(net)
    OutputWriter(net)
    control.ConstControl(
        net, "load", "p_mw", net.load.index, data_source=DFData(net.load[["p_mw"]])
    )
    pp.to_json(net, tmp_path / "net.json")
    network = feeder.Feeder(tmp_path / "net.json")
    assert "tap controllers" in network.notes[0] and "ConstControl" in network.notes[1]
    grid, fresh = network.switched(), network.switched()
    solved(grid)
    run_reference(reference, run_control=True)
    taps = [reference.trafo.tap_pos[0], reference.trafo3w.tap_pos[0]]
    np.testing.assert_allclose(grid.bus_voltages(), reference.res_bus.vm_pu, atol=1e-7)
    assert grid.state[0] == pytest.approx(taps) and fresh.state.tolist() == [[1, 0]]
    assert grid.tap_moves == pytest.approx(abs(taps[0] - 1) + abs(taps[1])) and taps[0] < 0
    fresh.state[:] = grid.state
    assert np.isnan(solved(grid, factors=Factors(np.full(2, 1e3), np.ones(2)))[0])
    np.testing.assert_array_equal(solved(grid, -COMMAND)[1], solved(fresh, -COMMAND)[1])
    assert grid.tap_moves == fresh.tap_moves == 0


def test_taps_stay_through_a_trip_and_a_resume(net, build, loop_of, tmp_path):
    control.DiscreteTapControl(net, 0, 0.99, 1.04)
    build(net)
    (tmp_path / "loads.csv").write_text("time_s,factor\n0,5\n1,1\n2,1\n3,1\n")
    plant = {"loads": {"profile": "loads.csv"}, "trips": [{"dg": "DG01", "from_s": 2}]}
    site = write_site(tmp_path, "net", **plant)
    unbroken, resumed = (loop_of(site).parts.plant for _ in range(2))
    for _ in range(3):
        unbroken.read()
    resumed.restore(copy.deepcopy(unbroken.state()))
    np.testing.assert_array_equal(resumed.read()[1], unbroken.read()[1])
    assert resumed.live.grid.state[0, 0] == 0 and resumed.tap_moves == 1


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("vm_lower_pu", 99, "controller 0, vm_lower_pu"), ("element_index", 7, "no trafo 7")],
)
def test_a_controller_with_bad_settings_is_refused(net, build, key, value, message):
    setattr(control.DiscreteTapControl(net, 0, 0.99, 1.01), key, value)
    with pytest.raises(InputError, match=message):
        build(net)


@pytest.mark.parametrize("name", ["net.p", "net.json"])
def test_a_pickle_is_named_and_not_opened(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps({"bus": []}, protocol=2))
    with pytest.raises(InputError, match="this is a pickle"):
        open_network(tmp_path / name)


def test_a_name_means_one_network_even_if_pandapower_draws_it(monkeypatch):
    monkeypatch.setattr(pandapower_file, "built_in_networks", lambda: {"drawn": random.random})
    before = random.getstate()
    assert open_network("drawn") == open_network("drawn") and random.getstate() == before


def test_a_solution_far_from_the_last_is_found(build):
    """From near the most that a chain can import to a large export, in one step."""
    net = pp.create_empty_network()
    buses = pp.create_buses(net, 9, 20.0)
    pp.create_ext_grid(net, 0)
    pp.create_lines_from_parameters(net, buses[:-1], buses[1:], 1.0, 1.0, 6.0, 0.0, 9.0)
    pp.create_gens(net, buses[2::2], 0.0)
    pp.create_sgens(net, [8, 8], 14.0, sn_mva=20.0)
    pp.create_load(net, 8, 18.0)
    losses_w, _ = solved(build(net).switched(), np.zeros(2), Factors(np.ones(1), np.ones(2)))
    pp.runpp(net, numba=False)
    assert losses_w == pytest.approx(1e6 * net.res_line.pl_mw.sum())


def factors_of(network, step=0, period_s=900, **plant):
    profiles = Profiles(ProfilesOptions(**plant), network, Setup(period_s))
    return profiles.at(step), profiles.steps


def test_a_dg_keeps_its_scaling_unless_generation_is_given(net, build, tmp_path):
    net.sgen["scaling"] = [0.0, 0.5]
    network = build(net)
    (tmp_path / "sun.csv").write_text("time_s,factor\n0,-0.0003\n900,1\n")
    assert factors_of(network)[0].generation.tolist() == [0, 0.5]
    assert factors_of(network, generation={"scale": 1})[0].generation.tolist() == [1, 1]
    night, _ = factors_of(network, generation={"profile": tmp_path / "sun.csv"})
    assert solved(network.switched(), factors=night)[1][ACTIVE] == pytest.approx([-300, -300])
    stored = json.loads(ProfilesOptions().model_dump_json())  # as a run folder has them
    assert factors_of(network, **stored)[0].generation.tolist() == [0, 0.5]


@pytest.fixture
def with_profiles(net):
    """A day in four rows. The second load has no profile, and the third `sgen` is no DG."""
    time = [f"01.01.2016 {hour:02}:00" for hour in (0, 6, 12, 18)]
    pp.create_sgen(net, 2, 0.0, sn_mva=0.0)
    net.load["profile"], net.sgen["profile"], net.storage["profile"] = ["H", None], "PV", "S"
    net["profiles"] = {
        "load": pd.DataFrame({"time": time, "H_pload": [2, 4, 6, 8], "H_qload": [-1, 1, 0, 0]}),
        "renewables": pd.DataFrame({"time": time, "PV": [0, 0.2, 1, 0]}),
        "storage": pd.DataFrame({"time": time, "S": [0, -1, -1, 1]}),
    }
    return net


def test_own_profiles_are_interpolated_scaled_and_replaced(with_profiles, build):
    network = build(with_profiles)
    factors, steps = factors_of(network, 3, 3600, loads={"scale": 2})
    assert steps == 24 and len(network.names) == 2
    assert [each.tolist() for each in factors[:4]] == [[6, 2], [0.1, 0.1], [0, 2], [-0.5]]
    assert factors_of(network, 9, 3600, start_day=0.5)[0].loads[0] == 5  # on the way round again
    replaced, _ = factors_of(network, 12, 3600, loads={"spread": 0.1}, storage={"scale": 0})
    assert replaced.loads == pytest.approx([1, 1], abs=0.1) and replaced.reactive_loads is None
    assert replaced.generation.tolist() == [1, 1] and replaced.storage == 0
    assert factors_of(network, own_profiles=False)[1] is None
    with pytest.raises(ValueError, match="start_day must be less than the 1 days"):
        factors_of(network, start_day=1)


def test_a_missing_profile_is_refused(with_profiles, build):
    with_profiles.storage["profile"] = "T"
    with pytest.raises(InputError, match="a storage follows the profile T"):
        build(with_profiles)


def test_check_names_the_solver_of_a_saved_network_with_profiles(with_profiles, tmp_path):
    depend_on_voltage(with_profiles)
    pp.to_json(with_profiles, tmp_path / "net.json")
    results = check(write_site(tmp_path, "net.json"))
    said = " ".join(results.notes)
    assert results.figures["solver"] == "pandapower" and not results.figures["problems"]
    assert "not cover: voltage-dependent loads" in said and "1 days of profiles" in said


def test_a_simbench_grid_runs_its_own_year(monkeypatch):
    simbench = pytest.importorskip("simbench")
    with pytest.raises(InputError, match="did you mean '1-LV-rural1--2-sw'"):
        open_network("1-LV-rural1-2-sw")
    net = open_network("1-LV-rural1--2-sw")
    monkeypatch.setattr(feeder, "open_network", lambda _: copy.deepcopy(net))
    network, powers = feeder.Feeder("grid"), simbench.get_absolute_values(net, True)
    grid = network.switched()
    for row in (4, 48):
        factors, steps = factors_of(network, 15 * row, 60, start_day=150)
        grid.solve(np.zeros(8), factors, np.zeros((3, 8)))
        for (table, column), values in powers.items():
            net[table][column] = values.iloc[150 * 96 + row]
        pp.runpp(net, numba=False)
        np.testing.assert_allclose(grid.bus_voltages(), net.res_bus.vm_pu, atol=1e-6, rtol=0)
    assert steps == 366 * 1440
