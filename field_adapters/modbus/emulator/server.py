"""The pymodbus servers in front of the emulated devices."""

import asyncio
import ssl
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import NoSuchIdException
from pymodbus.server import ModbusBaseServer, ModbusSerialServer, ModbusTcpServer, ModbusTlsServer
from pymodbus.simulator import DataType, SimData, SimDevice

from wakegrid.controller import InputError
from wakegrid.field_adapters.modbus import emulator_clock
from wakegrid.field_adapters.modbus.emulator.settings import EmulatorOptions
from wakegrid.field_adapters.modbus.emulator.world import World
from wakegrid.field_adapters.modbus.link import framer_of
from wakegrid.field_adapters.modbus.register_map import Table
from wakegrid.field_adapters.modbus.settings import Endpoint


@dataclass(frozen=True)
class Servers:
    world: World
    options: EmulatorOptions
    speed: float
    slow_s: float  # how late a slow device replies
    _blocks: dict[object, Any] = field(default_factory=dict)

    async def listen(self, endpoint: Endpoint, units: dict[int, int]) -> ModbusBaseServer:
        """Serve the devices `units` (by unit id, their index) at `endpoint`."""
        devices = [self._device(unit, index, endpoint.silence_s) for unit, index in units.items()]
        common: dict[str, Any] = {"framer": framer_of(endpoint), "ignore_missing_devices": True}
        server: Any
        if endpoint.serial:
            port = self.options.serial_ports[endpoint.serial]
            line = endpoint.model_dump(include={"baudrate", "parity", "stopbits"})
            server = ModbusSerialServer(devices, port=port, **line, **common)
        else:
            common["address"] = (endpoint.host, endpoint.tcp_port)
            if endpoint.transport == "tls":
                server = ModbusTlsServer(devices, sslctx=self._tls(), **common)
            else:
                server = ModbusTcpServer(devices, **common)
        for unit, index in units.items():
            # pymodbus keeps 2 MB of lists for a device that reaches the emulator's registers. They
            # are filled anew for each read, so devices with one map can share them.
            runtime, wire_map = server.context.devices[unit], self.world.served[index].read_map
            runtime.block = self._blocks.setdefault(wire_map, runtime.block)
        try:
            await server.serve_forever(background=True)
        except RuntimeError:
            raise InputError(
                f"cannot listen on {endpoint.label}: it is in use, privileged or not local"
            ) from None
        return server

    def _tls(self) -> ssl.SSLContext:
        tls = self.options.tls
        assert tls
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.ca)
        context.load_cert_chain(tls.cert, tls.key, password="")
        context.verify_mode = ssl.CERT_REQUIRED if tls.ca else ssl.CERT_NONE
        return context

    def _device(self, unit: int, index: int, silence_s: float) -> SimDevice:
        registers = self.world.served[index].registers
        holding, inputs = list[SimData](), list[SimData]()
        for table, at in sorted(registers):
            (holding if table == "holding" else inputs).append(
                SimData(at, datatype=DataType.REGISTERS)
            )
        bits = [SimData(0, values=False, datatype=DataType.BITS)]
        return SimDevice(
            unit, (bits, list(bits), holding, inputs), action=partial(self._act, index, silence_s)
        )

    async def _act(
        self,
        index: int,
        silence_s: float,
        function: int,
        start: int,
        address: int,
        count: int,
        block: list[int],
        values: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        world, device = self.world, self.world.served[index]
        if function not in (3, 4, 6, 16):
            return ExcCodes.ILLEGAL_FUNCTION
        if function in (6, 16) and not values:  # pymodbus fetching its echo
            return None
        if delay_s := max(self.options.reply_delay_s, silence_s):
            await asyncio.sleep(delay_s)
        fault = None if address == emulator_clock.FAULT_REGISTER else device.active_fault
        if fault in ("dead", "reboot"):
            raise NoSuchIdException(fault)  # pymodbus then stays silent
        if fault == "busy":
            return ExcCodes.DEVICE_BUSY
        if fault == "slow":
            await asyncio.sleep(self.slow_s)
        if values:
            if not device.writable.issuperset(range(address, address + count)):
                return ExcCodes.ILLEGAL_ADDRESS
            if device.left_behind and address != emulator_clock.FAULT_REGISTER:
                return ExcCodes.DEVICE_BUSY  # this answers a step that has passed
            if not (fault == "slow" and not self.speed):  # in lockstep, its step has passed
                device.written(address, list(values), world.time_s)
            if not self.speed:
                world.advance_on_heartbeats()
            return None
        table: Table = "input" if function == 4 else "holding"
        if (table, address) == ("input", emulator_clock.SPAN.address):
            words = emulator_clock.encode(self.speed, world.tick)[:count]
        else:
            world.refresh(index)
            words = [device.registers[table, at] for at in range(address, address + count)]
        block[address - start : address - start + len(words)] = words
        return None
