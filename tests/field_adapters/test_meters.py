"""Voltage meters that are devices of their own."""

import json
import struct
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sunspec2
import yaml
from sunspec2.device import Model

from wakegrid.controller import InputError, Setup, check, init, run
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.site_file import load_site
from wakegrid.field_adapters.modbus.conformance import check_map, emulated

FIRST, SECOND = "meter_1_voltage_pu", "meter_2_voltage_pu"
VOLT_VAR = {"learner": {"kind": "volt_var"}}
DG_MAP = {
    "signals": {
        name: {"address": address}
        for address, name in enumerate(
            [
                "voltage_pu",
                "active_power_w",
                "reactive_power_var",
                "source_voltage_pu",
                "frequency_hz",
            ]
        )
    },
    "commands": {"voltage_cmd_pu": {"address": 100, "type": "uint16", "scale": 1e-4}},
    "heartbeat": {"address": 101},
}
METER_MAP = {"signals": {"voltage_pu": {"address": 0, "scale": 0.1, "per_unit": True}}}


@pytest.fixture
def island(tmp_path):
    """Writes a chain of four DGs at 480 V behind one gateway. Meters M0 and M5 are at its ends."""
    path = init("microgrid", tmp_path / "site")
    network = yaml.safe_load((path.parent / "network.yaml").read_text())
    network["generators"] = [network["generators"][0] | {"bus": bus} for bus in range(1, 5)]
    ohms = {"r_ohm": 0.2, "x_ohm": 0.1}
    network["lines"] = [{"from_bus": bus, "to_bus": bus + 1, **ohms} for bus in range(5)]
    network["loads"] = [{"bus": bus, "r_ohm": 6.0 + bus, "x_ohm": 2.0} for bus in (0, 5)]
    (path.parent / "network.yaml").write_text(yaml.safe_dump(network))

    def write(port, meters=None, dg_map="dg", maps=None, emulator=None, **plant):
        names = {f"DG0{n}": dg_map for n in range(1, 5)} | (meters or {"M0": "m", "M5": "m"})
        devices = [
            {"name": name, "host": "127.0.0.1", "port": port, "unit": unit, "map": kind}
            for unit, (name, kind) in enumerate(names.items(), 1)
        ]
        plant |= {"devices": devices, "maps": {"dg": DG_MAP, "m": METER_MAP} | (maps or {})}
        task = {"kind": "voltage_control", "network": "network.yaml"}
        data = {
            "task": task | {"meters": [{"bus": 0}, {"bus": 5}]},
            "plant": {"kind": "modbus"} | plant,
            "emulator": {"kind": "microgrid", "loads": {"spread": 0.2, "walk": 0.05}}
            | (emulator or {}),
            "learner": {"kind": "integrator"},
            "period_s": 1,
        }
        path.write_text(yaml.safe_dump(data))
        return path

    return write


@pytest.fixture
def opened(stack):
    def open_plant(path, overrides=None, write=False):
        parts = assemble(load_site(path, overrides), Setup(1, write=write))
        return stack.enter_context(closing(parts)).plant

    return open_plant


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)


def metered(plant):
    return plant.read()[1][plant.signals.index(FIRST), [0, 3]].tolist()


