"""`emulate` for Modbus sites."""

import asyncio
import ipaddress
import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from wakegrid.controller import InputError, Reporting, Results, Setup, hooks
from wakegrid.controller.api import protocols
from wakegrid.controller.api.options import validate
from wakegrid.controller.errors import suggest
from wakegrid.controller.site.assembly import build, check_fit, with_task
from wakegrid.controller.site.site_file import Site, resolve_part
from wakegrid.field_adapters.modbus.claims import allow_sockets
from wakegrid.field_adapters.modbus.emulator.device import EmulatedDevice
from wakegrid.field_adapters.modbus.emulator.server import Servers
from wakegrid.field_adapters.modbus.emulator.settings import EmulatorOptions
from wakegrid.field_adapters.modbus.emulator.world import World
from wakegrid.field_adapters.modbus.roster import roster
from wakegrid.field_adapters.modbus.settings import Endpoint, ModbusOptions

WALL_STEP_S = 0.25  # outside lockstep, the plant responds at least this often, and twice a period


def emulate(site: Site, seed: int, stop: Event, ready: Callable[[str], None]) -> Results:
    block, modbus = dict(site.settings.emulator or {}), site.plant.options
    assert isinstance(modbus, ModbusOptions)
    own = {key: block.pop(key) for key in EmulatorOptions.model_fields if key in block}
    options = validate(EmulatorOptions, own, site.document, "emulator")
    part = resolve_part(site.registry, site.document, "plant", block, "emulator")
    setup = with_task(site, Setup(site.settings.period_s, seed))
    speed = modbus.speed
    step_s = min(setup.period_s / 2, WALL_STEP_S * speed) if speed else setup.period_s
    plant = build(part, replace(setup, period_s=step_s), protocols.Plant)
    check_fit(part, site.task.kind, setup.task, plant)
    try:
        listed, meters = roster(modbus, setup)
    except ValueError as error:
        raise InputError(f"{site.plant.where}: {error}") from None
    endpoints: dict[Endpoint, dict[int, int]] = {}
    served = [each for each, _ in listed] + [each.options for each in meters]
    for index, device in enumerate(served):
        endpoints.setdefault(device.endpoint, {})[device.unit] = index
    problems = _problems(options, endpoints, [each.name for each in served])
    problems += [
        f"{part.kind} gives no reading for the meter {each.place.name}"
        for each in meters
        if each.place.signal not in plant.signals
    ]
    if problems:
        raise InputError(*(f"{part.where}: {problem}" for problem in problems[:10]))
    allow_sockets(4 * len(endpoints))
    neutrals = setup.task.command.neutral.tolist()
    devices = [
        EmulatedDevice(wire_map, setup.period_s, each)
        for (_, wire_map), each in zip(listed, neutrals, strict=True)
    ]
    world = World(plant, devices, options.faults, setup, step_s, meters)
    servers = Servers(world, options, speed, 2 * modbus.timeout_s)
    clock = {0.0: "lockstep", 1.0: "real time"}.get(speed, f"{speed:g} times real time")
    banner = f"Serving {len(served)} devices from {next(iter(endpoints)).label} on, in {clock}."
    asyncio.run(_serve(servers, endpoints, step_s, stop, lambda: ready(banner)))
    reversions = sum(each.reversions for each in devices)
    results = Results(figures={"steps": world.tick, "watchdog_reversions": reversions})
    if hooks.offers(plant, Reporting):
        plant.report(results)
    return results


def _problems(
    options: EmulatorOptions, endpoints: dict[Endpoint, dict[int, int]], names: list[str]
) -> list[str]:
    named = {name for fault in options.faults for name in fault.devices or ()}
    problems = [
        f"faults: no device '{name}'; {suggest(name, names)}" for name in named - set(names)
    ]
    for end in endpoints:
        if end.serial and end.serial not in options.serial_ports:
            problems.append(f"serial_ports must name the other end of {end.serial}")
        if end.transport == "tls" and not options.tls:
            problems.append(
                f"{end.label} uses TLS, so the emulator needs `tls` with a cert and key"
            )
        if end.host and not options.allow_remote and not _is_loopback(end.host):
            problems.append(
                f"{end.host} is not a loopback address; use 127.0.0.1, or set allow_remote"
            )
    return problems


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _serve(
    servers: Servers,
    endpoints: dict[Endpoint, dict[int, int]],
    step_s: float,
    stop: Event,
    ready: Callable[[], None],
) -> None:
    listening, world = [], servers.world
    try:
        for endpoint, units in endpoints.items():
            listening.append(await servers.listen(endpoint, units))
        ready()
        origin = time.monotonic()
        while not stop.is_set():
            if not servers.speed:
                await asyncio.sleep(0.05)
                world.advance_on_heartbeats()  # also when no device can hear
            elif (
                wait_s := origin + (world.tick + 1) * step_s / servers.speed - time.monotonic()
            ) > 0:
                await asyncio.sleep(min(wait_s, 0.05))
            else:
                world.advance()
                await asyncio.sleep(0)
    finally:
        for server in listening:
            await server.shutdown()
