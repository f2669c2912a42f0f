"""What advisors and observers promise: they look at a step, and leave it alone."""

import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from wakegrid.controller.api import protocols
from wakegrid.controller.api.step import Advice, Step
from wakegrid.controller.conformance.bench import STEP_FIELDS, STEPS, Bench, wrapped
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, fitting, last, title
from wakegrid.controller.site.assembly import Parts, build
from wakegrid.controller.site.site_file import Part, Site


def check_advisor(
    advisor: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """It changes no step, and its advice is one that the site's learner can take."""
    problems = Problems(title("advisor", advisor))
    arranged = fitting("advisor", advisor, options, site, _with_advisor)
    Bench(arranged, problems, lambda parts: parts.advisors[-1], steps).examine(_watch_advisor)
    problems.conclude()


def check_observer(
    observer: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """It survives every step, and the run goes the same way without it."""
    problems = Problems(title("observer", observer))
    arranged = fitting("observer", observer, options, site, _with_observer)
    bench = Bench(replace(arranged, observers=()), problems, lambda _: None, steps)

    def watch(parts: Parts, problems: Problems) -> Parts:
        """Built here, as the loop's own shield would swallow its exceptions."""
        built = build(arranged.observers[0], parts.setup, protocols.Observer)

        def on_step(step: Step) -> None:
            snapshot = copy.deepcopy(step)
            with problems.untouched("on_step", "step", snapshot, STEP_FIELDS):
                built.on_step(snapshot)
            if step.index == steps - 1:
                bench.report(built)

        close = getattr(built, "close", lambda: None)
        parts.observers.append(SimpleNamespace(on_step=on_step, close=close))
        return parts

    if (observed := bench.run(watch)) and (alone := bench.run()):
        problems.require(
            observed.follows(alone),
            "the run goes differently with it; it must not change setup.task or setup.learner",
        )
    problems.conclude()


def _with_advisor(site: Site, part: Part) -> Site:
    return replace(site, advisors=last(site.advisors, part))


def _with_observer(site: Site, part: Part) -> Site:
    return replace(site, observers=(part,))


def _watch_advisor(parts: Parts, problems: Problems) -> Parts:
    advisor = parts.advisors[-1]

    def advise(step: Step) -> Any:
        with problems.untouched("advise", "step", step, STEP_FIELDS):
            advice = advisor.advise(step)
        if not isinstance(advice, Advice):
            problems.require(advice is None, "advise must return an Advice, or None")
            return None
        taken = advice.prior is None or hasattr(parts.learner, "adopt")
        problems.require(
            taken,
            f"it hands a prior to {parts.site.learner.kind}, which has no `adopt`; "
            "refuse such a learner with a ValueError when built",
        )
        return advice if taken else None

    return replace(parts, advisors=(*parts.advisors[:-1], wrapped(advisor, advise=advise)))
