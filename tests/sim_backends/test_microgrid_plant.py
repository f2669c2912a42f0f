"""The plant's events and sensors, and the figures and baselines that it reports."""

import copy
from functools import cache

import numpy as np
import pandapower as pp
import pytest
import yaml

from wakegrid.controller import InputError
from wakegrid.controller.store import checkpoint
from wakegrid.sim_backends.microgrid.model import feeder
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE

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
