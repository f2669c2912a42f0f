"""The adapter and the emulator against independent peers, and over every transport."""

import subprocess
from threading import Event

import numpy as np
import pytest
from pyModbusTCP.client import ModbusClient
from pyModbusTCP.server import ModbusServer

from wakegrid.controller.errors import InputError
from wakegrid.field_adapters.modbus.emulator.serving import _is_loopback

YAW = "yaw_offset_cmd_deg"
BEAT = {"heartbeat": {"address": 101}}
HEADING = {
    "signals": {"wind_direction_deg": {"address": 0}, "heading_deg": {"address": 1}},
    "commands": {"heading_cmd_deg": {"address": 100, "type": "uint16", "max": 359}},
}
ENCODINGS = {
    "int16": (-2, "fffe"),
    "uint16": (0x8102, "8102"),
    "int32": (-66052, "fffe fdfc"),
    "uint32": (0x81020304, "8102 0304"),
    "int64": (-0x010203040506, "ffff fefd fcfb fafa"),
    "uint64": (0x010203040506, "0000 0102 0304 0506"),
    "float32": (270.5, "4387 4000"),
    "float64": (-1.1, "bff1 9999 9999 999a"),
}


def send(plant, *values):
    return plant.write(np.array(values, float)).tolist()


@pytest.fixture(scope="module")
def third_party():
    server = ModbusServer("127.0.0.1", 0, no_block=True)
    server.start()
    yield server._service.server_address[1], server.data_bank
    server.stop()


@pytest.mark.parametrize("kind", ENCODINGS)
@pytest.mark.parametrize("word_order", ["high_first", "low_first"])
@pytest.mark.parametrize("byte_order", ["high_first", "low_first"])
def test_types_and_orders(plant, third_party, kind, word_order, byte_order):
    (port, bank), (value, text) = third_party, ENCODINGS[kind]
    words = [
        int.from_bytes(bytes.fromhex(each), "big" if byte_order == "high_first" else "little")
        for each in text.split()
    ]
    words = words if word_order == "high_first" else words[::-1]
    bank.set_input_registers(4, words)
    bank.set_holding_registers(100, [0] * 4)
    layout = {
        "signals": {"x": {"table": "input", "address": 30005, "type": kind}},
        "commands": {YAW: {"address": 40101, "type": kind}},
        "address_base": 40001,
        "input_address_base": 30001,
        "word_order": word_order,
        "byte_order": byte_order,
    }
    device = plant(port, layout)
    assert device.read()[1].item() == value
    assert send(device, value) == [True]
    assert bank.get_holding_registers(100, len(words)) == words


@pytest.mark.parametrize("function", [6, 16])
def test_scale_factors_and_enable(plant, third_party, function):
    port, bank = third_party
    bank.set_holding_registers(0, [1234, 2])
    bank.set_holding_registers(100, [0, 0, 0, 0xFFFF])
    layout = {
        "signals": {"x": {"address": 0, "scale_factor": 1}},
        "commands": {YAW: {"address": 100, "scale_factor": 103}},
        "enable": {"address": 102, "value": 5},
        "write_function": function,
    }
    device = plant(port, layout | BEAT)
    assert device.read()[1].item() == 123400
    assert send(device, 84.3) == [True]
    assert bank.get_holding_registers(100, 3) == [843, 1, 5]


def test_yaw_of_the_other_sign(plant, third_party):
    port, bank = third_party
    device = plant(port, {"commands": {YAW: {"address": 100, "scale": -0.1}}})
    device.read()
    send(device, 12.5)
    assert bank.get_holding_registers(100) == [65536 - 125]


@pytest.mark.parametrize(("heading", "stored"), [(345, 345), (359.7, 0), (np.nan, 77)])
def test_a_heading_goes_out_as_it_is_given(plant, third_party, heading, stored):
    port, bank = third_party
    bank.set_holding_registers(0, [5, 355])
    bank.set_holding_registers(100, [77])
    device = plant(port, HEADING)
    assert device.read()[1][2, 0] == 10
    assert send(device, heading) == [stored != 77]
    assert bank.get_holding_registers(100) == [stored]


def test_mbpoll_reads_and_commands_the_emulator(emulator, program, free_ports):
    mbpoll, (port,) = program("mbpoll"), free_ports()
    signals = {
        "power_w": {"table": "input", "address": 0, "type": "int32"},
        "wind_direction_deg": {"table": "input", "address": 2, "type": "float32"},
    }
    world = emulator(port, BEAT | {"signals": signals}, clock="lockstep")

    def call(table, address, *values):
        words = f"-0 -B -1 -p {port} -t {table} -r {address} 127.0.0.1".split()
        done = subprocess.run([mbpoll, *words, *values], capture_output=True, text=True)
        return done.stdout.split()[-1] if done.returncode == 0 else None

    assert (call("3:int", 0), call("3:float", 2), call("3", 50)) == ("1000", "270", None)
    assert call("4", 100, "12", "1")
    assert (call("3:int", 0), world.tick) == ("1012", 1)
    assert call("4", 100, "13")
    assert (call("4", 100), world.tick) == ("13", 1)


def round_trip(emulator, plant, devices, served=None, **keys):
    emulator(devices, BEAT, clock="lockstep", emulator=served, **keys)
    fleet, wanted = plant(devices, BEAT, clock="lockstep", **keys), range(len(devices))
    fleet.read()
    assert all(send(fleet, *wanted))
    assert fleet.read()[1][0].tolist() == [1000 + each for each in wanted]


