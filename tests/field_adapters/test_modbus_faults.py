"""The adapter against scripted peers that misbehave."""

import time
from itertools import pairwise

import numpy as np
import pytest

from wakegrid.controller.errors import InputError
from wakegrid.field_adapters.modbus import emulator_clock

BEAT = {"heartbeat": {"address": 101}}


def send(plant, *values):
    return plant.write(np.array(values, float)).tolist()


def cycle(plant, value=5):
    values = plant.read()[1][0]
    return np.nan_to_num(values, nan=-1).tolist(), send(plant, *[value] * len(values))


def paced(plant, count):
    found = []
    for _ in range(count):
        end = time.monotonic() + plant.wall_period_s
        found.append(cycle(plant))
        time.sleep(max(end - time.monotonic(), 0))
    return found


@pytest.mark.parametrize("stored", [True, False])
def test_an_unanswered_write_is_sent_once_and_read_back(peer, plant, stored):
    server = peer()

    def script(unit, request, reply):
        if not stored:
            server.registers[1][100] = 0
        return None if request.words else reply

    server.script = script
    assert cycle(plant(server.port, timeout_s=0.2)) == ([7], [stored])
    assert [(each.function, each.address) for each in server.requests] == [
        (3, 0),
        (16, 100),
        (3, 100),
    ]


@pytest.mark.parametrize(
    ("reply", "cause"), [("03020007", "gave 1"), ("8302", "illegal address"), ("8306", "busy")]
)
def test_a_short_read_or_an_exception_is_missing(peer, plant, reply, cause):
    server = peer()
    server.script = lambda *_: bytes.fromhex(reply)
    device = plant(server.port, {"signals": {"x": {"address": 0, "type": "int32"}}})
    assert cycle(device) == ([-1], [False])
    assert cause in device.faults[0]


@pytest.mark.parametrize(
    ("function", "echo"), [(6, "0600640006"), (16, "1000650001"), (16, "1000640002"), (16, "9004")]
)
def test_a_wrong_echo_is_a_failure(peer, plant, function, echo):
    server = peer()
    server.script = lambda _, request, reply: bytes.fromhex(echo) if request.words else reply
    assert cycle(plant(server.port, {"write_function": function})) == ([7], [False])
    assert [each.function for each in server.writes] == [function]


def test_a_negative_command_goes_out_as_twos_complement(peer, plant):
    server = peer()
    assert cycle(plant(server.port), -5) == ([7], [True])
    assert server.registers[1][100] == 65531


def test_a_peer_that_hangs_up_is_not_hammered(peer, plant):
    server, began = peer(), time.monotonic()
    server.hang_up = True
    device = plant(server.port, period_s=0.02, timeout_s=0.05)
    assert paced(device, 25) == [([-1], [False])] * 25
    assert 1 <= len(server.connections) <= 2 + time.monotonic() - began


def test_an_old_command_is_dropped(peer, plant):
    server = peer()
    device = plant(server.port, period_s=0.1)
    device.read()
    time.sleep(0.1)
    assert send(device, 5) == [False]
    time.sleep(0.05)
    assert server.writes == []


@pytest.mark.parametrize("transport", ["tcp", "rtu_over_tcp"])
def test_a_late_reply_answers_nothing_else(peer, plant, until, transport):
    server = peer(rtu=transport != "tcp")
    server.script = lambda _, __, reply: time.sleep(0.3 * (len(server.requests) == 2)) or reply
    device = plant([{"port": server.port, "transport": transport}], timeout_s=0.2)
    device.connect()
    assert cycle(device)[0] == [-1]
    server.registers[1][0] = 8
    until(lambda: cycle(device)[0] != [-1])
    for value in (9, 10):
        server.registers[1][0] = value
        assert cycle(device) == ([value], [True])


def test_a_device_that_starts_late_or_reboots_is_set_again(peer, plant, free_ports, until):
    (port,) = free_ports()
    device = plant(port, {"enable": {"address": 101}}, period_s=1, timeout_s=0.2)
    assert cycle(device) == ([-1], [False])
    server = peer(port=port)
    for _ in range(2):
        until(lambda: cycle(device) == ([7], [True]))
        assert server.registers[1] == {0: 7, 100: 5, 101: 1}
        server.drop()
        server.registers.clear()


