"""Builds a site's parts, and refuses those that do not fit together."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, cast

import numpy as np

from wakegrid.controller.api import Block, Command, Setup, Step, protocols
from wakegrid.controller.api.hooks import Policy, lacking, offers
from wakegrid.controller.api.protocols import Converter, Guard, Inspector, Limiter, Plant, Task
from wakegrid.controller.errors import InputError, suggest
from wakegrid.controller.site.observers import IsolatedObserver
from wakegrid.controller.site.resolved_hooks import LearnerHooks, PartHooks, PlantHooks, TaskHooks
from wakegrid.controller.site.site_file import Part, Site
from wakegrid.controller.store.columns import Columns


@dataclass(frozen=True)
class Parts:
    site: Site
    setup: Setup
    task: Task
    plant: Plant
    learner: protocols.Learner
    guards: tuple[Guard, ...]
    advisors: dict[str, protocols.Advisor]  # by their names in `hooks`
    observers: list[IsolatedObserver]
    converter: Converter | None
    task_hooks: TaskHooks
    plant_hooks: PlantHooks
    learner_hooks: LearnerHooks
    hooks: dict[str, PartHooks]  # of all that take part in control, by their checkpoints' names
    command: Command  # the task's limits, narrowed by the plant's
    guard_policy: Callable[[Policy], Policy] | None = None

    @property
    def columns(self) -> Columns:
        commands = (self.command.name, *([self.converter.name] if self.converter else []))
        return Columns(tuple(self.task.agents), tuple(self.plant.signals), commands)

    def new_step(self) -> Step:
        signals = dict.fromkeys([*(each.name for each in self.task.signals), *self.plant.signals])
        return Step(self.task.agents, list(signals))

    def guarded(self, table: Policy | None) -> Policy | None:
        """A policy table within the guards' caps. This touches no part of the loop."""
        return self.guard_policy(table) if table and self.guard_policy else table

    def tally(self, block: Block) -> None:
        """Hand finished steps to the task, without their implausible readings."""
        for signal in self.task.signals:
            if signal.name in block.signals:
                signal.screen(block[signal.name])
        self.task_hooks.tally(block)

    def close(self) -> None:
        for observer in self.observers:
            observer.close()
        for hooks in self.hooks.values():
            hooks.close()


def assemble(site: Site, setup: Setup, only: Sequence[str] | None = None) -> Parts:
    setup = with_task(site, replace(setup, episode_steps=site.settings.episode_steps))
    if unknown := [name for name in only or () if name not in setup.agents]:
        raise InputError(
            *(f"--agents: no agent '{name}'; {suggest(name, setup.agents)}" for name in unknown)
        )
    setup = replace(setup, only=None if only is None else np.isin(setup.agents, list(only)))
    plant = build(site.plant, setup, Plant)
    plant_hooks = PlantHooks(plant, setup.period_s)
    try:
        return _around_plant(site, setup, plant, plant_hooks)
    except BaseException:
        plant_hooks.close()
        raise


def with_task(site: Site, setup: Setup) -> Setup:
    """What the other parts are built with."""
    setup = replace(setup, registered_map=partial(site.registry.path, "map"))
    return replace(setup, task=build(site.task, setup, Task))


def _around_plant(site: Site, setup: Setup, plant: Plant, plant_hooks: PlantHooks) -> Parts:
    check_fit(site.plant, site.task.kind, setup.task, plant)
    if setup.episode_steps and not plant_hooks.reset:
        raise InputError(f"{site.document.where('episode_steps')}: this plant cannot be reset")
    setup = replace(setup, real_time=plant_hooks.wall_period_s is not None)
    setup = replace(setup, learner=build(site.learner, setup, protocols.Learner))
    observers = [(part.kind, build(part, setup, protocols.Observer)) for part in site.observers]
    guards = build_guards(site, setup)
    advisors = {
        name: build(part, setup, protocols.Advisor)
        for name, part in _named("advisor", site.advisors)
    }
    task_hooks, learner_hooks = TaskHooks(setup.task), LearnerHooks(setup.learner)
    if setup.only is not None and learner_hooks.hops is not None and learner_hooks.graph is None:
        plant_hooks.read_within(learner_hooks.hops)
    others = {name: PartHooks(part) for name, part in (*guards.items(), *advisors.items())}
    parts = Parts(
        site=site,
        setup=setup,
        task=setup.task,
        plant=plant,
        learner=setup.learner,
        guards=tuple(guards.values()),
        advisors=advisors,
        command=_narrowed(site, setup.task.command, plant_hooks),
        converter=_converter(site, setup, task_hooks, plant_hooks.takes),
        observers=[IsolatedObserver(kind, observer, setup) for kind, observer in observers],
        task_hooks=task_hooks,
        plant_hooks=plant_hooks,
        learner_hooks=learner_hooks,
        hooks={"task": task_hooks, "plant": plant_hooks, "learner": learner_hooks} | others,
    )
    return replace(parts, guard_policy=guard_policy(guards, parts.new_step(), setup))


