"""Sites whose turbines are emulated Modbus devices, on free loopback ports."""

import os
from pathlib import Path
from typing import Any

from benchmarks import cases
from wakegrid.controller.api.setup import numbered
from wakegrid.field_adapters.modbus.claims import free_ports

PROBES = str(Path(__file__).with_name("modbus_probes.py"))
COMMAND = "yaw_offset_cmd_deg"


def modbus_site(
    farm: Path, count: int, plant: dict[str, Any], emulator: dict[str, Any], **blocks: Any
) -> tuple[Path, list[int]]:
    """The site file, and its devices' ports. `plant` and `emulator` are added to those blocks."""
    ports = free_ports(count)
    devices = [
        {"name": name, "host": "127.0.0.1", "port": port, "map": "turbine"}
        for name, port in zip(numbered("T", count), ports, strict=True)
    ]
    if "kind" not in emulator:
        wind = {"speed_ms": cases.SPEED_MS, "direction_deg": cases.DIRECTION_DEG}
        emulator = {"kind": "floris", "wind": wind} | emulator
    plant = {"kind": "modbus", "devices": devices} | plant
    return cases.site(farm, plant=plant, emulator=emulator, **blocks), ports


def load() -> str:
    """The machine's load average over the last minute."""
    return f"{os.getloadavg()[0]:.1f}"