def published(model_id, **values):
    """A model's registers as pysunspec2 lays them out."""
    model = Model(model_id)
    for name, value in values.items():
        model.points[name].value = value
    image = model.get_mb()
    return [model_id, len(image) // 2 - 2, *struct.unpack(f">{len(image) // 2 - 2}H", image[4:])]


def serve(registers, *models):
    registers.update(enumerate([0x5375, 0x6E53, *chain(*models), 0xFFFF, 0], 40000))


@pytest.mark.parametrize(
    ("model_id", "points", "volts"),
    [
        (201, {"PhV": 2700, "V_SF": -1}, 270 * 3**0.5),
        (201, {"PhVphA": 470, "V_SF": 0}, 470),
        (202, {"PhV": 2350, "V_SF": -1}, 470),
        (203, {"PhV": 2700, "PPV": 4700, "PhVphAB": 4600, "V_SF": -1}, 470),
        (204, {"PhVphAB": 47, "V_SF": 1}, 470),
        (211, {"PhV": 270.0}, 270 * 3**0.5),
        (212, {"PhVphA": 235.0}, 470),
        (213, {"PPV": 470.0, "PPVphAB": 460.0, "Hz": 60.0}, 470),
        (214, {"PPVphAB": 470.0}, 470),
        (701, {"LLV": 4700, "V_SF": -1, "Hz": 6000, "Hz_SF": -2}, 470),
    ],
)
def test_each_published_meter_model_is_read(peer, island, opened, model_id, points, volts):
    gateway = peer()
    inverter = published(103, PPVphAB=500, V_SF=0)
    serve(gateway.registers[5], inverter, published(model_id, **points))
    serve(gateway.registers[6], inverter)
    plant = opened(island(gateway.port, {"M0": "sunspec", "M5": "sunspec"}))
    assert metered(plant) == pytest.approx([volts / 480, 500 / 480])


def test_meters_join_their_dgs_signals_and_a_dead_one_disturbs_nobody(mocks):
    site = mocks().add_inverters([{"style": "VarSet"}, {"style": "VarSet"}])  # at buses 13 and 17
    site.add_meter(5, 203, 12_300).add_meter(16, 213, 12_400).add_meter(30, "plain", 390)
    site.on_step = lambda step: setattr(site.meters[0], "dead", 2 <= step < 5)
    volts = {"plant.devices.4.nominal_voltage_v": 400}
    done = site.run(16, VOLT_VAR, gateway=True, overrides=volts)
    first = site.column(FIRST)
    assert first.DG01.isna()[3:6].all() and first.DG01[[0, 15]].tolist() == pytest.approx(
        [12_300 / 12_660] * 2
    )
    assert first.DG02.tolist() == pytest.approx([12_400 / 12_660] * 16)
    assert site.column(SECOND).DG01.tolist() == pytest.approx([0.975] * 16)
    events = site.events("device_fault", "device_back", "guard_tripped", "command_failed")
    assert [(each["event"], each["device"]) for each in events] == [
        ("device_fault", "M5"),
        ("device_back", "M5"),
    ]
    assert site.column("arrived").all(axis=None) and not site.objections(site.out)
    assert not any(each.writes for each in site.meters)
    assert done.summary["known_bus_numbers"] == [5, 13, 16, 17, 30]


def test_a_silent_meter_leaves_a_gateway_to_the_dgs(peer, island, opened):
    gateway = peer()
    gateway.registers[6][0] = 4800
    plant = opened(island(gateway.port, timeout_s=0.2), write=True)
    plant.connect()
    gateway.script = lambda unit, _, reply: None if unit == 5 else reply
    np.testing.assert_allclose(metered(plant), [np.nan, 1])
    assert plant.write(np.ones(4)).all() and not plant.faults
    assert {each.unit for each in gateway.writes} == {1, 2, 3, 4}


def test_check_shows_each_meter_and_names_what_is_wrong(peer, island):
    gateway = peer()
    gateway.registers[5][0] = 2771  # to neutral
    serve(gateway.registers[6], published(702))
    gateway.script = lambda unit, request, reply: bytes([0x83, 11]) if unit == 1 else reply
    results = check(island(gateway.port, {"M0": "m", "M5": "sunspec"}))
    problems = "\n".join(results.figures["problems"])
    assert (
        "M0: voltage_pu reads 0.5773; check its map, and that its nominal_voltage_v is 480"
        in problems
    )
    assert "M5: its SunSpec models are 702; a meter needs one of 201" in problems
    assert "DG01: reading 5 holding registers at 0: exception 11" in problems
    rows = next(each.rows for each in results.tables if each.title == "Meters")
    assert [[row[0], *row[-2:]] for row in rows] == [
        ["M0", f"{FIRST} of DG01", "0.57729 pu"],
        ["M5", f"{FIRST} of DG04", "missing"],
    ]
    assert not gateway.writes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"meters": {"M0": "m"}}, "the meter M5 at bus 5 has no device; list one of that name"),
        ({"meters": {"M0": "m", "M55": "m"}}, "M55 is not an agent or one of task.meters; .*M5"),
        ({"meters": {"M0": "m", "M5": "turbine"}}, "turbine lacks the signal voltage_pu"),
        ({"maps": {"dg": DG_MAP | {"commands": {}}}}, "dg lacks the command voltage_cmd_pu"),
    ],
)
def test_devices_that_do_not_fit_the_meters_are_refused(island, opened, free_ports, keys, message):
    with pytest.raises(InputError, match=message):
        opened(island(*free_ports(), **keys))


