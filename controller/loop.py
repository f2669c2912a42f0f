"""The control loop: read, guard, learn, guard, record, write."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wakegrid.controller.arrays import Floats2, State
from wakegrid.controller.assembly import Parts
from wakegrid.controller.errors import InputError
from wakegrid.controller.interlock import Interlock
from wakegrid.controller.limits import Limits
from wakegrid.controller.protocols import Inspector, Limiter, Stateful
from wakegrid.controller.step import Advice, Observation, Response, Step

Record = Callable[[Step, Floats2], None]
"""Called with the step and the plant's readings as read, before the command is written."""


class Loop:
    def __init__(self, parts: Parts, record: Record) -> None:
        self.parts, self._record = parts, record
        self._plant, self._task, self._learner = parts.plant, parts.task, parts.learner
        self._discrete = parts.learner.actions == "discrete"
        self._inspectors = [each.inspect for each in parts.guards if isinstance(each, Inspector)]
        self._limiters = [each.limit for each in parts.guards if isinstance(each, Limiter)]
        self.step = Step(parts.task.agents, parts.signals)
        self.step.previous[:] = parts.command.neutral
        self.target = self.step.previous.copy()  # what the rate limit is still moving towards
        self.step.applied[:] = self._all_applied = parts.plant.simulated
        rows = [parts.signals.index(name) for name in parts.plant.signals]
        self.rows: Any = slice(len(rows)) if rows == list(range(len(rows))) else np.array(rows)
        self.limits = Limits(parts.command, parts.setup.period_s)
        self.interlock = Interlock(self.step, parts.setup.log)
        self._suspended = self._interrupted = self._decided = False
        self._episode_steps = parts.setup.episode_steps
        self.failure: Exception | None = None  # once set, every agent follows the safe law
        self._others = None if parts.setup.only is None else ~parts.setup.only

    def cycle(self) -> None:
        step = self.step
        if self._episode_steps and step.index % self._episode_steps == 0:
            self.reset()
        readings = self.sense()
        self._guarded(self.decide)
        if self.failure:
            self.retreat()
        self._record(step, readings)
        self.send()
        if self.parts.advisors:
            self._guarded(self._consult)
        for observer in self.parts.observers:
            observer.on_step(step)
        step.index += 1

    def _guarded(self, work: Callable[[], None]) -> None:
        """After an exception, no part that may have caused it is trusted again in this run."""
        if self.failure is None:
            try:
                work()
            except Exception as error:
                self.failure = error
                self.parts.setup.log.exception("plugin_failed", step=self.step.index)

    def reset(self) -> None:
        """Start a simulator's next episode."""
        self._plant.reset()  # type: ignore[attr-defined]
        self.step.previous[:] = self.target[:] = self.parts.command.neutral
        self.interrupt()

    def sense(self) -> Floats2:
        self.step.time_s, readings = self._plant.read()
        self.step.readings[self.rows] = readings
        return readings

    def decide(self) -> None:
        seen = self.perceive()
        self.enact(None if seen is None else self._learner.act(seen), discrete=self._discrete)

    def perceive(self) -> Observation | None:
        """What the learners see, if a decision is theirs to make."""
        step, interlock = self.step, self.interlock
        for inspect in self._inspectors:
            inspect(step, interlock.trip)
        if interlock.active:
            interlock.release()
        observation = self._task.observe(step)
        if observation is None or self._suspended:
            return None
        if interlock.active or not self._all_applied:
            observation.valid &= (step.response == 0) & step.applied
            observation.reward[step.response == Response.OUT] = 0.0
        if self._interrupted:
            observation.valid[:] = self._interrupted = False
        self._decided = True
        return observation

    def enact(self, decision: Any, *, discrete: bool) -> None:
        """Turn a decision into a safe command; with none due, go on towards the last."""
        step = self.step
        if not self._decided:
            step.command[:] = self.target
        elif discrete:
            self._task.decode(decision, step)
        else:
            step.command[:] = decision
        self._decided = False
        if self.interlock.active or self._suspended:
            self._fall_back()
        if self._others is not None:
            np.copyto(step.command, step.previous, where=self._others)
        self.target[:] = step.command
        for limit in self._limiters:
            limit(step)
        self.limits.apply(step)

    def send(self) -> None:
        step = self.step
        arrived = self._plant.write(step.command)
        step.previous[:] = step.command
        if arrived is not None or not self._all_applied:
            step.applied[:] = True if arrived is None else arrived
            self._all_applied = arrived is None

    def _fall_back(self) -> None:
        step = self.step
        np.copyto(step.command, step.previous, where=step.response == Response.HOLD)
        safe = (step.response >= Response.SAFE) | self._suspended
        np.copyto(step.command, self._task.safe_law(step), where=safe)

    def retreat(self) -> None:
        """The safe law for everyone, with no learner, guard or advisor involved."""
        step = self.step
        self.screen()
        try:
            step.command[:] = self._task.safe_law(step)
        except Exception:
            step.command[:] = self.parts.command.neutral
        self.target[:] = step.command
        self.limits.apply(step)
        self.interrupt()

    def screen(self) -> None:
        for signal, values in zip(self._task.signals, self.step.readings, strict=False):
            signal.screen(values)

    def interrupt(self) -> None:
        """What the plant does next does not follow from the learners' last decision."""
        self._interrupted = True

    def _consult(self) -> None:
        for advisor in self.parts.advisors:
            if advice := advisor.advise(self.step):
                self._follow(advice)

    def _follow(self, advice: Advice) -> None:
        if advice.prior is not None:
            self._learner.adopt(advice.prior)  # type: ignore[attr-defined]
            self.parts.setup.log.info("prior_adopted", step=self.step.index, version=advice.version)
        if advice.suspend is not None:
            self._interrupted |= self._suspended
            self._suspended = advice.suspend

    def _stateful(self) -> dict[str, Stateful]:
        named = {**self.parts.named(), "limits": self.limits, "interlock": self.interlock}
        return {name: part for name, part in named.items() if isinstance(part, Stateful)}

    def state(self) -> State:
        step = self.step
        own = {"step": step.index, "previous": step.previous, "applied": step.applied}
        own |= {"suspended": self._suspended, "time_s": step.time_s, "target": self.target}
        own["interrupted"] = self._interrupted
        return own | {name: part.state() for name, part in self._stateful().items()}

    def restore(self, state: State) -> None:
        step = self.step
        step.index, step.time_s, self._suspended = (
            state["step"],
            state["time_s"],
            state["suspended"],
        )
        step.previous[:], step.applied[:] = state["previous"], state["applied"]
        self.target[:], self._interrupted = state["target"], state["interrupted"]
        self._all_applied = bool(step.applied.all())
        for name, part in self._stateful().items():
            try:
                if name in state:
                    part.restore(state[name])
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"the checkpoint does not fit the {name}: {error}") from None
