"""What a plant promises."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from wakegrid.controller.conformance.bench import STEPS, Bench, wrapped
from wakegrid.controller.conformance.problems import Problems, same
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, fitting, title
from wakegrid.controller.conformance.stand_ins import RandomActions, stand_in, switching
from wakegrid.controller.numerics.arrays import Floats
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site

FIELD_READS = 3


def check_plant(
    plant: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """Its readings have the promised shape, and its time moves on.

    A plant that is not simulated is built without `setup.write`, read, and handed the neutral
    command, which it must not send. Point it at an emulator, in case it does.
    """
    problems = Problems(title("plant", plant))
    ways = (_arrange,) if site else (_arrange, _with_any_task)
    bench = Bench(fitting("plant", plant, options, site, *ways), problems, _plant, steps)
    with bench.parts() as parts:
        simulated = parts.plant.simulated
        if not simulated:
            with problems.attempt("running it"):
                _read_only(parts, problems)
                bench.report(parts.plant)
    if simulated:
        bench.examine(_watch)
    problems.conclude()


def _plant(parts: Parts) -> Any:
    return parts.plant


def _arrange(site: Site, part: Part) -> Site:
    return replace(site, plant=part, learner=stand_in(RandomActions), guards=(), advisors=())


def _with_any_task(site: Site, part: Part) -> Site:
    task = switching(getattr(part.factory, "command", "command"))
    return replace(_arrange(site, part), task=stand_in(task))


def _read_only(parts: Parts, problems: Problems) -> None:
    plant: Any = parts.plant
    watched = _watch(parts, problems).plant
    if hasattr(plant, "connect"):
        plant.connect()
    senders = {"write": watched.write, "release": getattr(plant, "release", None)}
    for _ in range(FIELD_READS):
        _, readings = watched.read()
    problems.require(not np.isnan(readings).all(), "no device answers; start its emulator first")
    for name, send in senders.items():
        if send:
            arrived = send(parts.command.neutral.copy())
            problems.require(
                arrived is not None and not np.any(arrived),
                f"without setup.write, {name} must send nothing, and return False for each agent",
            )


def _watch(parts: Parts, problems: Problems) -> Parts:
    plant: Any = parts.plant
    count, last_s = len(parts.task.agents), -math.inf
    problems.require(isinstance(plant.simulated, bool), "simulated must be True or False")
    problems.require(
        not isinstance(plant.signals, str) and len(set(plant.signals)) == len(plant.signals),
        "signals must be a sequence of distinct names",
    )

    def read() -> Any:
        nonlocal last_s
        time_s, readings = plant.read()
        if problems.require(
            isinstance(time_s, Real) and math.isfinite(time_s), "its time must be a finite number"
        ):
            problems.require(
                time_s > last_s if plant.simulated else time_s >= last_s,
                "its time must move forward from step to step",
            )
            last_s = float(time_s)
        if problems.array("its readings", readings, "f", len(plant.signals), count):
            problems.require(not np.isinf(readings).any(), "a missing reading is NaN, not infinite")
        return time_s, readings

    def write(command: Floats) -> Any:
        before = command.copy()
        arrived = plant.write(command)
        problems.require(same(before, command), "write must not change the command it is given")
        if arrived is not None:
            problems.array("what write returns, unless None,", arrived, "b", count)
        return arrived

    def reset() -> None:
        nonlocal last_s
        last_s = -math.inf
        plant.reset()

    return replace(parts, plant=wrapped(plant, read=read, write=write, reset=reset))
