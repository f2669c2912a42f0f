"""A device that is read: a meter, or the reading half of one that is commanded."""

import math
from abc import ABC, abstractmethod

from wakegrid.field_adapters.modbus import sunspec
from wakegrid.field_adapters.modbus.frozen_values import FrozenValues
from wakegrid.field_adapters.modbus.link import Fault, Illegal, Late
from wakegrid.field_adapters.modbus.settings import DeviceOptions
from wakegrid.field_adapters.modbus.unit import Unit
from wakegrid.field_adapters.modbus.wire_map import ReadMap, Registers, Span

IDLE_SHARE = 0.01  # of a DG's rating


class Polled[Map: ReadMap](ABC):
    def __init__(self, options: DeviceOptions, wire_map: Map, unit: Unit, period_s: float) -> None:
        self.name, self.wire_map, self.unit, self.link = options.name, wire_map, unit, unit.link
        self._options, self._template = options, wire_map.map
        self._walked: dict[Span, list[int]] = {}  # so that a slow bus can take several cycles
        self.frozen_values = FrozenValues(
            wire_map.map, period_s, IDLE_SHARE * (options.rating_va or 0)
        )
        self.unfit: str | None = None  # it answers, and its models do not fit

    @abstractmethod
    async def _find_points(self, read: sunspec.Read) -> Map: ...

    @property
    def _is_lost(self) -> bool:
        """Are its SunSpec models still to be found?"""
        return self._template.discover is not None and self.unit.identified is None

    async def poll(self, time_s: float, deadline: float = math.inf) -> dict[str, float]:
        async with self.link.turn(self.unit.number):
            await self._poll_in_turn(deadline)
        return self.frozen_values.blank_frozen(self.wire_map.decode(self.unit.known), time_s)

    async def _poll_in_turn(self, deadline: float) -> None:
        await self.unit.verify(deadline)
        await self._read_all(deadline)

    async def _read_all(self, deadline: float) -> None:
        if self._is_lost:
            await self._discover(deadline)
        wire_map, unit, found = self.wire_map, self.unit, Registers()
        try:
            for span in wire_map.reads:
                found |= span.holding(await unit.read(span, deadline))
            if any(
                found["holding", span.address] != each for span, each in wire_map.blocks.items()
            ):
                raise Illegal("its SunSpec models have moved")
        except Illegal:
            unit.identified = None
            raise
        unit.known, unit.identified = found, self.link.epoch

    async def _discover(self, deadline: float) -> None:
        async def read(span: Span) -> list[int]:
            if span not in self._walked:
                self._walked[span] = await self.unit.read(span, deadline)
            return self._walked[span]

        try:
            self.wire_map = await self._find_points(read)
        except Late:
            raise
        except Fault as fault:
            self._walked, self.unfit = {}, str(fault) if isinstance(fault, sunspec.Unfit) else None
            raise
        self._walked, self.unfit = {}, None


class Meter(Polled[ReadMap]):
    """It is never written to."""

    async def _find_points(self, read: sunspec.Read) -> ReadMap:
        return await sunspec.discover_meter(read, self._template, self._options)
