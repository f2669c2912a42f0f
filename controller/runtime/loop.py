"""The control loop: read, guard, learn, guard, record, write."""

from collections.abc import Callable
from typing import cast

import numpy as np

from wakegrid.controller.api import Advice, Observation, Response, Stateful, Step
from wakegrid.controller.api.hooks import offers
from wakegrid.controller.api.protocols import Inspector, Limiter
from wakegrid.controller.api.step import UNNAMED
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints, State
from wakegrid.controller.errors import InputError
from wakegrid.controller.runtime.interlock import Interlock
from wakegrid.controller.runtime.limits import Limits
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.resolved_hooks import PartHooks

RecordStep = Callable[[Step, Floats2], None]
"""Called with the step and the plant's readings as read, before the command is written."""


class Loop:
    def __init__(self, parts: Parts, record: RecordStep) -> None:
        self.parts, self._record = parts, record
        self._plant, self._task, self._learner = parts.plant, parts.task, parts.learner
        self._discrete = parts.learner.actions == "discrete"
        self._consensus = parts.learner_hooks.consensus
        self._inspectors = [each for each in parts.guards if offers(each, Inspector)]
        self._limiters = [each for each in parts.guards if offers(each, Limiter)]
        self._advisors, self._task_confine = parts.advisors, parts.task_hooks.confine
        self.step = parts.new_step()
        self.step.previous[:] = parts.command.neutral
        self.target = self.step.previous.copy()  # what the rate limit is still moving towards
        self.step.applied[:] = self._all_applied = parts.plant.simulated
        rows = [self.step.signals.index(name) for name in parts.plant.signals]
        self.rows = slice(len(rows)) if rows == list(range(len(rows))) else np.array(rows)
        self.limits = Limits(parts.command, parts.setup.period_s)
        self.interlock = Interlock(self.step, parts.setup.log)
        own = {"limits": PartHooks(self.limits), "interlock": PartHooks(self.interlock)}
        self.hooks = parts.hooks | own  # by the names in a checkpoint
        self._interrupted = False
        self._episode_steps = parts.setup.episode_steps
        self.failure: Exception | None = None  # once set, every agent follows the safe law
        self._others = None if parts.setup.only is None else ~parts.setup.only

    def cycle(self) -> None:
        step = self.step
        if self._episode_steps and step.index % self._episode_steps == 0:
            self.reset()
        readings = self.sense()
        self._unless_failed(self.decide)
        if self.failure:
            self.inspect_after_failure()
            self.apply_safe_law()
        self._record(step, readings)
        self.send()
        if self._advisors:
            self._unless_failed(self._consult)
        for observer in self.parts.observers:
            observer.on_step(step)
        step.index += 1

    def _unless_failed(self, work: Callable[[], None]) -> None:
        """After an exception, no learner or advisor is trusted again in this run."""
        if self.failure is None:
            try:
                work()
            except Exception as error:
                self.fail(error)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.parts.setup.log.exception("plugin_failed", step=self.step.index)

    def reset(self) -> None:
        """Start a simulator's next episode."""
        assert self.parts.plant_hooks.reset
        self.parts.plant_hooks.reset()
        self.step.previous[:] = self.target[:] = self.parts.command.neutral
        self.interrupt()

    def sense(self) -> Floats2:
        self.step.time_s, readings = self._plant.read()
        self.step.readings[self.rows] = readings
        return readings

    def decide(self) -> None:
        if (seen := self.perceive()) is not None:
            if self._consensus:
                seen.consensus = self._consensus(seen)
            self.take(self._learner.act(seen), discrete=self._discrete)
        self.build_command()

    def perceive(self) -> Observation | None:
        """What the learners see, if a decision is theirs to make."""
        step, interlock = self.step, self.interlock
        self._inspect()
        observation = self._task.observe(step)
        if observation is None or step.suspended_by:
            step.command[:] = self.target  # go on towards the last decision
            return None
        if interlock.active or not self._all_applied:
            observation.valid &= (step.response == 0) & step.applied
            observation.reward[step.response == int(Response.OUT)] = 0.0
        if self._interrupted:
            observation.valid[:] = self._interrupted = False
        return observation

    def _inspect(self) -> None:
        step, interlock = self.step, self.interlock
        for guard in self._inspectors:
            try:
                guard.inspect(step, interlock.trip)
            except Exception:
                self._drop(guard)
                raise
        if interlock.active:
            interlock.release()

    def take(self, decision: Ints | Floats, *, discrete: bool) -> None:
        if discrete:
            self._task.decode(cast(Ints, decision), self.step)
        else:
            self.step.command[:] = decision

    def build_command(self) -> None:
        """Make the wanted command a safe one."""
        if self.interlock.active or self.step.suspended_by:
            self._fall_back()
        self.constrain()

    def constrain(self) -> None:
        """The one way from a wish to a command, in every mode."""
        step = self.step
        if self._others is not None:
            np.copyto(step.command, step.previous, where=self._others)
        self.target[...] = step.command  # quicker than [:], as it makes no view
        narrowed = self._confine()  # so that the limiters judge the move that will be made
        for guard in self._limiters:
            try:
                guard.limit(step)
            except Exception:
                self._drop(guard)
                raise
        if narrowed:
            self._confine()
        self.limits.apply(step)

    def _confine(self) -> bool:
        """If the task fails at this, the safe law takes over, and it is not asked again."""
        try:
            return self._task_confine is not None and self._task_confine(self.step)
        except Exception as error:
            self._task_confine = None
            self.fail(error)
            self.step.command[:] = self.parts.command.neutral
            return False

    def _drop(self, guard: object) -> None:
        """A guard that has raised may be in any state. The others stay on."""
        self._inspectors = [each for each in self._inspectors if each is not guard]
        self._limiters = [each for each in self._limiters if each is not guard]

    def send(self) -> None:
        self.note_arrivals(self._plant.write(self.step.command))

    def note_arrivals(self, arrived: Bools | None) -> None:
        """A command that did not arrive moved nothing, so the next is limited from the last."""
        step = self.step
        if arrived is None:
            step.previous[...] = step.command
            if not self._all_applied:
                step.applied[:] = self._all_applied = True
        else:
            step.applied[:], self._all_applied = arrived, False
            np.copyto(step.previous, step.command, where=step.applied)
            step.moved *= step.applied

    def confirmed(self) -> Bools:
        """The agents whose last command is in force, or that were due none."""
        return self.step.applied

    def _fall_back(self) -> None:
        step = self.step
        step.wanted[:] = step.command
        np.copyto(step.command, step.previous, where=step.response == int(Response.HOLD))
        safe = True if step.suspended_by else step.response >= int(Response.SAFE)
        np.copyto(step.command, self._task.safe_law(step), where=safe)

    def inspect_after_failure(self) -> None:
        """Without the task or the learners, and past any guard that raises."""
        self.screen()
        self._despite_guard_failures(self._inspect)

    def apply_safe_law(self) -> None:
        """The safe law for everyone, within every limit, with no learner or advisor involved."""
        step = self.step
        try:
            step.wanted[:] = self._task.safe_law(step)
        except Exception:
            step.wanted[:] = self.parts.command.neutral

        def constrain() -> None:
            step.command[:] = step.wanted
            self.constrain()

        self._despite_guard_failures(constrain)
        self.interrupt()

    def _despite_guard_failures(self, work: Callable[[], None]) -> None:
        """Each failure drops the guard that caused it, so the last try has none."""
        for _ in self.parts.guards:
            try:
                return work()
            except Exception as error:
                self.fail(error)
        return work()

    def screen(self) -> None:
        for signal, values in zip(self._task.signals, self.step.readings, strict=False):
            signal.screen(values)

    def interrupt(self) -> None:
        """What the plant does next does not follow from the learners' last decision."""
        self._interrupted = True

    def _consult(self) -> None:
        for name, advisor in self._advisors.items():
            if advice := advisor.advise(self.step):
                self._follow(name, advice)

    def _follow(self, advisor: str, advice: Advice) -> None:
        step, learner = self.step, self.parts.learner_hooks
        if advice.prior is not None:
            if not learner.adopt:
                raise TypeError(f"{advisor} hands a prior to a learner without `adopt`")
            learner.adopt(advice.prior)
            self.parts.setup.log.info("prior_adopted", step=step.index, version=advice.version)
        if advice.suspend:
            step.suspended_by |= {advisor}
        elif advice.suspend is not None and step.suspended_by:
            step.suspended_by -= {advisor, UNNAMED}
            if not step.suspended_by:
                self.interrupt()
                learner.forget_recent()

    def stateful(self) -> dict[str, Stateful]:
        found = {name: hooks.stateful for name, hooks in self.hooks.items()}
        return {name: part for name, part in found.items() if part is not None}

    def state(self) -> State:
        step = self.step
        own = {"step": step.index, "previous": step.previous, "applied": step.applied}
        own |= {"suspended_by": sorted(step.suspended_by), "time_s": step.time_s}
        own |= {"target": self.target, "moved": step.moved, "interrupted": self._interrupted}
        return own | {name: part.state() for name, part in self.stateful().items()}

    def restore(self, state: State) -> None:
        step = self.step
        self.restore_progress(state)
        step.previous[:], step.applied[:] = state["previous"], state["applied"]
        step.moved[:] = state.get("moved", 0.0)
        self.target[:], self._interrupted = state["target"], state["interrupted"]
        self._all_applied = bool(step.applied.all())
        self.restore_parts(state)

    def restore_progress(self, state: State) -> None:
        """What does not depend on the agents. An advisor that is gone suspends nothing."""
        step = self.step
        step.index, step.time_s = state["step"], state["time_s"]
        names = state.get("suspended_by", [UNNAMED] if state.get("suspended") else [])
        gone = any(name.startswith("advisor.") for name in state.keys() - self._advisors.keys())
        step.suspended_by = frozenset(names) & {*self._advisors, *[UNNAMED] * (not gone)}

    def restore_parts(self, state: State) -> None:
        for name, part in self.stateful().items():
            try:
                if name in state:
                    part.restore(state[name])
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise InputError(f"the checkpoint does not fit the {name}: {error}") from None
