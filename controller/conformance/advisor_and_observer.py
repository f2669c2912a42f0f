"""What advisors and observers promise: they look at a step, and leave it alone."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import cast

from wakegrid.controller.api import Advice, Step, protocols
from wakegrid.controller.conformance.bench import STEP_FIELDS, STEPS, Bench, watched
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import Given, Plugin, SiteFile, examine_in_a_site, last
from wakegrid.controller.site.assembly import Parts, build
from wakegrid.controller.site.observers import IsolatedObserver
from wakegrid.controller.site.resolved_hooks import PartHooks
from wakegrid.controller.site.site_file import Part, Site


def check_advisor(
    advisor: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """It changes no step, and its advice is one that the site's learner can take."""
    examine = partial(Bench.examine, watch=_watch_advisor)
    examine_in_a_site("advisor", advisor, options, site, steps, examine, _with_advisor)


def check_observer(
    observer: Plugin, options: Given = None, *, site: SiteFile = None, steps: int = STEPS
) -> None:
    """It survives every step, and the run goes the same way without it."""
    examine_in_a_site("observer", observer, options, site, steps, _examine_observer, _with_observer)


def _examine_observer(bench: Bench) -> None:
    (observer,), closers = bench.site.observers, ExitStack()
    bench = replace(bench, site=replace(bench.site, observers=()))

    def watch(parts: Parts, problems: Problems) -> Parts:
        """Built here, as the loop's own shield would swallow its exceptions."""
        built = build(observer, parts.setup, protocols.Observer)
        hooks = closers.enter_context(closing(PartHooks(built)))

        def on_step(step: Step) -> None:
            with problems.untouched("on_step", "step", snapshot := step.copy(), STEP_FIELDS):
                built.on_step(snapshot)
            if step.index == bench.steps - 1:
                bench.report(hooks)

        return replace(
            parts,
            observers=[watched(cast(IsolatedObserver, built), protocols.Observer, on_step=on_step)],
        )

    with bench.problems.attempt("closing it"), closers:
        observed = bench.run(watch)
    if observed and (alone := bench.run()):
        bench.problems.require(
            observed.follows(alone),
            "the run goes differently with it; it must not change setup.task or setup.learner",
        )


def _with_advisor(site: Site, part: Part) -> Site:
    return replace(site, advisors=last(site.advisors, part))


def _with_observer(site: Site, part: Part) -> Site:
    return replace(site, observers=(part,))


def _watch_advisor(parts: Parts, problems: Problems) -> Parts:
    *_, (name, advisor) = parts.advisors.items()

    def advise(step: Step) -> Advice | None:
        with problems.untouched("advise", "step", step, STEP_FIELDS):
            advice = advisor.advise(step)
        if not isinstance(advice, Advice):
            problems.require(advice is None, "advise must return an Advice, or None")
            return None
        taken = advice.prior is None or parts.learner_hooks.adopt
        problems.require(
            taken,
            f"it hands a prior to {parts.site.learner.kind}, which has no `adopt`; "
            "refuse such a learner with a ValueError when built",
        )
        return advice if taken else None

    checked = watched(advisor, protocols.Advisor, advise=advise)
    return replace(parts, advisors=parts.advisors | {name: checked})
