"""Keeps two controllers on one machine from writing to the same device."""

import hashlib
import os
import socket
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import filelock

from wakegrid.controller import InputError
from wakegrid.field_adapters.modbus.settings import DeviceOptions


def claim(devices: Iterable[DeviceOptions]) -> ExitStack:
    """Held until the stack is closed or the process ends, however it ends."""
    with ExitStack() as held:
        seen: set[str] = set()
        for device in devices:
            # A serial line has one master; behind a TCP port each unit is a device of its own.
            if device.serial:
                places = [os.path.realpath(device.serial)]
            else:
                places = [f"{ip}:{device.tcp_port}/{device.unit}" for ip in _addresses(device.host)]
            for place in set(places) - seen:
                seen.add(place)
                try:
                    _hold(f"wakegrid-{hashlib.sha256(place.encode()).hexdigest()[:32]}", held)
                except OSError:
                    raise InputError(
                        f"{device.name} at {device.label}: another controller on this machine is "
                        "writing to it; stop that one first"
                    ) from None
        return held.pop_all()


@cache
def _addresses(host: str) -> set[object]:
    """So that a name and its address are the same device."""
    with suppress(OSError, UnicodeError):
        return {found[4][0] for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    return {host.lower()}


def _hold(name: str, held: ExitStack) -> None:
    if sys.platform == "linux":  # an abstract socket is seen by every user, and by services
        held.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0{name}")
    else:
        held.enter_context(filelock.FileLock(Path(tempfile.gettempdir(), name), blocking=False))


def allow_sockets(count: int) -> None:
    """Raise the limit on open files, which is often 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= hard < count + 256:
            raise InputError(f"this site needs {count + 256} open files, and the limit is {hard}")
        if 0 <= soft < count + 256:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count + 256, hard))


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