@pytest.mark.parametrize(
    ("kind", "words"),
    [("int16", [0x8000]), ("uint16", [0xFFFF]), ("int32", [0x8000, 0]), ("float32", [0x7FC0, 0])],
)
def test_a_sentinel_is_missing(peer, plant, kind, words):
    server = peer()
    server.registers[1].update(enumerate(words))
    assert cycle(plant(server.port, {"signals": {"x": {"address": 0, "type": kind}}}))[0] == [-1]


def test_frozen_values_are_missing_but_a_resting_heading_is_not(peer, plant):
    server = peer()
    server.registers[1].update(enumerate(emulator_clock.encode(100, 0), 65000))
    signals = {"power_w": {"address": 0}, "heading_deg": {"address": 1}}
    device = plant(server.port, {"signals": signals, "frozen_after_s": 1}, period_s=20, clock=100)
    device.read()
    time.sleep(0.65)
    assert np.isnan(device.read()[1]).all()
    server.registers[1][0] = 8
    assert device.read()[1].tolist() == [[8], [0]]


@pytest.mark.parametrize(("max_gap", "reads"), [(0, [(0, 1), (3, 1)]), (2, [(0, 4)])])
def test_holes_and_pauses(peer, plant, max_gap, reads):
    server, signals = peer(), {"a": {"address": 0}, "b": {"address": 3}}
    cycle(plant(server.port, {"signals": signals, "max_gap": max_gap, "pause_s": 0.05}))
    assert [(each.address, each.count) for each in server.requests] == [*reads, (100, 1)]
    assert all(b.at - a.at >= 0.045 for a, b in pairwise(server.requests))


def test_a_lapsing_set_point_is_refreshed_only_while_the_loop_runs(peer, plant):
    server = peer()
    cycle(plant(server.port, {"revert_after_s": 0.1}, period_s=0.4))
    time.sleep(0.7)
    count = len(server.writes)
    time.sleep(0.2)
    assert [each.words for each in server.writes] == [[5]] * count
    assert count > 1


def test_flash_is_written_only_when_it_differs(peer, plant):
    server = peer()
    device = plant(server.port, {"flash": True})
    for value in (5, 5, 0, 0):
        assert cycle(device, value)[1] == [True]
    server.registers[1][100] = 3
    device.read()
    assert device.release(np.zeros(1)).all()
    assert [each.words for each in server.writes] == [[5], [0], [0]]


@pytest.mark.parametrize("fault", ["dead", "dead_to_writes", "slow"])
@pytest.mark.parametrize("transport", ["tcp", "rtu_over_tcp"])
def test_bad_units_cost_the_others_on_a_gateway_nothing(peer, plant, fault, transport):
    server = peer(rtu=transport != "tcp")
    devices = [{"port": server.port, "unit": u, "transport": transport} for u in range(1, 9)]
    fleet = plant(devices, {"heartbeat": {"address": 200}}, period_s=0.8)

    def script(unit, request, reply):
        if unit > 6 or (fault == "dead_to_writes" and not request.words):
            return reply
        return time.sleep(0.14) or reply if fault == "slow" else None

    server.script = lambda unit, _, reply: time.sleep(0.003 * (unit > 6)) or reply
    fleet.connect()  # the healthy units are now last in the queue
    server.script = script
    for values, arrived in paced(fleet, 3 if transport == "tcp" else 1):
        assert (values[6:], arrived[6:]) == ([7, 7], [True, True])
    assert set(fleet.faults) <= set(range(6))
    assert bool(fleet.faults) == (fault != "dead_to_writes")


def test_a_chronically_slow_device_sits_out_and_says_why(peer, plant):
    slow, quick = peer(), peer()
    signals = {"a": {"address": 0}, "b": {"address": 3}}
    fleet = plant([{"port": slow.port}, {"port": quick.port}], {"signals": signals}, period_s=0.3)
    fleet.connect()
    slow.script = lambda _, __, reply: time.sleep(0.17) or reply
    assert [(values, arrived[1]) for values, arrived in paced(fleet, 4)] == [([-1, 7], True)] * 4
    assert fleet.faults == {0: "it replies too slowly for the period"}