def test_rtu_over_a_pty_pair(emulator, plant, cable):
    devices = [{"transport": "rtu", "serial": cable[0], "unit": unit} for unit in (1, 2)]
    round_trip(emulator, plant, devices, {"serial_ports": dict([cable])})


def test_dead_units_leave_a_serial_line_to_the_living(emulator, plant, cable):
    devices = [{"transport": "rtu", "serial": cable[0], "unit": unit} for unit in range(1, 5)]
    world = emulator(devices, emulator={"serial_ports": dict([cable])})
    fleet = plant(devices, period_s=2)
    fleet.connect()
    for device in world.devices[:3]:
        device.fault = "dead"
    fleet._devices[3].link.reply_s[4] = 0.05  # puts the living one last in the queue
    np.testing.assert_equal(fleet.read()[1][0], [np.nan, np.nan, np.nan, 1000])
    assert send(fleet, 1, 1, 1, 1) == [False, False, False, True]


def test_rtu_over_tcp(emulator, plant, free_ports):
    (port,) = free_ports()
    round_trip(
        emulator, plant, [{"transport": "rtu_over_tcp", "port": port, "unit": u} for u in (1, 2)]
    )


def test_more_devices_than_a_server_takes_connections(emulator, plant, free_ports):
    round_trip(emulator, plant, [{"port": port} for port in free_ports(110)], timeout_s=5)


def test_tls_trusts_only_the_given_certificate(emulator, plant, program, free_ports, tmp_path):
    for name in ("ours", "other"):
        words = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=device "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(
            [program("openssl"), *words.split()], cwd=tmp_path, check=True, capture_output=True
        )
    devices = [{"transport": "tls", "port": free_ports()[0]}]
    served = {"tls": {"cert": tmp_path / "ours.pem", "key": tmp_path / "ours.key"}}
    round_trip(emulator, plant, devices, served, tls={"ca": tmp_path / "ours.pem"})
    wary = plant(devices, write=False, tls={"ca": tmp_path / "other.pem"})
    assert np.isnan(wary.read()[1]).all()
    assert "not trusted" in wary.faults[0]


def test_the_emulator_listens_only_where_it_is_told(emulator, free_ports):
    psutil, (port,) = pytest.importorskip("psutil"), free_ports()
    emulator(port)
    bound = {
        each.laddr.ip for each in psutil.Process().net_connections() if each.laddr.port == port
    }
    assert bound == {"127.0.0.1"}
    assert [_is_loopback(host) for host in ("localhost", "::1", "0.0.0.0")] == [True, True, False]


def test_the_watchdog_reverts_though_the_device_is_read(emulator, plant, free_ports, until):
    (port,) = free_ports()
    world, device = emulator(port, BEAT, period_s=0.1), plant(port, BEAT)
    device.read()
    until(lambda: send(device, 9) and device.read()[1].item() == 1009)
    until(lambda: device.read()[1].item() == 1000)
    assert world.devices[0].reversions >= 1


def test_the_watchdog_reverts_in_lockstep_time(emulator, plant, free_ports):
    devices = [{"port": port} for port in free_ports(2)]
    faults = [{"kind": "busy", "devices": ["T1"], "from_s": 60}]
    world = emulator(devices, BEAT, clock="lockstep", emulator={"faults": faults})
    fleet, seen = plant(devices, BEAT, clock="lockstep"), []
    for _ in range(5):
        fleet.await_step(Event())
        fleet.read()
        send(fleet, 4, 9)
        seen.append(world.plant.yaw.tolist())
    assert seen == [[4, 9]] * 3 + [[4, 0]] * 2


def test_lockstep_does_not_wait_for_a_heading_that_cannot_be_sent(emulator, plant, free_ports):
    devices, faults = (
        [{"port": port} for port in free_ports(2)],
        [{"kind": "sleeping", "devices": ["T1"]}],
    )
    world = emulator(devices, HEADING | BEAT, clock="lockstep", emulator={"faults": faults})
    fleet = plant(devices, HEADING | BEAT, clock="lockstep")
    fleet.read()
    assert send(fleet, 266, np.nan) == [True, False]
    assert (world.tick, world.plant.yaw.tolist()) == (1, [4, 0])


@pytest.mark.parametrize(
    ("number", "power"), list(enumerate([1009, *[np.nan] * 4, 1000, np.nan, 1000]))
)
def test_faults_are_switched_on_by_register(emulator, plant, free_ports, stack, number, power):
    (port,) = free_ports()
    emulator(port, BEAT, clock="lockstep", timeout_s=0.2)
    device = plant(port, BEAT, clock="lockstep", timeout_s=0.2)
    device.read()
    client = ModbusClient("127.0.0.1", port)
    stack.callback(client.close)
    assert client.write_single_register(65010, number)
    send(device, 9)
    np.testing.assert_equal(device.read()[1].item(), power)


def test_an_emulator_with_another_clock_is_refused(emulator, plant, free_ports):
    (port,) = free_ports()
    emulator(port, BEAT)
    with pytest.raises(InputError, match="not a Wakegrid emulator"):
        plant(port, BEAT, clock="lockstep").read()
