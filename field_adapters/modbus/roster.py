"""Which of a site's devices serves each agent and each meter, and with which map."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

from wakegrid.controller import Floats, Setup, hooks
from wakegrid.controller.errors import suggest
from wakegrid.field_adapters.modbus.register_map import RegisterMap
from wakegrid.field_adapters.modbus.settings import DeviceOptions, ModbusOptions, read_map
from wakegrid.field_adapters.modbus.wire_map import ReadMap, WireMap

if TYPE_CHECKING:
    from networkx import Graph

MIN_WALL_PERIOD_S = 0.005
METERED = "voltage_pu"  # the signal that a meter's map must have


# What an adapter needs of a voltage task, whose own interface it may not import.
class _Generators(Protocol):
    nominal_voltage_v: Floats
    rating_va: Floats
    assured_var: Floats  # what each gives even at full output


class HasGenerators(Protocol):
    network: _Generators


class TaskMeter(Protocol):
    name: str
    bus: int
    agent: int
    signal: str  # the agent's signal that holds this meter's reading
    nominal_voltage_v: float


class _HasMeters(Protocol):
    meters: Sequence[TaskMeter]


class SparesMeters(Protocol):
    graph: Graph

    def leave_meters_unread(self, names: frozenset[str]) -> None: ...


class ListedMeter(NamedTuple):
    options: DeviceOptions
    read_map: ReadMap
    place: TaskMeter


class Roster(NamedTuple):
    """Both are in the task's order. A meter that its agent's own map covers is not listed."""

    agents: list[tuple[DeviceOptions, WireMap]]
    meters: list[ListedMeter]


def task_meters(task: object) -> Sequence[TaskMeter]:
    return task.meters if hooks.offers(task, _HasMeters) else ()


def roster(options: ModbusOptions, setup: Setup) -> Roster:
    """Raises ValueError if the devices and their maps do not fit the task."""
    by_name, maps, problems = {each.name: each for each in options.devices}, {}, []
    for name in dict.fromkeys(each.map for each in options.devices):
        try:
            maps[name] = options.maps.get(name) or read_map(setup.registered_map(name))
        except LookupError as error:
            problems.append(
                f"{error.args[0]} The site's own maps: {', '.join(options.maps) or 'none'}"
            )
    problems = [
        *_name_problems(by_name, setup),
        *problems,
        *_agent_map_problems(options, maps, setup),
        *_meter_problems(by_name, maps, setup),
    ]
    if options.speed and setup.period_s / options.speed < MIN_WALL_PERIOD_S:
        problems.append(f"a cycle may not be shorter than {MIN_WALL_PERIOD_S} s on the wall clock")
    if problems:
        raise ValueError("; ".join(problems[:10]) + ("; …" if len(problems) > 10 else ""))
    devices = [by_name[name] for name in setup.agents]
    if hooks.offers(setup.task, HasGenerators):
        network = setup.task.network
        devices = [
            _by_default(each, nominal_voltage_v=volts, rating_va=va)
            for each, volts, va in zip(
                devices, network.nominal_voltage_v, network.rating_va, strict=True
            )
        ]
    wire_map = cache(lambda name, volts: WireMap(maps[name].at_voltage(volts)))
    meter_map = cache(lambda name, volts: ReadMap(maps[name].at_voltage(volts)))
    meters = [
        ListedMeter(each, meter_map(each.map, each.nominal_voltage_v), place)
        for place in task_meters(setup.task)
        if place.name in by_name
        for each in [_by_default(by_name[place.name], nominal_voltage_v=place.nominal_voltage_v)]
    ]
    return Roster([(each, wire_map(each.map, each.nominal_voltage_v)) for each in devices], meters)


def _by_default(device: DeviceOptions, **defaults: float) -> DeviceOptions:
    unset = {key: float(value) for key, value in defaults.items() if getattr(device, key) is None}
    return device.model_copy(update=unset)


def _name_problems(by_name: dict[str, DeviceOptions], setup: Setup) -> Iterator[str]:
    meters = [each.name for each in task_meters(setup.task)]
    known = dict.fromkeys([*setup.agents, *meters])
    kinds = "an agent or one of task.meters" if hooks.offers(setup.task, _HasMeters) else "an agent"
    for name in by_name:
        if name not in known:
            yield f"the device {name} is not {kinds}; {suggest(name, list(known))}"
    yield from (f"the agent {name} has no device" for name in setup.agents if name not in by_name)


def _agent_map_problems(
    options: ModbusOptions, maps: dict[str, RegisterMap], setup: Setup
) -> Iterator[str]:
    agents, command = set(setup.agents), setup.task.command.name
    used = {each.map for each in options.devices if each.name in agents}
    needed = [each.name for each in setup.task.signals if not each.optional]
    for name, found in maps.items():
        if name not in used:
            continue
        offered = ReadMap(found).names
        yield from (
            f"the map {name} lacks the signal {each}" for each in needed if each not in offered
        )
        if not found.commands or WireMap(found).command_name != command:
            yield f"the map {name} lacks the command {command}"
        if options.clock == "lockstep" and found.heartbeat is None and found.flash:
            yield f"in lockstep, the map {name} needs a heartbeat, as it is in flash"


def _meter_problems(
    by_name: dict[str, DeviceOptions], maps: dict[str, RegisterMap], setup: Setup
) -> Iterator[str]:
    for meter in task_meters(setup.task):
        own, agent = by_name.get(meter.name), setup.agents[meter.agent]
        device = own or by_name.get(agent)
        if device is None or (found := maps.get(device.map)) is None:
            continue
        if own and not found.discover and METERED not in found.signals:
            yield f"the map {own.map} lacks the signal {METERED}, which the meter {own.name} needs"
        # A SunSpec device's signals are those that are found on it, whatever its map lists.
        if not own and (found.discover or meter.signal not in found.signals):
            yield (
                f"the meter {meter.name} at bus {meter.bus} has no device; list one of that name, "
                f"or give {agent} a plain map with the signal {meter.signal}"
            )
