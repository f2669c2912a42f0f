"""What a task promises."""

from dataclasses import replace
from functools import partial

import numpy as np

from wakegrid.controller.api import Floats, Ints, Observation, Step, Task
from wakegrid.controller.conformance.bench import STEP_FIELDS, STEPS, Bench, watched
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, examine_in_a_site
from wakegrid.controller.conformance.stand_ins import RandomActions, RandomReadings, stand_in
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site, resolve_part


def check_task(
    task: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """Its observations fit its spaces, and its commands are finite whatever is missing.

    Where no starter's plant fits and no site is given, its readings are drawn at random.
    """
    ways = (_arrange,) if site else (_arrange, _with_any_plant)
    examine = partial(Bench.examine, watch=_watch)
    examine_in_a_site("task", task, options, site, steps, examine, *ways)


def _arrange(site: Site, part: Part) -> Site:
    guards = site.guards
    if part.kind != site.task.kind:
        guards = tuple(
            resolve_part(site.registry, site.document, "guard", {"kind": kind})
            for kind in part.hooks.guards
        )
    return replace(site, task=part, learner=stand_in(RandomActions), guards=guards, advisors=())


def _with_any_plant(site: Site, part: Part) -> Site:
    return replace(_arrange(site, part), plant=stand_in(RandomReadings))


def _watch(parts: Parts, problems: Problems) -> Parts:
    task, count = parts.task, len(parts.task.agents)
    _declarations(task, problems)

    def observe(step: Step) -> Observation | None:
        with problems.untouched("observe", "step", step, STEP_FIELDS):
            seen = task.observe(step)
        if isinstance(seen, Observation):
            _observation(seen, task, step, problems)
        else:
            problems.require(seen is None, "observe must return an Observation, or None")
        return seen

    def decode(actions: Ints, step: Step) -> None:
        step.command[:] = np.nan
        with problems.untouched("decode", "step", step, set(STEP_FIELDS) - {"command"}):
            task.decode(actions, step)
        problems.require(
            np.isfinite(step.command[step.response == 0]).all(),
            "decode must fill step.command with finite set-points",
        )

    def safe_law(step: Step) -> Floats:
        with problems.untouched("safe_law", "step", step, STEP_FIELDS):
            safe = task.safe_law(step)
        if problems.array("what safe_law returns", safe, "f", count):
            problems.require(
                np.isfinite(safe).all(), "safe_law must be finite, even with missing readings"
            )
        return safe

    checked = watched(task, Task, observe=observe, decode=decode, safe_law=safe_law)
    return replace(parts, task=checked)


def _declarations(task: Task, problems: Problems) -> None:
    command, spaces, count = task.command, task.spaces, len(task.agents)
    for what, names in ("agents", task.agents), ("signals", [each.name for each in task.signals]):
        problems.require(
            all(isinstance(name, str) for name in names) and len(set(names)) == len(names),
            f"its {what} must have distinct names",
        )
    ends = ("low", "high", "rate_per_s", "neutral")
    shaped = [problems.array(f"command.{end}", getattr(command, end), "f", count) for end in ends]
    if all(shaped):
        problems.require((command.rate_per_s > 0).all(), "command.rate_per_s must be positive")
    problems.require(
        spaces.stay is None or 0 <= spaces.stay < spaces.actions, "spaces.stay must be an action"
    )
    problems.require(
        len(spaces.scales) in (0, len(spaces.features)), "spaces.scales needs one for each feature"
    )
    problems.require(set(spaces.shared) <= set(spaces.features), "spaces.shared must be features")


def _observation(seen: Observation, task: Task, step: Step, problems: Problems) -> None:
    spaces, count = task.spaces, len(task.agents)
    kinds = {"state": "i", "action": "i", "reward": "f", "setpoint": "f", "valid": "b"}
    shaped = [
        problems.array(f"observation.{name}", getattr(seen, name), kind, count)
        for name, kind in kinds.items()
    ]
    problems.array("observation.raw", seen.raw, "f", len(spaces.features), count)
    problems.require(
        set(seen.graph) == set(range(count)), f"the graph's nodes must be 0 to {count - 1}"
    )
    if not all(shaped):
        return
    valid = seen.valid & (step.response == 0)
    for name, values, size in (
        ("state", seen.state, spaces.states),
        ("action", seen.action[valid], spaces.actions),
    ):
        problems.require(
            ((values >= 0) & (values < size)).all(),
            f"observation.{name} must be from 0 to {size - 1}",
        )
    problems.require(
        np.isfinite(seen.reward[valid]).all(), "a reward must be finite where the step is valid"
    )
