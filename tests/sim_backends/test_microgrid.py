import copy
import json
import sys

import numpy as np
import pandapower as pp
import pytest
import yaml
from scipy.optimize import fsolve

from wakegrid.controller import InputError, Setup, init, run
from wakegrid.controller.api.step import Response
from wakegrid.sim_backends.microgrid.model import feeder
from wakegrid.sim_backends.microgrid.model.island import Island
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    FREQUENCY,
    REACTIVE,
    VOLTAGE,
    Factors,
    Switching,
)
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network
from wakegrid.sim_backends.microgrid.plant.microgrid_plant import MicrogridPlant

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ADDED = [{"bus": bus, "p_mw": 0.3, "sn_mva": 0.5} for bus in (5, 9, 14)]


@pytest.fixture
def grid_site(tmp_path):
    """The starter's island, or case33bw with three DGs, around the given plant options."""
    path = init("microgrid", tmp_path / "site")
    data = yaml.safe_load(path.read_text())

    def write(kind, learner="hold", **plant):
        feeding = {"network": "case33bw", "generators": ADDED} if kind == "feeder" else {}
        keys = {"task": data["task"] | feeding, "plant": {"kind": "microgrid"} | plant}
        path.write_text(yaml.safe_dump(keys | {"learner": {"kind": learner}, "period_s": 1}))
        return path

    return write


@pytest.fixture
def readings(grid_site, loop_of):
    def read(kind, steps, **plant):
        plant = loop_of(grid_site(kind, **plant)).parts.plant
        return np.array([plant.read()[1].copy() for _ in range(steps)])

    return read


def random_island(rng):
    """A tree and one more line. Some buses have no DG, and some have several."""
    buses = int(rng.integers(3, 9))
    ends = [(int(rng.integers(bus)), bus) for bus in range(1, buses)] + [(0, buses - 1)]

    def impedance(low, high):
        return {"r_ohm": rng.uniform(low, high), "x_ohm": rng.uniform(low, high)}

    def droop():
        return {"mp_rad_s_per_w": rng.uniform(5e-5, 2e-4), "nq_v_per_var": rng.uniform(5e-4, 2e-3)}

    return {
        "nominal_voltage_v": 480,
        "nominal_frequency_hz": 60,
        "generators": [
            {"bus": bus, "rating_va": 1e5} | droop() | impedance(0.03, 0.15)
            for bus in rng.integers(buses, size=buses - 1).tolist()
        ],
        "lines": [{"from_bus": a, "to_bus": b} | impedance(0.1, 0.4) for a, b in ends],
        "loads": [{"bus": bus} | impedance(4, 9) for bus in range(buses)],
    }


def droop_solution(data, setpoints, factors):
    """Readings and losses, from the droop equations in volts and ohms."""

    def column(table, key):
        return np.array([each[key] for each in data[table]])

    dg_y, line_y, load_y = (
        1 / (column(table, "r_ohm") + 1j * column(table, "x_ohm"))
        for table in ("generators", "lines", "loads")
    )
    unit, count, load_y = np.eye(len(load_y)), len(dg_y), load_y / factors
    at = unit[column("generators", "bus")]
    across = unit[column("lines", "from_bus")] - unit[column("lines", "to_bus")]
    matrix = np.diag(load_y) + (at.T * dg_y) @ at + (across.T * line_y) @ across

    def flows(x):
        source = 480 * x[count:] * np.exp(1j * np.r_[0, x[1:count]])
        bus = np.linalg.solve(matrix, at.T @ (dg_y * source))
        return bus, source * np.conj(dg_y * (source - at @ bus))

    def mismatch(x):
        power = flows(x)[1]
        sag = column("generators", "nq_v_per_var") * power.imag / 480
        slip = column("generators", "mp_rad_s_per_w") * power.real
        return np.r_[x[0] - slip, x[count:] - setpoints + sag]

    x = fsolve(mismatch, np.r_[np.zeros(count), np.ones(count)], xtol=1e-11)
    (bus, power), hertz = flows(x), np.full(count, 60 - x[0] / (2 * np.pi))
    losses = power.real.sum() - abs(bus) ** 2 @ load_y.real
    return np.array([abs(at @ bus) / 480, power.real, power.imag, x[count:], hertz]), losses


