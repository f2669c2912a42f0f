"""What a learner promises."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wakegrid.controller.api.step import Observation
from wakegrid.controller.conformance.bench import STEPS, Bench, wrapped
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, fitting, title
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site

_SEEN = ("raw", "state", "context", "reward", "action", "setpoint", "valid")


def check_learner(
    learner: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """Its decisions fit the task, and it learns nothing from steps that are not valid."""
    problems = Problems(title("learner", learner))
    arranged = fitting("learner", learner, options, site, _arrange)
    bench = Bench(arranged, problems, lambda parts: parts.learner, steps)
    if bench.examine(_watch):
        low, high = (bench.run(partial(_mislead, reward)) for reward in (-7.0, 7.0))
        problems.require(
            not (low and high) or low.follows(high),
            "it learns from rewards where observation.valid is False",
        )
    problems.conclude()


def _arrange(site: Site, part: Part) -> Site:
    return replace(
        site, learner=part, advisors=site.advisors if part.kind == site.learner.kind else ()
    )


def _watch(parts: Parts, problems: Problems) -> Parts:
    learner, task, count = parts.learner, parts.task, len(parts.task.agents)
    problems.require(
        learner.actions in ("discrete", "setpoint"),
        f"actions must be 'discrete' or 'setpoint', not {learner.actions!r}",
    )

    def act(seen: Observation) -> Any:
        with problems.untouched("act", "observation", seen, _SEEN):
            decision = learner.act(seen)
        if learner.actions == "discrete":
            if problems.array("what act returns", decision, "i", count):
                problems.require(
                    ((decision >= 0) & (decision < task.spaces.actions)).all(),
                    f"act must return actions from 0 to {task.spaces.actions - 1}",
                )
        elif problems.array("what act returns", decision, "f", count):
            problems.require(
                np.isfinite(decision[seen.valid]).all(),
                "act must return a finite set-point for each agent whose observation is valid",
            )
            problems.require(
                not ((decision < task.command.low) | (decision > task.command.high)).any(),
                "act must return set-points between the task's command.low and command.high",
            )
        return decision

    return replace(parts, learner=wrapped(learner, act=act))


def _mislead(reward: float, parts: Parts, problems: Problems) -> Parts:
    """Now and then, no agent's step is valid, and each is offered `reward`."""
    decisions = 0

    def act(seen: Observation) -> Any:
        nonlocal decisions
        decisions += 1
        if decisions % 20 in (10, 11):
            seen = copy.copy(seen)
            seen.valid, seen.reward = np.zeros_like(seen.valid), np.full_like(seen.reward, reward)
        return parts.learner.act(seen)

    return replace(parts, learner=wrapped(parts.learner, act=act))
