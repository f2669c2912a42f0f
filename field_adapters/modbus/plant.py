"""The `modbus` plant."""

import asyncio
import ssl
import sys
import time
from collections import Counter
from collections.abc import Coroutine, Mapping
from contextlib import ExitStack, suppress
from itertools import compress
from threading import Event, Thread
from typing import Any

import numpy as np

from wakegrid.controller import (
    DevicePlant,
    InputError,
    Reporting,
    Results,
    Setup,
    Step,
    hooks,
    within_hops,
)
from wakegrid.controller.arrays import Bools, Floats, Floats2
from wakegrid.field_adapters.modbus.claims import allow_sockets, claim, free_ports
from wakegrid.field_adapters.modbus.device import Device
from wakegrid.field_adapters.modbus.fleet import Fleet
from wakegrid.field_adapters.modbus.link import WAKE_S, Fault, Link
from wakegrid.field_adapters.modbus.meters import Meters
from wakegrid.field_adapters.modbus.polled import Meter, Polled
from wakegrid.field_adapters.modbus.roster import HasGenerators, SparesMeters, roster
from wakegrid.field_adapters.modbus.settings import Endpoint, ModbusOptions, Tls
from wakegrid.field_adapters.modbus.unit import Unit

SHARED_TIMEOUT_SHARE = 0.2  # of the period: the most that one dead unit may take from a gateway
MARKS_ASKED = 3
RESEND_S, STALL_S = 0.5, 15.0
STALLED = (
    "in lockstep, every device needs a controller whose commands it accepts; after an edit of the "
    "devices, start the emulator again"
)


