"""Each sensor is checked against its device's others, and against its neighbours'."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from structlog.testing import CapturingLogger

from wakegrid.controller import Response, Setup, init, load_site
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble

NOISE = {"direction_noise_deg": 2, "speed_noise": 0.03, "power_noise": 0.06}


class Tampered(Loop):
    """`tamper(step)` changes the readings before any guard sees them."""

    def __init__(self, path, tamper, overrides=None):
        loaded, self.log, self.tamper = load_site(path, overrides), CapturingLogger(), tamper
        setup = replace(Setup(loaded.settings.period_s), log=self.log)
        super().__init__(assemble(loaded, setup), lambda *_: None)

    def sense(self):
        readings = super().sense()
        self.tamper(self.step)
        return readings

    def go(self, steps):
        for _ in range(steps):
            self.cycle()
        return self

    def events(self, name, *keys):
        calls = (call.kwargs for call in self.log.calls if call.args == (name,))
        return [tuple(call[key] for key in keys) for call in calls]


@pytest.fixture
def farm(site, farm_file):
    def build(tamper, count=3, wind=None, **sensors):
        wind = wind or {"speed_ms": 8, "direction_deg": 270}
        layout = farm_file(x=630 * (np.arange(count) % 3), y=630 * (np.arange(count) // 3))
        plant = {"kind": "floris", "wind": wind, "sensors": NOISE | sensors}
        return Tampered(site(layout, plant=plant, learner={"kind": "hold"}), tamper)

    return build


@pytest.mark.parametrize(("count", "error"), [(6, 70), (3, 90), (3, 180), (4, -45)])
def test_one_turbine_s_north_does_not_move_the_wind_and_it_steers_on(farm, count, error):
    loop = farm(lambda _: None, count, north_bias_deg=[0, error] + [0] * (count - 2))
    assert all(abs(loop.go(1).parts.task.wind[0] - 270) < 5 for _ in range(20))
    assert loop.events("sensor_suspect", "agent", "signal") == [("T02", "wind_direction_deg")]
    assert not loop.step.response.any()


def test_two_turbines_that_disagree_are_both_named_and_do_not_steer(farm):
    loop = farm(lambda _: None, 2, north_bias_deg=[0, 90]).go(5)
    assert len(loop.events("sensor_suspect")) == 2 and (loop.step.response == Response.SAFE).all()


def test_a_stopped_turbine_s_direction_is_left_out(farm):
    def tamper(step):
        step["power_w"][0], step["wind_direction_deg"][0] = 0, 279

    loop = farm(tamper, direction_noise_deg=0).go(5)
    assert loop.parts.task.wind[0] == 270 and not loop.events("sensor_suspect")


@pytest.mark.parametrize("speed_ms", [4, 8, 12, 20])
def test_noise_terrain_and_a_waked_vane_are_no_fault(farm, speed_ms):
    wind = {"speed_ms": speed_ms, "direction_deg": 270}
    loop = farm(lambda _: None, wind=wind, north_bias_deg=[0, 10, 25]).go(2000)
    assert not loop.events("sensor_suspect")


@pytest.mark.parametrize(
    ("signal", "stuck", "other_ms"),
    [("wind_speed_ms", 8, 22), ("wind_speed_ms", 8, 4.5), ("power_w", 1.7e6, 11)],
)
def test_a_stuck_anemometer_or_meter_is_named_until_it_moves(
    farm, tmp_path, signal, stuck, other_ms
):
    speeds = [8] * 10 + [other_ms] * 10 + [8] * 20
    rows = "".join(f"{60 * step},{speed},0\n" for step, speed in enumerate(speeds))
    (tmp_path / "gale.csv").write_text("time_s,wind_speed_ms,wind_direction_deg\n" + rows)
    loop = farm(
        lambda step: step.index < 30 and step[signal].put(0, stuck), wind={"series": "gale.csv"}
    )
    assert signal in loop.go(13).step.reasons[0]
    assert loop.go(17).step.response.tolist() == [Response.OUT, 0, 0]
    assert not loop.go(10).step.response.any()
    assert loop.events("sensor_suspect", "agent", "signal") == [("T01", signal)]


@pytest.mark.parametrize("frozen", [[0], [0, 1, 2]])
def test_a_frozen_turbine_or_site_is_out_within_three_readings(farm, frozen):
    kept = []

    def tamper(step):
        kept.append(step.readings[:, frozen].copy())
        if 30 <= step.index < 40:
            step.readings[:, frozen] = kept[29]

    loop = farm(tamper).go(33)
    assert np.flatnonzero(loop.step.response).tolist() == frozen
    assert loop.step.reasons[0] == "every signal is frozen"
    assert not loop.go(15).step.response.any() and len(loop.events("sensor_trusted")) == len(frozen)


def test_a_turbine_that_refreshes_its_values_slowly_is_not_frozen(farm):
    kept = []

    def tamper(step):
        kept.append(step.readings[:, 0].copy())
        step.readings[:, 0] = kept[step.index - step.index % 6]

    loop = farm(tamper).go(30)
    before = loop.interlock.trips()
    assert loop.go(200).interlock.trips() == before and not loop.step.response.any()


def test_a_reason_follows_its_cause(farm):
    loop = farm(lambda step: step["power_w"].put(0, np.nan if step.index < 6 else 0))
    assert "power_w is missing" in loop.go(6).step.reasons[0]
    assert loop.go(1).step.reasons[0] == "the turbine is stopped"
    assert loop.events("guard_tripped", "reason")[-1] == ("the turbine is stopped",)


@pytest.fixture
def feeder(tmp_path):
    generators = [{"bus": bus, "p_mw": 1.45, "sn_mva": 1.75} for bus in (0, 12, 15, 17)]
    data = {
        "task": {"kind": "voltage_control", "network": "case33bw", "generators": generators},
        "plant": {"kind": "microgrid", "generation": {"daily": "solar"}},
        "learner": {"kind": "volt_var"},
        "period_s": 600,
    }
    (tmp_path / "feeder.yaml").write_text(yaml.safe_dump(data))
    return tmp_path / "feeder.yaml"


def test_a_stuck_voltage_is_named_but_not_that_of_the_substation_s_bus(feeder):
    loop = Tampered(feeder, lambda step: step["voltage_pu"].put(2, 0.93)).go(144)
    assert loop.events("sensor_suspect", "agent", "signal") == [("DG03", "voltage_pu")]


def test_an_island_s_generator_that_ignores_its_set_point_is_named(tmp_path):
    loop = Tampered(
        init("microgrid", tmp_path / "site"),
        lambda _: None,
        {"learner.kind": "integrator", "period_s": 1},
    )
    assert not loop.go(300).interlock.trips()
    write = loop.parts.plant.write
    loop.parts.plant.write = lambda command: write(np.r_[1.0, command[1:]])
    assert loop.go(60).step.reasons == {0: "the DG is not following its command"}
