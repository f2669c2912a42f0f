"""Runs a plugin in the real loop, through outages, and checks what every part promises."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import cast

import numpy as np

from wakegrid.controller.api import Floats2, Results, Setup, State, Stateful, Step
from wakegrid.controller.api.hooks import declared, members
from wakegrid.controller.conformance.problems import Problems, same
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import Parts, assemble
from wakegrid.controller.site.resolved_hooks import PartHooks
from wakegrid.controller.site.site_file import Site
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import plain
from wakegrid.controller.store.recorder import Recorder

STEPS, MIN_STEPS = 240, 120
SEED = 1
STEP_FIELDS = ("time_s", "index", "readings", "previous", "applied", "command", "response")
Watch = Callable[[Parts, Problems], Parts]
"""Returns the parts with the plugin's methods wrapped in checks."""


def watched[P](part: P, protocol: type, **methods: Callable[..., object]) -> P:
    """`part`, with some methods replaced. Its hooks were resolved before, and stay its own."""
    return cast(P, SimpleNamespace(**declared(part, members(protocol)) | methods))


def blank(step: Step) -> str:
    """Take readings away, on a fixed schedule. Returns which."""
    index = step.index
    if index == 0 or 60 <= index < 66:
        step.readings[:] = np.nan
        return "every reading"
    if 20 <= index < 26:
        step.readings[:, 0] = np.nan
        return f"the readings of {step.agents[0]}"
    if 35 <= index < 35 + min(len(step.signals), 15):
        step.readings[index - 35] = np.nan
        return step.signals[index - 35]
    return ""


class _Exposed(Loop):
    """Loses readings, and lets exceptions through."""

    problems: Problems

    def sense(self) -> Floats2:
        self.problems.when = f"first at step {self.step.index}"
        readings = super().sense()
        if missing := blank(self.step):
            self.problems.when += f", with {missing} missing"
        return readings

    def _unless_failed(self, work: Callable[[], None]) -> None:
        work()


@dataclass
class Trace:
    steps: list[list[np.ndarray]] = field(default_factory=list)  # each one's readings and commands
    checkpoints: dict[int, State] = field(default_factory=dict)  # by step
    state: State | None = None  # the plugin's, at the end

    def follows(self, other: Trace) -> bool:
        """Does this run equal the end of `other`?"""
        ending = other.steps[-len(self.steps) :]
        return same(self.steps, ending) and same(self.state, other.state)


@dataclass(frozen=True)
class Bench:
    site: Site
    problems: Problems
    role: str  # the plugin is the site's last part in this role
    steps: int

    def __post_init__(self) -> None:
        if self.steps < MIN_STEPS:
            raise ValueError(f"steps must be at least {MIN_STEPS}, to get past the outages")

    def parts(self) -> closing[Parts]:
        return closing(assemble(self.site, Setup(self.site.settings.period_s, SEED)))

    def run(
        self, watch: Watch | None = None, start: State | None = None, doing: str = "running it"
    ) -> Trace | None:
        """None if the run ends in an exception."""
        with self.problems.attempt(doing), self.parts() as parts:
            ours = (hooks for name, hooks in parts.hooks.items() if name.startswith(self.role))
            plugin, trace = [PartHooks(None), *ours][-1], Trace()
            recorder = Recorder(parts.columns, None, parts.tally)
            loop = _Exposed(watch(parts, self.problems) if watch else parts, recorder.add)
            loop.problems = self.problems
            if start:
                loop.restore(start)
                recorder.rewind(loop.step.index)
            while (index := loop.step.index) < self.steps:
                pause = index in (23, self.steps - 37)  # one in an outage, and one late
                if pause or recorder.count == recorder.capacity:
                    recorder.flush()
                if pause:
                    trace.checkpoints[index] = self._stored(loop)
                loop.cycle()
                trace.steps.append([loop.step.readings.copy(), loop.step.command.copy()])
            self.problems.when = ""
            recorder.flush()
            trace.state = None if plugin.stateful is None else self._stored(plugin.stateful)
            if watch:
                self.report(plugin, loop.step)
                plugin.forget_recent()
            return trace
        return None

    def _stored(self, part: Stateful) -> State:
        self.problems.when = ""
        with self.problems.attempt("saving a checkpoint"):
            return checkpoint.unpack(checkpoint.pack(part.state()))
        return {}

    def report(self, plugin: PartHooks, step: Step | None = None) -> None:
        with self.problems.attempt("reporting"):
            if step is not None:
                plugin.glance(step, Results())
            if plugin.review:
                plugin.review(Results())
            plugin.describe(results := Results())
            plugin.report(results)
            results.figures = plain(results.figures)
            Results.model_validate_json(json.dumps(plain(results.model_dump())))

    def examine(self, watch: Watch) -> Trace | None:
        """The watched run, if it ends and can be repeated."""
        if (first := self.run(watch)) is None or (again := self.run()) is None:
            return None
        if not self.problems.require(
            again.follows(first),
            "the same seed gives another result; draw random numbers from setup.rng only, "
            "read no clock, and share no state between instances",
        ):
            return None
        for state in filter(None, first.checkpoints.values()):
            if resumed := self.run(start=state, doing="resuming from a checkpoint"):
                self.problems.require(
                    resumed.follows(first),
                    "a run resumed from a checkpoint goes differently; name all that changes in "
                    "`saved`, or keep it through state() and restore()",
                )
        return first
