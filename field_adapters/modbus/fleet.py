"""All the devices of a site, served together so that none holds up another."""

import asyncio
import math
import time
from collections.abc import Coroutine, Iterable
from typing import Any

import numpy as np

from wakegrid.controller.arrays import Bools, Floats, Floats2
from wakegrid.field_adapters.modbus.device import Device
from wakegrid.field_adapters.modbus.link import Fault, Late

READ_SHARE, WRITE_SHARE = 0.5, 0.9  # of the period, from the start of the cycle
MAX_BACK_OFF_S = 30.0
TOO_SLOW = "it replies too slowly for the period"


class Fleet:
    """A device that fails sits out, and is probed between cycles, less and less often."""

    def __init__(
        self, devices: list[Device], signals: list[str], period_s: float | None, log: Any
    ) -> None:
        """`period_s` is on the wall clock. With None there are no deadlines and nobody sits out."""
        self._devices, self._period_s, self._log = devices, period_s, log
        self._rows = {name: row for row, name in enumerate(signals)}
        self.faults: dict[int, str] = {}
        self._failures = [0] * len(devices)  # in a row
        self._out: dict[int, int] = {}  # by device: the cycle of its next probe
        self._busy: dict[int, asyncio.Task[None]] = {}
        self._cycle, self._time_s, self._began = 0, 0.0, 0.0
        self._refreshers: dict[int, asyncio.TimerHandle] = {}
        self._refreshing: dict[int, asyncio.Task[None]] = {}
        self.refusals: dict[int, str] = {}  # why the last command did not arrive
        self.late_commands = 0

    async def read(self, time_s: float, began: float, *, patient: bool = False) -> Floats2:
        self._cycle, self._time_s, self._began = self._cycle + 1, time_s, began
        values = np.full((len(self._rows), len(self._devices)), np.nan)
        deadline = math.inf if patient else self._deadline(READ_SHARE)

        async def poll(index: int) -> None:
            device = self._devices[index]
            try:
                found = await device.poll(time_s, deadline)
            except Late:
                if not device.link.shared:
                    raise Fault(TOO_SLOW) from None
                self._note(index, "its shared connection is too slow for the period")
                raise
            if time.monotonic() < deadline:
                for name, value in found.items():
                    values[self._rows[name], index] = value
                self._failures[index] = 0
                self._note(index, "its values are frozen" if device.frozen else None)
            else:
                raise Fault(TOO_SLOW)

        await self._each(self._ready(range(len(self._devices))), poll, deadline, "read")
        return values.copy()  # a straggler must not change what the loop has seen

    async def write(self, command: Floats, wanted: Bools) -> Bools:
        arrived, deadline = np.zeros(len(command), dtype=np.bool_), self._deadline(WRITE_SHARE)

        async def send(index: int) -> None:
            await self._end_refresh(index)
            try:
                await self._devices[index].command(command[index], deadline)
            except Late:
                self.late_commands += 1
                raise
            arrived[index] = True
            self.refusals.pop(index, None)
            self._refresh_later(index, command[index], self._began)

        await self._each(self._ready(np.flatnonzero(wanted).tolist()), send, deadline, "write")
        return arrived.copy()

    async def release(self, neutral: Floats, wanted: Bools, within_s: float) -> Bools:
        """Send neutral to every device, those that sit out too, once nothing else is in flight."""
        self._period_s = None
        arrived, deadline = np.zeros(len(neutral), dtype=np.bool_), time.monotonic() + within_s
        earlier, self._busy = self._busy, {}

        async def send(index: int) -> None:
            if index in earlier:
                await earlier[index]
            await self._end_refresh(index)
            device = self._devices[index]
            layout = device.layout
            if layout.by_heading or layout.map.flash or layout.command.scale_factor is not None:
                await device.poll(self._time_s, deadline)
            await device.command(neutral[index], deadline)
            arrived[index] = True

        healthy_first = sorted(np.flatnonzero(wanted).tolist(), key=self._out.__contains__)
        await self._each(healthy_first, send, deadline, "neutral")
        return arrived.copy()

    async def probe(self) -> None:
        """Start the probes that are due, as many on each link as fit in the cycle."""
        left_s: dict[object, float] = {}
        for index, due in sorted(self._out.items(), key=lambda item: item[1]):
            link = self._devices[index].link
            left = left_s.setdefault(link, self._deadline(1.0) - time.monotonic())
            if due <= self._cycle and index not in self._busy and left > 0:
                left_s[link] = left - 2 * link.timeout_s  # the wait, and a quiet bus after it
                deadline = self._deadline(1.0) if link.shared else math.inf
                self._start(index, self._probe(index, deadline), "read")

    async def _probe(self, index: int, deadline: float) -> None:
        await self._devices[index].poll(self._time_s, deadline)
        del self._out[index]

    def _refresh_later(self, index: int, value: float, commanded: float) -> None:
        """Repeat a command at half the device's timer, while the loop keeps its cadence."""
        device, period_s = self._devices[index], self._period_s
        if not period_s or not device.revert_after_s or device.revert_after_s / 2 >= period_s:
            return

        async def again() -> None:
            await device.command(value, commanded + 1.25 * period_s)
            self._refresh_later(index, value, commanded)

        def due() -> None:
            if time.monotonic() < commanded + 1.25 * period_s and self._ready([index]):
                self._refreshing[index] = self._start(index, again(), "write", busy=False)

        self._refreshers[index] = asyncio.get_running_loop().call_later(
            device.revert_after_s / 2, due
        )

    async def _end_refresh(self, index: int) -> None:
        """An old command must never follow a new one."""
        if index in self._refreshing:
            await self._refreshing.pop(index)
        if index in self._refreshers:
            self._refreshers.pop(index).cancel()

    def _deadline(self, share: float) -> float:
        return self._began + share * self._period_s if self._period_s else math.inf

    def _ready(self, indices: Iterable[int]) -> list[int]:
        """The quickest first, so that slow units use up only each other's time."""
        ready = (index for index in indices if index not in self._out and index not in self._busy)
        return sorted(ready, key=lambda index: self._devices[index].reply_s)

    async def _each(self, indices: list[int], work: Any, deadline: float, kind: str) -> None:
        if tasks := [self._start(index, work(index), kind) for index in indices]:
            left_s = deadline - time.monotonic()
            await asyncio.wait(tasks, timeout=None if math.isinf(left_s) else max(left_s, 0))

    def _start(
        self, index: int, work: Coroutine[Any, Any, None], kind: str, *, busy: bool = True
    ) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except Late:
                pass  # another device used the time; this one is not at fault
            except Exception as fault:
                self._failed(index, str(fault) if isinstance(fault, Fault) else repr(fault), kind)
            finally:
                if self._busy.get(index) is task:
                    del self._busy[index]

        task = asyncio.create_task(guarded())
        if busy:
            self._busy[index] = task
        return task

    def _failed(self, index: int, cause: str, kind: str) -> None:
        if kind != "read":
            if index not in self.refusals:
                self._log.warning("command_failed", device=self._devices[index].name, cause=cause)
            self.refusals[index] = cause
            return
        self._note(index, cause)
        if self._period_s:
            longest = max(1, int(MAX_BACK_OFF_S / self._period_s))
            self._out[index] = self._cycle + min(2 ** min(self._failures[index], 20) - 1, longest)
            self._failures[index] += 1

    def _note(self, index: int, fault: str | None) -> None:
        name = self._devices[index].name
        if fault is None:
            if self.faults.pop(index, None):
                self._log.info("device_back", device=name)
        else:
            if index not in self.faults:
                self._log.warning("device_fault", device=name, cause=fault)
            self.faults[index] = fault

    async def close(self) -> None:
        for handle in self._refreshers.values():
            handle.cancel()
        for device in self._devices:
            device.link.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