class ModbusPlant(
    DevicePlant,
    hooks.Connect,
    hooks.Held,
    hooks.Release,
    hooks.Unanswered,
    hooks.Faults,
    hooks.Refusals,
    hooks.Takes,
    hooks.WallPeriod,
    hooks.AwaitStep,
    hooks.IsEmulated,
    hooks.ReadWithin,
    hooks.OnFreePorts,
    hooks.Diagnose,
    hooks.Describe,
    hooks.Glance,
    Reporting,
    hooks.Close,
):
    """Devices, or their emulators, over Modbus TCP, TLS, RTU or RTU over TCP."""

    Options = ModbusOptions
    emulator = "wakegrid.field_adapters.modbus.emulator.serving:emulate"
    map_check = "wakegrid.field_adapters.modbus.conformance:check_map"

    def __init__(self, options: ModbusOptions, setup: Setup) -> None:
        listed, metered = roster(options, setup)
        self._options, self._period_s, self._write = options, setup.period_s, setup.write
        self.wall_period_s = setup.period_s / options.speed if options.speed else None
        self._log, self._task = setup.log, setup.task
        self.command = setup.task.command.name
        names = [name for _, wire_map in listed for name in wire_map.names]
        self.signals = list(dict.fromkeys(names + [each.place.signal for each in metered]))
        self.takes = [wire_map.map.command[0] for _, wire_map in listed]
        self._own = setup.own
        allow_sockets(3 * len(options.devices))
        links, limits = self._links(options), setup.task.command
        expected = None if options.clock == "real" else options.speed
        self._devices, inside = list[Device](), []
        for (each, wire_map), neutral, *ends in zip(
            listed, limits.neutral, limits.low, limits.high, strict=True
        ):
            unit = Unit(links[each.endpoint], each.unit, wire_map.map, expected)
            self._devices.append(Device(each, wire_map, unit, setup.period_s, float(neutral)))
            inside.append(ends if wire_map.by_heading else wire_map.command.inside(*ends))
        self._lowest, self._highest = np.transpose(inside)  # that rounding keeps within the limits
        meters = [
            Meter(
                each,
                found,
                Unit(links[each.endpoint], each.unit, found.map, expected),
                setup.period_s,
            )
            for each, found, _ in metered
        ]
        self._polled: list[Polled[Any]] = [*self._devices, *meters]
        self._fleet = Fleet(self._devices, meters, self.signals, self.wall_period_s, setup.log)
        self._meters = Meters(metered, meters, self.signals, setup.agents, self._fleet.meter_faults)
        self.faults, self.refusals = self._fleet.faults, self._fleet.refusals
        self.unanswered = self._fleet.unanswered
        if setup.write and (unsafe := self._not_steered()):
            raise ValueError("; ".join(unsafe[:3]) + ("; and others too" if unsafe[3:] else ""))
        own = [each for (each, _), mine in zip(listed, self._own, strict=True) if mine]
        self._claims = claim(own) if setup.write else ExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="modbus", daemon=True)
        self._thread.start()
        self._epoch_s, self._origin = time.time(), time.monotonic()  # the wall clock, read once
        self._tick: int | None = None
        self._unsent: Bools | None = None
        self._connected = False

    def _links(self, options: ModbusOptions) -> dict[Endpoint, Link]:
        tls, links = _client_context(options.tls) if options.tls else None, {}
        for endpoint, units in Counter(each.endpoint for each in options.devices).items():
            timeout_s = options.timeout_s
            if units > 1 and self.wall_period_s:
                timeout_s = min(timeout_s, SHARED_TIMEOUT_SHARE * self.wall_period_s)
            wake_s = WAKE_S if options.clock == "real" else 0.0
            links[endpoint] = Link(endpoint, timeout_s, tls, shared=units > 1, wake_s=wake_s)
        return links

    def _wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @property
    def command_range(self) -> tuple[Floats, Floats]:
        """As far as it is known. A device that must not be steered has neutral alone."""
        low, high = np.transpose([device.reach() for device in self._devices])
        return np.maximum(low, self._lowest), np.minimum(high, self._highest)

    @staticmethod
    def on_free_ports(block: Mapping[str, Any]) -> dict[str, int]:
        ports = free_ports(len(block["devices"]))
        return {f"devices.{index}.port": port for index, port in enumerate(ports)}

    def read_within(self, hops: int) -> None:
        """Every agent's device is still read, for the guards. Far meters are not."""
        if self._meters.places and hooks.offers(self._task, SparesMeters):
            near = within_hops(self._task.graph, hops)
            heard = {
                int(other) for agent in np.flatnonzero(self._own) for other in near[int(agent)]
            }
            places = enumerate(self._meters.places, len(self._devices))
            far = {index: each.name for index, each in places if each.agent not in heard}
            self._fleet.unread = set(far)
            self._task.leave_meters_unread(frozenset(far.values()))

    def _not_steered(self) -> list[str]:
        own = compress(self._devices, self._own)
        return [f"{each.name}: {why}" for each in own if (why := each.unfit or each.unsafe)]

    def is_emulated(self) -> bool:
        """In real time, the first device that answers is asked for the emulator's mark."""
        if self._options.clock != "real":
            return True
        for device in self._devices[:MARKS_ASKED]:
            with suppress(Fault):
                return self._wait(device.unit.is_emulated())
        return False

    def connect(self) -> None:
        """Dial and poll everyone once, before the cadence starts."""
        if self.wall_period_s is None:
            self._tick = self._wait(self._emulator_tick())
        self.read()
        not_steered = self._not_steered()
        if self._write and len(not_steered) == self._own.sum():
            raise InputError(
                "no device can be steered, and nothing was written.", *not_steered[:10]
            )

    def read(self) -> tuple[float, Floats2]:
        now = time.monotonic()
        time_s = self._epoch_s + (now - self._origin) * self._options.speed
        if self.wall_period_s is None:
            time_s = (self._tick or 0) * self._period_s
        values, voltages = self._wait(self._fleet.read(time_s, now, patient=not self._connected))
        self._meters.fill_in(voltages, values)
        self._connected = True
        if others := [device.name for device in self._polled if device.unit.not_the_emulator]:
            raise InputError(
                f"{', '.join(others[:5])}: not a Wakegrid emulator with `clock: "
                f"{self._options.clock}`. Leave `clock` out for devices; an emulator needs the same"
            )
        return time_s, values

    def held(self, wanted: Bools) -> Floats:
        return self._wait(self._fleet.held(wanted))

    def write(self, command: Floats) -> Bools:
        """Each command is in the unit that its device takes. NaN sends nothing."""
        arrived = np.zeros(len(command), dtype=np.bool_)
        if self._write:
            arrived = self._wait(self._fleet.write(command.copy(), self._own & ~np.isnan(command)))
            self._note_unsent(arrived)
        self._wait(self._fleet.probe())
        return arrived

    def release(self, command: Floats) -> Bools:
        if not self._write:
            return np.zeros(len(command), dtype=np.bool_)
        within_s, wanted = 5 * self._options.timeout_s + 2, self._own & ~np.isnan(command)
        arrived = self._wait(self._fleet.release(command.copy(), wanted, within_s))
        self._note_unsent(arrived)
        return arrived

    def _note_unsent(self, arrived: Bools) -> None:
        """A lockstep emulator waits for every device that can hear."""
        self._unsent = self._own & ~arrived
        if self.wall_period_s is None and self._unsent.any():
            answering = [each.unit.answering for each in self._devices]
            self._wait(self._fleet.skip_step(self._unsent & answering))

    def await_step(self, stop: Event) -> None:
        """In lockstep: wait until the emulator has moved on from the step that was commanded."""
        resend_at, pause_s = time.monotonic() + RESEND_S, 0.0
        warn_at: float | None = time.monotonic() + STALL_S
        while not stop.wait(pause_s):
            tick = self._wait(self._emulator_tick())
            if tick is None:  # nobody answers, so let the guards see that
                stop.wait(RESEND_S)
                return
            if tick != self._tick or self._unsent is None:
                self._tick = tick
                return
            if time.monotonic() > resend_at and self._unsent.any():
                self._wait(self._fleet.skip_step(self._unsent))
                resend_at = time.monotonic() + RESEND_S
            if warn_at is not None and time.monotonic() > warn_at:
                warn_at = None
                self._log.warning("lockstep_stalled", advice=STALLED)
                print(f"Waiting: {STALLED}.", file=sys.stderr)
            pause_s = min(2 * pause_s + 0.0002, 0.05)

    async def _emulator_tick(self) -> int | None:
        for index in sorted(range(len(self._devices)), key=self.faults.__contains__):
            with suppress(Fault):
                return await self._devices[index].unit.tick()
        return None

    def diagnose(self) -> list[str]:
        """For `check`: are the registers that would be written there at all?"""

        async def examine() -> list[str]:
            answering = [each for i, each in enumerate(self._devices) if i not in self.faults]
            found = await asyncio.gather(*(each.lacking() for each in answering))
            unsafe = [f"{each.name}: {each.unsafe}" for each in answering if each.unsafe]
            return [problem for problem in found if problem] + unsafe

        return self._wait(examine()) + self._meters.problems()

    def describe(self, results: Results) -> None:
        self._meters.describe(results)
        self._add_notes(results)

    def glance(self, step: Step, results: Results) -> None:
        self._meters.glance(results)

    def _add_notes(self, results: Results) -> None:
        found = Counter(device.wire_map.remark for device in self._devices)
        for remark, count in found.most_common(5):
            if remark:
                first = next(each.name for each in self._devices if each.wire_map.remark == remark)
                others = f" and {count - 1} more" if count > 1 else ""
                results.notes.append(f"SunSpec, on {first}{others}: {remark}.")
        unwatched = [
            each.name for each in self._devices if not (each.wire_map.has_watchdog or each.unsafe)
        ]
        if unwatched:
            results.notes.append(
                f"{len(unwatched)} steered without a watchdog, such as {unwatched[0]}: if the "
                "controller dies, its last command stays in force."
            )
        assured = self._task.network.assured_var if hooks.offers(self._task, HasGenerators) else ()
        counted_on = compress(self._devices, assured)
        if unwilling := [each.name for each in counted_on if each.wire_map.may_withhold_vars]:
            results.notes.append(
                f"VarSetPri in model 704 is not REACTIVE on {len(unwilling)} of the DGs, such as "
                f"{unwilling[0]}, so at full output they may not give the vars that the task "
                "counts on. Wakegrid does not change it: set it on them, or set "
                "task.reactive_priority to 0."
            )

    def report(self, results: Results) -> None:
        self._add_notes(results)
        self._meters.report(results)
        results.figures["commands_dropped_as_late"] = self._fleet.late_commands
        results.figures["devices_at_fault"] = len(self.faults)
        if not_steered := self._not_steered():
            results.headlines.append(f"{len(not_steered)} not steered, such as {not_steered[0]}.")
        for index, cause in list((self.refusals | self.faults).items())[:5]:
            results.notes.append(f"{self._devices[index].name}: {cause}.")

    def close(self) -> None:
        self._wait(self._fleet.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._claims.close()


def _client_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key, password="")
    except ssl.SSLError as error:
        raise ValueError(
            f"tls: these are not PEM certificates and a matching key: {error}"
        ) from None
    return context
