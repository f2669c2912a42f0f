"""Offsets as headings, for the turbines that take one: heading = anchor − offset.

The anchor is the wind direction that a nacelle was last turned to. It follows the turbine's own
filtered direction through a deadband, as the turbine's yaw controller would. A turbine that is
stopped, or whose direction cannot be believed, is sent nothing, so its own controller takes over.
"""

import math
from functools import partial
from itertools import compress

import numpy as np

from wakegrid.controller import Bools, Converter, Floats, Floats2, Reporting, Results, Setup, Step
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.readings import mean_direction, stopped as stopped_turbines
from wakegrid.plugins.wind.signals import DIRECTION, HEADING, OFFSET, POWER
from wakegrid.plugins.wind.task.options import WakeSteeringOptions

COMMAND = "heading_cmd_deg"
# Ours. tests/field_adapters/test_wire.py holds them to the range and the rate.
JUMP_DEG = 15.0  # a larger change of direction counts only once the next reading confirms it
SHIFT_DEG, SHIFT_S = 25.0, 60.0  # a change that is so large, for so long, is no gust
STILL_DEG = 0.06  # a little more than the rounding of a register in tenths
OVERDUE = 2  # deadbands
PATIENT_READINGS = 10  # for a turbine's own controller to turn it into range
BLIND_READINGS = 3  # without a direction, before a turbine is handed back
SLACK_DEG = 0.5  # of the range, for a direction's last digit


def _measured(readings: Floats2) -> Floats:
    heading = readings[HEADING]
    return np.where(np.isnan(heading), readings[DIRECTION] - readings[OFFSET], heading)


