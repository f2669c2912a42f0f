"""What a guard promises."""

from dataclasses import replace
from functools import partial

import numpy as np

from wakegrid.controller.api import Bools, Inspector, Limiter, Response, Step, Trip
from wakegrid.controller.api.hooks import offers
from wakegrid.controller.conformance.bench import STEP_FIELDS, STEPS, Bench, watched
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, examine_in_a_site, last
from wakegrid.controller.conformance.stand_ins import RandomActions, stand_in
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site


def check_guard(
    guard: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """`inspect` only trips and blanks readings; `limit` only changes commands, to finite ones."""
    examine = partial(Bench.examine, watch=_watch)
    examine_in_a_site("guard", guard, options, site, steps, examine, _arrange)


def _arrange(site: Site, part: Part) -> Site:
    learner = stand_in(RandomActions)
    return replace(site, guards=last(site.guards, part), learner=learner, advisors=())


def _watch(parts: Parts, problems: Problems) -> Parts:
    *others, guard = parts.guards
    count = len(parts.task.agents)

    def inspect(guard: Inspector, step: Step, trip: Trip) -> None:
        trips: list[tuple[Bools, Response, str]] = []
        before = step.readings.copy()

        def note(agents: Bools, response: Response, reason: str) -> None:
            if not isinstance(agents, bool | np.bool_):
                problems.array("the mask given to trip", agents, "b", count)
            problems.require(
                response in (Response.HOLD, Response.SAFE, Response.OUT),
                "trip needs Response.HOLD, SAFE or OUT",
            )
            problems.require(isinstance(reason, str) and reason, "trip needs a reason, in words")
            trips.append((np.array(agents), response, reason))

        with problems.untouched("inspect", "step", step, set(STEP_FIELDS) - {"readings"}):
            guard.inspect(step, note)
        problems.require(
            (np.isnan(step.readings) | (step.readings == before)).all(),
            "inspect may change a reading only to NaN",
        )
        for each in trips:
            trip(*each)

    def limit(guard: Limiter, step: Step) -> None:
        command, finite = step.command, np.isfinite(step.command)
        with problems.untouched("limit", "step", step, set(STEP_FIELDS) - {"command"}):
            returned = guard.limit(step)  # type: ignore[func-returns-value]
        problems.require(
            returned is None and step.command is command,
            "limit must change step.command in place, and return nothing",
        )
        problems.require(
            np.isfinite(step.command[finite]).all(), "limit must leave finite commands finite"
        )

    if offers(guard, Inspector):
        others.append(watched(guard, Inspector, inspect=partial(inspect, guard)))
    if offers(guard, Limiter):
        others.append(watched(guard, Limiter, limit=partial(limit, guard)))
    return replace(parts, guards=tuple(others))
