"""Plants that are real devices."""

from pathlib import Path

from wakegrid.controller.api.hookspecs import Register, hookimpl

_HERE = Path(__file__).parent


@hookimpl
def register_plants(register: Register) -> None:
    register("modbus", "wakegrid.field_adapters.modbus.plant:ModbusPlant")


@hookimpl
def register_maps(register: Register) -> None:
    for file in (_HERE / "modbus" / "maps").glob("*.yaml"):
        register(file.stem, file)


@hookimpl
def register_starters(register: Register) -> None:
    register("modbus", _HERE / "modbus" / "starter")
