"""What a plant promises."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np

from wakegrid.controller.api import Bools, Floats, Floats2, Plant, hooks
from wakegrid.controller.conformance.bench import STEPS, Bench, watched
from wakegrid.controller.conformance.problems import Problems, same
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, examine_in_a_site
from wakegrid.controller.conformance.stand_ins import RandomActions, line, stand_in
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site

FIELD_READS, ANY_TASK_AGENTS = 3, 4


def check_plant(
    plant: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """Its readings have the promised shape, and its time moves on.

    A plant that is not simulated is built without `setup.write`, read, and handed the neutral
    command, which it must not send. Point it at an emulator, in case it does.
    """
    ways = (_arrange,) if site else (_arrange, _with_any_task)
    examine_in_a_site("plant", plant, options, site, steps, _examine, *ways)


def _examine(bench: Bench) -> None:
    with bench.parts() as parts:
        if not parts.plant.simulated:
            with bench.problems.attempt("running it"):
                _read_only(parts, bench.problems)
                bench.report(parts.plant_hooks)
            return
    bench.examine(_watch)


def _arrange(site: Site, part: Part) -> Site:
    return replace(site, plant=part, learner=stand_in(RandomActions), guards=(), advisors=())


def _with_any_task(site: Site, part: Part) -> Site:
    task = line(
        hooks.declared(part.factory, ["command"]).get("command", "command"), ANY_TASK_AGENTS
    )
    return replace(_arrange(site, part), task=stand_in(task))


def _read_only(parts: Parts, problems: Problems) -> None:
    checked = _watch(parts, problems).plant
    parts.plant_hooks.connect()
    for _ in range(FIELD_READS):
        _, readings = checked.read()
    problems.require(not np.isnan(readings).all(), "no device answers; start its emulator first")
    if held := parts.plant_hooks.held:
        problems.array("what held returns", held(parts.setup.own), "f", len(parts.task.agents))
    senders = {"write": checked.write, "release": parts.plant_hooks.release}
    for name in senders if hooks.offers(parts.plant, hooks.Release) else ["write"]:
        arrived = senders[name](parts.command.neutral.copy())
        problems.require(
            arrived is not None and not np.any(arrived),
            f"without setup.write, {name} must send nothing, and return False for each agent",
        )


def _watch(parts: Parts, problems: Problems) -> Parts:
    plant, own_reset = parts.plant, parts.plant_hooks.reset
    count, last_s = len(parts.task.agents), -math.inf
    problems.require(isinstance(plant.simulated, bool), "simulated must be True or False")
    problems.require(
        not isinstance(plant.signals, str) and len(set(plant.signals)) == len(plant.signals),
        "signals must be a sequence of distinct names",
    )

    def read() -> tuple[float, Floats2]:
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

    def write(command: Floats) -> Bools | None:
        before = command.copy()
        arrived = plant.write(command)
        problems.require(same(before, command), "write must not change the command it is given")
        if arrived is not None:
            problems.array("what write returns, unless None,", arrived, "b", count)
        return arrived

    def reset() -> None:
        nonlocal last_s
        last_s = -math.inf
        if own_reset:
            own_reset()

    parts.plant_hooks.reset = reset
    return replace(parts, plant=watched(plant, Plant, read=read, write=write))
