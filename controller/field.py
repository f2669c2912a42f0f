"""Drives the loop against devices: on a cadence, journalled, and ending at neutral."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import Any

import numpy as np

from wakegrid.controller.arrays import Floats2
from wakegrid.controller.assembly import Parts
from wakegrid.controller.cadence import Cadence
from wakegrid.controller.loop import Loop
from wakegrid.controller.reporting.publish import gather, policy_table, store
from wakegrid.controller.reporting.results import Results
from wakegrid.controller.step import Step
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.field_record import FieldRecord
from wakegrid.controller.store.folder import RunFolder

JOURNAL_SHARE = 0.25  # of the period
RETREAT_SHARE = 0.05  # more, for the record of the safe law
CHECKPOINT_S = 30.0
FOLD_S = 3600.0
LAST_JOURNAL_S = 2.0  # neutral is sent even if the journal cannot take it


class FieldLoop(Loop):
    """Starts from what the devices report, and keeps time from running backwards."""

    earliest_s = 0.0
    _shift_s: float | None = None
    _sensed: float | None = None  # on the monotonic clock

    def sense(self) -> Floats2:
        self._sensed = time.monotonic()
        readings, step = super().sense(), self.step
        if self._shift_s is None:
            self._shift_s = max(self.earliest_s - step.time_s, 0.0)
            self.screen()
            task, neutral = self.parts.task, self.parts.command.neutral
            found = task.readback(step) if hasattr(task, "readback") else neutral
            step.previous[:] = self.target[:] = self.limits.within_range(
                np.where(np.isnan(found), neutral, found)
            )
            step.readings[self.rows] = readings
        step.time_s += self._shift_s
        return readings

    def pass_time(self) -> None:
        """Give a step without readings its time."""
        step, wall_period_s = self.step, self.parts.wall_period_s
        if self._sensed is None:
            step.time_s = max(self.earliest_s, time.time() if wall_period_s else 0.0)
        else:
            periods = (time.monotonic() - self._sensed) / wall_period_s if wall_period_s else 1
            step.time_s += periods * self.parts.setup.period_s

    def send(self) -> None:
        """Whatever the plant answers, a command that was not ours to send was not applied."""
        super().send()
        setup = self.parts.setup
        if not setup.write or setup.only is not None:
            self.step.applied &= False if setup.only is None else setup.only & setup.write
            self._all_applied = False


class Field:
    def __init__(self, parts: Parts, folder: RunFolder) -> None:
        self._parts, self._folder = parts, folder
        self._plant: Any = parts.plant
        self._period_s = parts.wall_period_s
        self._record = FieldRecord(parts, folder)
        self.loop = FieldLoop(parts, self._journal)
        self.loop_seconds = 0.0
        self._cadence: Cadence | None = None
        self.published: Results | None = None  # the last results stored while running
        self._fallbacks = 0
        self._unconfirmed: list[str] | None = None  # None until neutral has been sent

    def resume(self) -> None:
        """Never rewinds: the learners go on from their checkpoint, the steps from the journal."""
        state = checkpoint.load(self._folder.path) or {}
        if state:
            self.loop.restore(state)
            self.loop_seconds = state["loop_seconds"]
        self.loop.step.index, last_s = self._record.recover(state)
        if self.loop.step.index:  # in real time, a quick restart must not run ahead of the clock
            self.loop.earliest_s = last_s + (
                0.001 if self._period_s else self._parts.setup.period_s
            )
        self.loop.interrupt()

    def run(self, steps: int | None, stop: Event, progress: Callable[[int], None]) -> None:
        """The last step, or an extra one when stopped, sends neutral."""
        step, origin = self.loop.step, time.monotonic() - self.loop_seconds
        try:
            if steps is None or step.index < steps:
                self._control(steps, stop, progress, origin)
            self._record.recorder.flush()
            self._save(origin)
            self._record.drain()
        except Exception:
            with suppress(Exception):  # steps/ may take what the journal could not
                self._record.recorder.flush()
            raise
        finally:
            self._record.close()

    def _control(
        self, steps: int | None, stop: Event, progress: Callable[[int], None], origin: float
    ) -> None:
        step, recorder = self.loop.step, self._record.recorder
        if hasattr(self._plant, "connect"):
            self._plant.connect()
        gc.freeze()  # a full collection over the libraries' objects would cost a cycle 100 ms
        self._cadence = Cadence(self._period_s, stop.wait) if self._period_s else None
        saved, folded = -np.inf, time.monotonic()  # at once, so that `--from` outlives a kill
        readings = None
        try:
            while self._next_cycle(stop):
                if step.index + 1 == steps:
                    readings = self.loop.sense()
                    break
                self.loop.cycle()
                now = time.monotonic()
                if recorder.count == recorder.capacity or now - folded > FOLD_S:
                    recorder.flush()
                    saved, folded = -np.inf, now
                    self._publish()
                if now - saved > CHECKPOINT_S:
                    self._save(origin)
                    saved = now
                self._record.check()
                progress(step.index)
        finally:
            self._release(readings)
            gc.unfreeze()

    def _next_cycle(self, stop: Event) -> bool:
        if self._cadence:
            before = self._cadence.overruns
            self._cadence.wait()
            if skipped := self._cadence.overruns - before:
                self._parts.setup.log.warning("overrun", step=self.loop.step.index, skipped=skipped)
        elif hasattr(self._plant, "await_step"):
            self._plant.await_step(stop)
        return not stop.is_set()

    def _journal(self, step: Step, readings: Floats2) -> None:
        within_s = self._period_s and JOURNAL_SHARE * self._period_s
        if not self._record.add(step, readings, within_s):
            self._fallbacks += 1
            self._parts.setup.log.warning("journal_behind", step=step.index)
            self.loop.retreat()
            self._record.add(step, readings, RETREAT_SHARE * (self._period_s or 0), again=True)

    def _release(self, readings: Floats2 | None) -> None:
        step, setup, recorder = self.loop.step, self._parts.setup, self._record.recorder
        step.command[:] = self._parts.command.neutral
        try:
            step.index = recorder.first + recorder.count  # past a step that failed half-way
            if recorder.count == recorder.capacity:
                recorder.flush()
            if readings is None:
                self.loop.pass_time()
                readings = np.full((len(self._plant.signals), len(step.agents)), np.nan)
            self._record.add(step, readings, LAST_JOURNAL_S)
        finally:
            arrived = getattr(self._plant, "release", self._plant.write)(step.command)
        self._unconfirmed = []
        if setup.write and arrived is not None:
            missed = ~arrived if setup.only is None else setup.only & ~arrived
            self._unconfirmed = [step.agents[index] for index in np.flatnonzero(missed)]
        setup.log.info("neutral", step=step.index, sent=setup.write, unconfirmed=self._unconfirmed)
        step.index += 1

    def _save(self, origin: float) -> None:
        self.loop_seconds = time.monotonic() - origin
        if not self.loop.failure:  # a part that failed may be in any state
            self._record.save(self.loop.state() | {"loop_seconds": self.loop_seconds})

    def _publish(self) -> None:
        """Lets `report` and `export` work on a run that goes on for months."""
        if self._period_s and not self.loop.failure:
            results, table = gather(self.loop, self.loop_seconds, self), policy_table(self._parts)
            self.published = results
            self._record.later(lambda: store(self._folder, results, table))

    @property
    def reached_none(self) -> bool:
        only = self._parts.setup.only
        own = len(self._parts.task.agents) if only is None else only.sum()
        return len(self._unconfirmed or ()) == own

    def status(self) -> dict[str, Any]:
        if not self._cadence:
            return {}
        return {
            "overruns": self._cadence.overruns,
            "jitter_p99_ms": 1000 * self._cadence.jitter_s(0.99),
        }

    def report(self, results: Results) -> None:
        results.figures |= self.status() | {"journal_fallbacks": self._fallbacks}
        if not self._parts.setup.write:
            results.headlines.append(
                "Commands were only recorded, and nothing was learned. Add --write to send them."
            )
        elif self._unconfirmed:
            results.headlines.append(
                f"Neutral was not confirmed by {', '.join(self._unconfirmed[:10])}"
                f"{' and others' if len(self._unconfirmed) > 10 else ''}; "
                "their watchdogs must return them."
            )
        elif self._unconfirmed is not None:
            results.headlines.append("Every device accepted neutral as its last command.")