@pytest.mark.parametrize("clock", ["lockstep", 10])
@pytest.mark.parametrize("was_an_emulator", [False, True])
def test_another_clock_never_commands_a_real_device(peer, plant, clock, was_an_emulator):
    server = peer()
    device = plant(server.port, BEAT, clock=clock)
    if was_an_emulator:
        mark = emulator_clock.encode(0 if clock == "lockstep" else clock, 0)
        server.registers[1].update(enumerate(mark, 65000))
        assert device.read()[1].item() == 7
        server.registers.clear()
        server.drop()
        time.sleep(0.1)
    assert send(device, 5) == [False]
    with pytest.raises(InputError, match="not a Wakegrid emulator"):
        device.read()
    assert not device.release(np.zeros(1)).any()
    assert server.writes == []


def test_nothing_is_written_without_write_or_by_check(peer, site, command, tmp_path):
    server = peer()
    devices = [
        {"name": f"T0{u}", "host": "127.0.0.1", "port": server.port, "unit": u, "map": "turbine"}
        for u in (1, 2, 3)
    ]
    for unit in (1, 2, 3):
        server.registers[unit].update({3: 800, 4: 0x4387, 6: 1, 7: 0x8000})
    path = site(plant={"kind": "modbus", "devices": devices}, period_s=0.2)
    assert "458,752" in command("check", path)[1]
    assert command("run", path, "--steps", 3, "--out", tmp_path / "run")[0] == 0
    assert {each.function for each in server.requests} in ({4}, {3, 4})  # reads


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_writer_is_refused(peer, plant, host):
    port = peer().port
    plant(port)
    with pytest.raises(InputError, match="another controller"):
        plant([{"port": port, "host": host}])
    assert cycle(plant([{"port": port, "host": host}], write=False)) == ([7], [False])
    assert cycle(plant([{"port": port, "host": host, "unit": 2}])) == ([7], [True])


@pytest.mark.parametrize(("power", "frozen"), [(0, False), (7, True)])
def test_an_idle_device_may_stand_still(peer, plant, power, frozen):
    server = peer()
    server.registers[1].update(enumerate(emulator_clock.encode(1000, 0), 65000))
    server.registers[1][0] = power
    signals = {"active_power_w": {"address": 0}, "voltage": {"address": 1}}
    device = plant(server.port, {"signals": signals, "frozen_after_s": 1}, period_s=100, clock=1000)
    device.connect()
    time.sleep(0.35)
    assert np.isnan(device.read()[1]).all() == frozen


@pytest.mark.parametrize("transport", ["tcp", "rtu_over_tcp"])
@pytest.mark.parametrize("units", [1, 2])
def test_a_device_that_ignores_the_start_of_a_connection_is_reached(peer, plant, transport, units):
    server, born = peer(rtu=transport != "tcp"), {}

    def script(unit, request, reply):
        age_s = request.at - born.setdefault(len(server.connections), request.at)
        return reply if age_s > 0.5 else None

    server.script = script
    devices = [{"port": server.port, "transport": transport, "unit": u + 1} for u in range(units)]
    device = plant(devices, timeout_s=0.1)
    for connections in (1, 2):
        assert cycle(device) == ([7] * units, [True] * units)
        assert len(server.connections) == connections
        server.drop()
        time.sleep(0.05)


def test_rtu_frames_are_three_and_a_half_characters_apart(peer, plant):
    server = peer(rtu=True)
    device = plant([{"port": server.port, "transport": "rtu_over_tcp", "baudrate": 9600}])
    for _ in range(10):
        cycle(device)
    assert min(b.at - a.at for a, b in pairwise(server.requests)) >= 0.004


def test_an_enable_is_written_when_it_differs_and_a_strobe_each_time(peer, plant):
    server = peer()
    enable = [{"address": 110}, {"address": 120, "strobe": True}]
    device = plant(server.port, {"enable": enable})
    for _ in range(3):
        assert cycle(device)[1] == [True]
        server.registers[1][120] = 0
    assert [each.address for each in server.writes] == [100, 110, 120, 100, 120, 100, 120]


@pytest.mark.parametrize(("echoes", "held"), [(True, 0), (False, np.nan)])
def test_a_register_that_always_reads_zero_passes_for_a_lost_command_only_once(
    peer, plant, echoes, held
):
    server = peer()
    server.script = lambda _, __, reply: (echoes or server.registers[1].pop(100, 0), reply)[1]
    device = plant(server.port)
    for expected in (0, held):
        cycle(device)
        server.registers[1][100] = 0
        device.read()
        np.testing.assert_equal(device.held(np.ones(1, bool)), [expected])
