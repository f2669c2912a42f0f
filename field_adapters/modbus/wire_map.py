"""A register map made ready for use: its codecs, and the requests that cover it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from wakegrid.controller.numerics import wrapped
from wakegrid.field_adapters.modbus.codec import Codec, exponent_of
from wakegrid.field_adapters.modbus.register_map import Constant, Point, RegisterMap, Table

HEADING_COMMAND, OFFSET_COMMAND = "heading_cmd_deg", "yaw_offset_cmd_deg"
Registers = dict[tuple[Table, int], int]
Write = tuple[int, list[int]]
"""A wire address, and the registers from there."""


@dataclass(frozen=True)
class Span:
    table: Table
    address: int
    count: int

    def places(self) -> list[tuple[Table, int]]:
        return [(self.table, self.address + i) for i in range(self.count)]

    def holding(self, words: list[int]) -> Registers:
        return dict(zip(self.places(), words, strict=True))


def span_of(write: Write) -> Span:
    return Span("holding", write[0], len(write[1]))


class ReadMap:
    """The signals alone, as for a meter."""

    def __init__(
        self,
        register_map: RegisterMap,
        blocks: dict[Span, int] | None = None,
        remark: str = "",
        also: Iterable[Span] = (),
    ) -> None:
        """`blocks` are read whole, and each must begin with its number. `remark` names them."""
        self.map, self.blocks, self.remark = register_map, blocks or {}, remark
        self.signals = {
            name: Codec(point, register_map) for name, point in register_map.signals.items()
        }
        self.names = list(self.signals)
        if {"heading_deg", "wind_direction_deg"} <= set(
            self.names
        ) and "yaw_offset_deg" not in self.names:
            self.names.append("yaw_offset_deg")
        spans = [*self.blocks, *map(_with_scale_factor, self.signals.values()), *also]
        self.reads = batches(spans, register_map.max_gap, register_map.max_registers)

    def decode(self, registers: Registers) -> dict[str, float]:
        values = {name: decode(codec, registers) for name, codec in self.signals.items()}
        if len(self.names) > len(values):
            values["yaw_offset_deg"] = offset_of(
                values["wind_direction_deg"], values["heading_deg"]
            )
        return values


class WireMap(ReadMap):
    may_withhold_vars = False  # it says that it does not curtail for reactive power

    def __init__(
        self, register_map: RegisterMap, blocks: dict[Span, int] | None = None, remark: str = ""
    ) -> None:
        name, point = register_map.command
        self.command = Codec(point, register_map)
        self.by_heading = name == HEADING_COMMAND
        self.command_name = OFFSET_COMMAND if self.by_heading else name
        self.command_span = Span("holding", self.command.address, self.command.words)
        self.enables = [_written(each, register_map) for each in register_map.enables]
        pairs = list(zip(self.enables, register_map.enables, strict=True))
        self.strobes = [write for write, each in pairs if each.strobe]
        self.settings = [write for write, each in pairs if each.setting and not each.strobe]
        self.gates = [write for write, each in pairs if not (each.setting or each.strobe)]
        self.latches = [write for write, each in pairs if each.latches]
        beat = register_map.heartbeat
        self.heartbeat = register_map.wire(beat.address) if beat else None
        self.has_watchdog = bool(beat or register_map.revert_after_s)
        spans = []
        if self.command.scale_factor is not None:
            spans.append(Span("holding", self.command.scale_factor, 1))
        if register_map.flash:  # read back each time, to see that a reboot has lost it
            spans.append(self.command_span)
        super().__init__(register_map, blocks, remark, spans)
        limits = register_map.max_gap, register_map.max_registers
        self.polls_command = self._covers(self.command_span)
        kept = map(span_of, (*self.settings, *self.gates))
        self.enable_reads = batches((span for span in kept if not self._covers(span)), *limits)

    def _covers(self, span: Span) -> bool:
        return any(
            each.table == span.table
            and each.address <= span.address <= each.address + each.count - span.count
            for each in self.reads
        )


def _written(constant: Constant, register_map: RegisterMap) -> Write:
    codec = Codec(Point(address=constant.address, type=constant.type), register_map)
    return codec.address, codec.encode(constant.value)


def decode(codec: Codec, registers: Registers) -> float:
    words = [registers[codec.table, codec.address + word] for word in range(codec.words)]
    return codec.decode(words, exponent(codec, registers))


def exponent(codec: Codec, registers: Registers) -> float:
    if codec.scale_factor is None:
        return 0
    register = registers.get((codec.table, codec.scale_factor))
    return math.nan if register is None else exponent_of(register)


def offset_of(direction_deg: float, heading_deg: float) -> float:
    return float(wrapped(direction_deg - heading_deg))


def _with_scale_factor(codec: Codec) -> Span:
    """A value with its scale factor, which can change between two requests."""
    ends = [codec.address, codec.address + codec.words - 1]
    ends += [] if codec.scale_factor is None else [codec.scale_factor]
    return Span(codec.table, min(ends), max(ends) - min(ends) + 1)


def batches(spans: Iterable[Span], max_gap: int, max_registers: int) -> list[Span]:
    """Few requests, each of which holds whole spans."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda each: (each.table, each.address)):
        if merged and (last := merged[-1]).table == span.table:
            count = max(last.count, span.address + span.count - last.address)
            if span.address <= last.address + last.count + max_gap and count <= max_registers:
                merged[-1] = Span(last.table, last.address, count)
                continue
        merged.append(span)
    return merged


def joined(writes: Iterable[Write], max_registers: int) -> list[Write]:
    """The writes in the same order, with each that follows on from the last in one request."""
    merged: list[Write] = []
    for address, words in writes:
        if (
            merged
            and address == merged[-1][0] + len(merged[-1][1])
            and len(merged[-1][1] + words) <= max_registers
        ):
            merged[-1] = (merged[-1][0], merged[-1][1] + words)
        else:
            merged.append((address, words))
    return merged
