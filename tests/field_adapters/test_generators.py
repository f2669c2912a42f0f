from contextlib import closing
from pathlib import Path
from queue import Queue
from threading import Event, Thread

import numpy as np
import pandas as pd
import pytest
import yaml
from sunspec2.modbus.client import SunSpecModbusClientDeviceTCP

from wakegrid.controller import emulate, init, run
from wakegrid.field_adapters import modbus
from wakegrid.field_adapters.modbus.settings import read_map

FEEDER = {
    "network": "case33bw",
    "generators": [{"bus": bus, "p_mw": 0.3, "sn_mva": 0.5} for bus in (13, 17, 32)],
}
SCALED = {
    "signals": {"power_w": {"address": 0, "type": "int16", "scale_factor": 1}},
    "commands": {"yaw_offset_cmd_deg": {"address": 100, "scale_factor": 2}},
}


@pytest.fixture
def served(tmp_path, stack, free_ports):
    """Emulates a site's DGs in lockstep; returns its file, their port and the simulated plant."""

    def start(kind, count, learner, task=None, **simulated):
        path, (port,) = init("microgrid", tmp_path / "site"), free_ports()
        devices = [
            {"name": f"DG{unit:02}", "host": "127.0.0.1", "port": port, "unit": unit, "map": kind}
            for unit in range(1, count + 1)
        ]
        data = {
            "task": yaml.safe_load(path.read_text())["task"] | (task or {}),
            "plant": {"kind": "modbus", "clock": "lockstep", "timeout_s": 5, "devices": devices},
            "emulator": {"kind": "microgrid"} | simulated,
            "learner": {"kind": learner},
            "period_s": 1,
        }
        path.write_text(yaml.safe_dump(data))
        stop, ready = Event(), Queue()
        keys = {"stop": stop, "ready": ready.put}
        thread = Thread(target=emulate, args=(path,), kwargs=keys, daemon=True)
        thread.start()
        stack.callback(thread.join, 30)
        stack.callback(stop.set)
        ready.get(timeout=120)
        return path, port, data["emulator"]

    return start


def test_pysunspec2_scans_reads_and_commands_an_emulated_dg(served, stack, tmp_path):
    (tmp_path / "sun.csv").write_text("time_s,factor\n0,1\n1,1\n2,0.001\n3,0.001\n")
    task = FEEDER | {"generators": FEEDER["generators"][1:2]}
    _, port, _ = served("sunspec", 1, "hold", task, generation={"profile": "../sun.csv"})
    device = stack.enter_context(closing(SunSpecModbusClientDeviceTCP(1, "127.0.0.1", port)))
    device.scan()
    assert [model.model_id for model in device.model_list] == [1, 701, 704]
    common, meter, controls = device.model_list
    assert (common.Mn.value, meter.W.cvalue, meter.Var.cvalue) == ("Wakegrid", 300_000, 0)
    names = ("VarSetRvrt", "VarSetEnaRvrt", "VarSetRvrtTms", "VarSetEna", "VarSetMod")
    enables = read_map(Path(modbus.__file__).parent / "maps/sunspec.yaml").enables
    assert [(each.address, each.type == "uint32") for each in enables] == [
        (controls.model_addr + point.offset, point.len == 2)
        for point in map(controls.points.get, names)
    ]
    assert {"name": "VARS", "value": 4}.items() <= controls.VarSetMod.pdef["symbols"][4].items()
    before_v, before_factor = meter.LLV.cvalue, meter.W_SF.value
    assert 0.9 < before_v / 12_660 < 1

    def send(var, enabled):
        controls.VarSet.cvalue = var
        controls.write()
        controls.VarSetEna.value, controls.VarSetMod.value = enabled, 4
        controls.write()
        meter.read()

    send(200_000, 1)
    assert meter.Var.cvalue == 200_000 and meter.LLV.cvalue > before_v + 100
    send(-84, 1)
    assert (meter.W.cvalue, meter.Var.cvalue) == (300, -84) and meter.W_SF.value < before_factor
    send(200_000, 0)
    assert meter.Var.cvalue == 0


def test_a_command_is_rounded_at_the_scale_factor_of_the_moment(peer, plant):
    device = peer()
    held, adapter = device.registers[1], plant(device.port, SCALED)
    for factor, stored in [(-1, 843), (-2, 8430), (0, 84), (1, 8)]:
        held[2] = factor & 0xFFFF
        adapter.read()
        assert adapter.write(np.array([84.3])).all() and held[100] == stored
    held[2] = 0x8000  # not implemented
    adapter.read()
    assert not adapter.write(np.array([50.0])).any() and held[100] == 8


def test_a_reading_comes_with_its_own_scale_factor(peer, plant):
    device = peer()

    def rescale(unit, request, reply):  # after every request, as 4,000 W all along
        factor = len(device.requests) % 3
        device.registers[unit].update({0: 4000 // 10**factor, 1: factor})
        return reply

    device.script, device.registers[1][0] = rescale, 4000
    adapter = plant(device.port, SCALED)
    assert [adapter.read()[1][0, 0] for _ in range(6)] == [4000] * 6


@pytest.mark.parametrize(
    ("kind", "count", "learner", "task", "command", "tolerance"),
    [
        ("sunspec", 3, "volt_var", FEEDER, "reactive_power_cmd_var", 500),
        ("island_dg", 12, "integrator", None, "voltage_cmd_pu", 1e-9),
    ],
)
def test_a_closed_loop_over_modbus_follows_the_simulation(
    served, tmp_path, kind, count, learner, task, command, tolerance
):
    path, _, plant = served(kind, count, learner, task, loads={"spread": 0.2, "walk": 0.02})
    wired, simulated = (
        pd.read_parquet(run(path, steps=12, out=tmp_path / name, **keys).folder / "steps")
        for name, keys in {"a": {"write": True}, "b": {"overrides": {"plant": plant}}}.items()
    )
    wired, simulated = wired[: 8 * count], simulated[: 8 * count]  # the rest return to neutral
    np.testing.assert_allclose(wired.voltage_pu, simulated.voltage_pu, atol=1e-4)
    np.testing.assert_allclose(wired[command], simulated[command], atol=tolerance)
    error = (wired.voltage_pu - 1).abs()
    assert error[-count:].mean() < error[:count].mean()