def test_a_dgs_own_map_may_hold_its_meter_and_a_device_comes_first(peer, island, opened):
    gateway = peer()
    signals = DG_MAP["signals"] | {FIRST: {"address": 5, "scale": 0.001}}
    gateway.registers[1][5], gateway.registers[4][5], gateway.registers[5][0] = 900, 950, 4800
    plant = opened(island(gateway.port, {"M0": "m"}, maps={"dg": DG_MAP | {"signals": signals}}))
    assert metered(plant) == pytest.approx([1, 0.95])


def test_a_process_reads_only_the_meters_that_its_learners_hear(peer, island, tmp_path):
    gateway = peer()
    for unit in range(1, 7):
        gateway.registers[unit].update({0: 1 if unit < 5 else 4800, 3: 1, 4: 60})
    path, learner = island(gateway.port), {"kind": "network_mql"}  # it looks one hop
    for agent, unit, buses in (("DG02", 5, [0, 1, 2, 3, 4]), ("DG03", 6, [1, 2, 3, 4, 5])):
        gateway.requests.clear()
        keys = {"agents": [agent], "overrides": {"learner": learner, "period_s": 0.25}}
        summary = run(path, steps=1, out=tmp_path / agent, **keys).summary
        assert {each.unit for each in gateway.requests} == {1, 2, 3, 4, unit}
        assert (summary["known_bus_numbers"], summary["all_in_band_pct"]) == (buses, 100)


def test_emulated_meters_follow_the_simulation_in_lockstep(island, free_ports, tmp_path):
    faults = [{"kind": "busy", "devices": ["M5"], "from_s": 3, "until_s": 5}]
    meters = {"M0": "sunspec", "M5": "m"}
    path = island(
        *free_ports(),
        meters,
        "island_dg",
        emulator={"faults": faults},
        clock="lockstep",
        timeout_s=5,
    )
    with emulated(path, {}):
        wired = run(path, steps=11, out=tmp_path / "wired", write=True)
    plant = {"kind": "microgrid", "loads": {"spread": 0.2, "walk": 0.05}}
    direct = run(path, steps=11, out=tmp_path / "direct", overrides={"plant": plant})
    found, wanted = (pd.read_parquet(each.folder / "steps") for each in (wired, direct))
    found, wanted = (each[each.step < 8].copy() for each in (found, wanted))  # then to neutral
    wanted.loc[wanted.step.isin([3, 4]) & (wanted.agent == "DG04"), FIRST] = np.nan
    np.testing.assert_allclose(found[FIRST], wanted[FIRST], atol=2e-4)
    assert found[FIRST].count() == 14 and found.arrived.all()


def test_a_map_can_be_checked_on_a_site_with_meters(island, free_ports):
    path = island(*free_ports())
    path.write_text(
        yaml.safe_dump(yaml.safe_load(path.read_text()) | {"plant": {"kind": "microgrid"}})
    )
    assert check_map("island_dg", path) is None


def test_a_priority_for_active_power_is_reported_and_never_changed(mocks):
    definition = json.loads(
        (Path(sunspec2.__file__).parent / "models/json/model_704.json").read_text()
    )
    points = definition["group"]["points"]
    offset = sum(
        each["size"] for each in points[: [each["name"] for each in points].index("VarSetPri")]
    )
    site = mocks().add_inverters([{"style": "VarSet"}] * 3)
    for device, priority in zip(site.devices, (1, 0, 0xFFFF), strict=True):
        device.registers[device.at[704] + offset] = priority
    notes = site.run(2, VOLT_VAR).results.notes
    assert any("not REACTIVE on 1 of the DGs, such as DG02" in each for each in notes)
    assert not site.objections(site.out)  # the mocks object to a write there
