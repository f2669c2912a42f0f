"""The registers by which an emulator says that it is one, and how its clock runs.

A clock other than `real` outruns a real yaw drive, so the adapter asks every device for these
before it commands it.
"""

import struct

from wakegrid.field_adapters.modbus.wire_map import Span

SPAN = Span("input", 65000, 8)
FAULT_REGISTER = 65010  # holding: write a fault's number to switch it on, and 0 to switch it off
SKIP_REGISTER = 65011  # holding: in lockstep, write it for a device that gets no command this step
_MARK = b"WAKEGRID"
_CONTENT, _REGISTERS = struct.Struct(">8sfI"), struct.Struct(">8H")


def encode(speed: float, tick: int) -> list[int]:
    return list(_REGISTERS.unpack(_CONTENT.pack(_MARK, speed, tick % 2**32)))


def is_mark(registers: list[int]) -> bool:
    return _REGISTERS.pack(*registers).startswith(_MARK)


def tick_of(registers: list[int], speed: float) -> int | None:
    """The emulator's step, or None if this is not an emulator at that speed (0 for lockstep)."""
    if registers[:6] != encode(speed, 0)[:6]:
        return None
    return _CONTENT.unpack(_REGISTERS.pack(*registers))[2]
