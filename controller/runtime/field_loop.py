"""The loop on devices: limited from what each is known to hold, and able to wind down."""

import time
from collections.abc import Callable
from itertools import compress

import numpy as np

from wakegrid.controller.api import Bools, Converter, Floats, Floats2
from wakegrid.controller.runtime.clock import RunClock
from wakegrid.controller.runtime.loop import Loop, RecordStep
from wakegrid.controller.site.assembly import Parts


class FieldLoop(Loop):
    def __init__(self, parts: Parts, record: RecordStep) -> None:
        super().__init__(parts, record)
        setup, count = parts.setup, len(parts.task.agents)
        self.clock = RunClock(setup.period_s, parts.plant_hooks.wall_period_s, setup.log)
        self.steps_left: int | None = None  # after this one; the last must be neutral
        self.own, self._hooks = setup.own, parts.plant_hooks
        self._readback = parts.task_hooks.readback
        self.wire = self.step.command.copy()  # in the command that each device takes; NaN for none
        self.unanswered = np.zeros(count, dtype=np.bool_)  # the last command may have arrived
        self._converter = parts.converter
        self._converted = self._converter.agents if self._converter else np.zeros(count, np.bool_)
        self._plausible = self.step.readings.copy()
        self._may_hold = np.full((2, count), np.nan)  # the lowest and highest unconfirmed commands
        self._reached = np.zeros(count, dtype=np.bool_)  # by any command of this start
        self._started = False

    def sense(self) -> Floats2:
        step, wall_s = self.step, time.time()
        step.time_s = self.clock.estimate()  # for what the plant logs meanwhile
        readings = super().sense()
        step.time_s = self.clock.time_of(step.time_s, wall_s)
        self.screen()
        self._plausible[:] = step.readings
        self._find_held()
        step.readings[self.rows] = readings  # the guards tell implausible from missing
        return readings

    def _find_held(self) -> None:
        """Make `step.previous` what the devices hold, by their registers and their readings."""
        step, neutral, readback = self.step, self.parts.command.neutral, self._readback
        if self._started and not self.parts.setup.write:
            return
        shown = readback(step) if readback else np.nan * neutral
        lost = ~step.applied if self._started else np.ones(len(neutral), dtype=np.bool_)
        held = self._read_back(shown, lost)
        known = ~np.isnan(held)
        otherwise = step.previous if self._started else np.where(np.isnan(shown), neutral, shown)
        held = np.where(known, held, otherwise)
        # A watchdog may have returned a device to neutral, and left its register as it was.
        lapsed = (lost | step.dropped) & (np.abs(shown - neutral) < np.abs(shown - held))
        on_the_way = np.clip(shown, np.minimum(neutral, held), np.maximum(neutral, held))
        self._may_hold[:, known | lapsed] = np.nan
        held = np.where(lapsed, on_the_way, held)
        step.previous[:] = self.limits.within_range(held)
        if not self._started and (outside := known & (step.previous != held)).any():
            found = dict(compress(zip(step.agents, held.tolist(), strict=True), outside))
            self.parts.setup.log.warning("found_out_of_range", held=found)
        if not self._started:
            self.target[:], self._started = step.previous, True

    def _read_back(self, shown: Floats, lost: Bools) -> Floats:
        """Ask for the set-points that are in doubt, and note the dropped ones. NaN for the rest."""
        step, neutral, ask = self.step, self.parts.command.neutral, self._hooks.held
        follows = np.abs(shown - step.previous) <= np.abs(shown - neutral)
        in_doubt = (lost | (~follows & (step.previous != neutral))) & self.own & ~self._converted
        if self._converter:
            in_doubt |= self._converter.strayed(step) & step.applied
        held = np.where(in_doubt, ask(in_doubt) if ask and in_doubt.any() else np.nan, np.nan)
        step.dropped[:] = step.applied & (np.abs(held - self.wire) > 0)
        if step.dropped.any():
            step.applied &= ~step.dropped
            self._with_converter(lambda each: each.note_arrivals(step, step.applied))
        return np.where(self._converted, np.nan, held)

    def constrain(self) -> None:
        step, reach, neutral = self.step, self.limits.reach, self.parts.command.neutral
        low, high = self._hooks.command_range()
        if self.steps_left is not None:
            way_back = self.steps_left * reach if self.steps_left else 0.0
            low, high = np.maximum(low, neutral - way_back), np.minimum(high, neutral + way_back)
        self.limits.narrow(low, high)
        self._with_converter(lambda each: each.prepare(step, self._plausible))
        super().constrain()
        lowest, highest = self._may_hold
        step.command[:] = np.fmin(np.fmax(step.command, highest - reach), lowest + reach)
        step.moved[:] = step.command - step.previous
        self.wire[:] = np.where(self.own & ~self._converted, step.command, np.nan)
        self._with_converter(lambda each: each.convert(step, self.wire))
        self.wire[~self.own] = np.nan

    def _with_converter(self, work: Callable[[Converter], None]) -> None:
        """Once the converter has failed, its devices are sent nothing."""
        if self._converter:
            try:
                work(self._converter)
            except Exception as error:
                self.fail(error)
                self._converter, self.wire[self._converted] = None, np.nan

    def send(self) -> None:
        self.note_arrivals(self._plant.write(self.wire.copy()))

    def release(self) -> None:
        """Like `send`, but the plant may wait and try again."""
        self.note_arrivals(self._hooks.release(self.wire.copy()))

    def note_arrivals(self, arrived: Bools | None) -> None:
        """Whatever the plant answers, a command that was not ours to send was not applied."""
        step, offered, write = self.step, ~np.isnan(self.wire), self.parts.setup.write
        # Without --write, the record shows what would follow if every command arrived.
        arrived = offered & (True if arrived is None or not write else arrived)
        missed = offered & ~arrived
        self.unanswered = missed & self._hooks.unanswered()
        tried = np.where(missed & ~self._converted, step.command, np.nan)
        self._may_hold[:] = np.fmin(self._may_hold[0], tried), np.fmax(self._may_hold[1], tried)
        self._may_hold[:, arrived] = np.nan
        super().note_arrivals(arrived)
        self._with_converter(lambda each: each.note_arrivals(step, arrived))
        step.applied &= write
        self._reached |= step.applied

    def confirmed(self) -> Bools:
        return self.step.applied | np.isnan(self.wire)

    def wind_down(self) -> Floats2:
        """Prepare one step towards neutral, whatever has failed. Returns the plant's readings."""
        step = self.step
        try:
            readings = self.sense()
        except Exception:
            self.parts.setup.log.exception("last_reading_failed")
            step.readings[:] = self._plausible[:] = np.nan
            readings = step.readings[self.rows].copy()
            self.clock.last_s = step.time_s
        self.inspect_after_failure()
        self.steps_left = 0
        self.apply_safe_law()
        return readings

    def owed_neutral(self) -> Bools:
        """The devices that were offered a command, but for those that were never to be steered."""
        low, high = self._hooks.command_range()
        steerable = ~np.isnan(self.wire) & (low < high)
        return steerable | (self.off_neutral(self.step.previous) & self._reached)

    def off_neutral(self, setpoints: Floats) -> Bools:
        """The devices that were offered a command, and for which `setpoints` is not neutral."""
        return ~np.isnan(self.wire) & (setpoints != self.parts.command.neutral)