def build_guards(site: Site, setup: Setup) -> dict[str, Guard]:
    return {name: _build_guard(part, setup) for name, part in _named("guard", site.guards)}


def guard_policy(
    guards: dict[str, Guard], step: Step, setup: Setup
) -> Callable[[Policy], Policy] | None:
    """What cuts a policy table to the caps of these unused guards, if any may have one."""
    capping = {
        name: guard
        for name, guard in guards.items()
        if offers(guard, Limiter) and not PartHooks(guard).left_out_of_exports
    }
    of_task = TaskHooks(setup.task).guard_policy
    return of_task(capping, step, setup) if capping and of_task else None


def _named(role: str, parts: Sequence[Part]) -> list[tuple[str, Part]]:
    """Under names that stay across a resume. Each repeat of a kind gets one more plus sign."""
    kinds = [part.kind for part in parts]
    repeats = (kinds[:place].count(kind) for place, kind in enumerate(kinds))
    return [(f"{role}.{part.kind}{'+' * next(repeats)}", part) for part in parts]


def _converter(site: Site, setup: Setup, task: TaskHooks, takes: Sequence[str]) -> Converter | None:
    """For the devices that take another command in place of the task's."""
    others = sorted(set(takes) - {setup.task.command.name})
    if not others:
        return None
    if len(others) == 1 and (found := task.converter(others[0], np.isin(takes, others), setup)):
        return found
    raise InputError(
        f"{site.plant.where}: the task {site.task.kind} cannot send {' and '.join(others)}"
    )


def build[P](part: Part, setup: Setup, protocol: Callable[..., P]) -> P:
    built = _construct(part, setup)
    if missing := lacking(built, protocol):
        needs = f"{', '.join(missing)}, which a {protocol.__name__.lower()} needs"
        raise InputError(f"{part.where}: {part.kind} lacks {needs}")
    return cast(P, built)


def _build_guard(part: Part, setup: Setup) -> Guard:
    guard = _construct(part, setup)
    if offers(guard, Inspector) or offers(guard, Limiter):
        return guard
    raise InputError(
        f"{part.where}: {part.kind} lacks both `inspect` and `limit`; a guard needs one of them"
    )


def _construct(part: Part, setup: Setup) -> object:
    try:
        _refuse_empty_methods(type(built := part.factory(part.options, setup)))
        return built
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{part.where}: {part.kind}: {error}") from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{part.where}: {part.kind} failed to start: {cause}") from error


def _refuse_empty_methods(cls: type) -> None:
    """A protocol's own methods do nothing, so an inherited `limit` would pass for a guard."""
    for name, _ in inspect.getmembers_static(cls, inspect.isroutine):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        ours = owner.__module__.startswith("wakegrid.")
        if ours and Protocol in owner.__bases__ and not name.startswith("_"):
            raise ValueError(
                f"it inherits `{name}` from a protocol, where it is empty; define it, or put "
                "the class that does, such as Saved, first among the bases"
            )


def check_fit(part: Part, kind: str, task: Task, plant: Plant) -> None:
    subject = f"{part.where}: the task {kind}"
    problems = [
        f"{subject} needs the signal {signal.name}, which this plant does not offer"
        for signal in task.signals
        if not signal.optional and signal.name not in plant.signals
    ]
    if plant.command != task.command.name:
        problems.append(
            f"{subject} sends {task.command.name}, but this plant takes {plant.command}"
        )
    if problems:
        raise InputError(*problems)


def _narrowed(site: Site, command: Command, plant: PlantHooks) -> Command:
    low, high = plant.command_range()
    command = replace(
        command, low=np.maximum(command.low, low), high=np.minimum(command.high, high)
    )
    if not np.all((command.low <= command.neutral) & (command.neutral <= command.high)):
        raise InputError(f"{site.plant.where}: the range of {command.name} leaves out its neutral")
    return command