@pytest.mark.parametrize("seed", range(20))
def test_an_island_agrees_with_the_droop_equations(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "island.yaml"
    data = random_island(rng)
    path.write_text(yaml.safe_dump(data))
    count = len(data["generators"])
    setpoints, factors = rng.uniform(1, 1.1, count), rng.uniform(0.8, 1.2, count + 1)
    found, (expected, losses) = np.zeros((5, count)), droop_solution(data, setpoints, factors)
    found_losses = Island(path).switched().solve(setpoints, Factors(factors, None), found)
    assert found_losses == pytest.approx(losses, abs=0.05)
    assert (np.abs(found - expected).max(axis=1) < [1e-7, 0.01, 0.01, 1e-7, 1e-7]).all()


@pytest.mark.parametrize(
    ("name", "lines_out"),
    [
        ("mv_oberrhein", []),
        ("cigre_mv", []),
        ("cigre_mv", [4]),
        ("case33bw", []),
        ("case33bw", [11]),
    ],
)
def test_a_feeder_agrees_with_pandapower(name, lines_out):
    added = [feeder.AddedGenerator(**each) for each in ADDED if name == "case33bw"]
    network, rng = feeder.Feeder(name, added, rating_per_p=2), np.random.default_rng(0)
    net, count = copy.deepcopy(network.net), len(network.names)
    command = rng.uniform(-0.6, 0.6, count) * network.rating_va
    loads, generation = rng.uniform(0.5, 1.1, len(net.load)), rng.uniform(0.2, 1.5, count)
    found = np.zeros((3, count))
    losses = network.switched(Switching(lines_out)).solve(
        command, Factors(loads, generation), found
    )
    net.load["scaling"] *= loads
    net.sgen["p_mw"] *= generation
    net.sgen["q_mvar"], net.sgen["scaling"] = command / 1e6, 1.0
    net.line.loc[net.line.index[lines_out], "in_service"] = False
    pp.runpp(net, numba=False, tolerance_mva=1e-9)
    np.testing.assert_allclose(found[VOLTAGE], net.res_bus.vm_pu[net.sgen.bus], atol=1e-6, rtol=0)
    assert losses == pytest.approx(-1e6 * net.res_bus.p_mw.sum(), rel=1e-4)
    assert np.isnan(found).any() == bool(lines_out)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda net: net.ext_grid.drop(0, inplace=True), "no external grid"),
        (lambda net: pp.create_sgen(net, 3, 0.1), "no rating"),
        (lambda net: pp.create_shunt(net, 17, q_mvar=0, p_mw=np.inf), "no solution"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_is_not_modelled_is_refused(monkeypatch, change, reason):
    net = open_network("case33bw")
    change(net)
    monkeypatch.setattr(feeder, "open_network", lambda _: net)
    with pytest.raises((InputError, ValueError), match=reason):
        feeder.Feeder("net.json", [feeder.AddedGenerator(**ADDED[0])]).switched()


def test_a_saved_network_opens(tmp_path):
    pp.to_json(open_network("cigre_mv"), str(tmp_path / "net.json"))
    saved, original = feeder.Feeder(tmp_path / "net.json"), feeder.Feeder("cigre_mv")
    assert saved.names == original.names
    np.testing.assert_allclose(
        saved.switched().flow.state, original.switched().flow.state, atol=1e-6
    )


@pytest.mark.parametrize("hidden", ["plainly", "in a table", "escaped"])
def test_a_hostile_file_runs_no_code(tmp_path, monkeypatch, hidden):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    thing = {"_module": "planted", "_class": "Thing", "_object": "{}"}
    if hidden != "plainly":
        cells = json.dumps({"columns": ["object"], "index": [0], "data": [[thing]]})
        cells = cells.replace("_module", "\\u005fmodule") if hidden == "escaped" else cells
        thing = {"_module": "pandas.core.frame", "_class": "DataFrame", "_object": cells}
        thing["orient"] = "split"
    net = {"_module": "pandapower.auxiliary", "_class": "pandapowerNet"}
    (tmp_path / "net.json").write_text(json.dumps(net | {"_object": {"controller": thing}}))
    with pytest.raises(InputError, match=r"planted\.Thing"):
        open_network(tmp_path / "net.json")
    assert "planted" not in sys.modules


@pytest.mark.parametrize("kind", ["island", "feeder"])
def test_a_diverged_step_is_flagged_and_leaves_no_trace(grid_site, loop_of, tmp_path, kind):
    (tmp_path / "site/loads.csv").write_text("time_s,factor\n0,0.1\n1,10\n2,0.1\n")
    plant = loop_of(grid_site(kind, loads={"profile": "loads.csv", "scale": 10})).parts.plant
    first, second, third = (plant.read()[1].copy() for _ in range(3))
    assert np.isfinite(first).all() and np.isnan(second).all() and plant.diverged == 1
    np.testing.assert_array_equal(third, first)


def test_an_isolated_bus_is_missing_and_puts_no_nan_in_a_learner(grid_site, loop_of):
    trips = [{"line": "12-11", "from_s": 50, "until_s": 250}]
    loop = loop_of(grid_site("feeder", "scalable_actor_critic", trips=trips))
    for index in range(400):
        loop.cycle()
        assert np.isnan(loop.step["voltage_pu"]).tolist() == [False, False, 50 <= index < 250]
        assert np.isfinite(loop.step.command).all()
        assert index != 200 or loop.step.response[2] == Response.OUT
    actor = loop.parts.learner.actor
    assert loop.failure is None and (actor.notes[:, 1] > 150).all()  # the steps that each learned
    assert np.isfinite(actor.quick.knots).all() and np.isfinite(actor.settled.knots).all()


def test_a_line_trip_splits_an_island_in_two_frequencies(readings):
    before, split, after = readings("island", 3, trips=[{"line": "3-9", "from_s": 1, "until_s": 2}])
    spur = np.isin(np.arange(12), [8, 9])
    assert np.ptp(before[FREQUENCY]) == np.ptp(split[FREQUENCY, spur]) == 0
    assert np.ptp(split[FREQUENCY, ~spur]) == 0 and np.ptp(split[FREQUENCY]) > 0.01
    np.testing.assert_allclose(after, before, rtol=1e-6)


@pytest.mark.parametrize("kind", ["island", "feeder"])
def test_a_tripped_dg_is_missing_and_the_others_feel_it(readings, kind):
    before, during = readings(kind, 2, trips=[{"dg": "DG02", "from_s": 1}])
    assert np.isnan(during[:, 1]).all() and np.isfinite(np.delete(during, 1, axis=1)).all()
    assert during[VOLTAGE, 0] < before[VOLTAGE, 0]
    assert kind == "feeder" or during[ACTIVE, 0] > before[ACTIVE, 0]


@pytest.mark.parametrize(
    ("kind", "trips"),
    [("feeder", [{"line": "0-1"}]), ("island", [{"dg": f"DG{i:02}"} for i in range(1, 13)])],
)
def test_a_blackout_reads_as_missing_and_is_left_out_of_the_losses(
    grid_site, tmp_path, kind, trips
):
    whole = run(grid_site(kind), steps=1, out=tmp_path / "whole").summary
    trips = [each | {"from_s": 1} for each in trips]
    dark = run(grid_site(kind, trips=trips), steps=3, out=tmp_path / "dark").summary
    assert dark["mean_losses_w"] == pytest.approx(whole["mean_losses_w"])


def test_an_unknown_trip_is_refused(grid_site, loop_of):
    with pytest.raises(InputError, match="no line 3-40"):
        loop_of(grid_site("island", trips=[{"line": "3-40"}]))


def test_csv_profiles_set_each_dg_within_its_rating(readings, tmp_path):
    rows = ["time_s,DG02,factor", "0,0.5,1", "1,3,0", "2,1,1", "3,1,1", "9,1,1"]
    (tmp_path / "site/sun.csv").write_text("\n".join(rows))
    found = readings("feeder", 11, generation={"profile": "sun.csv"})
    assert found[:2, ACTIVE].tolist() == [[3e5, 1.5e5, 3e5], [0, 5e5, 0]]
    assert np.isnan(found[4:9]).all() and np.isfinite(found[9]).all()  # a gap in the file
    np.testing.assert_allclose(found[10], found[0], rtol=1e-6)


def test_a_profile_may_name_some_dgs_only_with_a_factor_for_the_rest(readings, tmp_path):
    (tmp_path / "site/sun.csv").write_text("time_s,DG01\n0,1\n1,1\n")
    with pytest.raises(InputError, match="no column for DG02"):
        readings("feeder", 1, generation={"profile": "sun.csv"})


def test_a_load_profile_multiplies_power_in_an_island_too(readings, tmp_path):
    (tmp_path / "site/loads.csv").write_text("time_s,factor\n0,0.01\n1,0.02\n")
    light, double = readings("island", 2, loads={"profile": "loads.csv"})[:, ACTIVE].sum(axis=1)
    assert double / light == pytest.approx(2, rel=0.01)


def test_an_inverter_keeps_within_its_rating(grid_site, loop_of):
    task = loop_of(grid_site("feeder")).parts.task
    plant = MicrogridPlant(MicrogridPlant.Options(), Setup(1, task=task))
    plant.write(np.array([1e6, -1e6, 1e5]))
    assert plant.read()[1][REACTIVE] == pytest.approx([4e5, -4e5, 1e5])


def test_a_ring_never_keeps_a_solution_whose_angle_winds(tmp_path):
    from wakegrid.sim_backends.microgrid.model.island import Island

    count, path = 24, tmp_path / "ring.yaml"
    droop = {"mp_rad_s_per_w": 1e-4, "nq_v_per_var": 1e-5, "rating_va": 1e5}
    ring = {
        "nominal_voltage_v": 480,
        "nominal_frequency_hz": 60,
        "generators": [{"bus": n, "r_ohm": 0.0, "x_ohm": 0.1, **droop} for n in range(count)],
        "lines": [
            {"from_bus": n, "to_bus": (n + 1) % count, "r_ohm": 0.0, "x_ohm": 0.5}
            for n in range(count)
        ],
        "loads": [{"bus": 0, "r_ohm": 5.0, "x_ohm": 1.0}],
    }
    path.write_text(yaml.safe_dump(ring))
    grid, (first, again) = Island(path).switched(), np.zeros((2, 5, count))
    grid.solve(np.ones(count), Factors(np.ones(1), None), first)
    grid.flow.state[0] += np.tile(2 * np.pi * (np.arange(count) / count - 1), 2)
    grid.solve(np.ones(count), Factors(np.ones(1), None), again)
    assert again[0] == pytest.approx(first[0], abs=1e-7)
