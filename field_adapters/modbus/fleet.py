"""All the devices of a site, served together so that none holds up another."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2
from wakegrid.controller.api.setup import Logger
from wakegrid.field_adapters.modbus.device import Device, Withheld
from wakegrid.field_adapters.modbus.link import Fault, Illegal, Late, Unconfirmed
from wakegrid.field_adapters.modbus.polled import Meter, Polled
from wakegrid.field_adapters.modbus.roster import METERED

# Deadlines, as shares of the period from the start of the cycle.
READ_SHARE, READ_BACK_SHARE, WRITE_SHARE = 0.5, 0.6, 0.9
MAX_BACK_OFF_S = 30.0
RETRY_S, MOST_TRIES = 0.05, 8  # of the last command; the pauses grow
TOO_SLOW = "it replies too slowly for the period"
DeviceWork = Callable[[int], Coroutine[Any, Any, None]]  # given the number of a device


class Fleet:
    """A device that fails sits out, and is probed between cycles, less and less often.

    The meters are numbered after the agents' devices.
    """

    def __init__(
        self,
        devices: list[Device],
        meters: Sequence[Meter],
        signals: list[str],
        period_s: float | None,
        log: Logger,
    ) -> None:
        """`period_s` is on the wall clock. With None there are no deadlines and nobody sits out."""
        self._devices, self._period_s, self._log = devices, period_s, log
        self._polled: list[Polled[Any]] = [*devices, *meters]
        self.unread: set[int] = set()  # the meters that nobody needs
        self._rows = {name: row for row, name in enumerate(signals)}
        self.faults: dict[int, str] = {}
        self.meter_faults: dict[int, str] = {}
        self._failures = [0] * len(self._polled)  # in a row
        self._out: dict[int, int] = {}  # by device: the cycle of its next probe
        self._busy: dict[int, asyncio.Task[None]] = {}
        self._cycle, self._time_s, self._began = 0, 0.0, 0.0
        self._was_read: set[int] = set()  # in this cycle
        self._deliveries = 0
        self._refreshers: dict[int, asyncio.TimerHandle] = {}
        self._refreshing: dict[int, asyncio.Task[None]] = {}
        self.refusals: dict[int, str] = {}  # why the last command did not arrive
        self.unanswered = np.zeros(len(devices), dtype=np.bool_)  # it may have, all the same
        self.late_commands = 0

    async def read(
        self, time_s: float, began: float, *, patient: bool = False
    ) -> tuple[Floats2, Floats]:
        """The devices' signals, and the meters' voltages."""
        self._cycle, self._time_s, self._began = self._cycle + 1, time_s, began
        values = np.full((len(self._rows), len(self._devices)), np.nan)
        voltages = np.full(len(self._polled), np.nan)
        self._was_read = was_read = set()
        deadline = math.inf if patient else self._deadline(READ_SHARE)

        async def poll(index: int) -> None:
            device = self._polled[index]
            try:
                found = await device.poll(time_s, deadline)
            except Late:
                if not device.link.shared:
                    raise Fault(TOO_SLOW) from None
                self._note(index, "its shared connection is too slow for the period")
                raise
            if time.monotonic() < deadline:
                if isinstance(device, Meter):
                    voltages[index] = found[METERED]
                else:
                    for name, value in found.items():
                        values[self._rows[name], index] = value
                self._failures[index] = 0
                was_read.add(index)
                self._note(index, "its values are frozen" if device.frozen_values.frozen else None)
            else:
                raise Fault(TOO_SLOW)

        wanted = (index for index in range(len(self._polled)) if index not in self.unread)
        await self._each(self._ready(wanted), poll, deadline, "read")
        # A straggler must not change what the loop has seen.
        return values.copy(), voltages[len(self._devices) :].copy()

    async def held(self, wanted: Bools) -> Floats:
        """The set-points in force, or NaN. A failure here is left for the next poll to find."""
        values, deadline = np.full(len(wanted), np.nan), self._deadline(READ_BACK_SHARE)

        async def ask(index: int) -> None:
            with suppress(Fault):
                values[index] = await self._devices[index].held(deadline)

        polled = self._was_read.intersection(np.flatnonzero(wanted).tolist())
        await self._each(self._ready(polled), ask, deadline, "read")
        return values.copy()

    async def write(self, command: Floats, wanted: Bools) -> Bools:
        deadline = self._deadline(WRITE_SHARE)

        async def send(index: int) -> None:
            await self._end_refresh(index)
            try:
                await self._devices[index].command(command[index], deadline)
            except Late:
                self.late_commands += 1
                raise
            self._refresh_later(index, command[index], self._began)

        def is_due(index: int) -> bool:
            """One that sits out is still led back to neutral, if it takes that."""
            device = self._devices[index]
            listens = device.delivered or device.unit.answering
            return index not in self._out or (device.off_neutral and listens)

        indices = [each for each in np.flatnonzero(wanted).tolist() if each not in self._busy]
        return await self._deliver(command, list(filter(is_due, indices)), send, deadline)

    async def release(self, command: Floats, wanted: Bools, within_s: float) -> Bools:
        """Try every device, those that sit out too, and again while it answers and time is left."""
        deadline = time.monotonic() + within_s
        earlier, self._busy = self._busy, {}

        async def send(index: int) -> None:
            device, link = self._devices[index], self._devices[index].link
            if index in earlier:
                link.wake_s = 0.0  # a probe that waits for a dead device must not hold this up
                await earlier[index]
            await self._end_refresh(index)
            tries, unconfirmed = 0, None
            while True:
                tries += 1
                try:
                    return await device.command(command[index], deadline)
                except Fault as fault:
                    unconfirmed = fault if isinstance(fault, Unconfirmed) else unconfirmed
                    hope = device.unit.answering or index not in self.faults
                    hope = hope and device.off_neutral and not isinstance(fault, Illegal | Withheld)
                    if not hope or tries == MOST_TRIES or time.monotonic() + RETRY_S > deadline:
                        raise unconfirmed or fault from None
                await asyncio.sleep(RETRY_S * tries)

        return await self._deliver(command, np.flatnonzero(wanted).tolist(), send, deadline)

    async def _deliver(
        self, command: Floats, indices: list[int], send: DeviceWork, deadline: float
    ) -> Bools:
        """Which commands arrived by the deadline. The healthy and quick go first."""
        arrived, unanswered = np.zeros((2, len(self._devices)), dtype=np.bool_)
        devices, self._deliveries = self._devices, self._deliveries + 1
        indices = [
            i for i in indices if devices[i].can_take(command[i], was_read=i in self._was_read)
        ]
        indices.sort(key=lambda index: (index in self._out, devices[index].unit.reply_s))
        unanswered[indices] = True

        async def deliver(index: int) -> None:
            devices[index].delivered = in_doubt = False
            try:
                await send(index)
                self._refused(index, None)
            except Late as late:
                self._refused(index, str(late))
            except Unconfirmed:
                in_doubt = True
                raise
            finally:
                arrived[index] = devices[index].delivered
                unanswered[index] = in_doubt and not arrived[index]

        await self._each(indices, deliver, deadline, "write")
        for index, device in enumerate(devices):
            if unanswered[index] and device.delivered:  # it is only busy with what follows
                arrived[index], unanswered[index] = True, False
            device.delivered = bool(arrived[index])
            if unanswered[index]:
                self._refused(index, self.refusals.get(index, "it did not confirm in the period"))
        self.unanswered[:] = unanswered
        return arrived.copy()

    async def skip_step(self, wanted: Bools) -> None:
        async def skip(index: int) -> None:
            with suppress(Fault):
                await self._devices[index].unit.skip_step()

        await self._each(np.flatnonzero(wanted).tolist(), skip, math.inf, "write")

    async def probe(self) -> None:
        """Start the probes that are due, as many on each link as fit in the cycle."""
        left_s: dict[object, float] = {}
        for index, due in sorted(
            self._out.items(), key=lambda item: (self._is_meter(item[0]), item[1])
        ):
            link = self._polled[index].link
            left = left_s.setdefault(link, self._deadline(1.0) - time.monotonic())
            if due <= self._cycle and index not in self._busy and left > 0:
                left_s[link] = left - 2 * link.timeout_s  # the wait, and a quiet bus after it
                deadline = self._deadline(1.0) if link.shared else math.inf
                self._start(index, self._probe(index, deadline), "read")

    async def _probe(self, index: int, deadline: float) -> None:
        await self._polled[index].poll(self._time_s, deadline)
        del self._out[index]

    def _refresh_later(self, index: int, value: float, commanded: float) -> None:
        """Repeat a command at half the device's timer, while the loop keeps its cadence."""
        device, period_s, delivery = self._devices[index], self._period_s, self._deliveries
        if not period_s or not device.revert_after_s or device.revert_after_s / 2 >= period_s:
            return

        async def again() -> None:
            await device.command(value, commanded + 1.25 * period_s)
            self._refresh_later(index, value, commanded)

        def due() -> None:
            current = delivery == self._deliveries and index not in self._busy
            if current and time.monotonic() < commanded + 1.25 * period_s:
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

    def _is_meter(self, index: int) -> bool:
        return index >= len(self._devices)

    def _ready(self, indices: Iterable[int]) -> list[int]:
        """The quickest first, so that slow units use up only each other's time; meters last."""
        ready = (index for index in indices if index not in self._out and index not in self._busy)
        return sorted(ready, key=lambda i: (self._is_meter(i), self._polled[i].unit.reply_s))

    async def _each(self, indices: list[int], work: DeviceWork, deadline: float, kind: str) -> None:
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
            self._refused(index, cause)
            return
        self._note(index, cause)
        if self._period_s:
            longest = max(1, int(MAX_BACK_OFF_S / self._period_s))
            self._out[index] = self._cycle + min(2 ** min(self._failures[index], 20) - 1, longest)
            self._failures[index] += 1

    def _note(self, index: int, fault: str | None) -> None:
        faults = self.meter_faults if self._is_meter(index) else self.faults
        self._track(faults, index, fault, "device_fault", "device_back")

    def _refused(self, index: int, cause: str | None) -> None:
        self._track(self.refusals, index, cause, "command_failed", "command_accepted")

    def _track(
        self, causes: dict[int, str], index: int, cause: str | None, start: str, end: str
    ) -> None:
        """Log the start and the end of a spell, and keep its latest cause."""
        name = self._polled[index].name
        if cause is None:
            if causes.pop(index, None):
                self._log.info(end, device=name)
        else:
            if index not in causes:
                self._log.warning(start, device=name, cause=cause)
            causes[index] = cause

    async def close(self) -> None:
        for handle in self._refreshers.values():
            handle.cancel()
        for device in self._polled:
            device.link.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
