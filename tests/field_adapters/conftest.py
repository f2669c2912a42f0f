"""Modbus plants, and the loopback peers that they talk to."""

import asyncio
import shutil
import socket
import socketserver
import struct
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np
import pytest

from wakegrid.controller import Setup
from wakegrid.field_adapters.modbus.emulator.device import EmulatedDevice
from wakegrid.field_adapters.modbus.emulator.server import Servers
from wakegrid.field_adapters.modbus.emulator.serving import _serve
from wakegrid.field_adapters.modbus.emulator.settings import EmulatorOptions
from wakegrid.field_adapters.modbus.emulator.world import World
from wakegrid.field_adapters.modbus.plant import ModbusPlant
from wakegrid.field_adapters.modbus.roster import roster
from wakegrid.field_adapters.modbus.settings import ModbusOptions

MAP = {
    "signals": {"power_w": {"address": 0, "type": "int16"}},
    "commands": {"yaw_offset_cmd_deg": {"address": 100}},
}


@pytest.fixture
def stack():
    with ExitStack() as held:
        yield held


@pytest.fixture
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def free_ports():
    def find(count=1):
        with ExitStack() as held:
            bound = [
                held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
            ]
            return [each.getsockname()[1] for each in bound]

    return find


@pytest.fixture
def until():
    def wait(condition):
        end = time.monotonic() + 10
        while not condition():
            assert time.monotonic() < end, "it never happened"
            time.sleep(0.02)

    return wait


def configure(devices, layout=None, period_s=60, write=True, **keys):
    """`devices` is a port, or a list of device blocks. `layout` updates a one-signal map."""
    devices = [{"port": devices}] if isinstance(devices, int) else devices
    usual, zeros = {"map": "m", "steer_without_watchdog": True}, np.zeros(len(devices))
    blocks = [
        usual | {"name": f"T{i}", "host": None if "serial" in each else "127.0.0.1"} | each
        for i, each in enumerate(devices)
    ]
    task = SimpleNamespace(
        agents=[each["name"] for each in blocks],
        signals=[],
        command=SimpleNamespace(
            name="yaw_offset_cmd_deg", low=zeros - 1e19, high=zeros + 1e19, neutral=zeros
        ),
    )
    options = ModbusOptions.model_validate(
        {"devices": blocks, "maps": {"m": MAP | (layout or {})}} | keys
    )
    return options, Setup(period_s, task=task, write=write)


@pytest.fixture
def plant(stack):
    return lambda *args, **keys: stack.enter_context(
        closing(ModbusPlant(*configure(*args, **keys)))
    )


class Peer(socketserver.ThreadingTCPServer):
    """A scripted device. `script(unit, request, reply)` gives the reply to send, or None."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, port=0, rtu=False):
        super().__init__(("127.0.0.1", port), None)
        self.port, self.rtu = self.server_address[1], rtu
        self.registers = defaultdict(lambda: defaultdict(int, {0: 7}))  # by unit
        self.requests, self.connections = [], []
        self.script = lambda unit, request, reply: reply
        self.hang_up = False

    @property
    def writes(self):
        return [each for each in self.requests if each.function in (6, 16)]

    def drop(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, connection, _):
        self.connections.append(connection)
        with suppress(OSError):
            while not self.hang_up and (frame := connection.recv(300)):
                unit, pdu = (frame[0], frame[1:-2]) if self.rtu else (frame[6], frame[7:])
                if reply := self._answer(unit, pdu):
                    body = bytes([unit]) + reply
                    head = frame[:4] + struct.pack(">H", len(body))
                    connection.sendall(body + crc(body) if self.rtu else head + body)

    def _answer(self, unit, pdu):
        function, address, count = struct.unpack(">BHH", pdu[:5])
        held, words, reply = self.registers[unit], [], pdu[:5]
        if function in (3, 4):
            found = [held[address + i] for i in range(count)]
            reply = struct.pack(f">BB{count}H", function, 2 * count, *found)
        else:
            words = [count] if function == 6 else list(struct.unpack(f">{count}H", pdu[6:]))
            held.update(enumerate(words, address))
        request = SimpleNamespace(
            unit=unit,
            function=function,
            address=address,
            count=count,
            words=words,
            at=time.monotonic(),
        )
        self.requests.append(request)
        return self.script(unit, request, reply)


def crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return struct.pack("<H", value)


@pytest.fixture
def peer(stack):
    def start(**keys):
        server = stack.enter_context(Peer(**keys))
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    return start


class Turbines:
    """A plant that follows its commands at once."""

    signals = ("power_w", "yaw_offset_deg", "wind_direction_deg")

    def __init__(self, count):
        self.yaw = np.zeros(count)

    def read(self):
        return 0.0, np.array([1000 + self.yaw, self.yaw, 270 + 0 * self.yaw])

    def write(self, command):
        self.yaw = command


@pytest.fixture
def emulator(stack):
    """Serves `Turbines` from a thread. Takes the arguments of `plant`, and returns the world."""

    def start(*args, emulator=None, **keys):
        modbus, setup = configure(*args, **keys)
        options, listed = (
            EmulatorOptions.model_validate(emulator or {}),
            roster(modbus, setup).agents,
        )
        devices = [EmulatedDevice(layout, setup.period_s, 0.0) for _, layout in listed]
        world = World(Turbines(len(devices)), devices, options.faults, setup, setup.period_s)
        endpoints = defaultdict(dict)
        for index, (device, _) in enumerate(listed):
            endpoints[device.endpoint][device.unit] = index
        servers = Servers(world, options, modbus.speed, 2 * modbus.timeout_s)
        stop, ready = Event(), Event()
        serving = _serve(servers, endpoints, setup.period_s, stop, ready.set)
        thread = Thread(target=asyncio.run, args=(serving,), daemon=True)
        thread.start()
        stack.callback(thread.join, 10)
        stack.callback(stop.set)
        assert ready.wait(10)
        return world

    return start


@pytest.fixture
def cable(program, stack, tmp_path, until):
    ends = [tmp_path / "near", tmp_path / "far"]
    words = [program("socat"), *(f"pty,raw,echo=0,link={end}" for end in ends)]
    stack.callback(stack.enter_context(subprocess.Popen(words)).terminate)
    until(lambda: all(end.exists() for end in ends))
    return [str(end) for end in ends]
