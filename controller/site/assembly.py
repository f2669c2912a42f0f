"""Builds a site's parts, and refuses those that do not fit together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wakegrid.controller.api import protocols
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Command
from wakegrid.controller.errors import InputError, suggest
from wakegrid.controller.site.observers import Shielded
from wakegrid.controller.site.site_file import Part, Site


@dataclass(frozen=True)
class Parts:
    site: Site
    setup: Setup
    task: protocols.Task
    plant: protocols.Plant
    learner: protocols.Learner
    guards: tuple[protocols.Guard, ...]
    advisors: tuple[protocols.Advisor, ...]
    observers: list[protocols.Observer]
    signals: tuple[str, ...]  # the task's, then the plant's others
    command: Command  # the task's limits, narrowed by the plant's
    wall_period_s: float | None  # None where the loop does not wait for the clock
    converter: protocols.Converter | None = None

    def named(self) -> dict[str, object]:
        """Every part that takes part in control, under a name that is stable across a resume."""
        named: dict[str, object] = {"task": self.task, "plant": self.plant, "learner": self.learner}
        blocks = (*self.site.guards, *self.site.advisors)
        for block, part in zip(blocks, (*self.guards, *self.advisors), strict=True):
            name = f"{'advisor' if block in self.site.advisors else 'guard'}.{block.kind}"
            while name in named:
                name += "+"
            named[name] = part
        return named

    def close(self) -> None:
        for part in (*self.observers, *self.named().values()):
            if hasattr(part, "close"):
                part.close()


def assemble(site: Site, setup: Setup, only: Sequence[str] | None = None) -> Parts:
    setup = replace(setup, episode_steps=site.settings.episode_steps)
    task = build(site.task, setup, protocols.Task)
    setup = replace(setup, task=task, only=_mask(only, task.agents), registry=site.registry)
    plant = build(site.plant, setup, protocols.Plant)
    try:
        return _around(site, setup, task, plant)
    except BaseException:
        getattr(plant, "close", lambda: None)()
        raise


def _around(site: Site, setup: Setup, task: protocols.Task, plant: protocols.Plant) -> Parts:
    check_fit(site.plant, site.task.kind, task, plant)
    if setup.episode_steps and not (plant.simulated and hasattr(plant, "reset")):
        raise InputError(f"{site.document.where('episode_steps')}: this plant cannot be reset")
    wall_period_s = None if plant.simulated else getattr(plant, "wall_period_s", setup.period_s)
    setup = replace(setup, real_time=wall_period_s is not None)
    learner = build(site.learner, setup, protocols.Learner)
    setup = replace(setup, learner=learner)
    observers = [(part.kind, build(part, setup, protocols.Observer)) for part in site.observers]
    return Parts(
        site=site,
        setup=setup,
        task=task,
        plant=plant,
        learner=learner,
        guards=tuple(build(part, setup, protocols.Guard) for part in site.guards),
        advisors=tuple(build(part, setup, protocols.Advisor) for part in site.advisors),
        observers=[Shielded(kind, observer, setup) for kind, observer in observers],
        signals=tuple(dict.fromkeys([*(each.name for each in task.signals), *plant.signals])),
        command=_narrowed(site, task.command, plant),
        wall_period_s=wall_period_s,
        converter=_converter(site, setup, plant),
    )


def _converter(site: Site, setup: Setup, plant: protocols.Plant) -> protocols.Converter | None:
    """For the devices that take another command in place of the task's."""
    takes = np.array(getattr(plant, "takes", [plant.command]))
    others = sorted(set(takes.tolist()) - {plant.command})
    if not others:
        return None
    converter = None
    if len(others) == 1 and hasattr(setup.task, "converter"):
        converter = setup.task.converter(others[0], takes == others[0], setup)
    if converter is None:
        raise InputError(
            f"{site.plant.where}: the task {site.task.kind} cannot send {' and '.join(others)}"
        )
    return converter


def build(part: Part, setup: Setup, protocol: Any) -> Any:
    try:
        built = part.factory(part.options, setup)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{part.where}: {part.kind}: {error}") from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{part.where}: {part.kind} failed to start: {cause}") from error
    if not isinstance(built, protocol):
        raise InputError(f"{part.where}: {part.kind} lacks {_lacking(built, protocol)}")
    return built


def _lacking(built: object, protocol: Any) -> str:
    if protocol is protocols.Guard:
        return "both `inspect` and `limit`; a guard needs one of them"
    members = [*getattr(protocol, "__annotations__", ()), *vars(protocol)]
    missing = [name for name in members if name[0] != "_" and not hasattr(built, name)]
    return f"{', '.join(missing)}, which a {protocol.__name__.lower()} needs"


def check_fit(part: Part, kind: str, task: protocols.Task, plant: protocols.Plant) -> None:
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


def _narrowed(site: Site, command: Command, plant: protocols.Plant) -> Command:
    low, high = getattr(plant, "command_range", (-np.inf, np.inf))
    command = replace(
        command, low=np.maximum(command.low, low), high=np.minimum(command.high, high)
    )
    if not np.all((command.low <= command.neutral) & (command.neutral <= command.high)):
        raise InputError(f"{site.plant.where}: the range of {command.name} leaves out its neutral")
    return command


def _mask(only: Sequence[str] | None, agents: Sequence[str]) -> Any:
    if only is None:
        return None
    if unknown := [name for name in only if name not in agents]:
        raise InputError(
            *(f"--agents: no agent '{name}'; {suggest(name, agents)}" for name in unknown)
        )
    return np.isin(agents, list(only))
