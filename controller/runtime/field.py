"""Drives the loop against devices: on a cadence, journalled, and ending at neutral."""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Timer

import numpy as np

from wakegrid.controller.api import Floats2, Results, Step
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.controller.runtime.driver import Driver
from wakegrid.controller.runtime.field_loop import FieldLoop
from wakegrid.controller.runtime.field_record import FieldRecord, fold_journal
from wakegrid.controller.runtime.publish import gather, store
from wakegrid.controller.runtime.resuming import Facts, restore
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.folder import RunFolder

# Ours: the record's shares of a period leave a plant the time to read and to write.
JOURNAL_SHARE = 0.25  # of the period
SAFE_LAW_SHARE = 0.05  # more, for the record of the safe law
OBSERVERS_SHARE = 0.1  # of the period, for their part of an hourly report
CHECKPOINT_S = 30.0  # at the least; the record rations large ones
FOLD_S = 3600.0  # between two moves of the journal into steps/
LAST_JOURNAL_S = 2.0  # the way to neutral is taken even if the journal cannot record it
LAST_AWAIT_S = 2.0  # for a plant without a cadence, between two steps of that way


class FieldRun(Driver):
    loop: FieldLoop

    def __init__(self, parts: Parts, folder: RunFolder, facts: Facts) -> None:
        self._parts, self._folder, self._facts = parts, folder, facts
        self._plant, self._period_s = parts.plant_hooks, parts.plant_hooks.wall_period_s
        self._record = FieldRecord(parts, folder)
        self.loop = FieldLoop(parts, self._journal)
        self._cadence: Cadence | None = None
        self._fallbacks = 0
        self._saved = -np.inf  # at once, so that `--from` outlives a kill
        self._unconfirmed: list[str] | None = None  # None until neutral has been sent
        self.reached_none = self._winding_down = False

    def resume(self) -> None:
        """Never rewinds: the learners go on from their checkpoint, the steps from the journal."""
        loop, state = self.loop, checkpoint.load(self._folder.path) or {}
        edit = restore(loop, self._folder, state, self._facts)
        self.loop_seconds = state.get("loop_seconds", 0.0)
        loop.step.index, loop.clock.last_s = fold_journal(self._parts, self._folder, state)
        self._record.recorder.first = loop.step.index
        loop.step.time_s = loop.clock.estimate()
        loop.step.applied[:], loop.step.moved[:] = False, 0.0
        loop.interrupt()
        for hooks in loop.hooks.values():
            hooks.forget_recent()
        if edit:
            edit.keep_the_old(loop.step.index)
            self._save(time.monotonic() - self.loop_seconds)
            self._record.drain()  # the old journal must be gone before run.json changes its shape
            edit.record(loop.step.index)
        if state:
            self._saved = time.monotonic()
            self._record.count_last_checkpoint()

    def run(self, steps: int | None, stop: Event, progress: Callable[[int], None]) -> None:
        """The last step sends neutral. When stopped, extra steps lead there."""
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
        loop, step, recorder = self.loop, self.loop.step, self._record.recorder
        step.time_s = loop.clock.estimate()
        self._plant.connect()
        gc.freeze()  # a full collection over the libraries' objects would cost a cycle 100 ms
        self._cadence = Cadence(self._period_s, stop.wait) if self._period_s else None
        folded = time.monotonic()
        try:
            while self._next_cycle(stop) and step.index + 1 != steps:
                loop.steps_left = steps and steps - step.index - 1
                loop.cycle()
                self._record.note_outcome(step, loop.unanswered)
                now = time.monotonic()
                if recorder.count == recorder.capacity or now - folded > FOLD_S:
                    recorder.flush()
                    self._saved, folded = -np.inf, now
                    self._publish()
                if now - self._saved > CHECKPOINT_S:
                    self._save(origin, rationed=True)
                self._record.check()
                progress(step.index)
        finally:
            self._wind_down(progress)
            gc.unfreeze()

    def _next_cycle(self, stop: Event) -> bool:
        if self._cadence:
            before = self._cadence.overruns
            self._cadence.wait()
            if skipped := self._cadence.overruns - before:
                self._parts.setup.log.warning("overrun", step=self.loop.step.index, skipped=skipped)
        else:
            self._plant.await_step(stop)
        return not stop.is_set()

    def _journal(self, step: Step, readings: Floats2) -> None:
        within_s, wire = self._period_s and JOURNAL_SHARE * self._period_s, self.loop.wire
        if not self._record.add(step, readings, wire, within_s):
            self._fallbacks += 1
            self._parts.setup.log.warning("journal_behind", step=step.index)
            self.loop.apply_safe_law()
            within_s = SAFE_LAW_SHARE * (self._period_s or 0)
            self._record.add(step, readings, wire, within_s, again=True)

    def _wind_down(self, progress: Callable[[int], None]) -> None:
        """Step to neutral within the rate limit, until every device that answers is there."""
        loop, step, setup = self.loop, self.loop.step, self._parts.setup
        cadence = Cadence(self._period_s, time.sleep) if self._period_s else None
        failing = np.zeros(len(step.agents), dtype=np.bool_)
        if cadence:
            cadence.wait()
        while True:
            self._record_last(loop.wind_down())
            last = not (setup.write and (loop.off_neutral(step.command) & ~failing).any())
            if last:
                loop.release()
            else:
                self._send_if_possible()
            with suppress(Exception):
                self._record.note_outcome(step, loop.unanswered)
            failing = ~step.applied
            if last and not (loop.off_neutral(step.previous) & step.applied).any():
                break
            step.index += 1
            with suppress(Exception):
                progress(step.index)
            self._pause(cadence)
        offered = loop.owed_neutral() & setup.write
        self._unconfirmed = [step.agents[index] for index in np.flatnonzero(offered & failing)]
        self.reached_none = bool(offered.any()) and not step.applied.any()
        setup.log.info("neutral", step=step.index, sent=setup.write, unconfirmed=self._unconfirmed)
        step.index += 1

    def _send_if_possible(self) -> None:
        if not self._winding_down:
            self._winding_down = True
            print("Returning the devices to neutral, within the rate limit.", file=sys.stderr)
        try:
            self.loop.send()
        except Exception:
            self._parts.setup.log.exception("last_write_failed")
            self.loop.note_arrivals(np.zeros(len(self.loop.wire), dtype=np.bool_))

    def _record_last(self, readings: Floats2) -> None:
        step, recorder = self.loop.step, self._record.recorder
        within_s = min(LAST_JOURNAL_S, JOURNAL_SHARE * (self._period_s or np.inf))
        try:
            step.index = recorder.first + recorder.count  # past a step that failed half-way
            if recorder.count == recorder.capacity:
                recorder.flush()
            self._record.add(step, readings, self.loop.wire, within_s)
        except Exception:
            self._parts.setup.log.exception("last_record_failed")

    def _pause(self, cadence: Cadence | None) -> None:
        if cadence:
            cadence.wait()
        else:
            enough = Event()
            timer = Timer(LAST_AWAIT_S, enough.set)
            timer.start()
            self._plant.await_step(enough)
            timer.cancel()

    def _save(self, origin: float, *, rationed: bool = False) -> None:
        """The guards' state is small, so it can be kept fresh while a large checkpoint waits."""
        self._saved = time.monotonic()
        self.loop_seconds = self._saved - origin
        if self.loop.failure:  # a part that failed may be in any state
            return
        if not rationed or self._record.checkpoints.due():
            own = {"loop_seconds": self.loop_seconds, "site": self._facts}
            self._record.save(self.loop.state() | own)
        elif self._record.guard_states.due():
            parts = self.loop.stateful().items()
            guards = {name: part.state() for name, part in parts if name.startswith("guard.")}
            self._record.save_guards(guards | {"step": self.loop.step.index})

    def _publish(self) -> None:
        """Lets `report` and `export` work on a run that goes on for months."""
        if not self._period_s or self.loop.failure:
            return
        parts = self._parts
        snapshot, policy_table = parts.learner_hooks.snapshot, parts.task_hooks.policy_table
        try:
            results = gather(self, OBSERVERS_SHARE * self._period_s)
            copy, table = (snapshot(), None) if snapshot else (None, policy_table(parts.learner))
        except Exception:  # a report is no reason to stop controlling
            parts.setup.log.exception("report_failed")
            return

        def write() -> None:
            try:
                guarded = parts.guarded(table if copy is None else policy_table(copy))
            except Exception:
                parts.setup.log.exception("report_failed")
            else:
                store(self._folder, results, guarded)

        self.reports += 1
        self._record.later(write)

    def timing(self) -> dict[str, float]:
        if not self._cadence:
            return {}
        return {
            "overruns": self._cadence.overruns,
            "jitter_p99_ms": 1000 * self._cadence.jitter_s(0.99),
        }

    def report(self, results: Results) -> None:
        results.figures |= self.timing() | {"journal_fallbacks": self._fallbacks}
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
            but = "" if self.loop.step.applied[self.loop.own].all() else " that was under control"
            results.headlines.append(f"Every device{but} accepted neutral as its last command.")