class Headings(Converter, Reporting):
    name = COMMAND

    def __init__(self, agents: Bools, options: WakeSteeringOptions, setup: Setup) -> None:
        self.agents, self._names, self._log = agents, setup.agents, setup.log
        self._ours = agents & setup.own
        self._limit_deg, self._deadband_deg = options.max_offset_deg, options.heading_deadband_deg
        self._reach_deg = options.yaw_rate_deg_s * setup.period_s
        filter_s = options.heading_filter_s
        self._share = -math.expm1(-setup.period_s / filter_s) if filter_s else 1.0
        unknown = partial(np.full, len(agents), np.nan)
        self._direction = unknown()  # filtered
        self._jump = unknown()  # the least of the present run of jumps
        self._believed = unknown()  # the turbine's last good reading of it
        self._from_site = unknown()  # that, less the site's direction
        self._behind = unknown()  # the filtered direction less the anchor
        self._held, self._sent, self._measured = unknown(), unknown(), unknown()  # headings
        in_a_row = np.zeros((3, len(agents)), dtype=np.int64)  # readings
        self._blind, self._waited, self._jumps = in_a_row
        self._lasting = np.clip(SHIFT_S // setup.period_s, 2, PATIENT_READINGS)
        self._arrived, self._turning, self._commanded = np.zeros((3, len(agents)), dtype=np.bool_)
        self._index = -1

    def prepare(self, step: Step, plausible: Floats2) -> None:
        if step.index != self._index:  # a step can be prepared again, for the safe law
            self._index = step.index
            self._take_readings(step, plausible[DIRECTION])
        leaving = self._ours & (~self._commanded | (self._blind > BLIND_READINGS))
        step.command[leaving] = 0.0
        behind = self._behind[:] = wrapped(self._direction - self._held - step.previous)
        returning = (step.command == 0) & (step.previous != 0)  # the motor runs anyway
        due = self._turning | returning | (np.abs(behind) > self._deadband_deg)
        step.tracking[:] = np.where(due & self._commanded, behind, 0.0)

    def _take_readings(self, step: Step, raw_deg: Floats) -> None:
        readings = step.readings
        stopped = stopped_turbines(readings)
        producing = (readings[POWER] > 0) & ~stopped
        own = readings[DIRECTION]
        direction = self._own_or_neighbours(own, raw_deg, mean_direction(readings), producing)
        self._blind[:] = np.where(np.isnan(direction), self._blind + 1, 0)
        self._filter(direction)
        measured = _measured(readings)
        swung, self._measured = np.abs(wrapped(measured - self._measured)), measured
        # After a command that did not arrive, the turbine's own controller may have turned it.
        np.copyto(self._held, measured, where=~self._arrived)
        # A nacelle that leaps away from where it was sent may have had its north set anew.
        away = np.abs(wrapped(measured - self._held)) > JUMP_DEG + np.abs(step.moved)
        lost = away & (swung > JUMP_DEG)
        lost |= (self._blind > BLIND_READINGS) & (step.previous == 0)
        self._direction[stopped | lost] = self._from_site[stopped | lost] = np.nan
        known = self._ours & ~np.isnan(self._direction + self._held)
        far = np.abs(wrapped(self._direction - self._held)) > self._limit_deg + self._deadband_deg
        self._waited[:] = np.where(far & (swung < self._reach_deg / 2), self._waited + 1, 0)
        ready = producing & (~far | (self._waited > PATIENT_READINGS))
        self._take_or_hand_back(known & (self._commanded | ready), stopped)
        step.previous[self._ours & ~self._commanded] = 0.0

    def _take_or_hand_back(self, commanded: Bools, stopped: Bools) -> None:
        for turbine in np.flatnonzero(commanded != self._commanded).tolist():
            name, unknown = self._names[turbine], "its direction or heading is unknown"
            if commanded[turbine]:
                self._log.info("heading_taken", agent=name)
            else:
                cause = "it is stopped" if stopped[turbine] else unknown
                self._log.info("heading_handed_back", agent=name, cause=cause)
        self._commanded[:] = commanded

    def _own_or_neighbours(
        self, own_deg: Floats, raw_deg: Floats, site_deg: float, producing: Bools
    ) -> Floats:
        """A direction that is missing or frozen turns with the site's.

        One that has moved away from it does not: that turbine's north may have been set anew.
        """
        fresh = ~np.isnan(own_deg) & ((own_deg != self._believed) | np.isnan(self._from_site))
        apart = wrapped(own_deg - site_deg)
        settled = self._from_site + self._share * wrapped(apart - self._from_site)
        np.copyto(self._from_site, np.where(np.isnan(settled), apart, settled), where=fresh)
        np.copyto(self._believed, own_deg, where=fresh)
        silent = (raw_deg == self._believed) | np.isnan(raw_deg)
        borrowed = np.where(silent & producing, site_deg + self._from_site, np.nan)
        return np.where(np.isnan(own_deg), borrowed, own_deg)

    def _filter(self, direction_deg: Floats) -> None:
        """A jump counts from its second reading, and one that is large and lasts counts in full."""
        change = np.nan_to_num(wrapped(direction_deg - self._direction))
        jumped = np.abs(change) > JUMP_DEG
        same_way = (change * self._jump > 0) | (np.abs(wrapped(change - self._jump)) < JUMP_DEG)
        self._jumps[:] = np.where(jumped & same_way, self._jumps + 1, jumped)
        least = np.where(
            (self._jumps > 1) & (np.abs(self._jump) < np.abs(change)), self._jump, change
        )
        lasts = (self._jumps >= self._lasting) & (np.abs(least) > SHIFT_DEG)
        turn = np.where(lasts, least, self._share * change * (self._jumps != 1))
        self._direction += turn
        self._jump[:] = np.where(jumped & ~lasts, least - turn, np.nan)
        np.copyto(self._direction, direction_deg, where=np.isnan(self._direction))

    def convert(self, step: Step, wire: Floats) -> None:
        # A limiter can put off following the wind, but not for long, and never out of range.
        overdue = self._turning | (np.abs(self._behind) > OVERDUE * self._deadband_deg)
        tracking = np.where(overdue, self._behind, step.tracking)
        offset = step.command + self._behind - tracking
        outside = np.abs(offset) > self._limit_deg + SLACK_DEG
        inside = np.sign(offset) * max(self._limit_deg - self._deadband_deg / 2, 0.0)  # to rest
        tracking += np.where(outside, offset - inside, 0.0)
        due = tracking - (step.command - step.previous)
        turn = np.where(self._commanded, due.clip(-self._reach_deg, self._reach_deg), np.nan)
        self._turning[:] = np.abs(due) > self._reach_deg * (1 + 1e-9)
        self._sent[:] = (self._held + turn) % 360
        np.copyto(wire, self._sent, where=self.agents)
        np.copyto(step.moved, -np.nan_to_num(turn), where=self.agents)

    def note_arrivals(self, step: Step, arrived: Bools) -> None:
        self._arrived[:] = arrived
        np.copyto(self._held, self._sent, where=arrived)

    def strayed(self, step: Step) -> Bools:
        return self.agents & ~(np.abs(wrapped(_measured(step.readings) - self._held)) <= STILL_DEG)

    def report(self, results: Results) -> None:
        if left := list(compress(self._names, self._ours & ~self._commanded)):
            results.notes.append(
                f"No heading went to {', '.join(left[:10])} at the last step: stopped, far off the "
                "wind, or without a direction."
            )
