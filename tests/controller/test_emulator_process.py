"""The emulator as a child process, as `demo` starts it."""

import socket
import subprocess
import threading

import pytest

from wakegrid.controller.commands import starters
from wakegrid.controller.commands.emulate import emulator_process
from wakegrid.controller.errors import RunError
from wakegrid.field_adapters.modbus.claims import free_ports


@pytest.fixture
def children(monkeypatch):
    started, popen = [], subprocess.Popen

    def noting(*arguments, **keywords):
        started.append(popen(*arguments, **keywords))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noting)
    return started


def test_demo_modbus_cleans_up(command, children, monkeypatch):
    ports = free_ports(3)
    monkeypatch.setattr("wakegrid.field_adapters.modbus.plant.free_ports", lambda _: ports)
    code, output = command("demo", "modbus", "--steps", 20)
    assert code == 0 and "accepted neutral" in output and "emulator's account" in output
    assert children and all(child.poll() == 0 for child in children)
    assert "modbus" not in [thread.name for thread in threading.enumerate()]
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_plugin_may_print_and_the_emulator_s_death_is_reported(children, tmp_path):
    path = starters.init("modbus", tmp_path)
    (tmp_path / "chatty.py").write_text("print('hello', flush=True)")
    ports = enumerate(free_ports(3))
    overrides = {f"plant.devices.{index}.port": port for index, port in ports}
    overrides["plugins"] = [tmp_path / "chatty.py"]
    with (
        pytest.raises(RunError, match="emulator died"),
        emulator_process(path, overrides=overrides),
    ):
        children[-1].kill()
