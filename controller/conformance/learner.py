"""What a learner promises."""

from dataclasses import replace
from functools import partial

import numpy as np

from wakegrid.controller.api import Floats, Ints, Learner, Observation
from wakegrid.controller.conformance.bench import STEPS, Bench, watched
from wakegrid.controller.conformance.independence import DECISIONS, examine_independence
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, examine_in_a_site
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site

_SEEN = ("raw", "readings", "state", "context", "reward", "action", "setpoint", "valid")


def check_learner(
    learner: Plugin,
    options: Given = None,
    *,
    site: SiteFile = None,
    steps: int = STEPS,
    decisions: int = DECISIONS,
) -> None:
    """Its decisions fit the task, and it learns nothing from steps that are not valid.

    If it declares a neighbourhood, nothing outside that changes any of so many `decisions`.
    """

    def examine(bench: Bench) -> None:
        if bench.examine(_watch):
            low, high = (bench.run(partial(_mislead, reward)) for reward in (-7.0, 7.0))
            bench.problems.require(
                not (low and high) or low.follows(high),
                "it learns from rewards where observation.valid is False",
            )
            examine_independence(bench, decisions)

    examine_in_a_site("learner", learner, options, site, steps, examine, _arrange)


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

    def act(seen: Observation) -> Ints | Floats:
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

    return replace(parts, learner=watched(learner, Learner, act=act))


def _mislead(reward: float, parts: Parts, problems: Problems) -> Parts:
    """Now and then, no agent's step is valid, and each is offered `reward`."""
    decisions = 0

    def act(seen: Observation) -> Ints | Floats:
        nonlocal decisions
        decisions += 1
        if decisions % 20 in (10, 11):
            seen = seen.copy()
            seen.valid[:], seen.reward[:] = False, reward
        return parts.learner.act(seen)

    return replace(parts, learner=watched(parts.learner, Learner, act=act))
