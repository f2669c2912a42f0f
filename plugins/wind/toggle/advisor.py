"""The `toggle` advisor: steering on and off in turns, to measure what it gains."""

import math
from functools import lru_cache

import numpy as np
from pydantic import Field

from wakegrid.controller import Advice, Advisor, Change, Reporting, Saved, Setup, Step, api, hooks
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.step import UNNAMED
from wakegrid.controller.arrays import Floats, Floats2, Ints, State
from wakegrid.controller.numerics import Record, Records, field_rows, kernel, wrapped
from wakegrid.plugins.wind.interface import steering_task
from wakegrid.plugins.wind.readings import is_curtailed
from wakegrid.plugins.wind.signals import DIRECTION, HEADING, LIMIT, POWER, SPEED, STATUS
from wakegrid.plugins.wind.toggle import uplift
from wakegrid.plugins.wind.toggle.report import ToggleReport
from wakegrid.plugins.wind.toggle.uplift import COUNTED, REFERENCE, SAMPLES, STARTS, TRAVEL
from wakegrid.plugins.wind.yaw_motor import starts_motor, still_running

# Ours. benchmarks/toggle.py measures how often the interval then holds the true uplift.
WAKE_SPEED_MS, YAW_FILTER_S = 6.0, 60.0  # for the default settling time
STALL_S = 30.0  # a step this much later than its period starts the settling again
IDLE_SHARE = 0.6  # of the rated speed: below it, a wake alone can stop a turbine
STILL_DEG = 0.05  # half a register's tenth of a degree
SLOWEST_DRIVE = 0.9  # of the task's yaw rate: a measured move that is this fast has not stopped
ENERGY = uplift.POWER


class LastMove(Record):
    heading_deg: float
    command_deg: float
    running_deg: float


class Toggle(Saved, Advisor, hooks.CarryOver, hooks.Review, Reporting):
    """Steering on and off in random pairs of blocks, and the uplift with its 95 % interval."""

    class Options(api.Options):
        block_s: float | None = Field(None, gt=0, le=604_800)
        """The time on, or off. Left out: whole hours, at least four times the settling time."""
        settle_s: float | None = Field(None, ge=0, le=604_800)
        """Dropped from each block's start. Left out: the time to yaw and for wakes to cross."""
        direction_bin_deg: float = Field(5, ge=1, le=360)
        speed_bin_ms: float = Field(2, ge=0.25, le=50)

    saved = ("sums", "block", "advised", "settled_s", "last_s", "yaw", "unread", "headings")

    def __init__(self, options: Options, setup: Setup) -> None:
        self._task = task = steering_task(setup)
        farm, command, self._period_s = task.farm, task.command, setup.period_s
        span_m = math.hypot(np.ptp(farm.x_m), np.ptp(farm.y_m))
        usual_s = YAW_FILTER_S + np.max(command.high / command.rate_per_s) + span_m / WAKE_SPEED_MS
        self.settle_s = float(round(usual_s) if options.settle_s is None else options.settle_s)
        wait_s = max(self.settle_s, setup.period_s)
        self.block_s = options.block_s or 3600 * math.ceil(4 * wait_s / 3600)
        if self.block_s < wait_s + setup.period_s:
            raise ValueError(
                f"block_s must be at least {wait_s + setup.period_s:g}, to leave a period after "
                f"{self.settle_s:g} s of settling"
            )
        self._directions = round(360 / options.direction_bin_deg)
        self._speed_bin_ms = options.speed_bin_ms
        self._rated_w, self._idle_ms = farm.rated_power_w, IDLE_SHARE * farm.rated_speed_ms
        self._rated_ms = float(farm.rated_speed_ms.max())
        self._reach_deg = SLOWEST_DRIVE * command.rate_per_s * setup.period_s
        self._order = lru_cache(4)(lambda pair: int(setup.rng(f"toggle {pair}").integers(2)))
        self._row = np.zeros(uplift.COLUMNS)
        self.sums = uplift.Sums()
        self.block: int | None = None  # of the command that the readings show
        self.advised: int | None = None  # of the command that follows the readings
        self.settled_s = self.last_s = 0.0
        self._last_moves = LastMove.array(len(farm.names))
        self.yaw = field_rows(self._last_moves)
        self.yaw[:] = np.nan
        self.unread = np.zeros(len(farm.names), np.int64)  # samples without the turbine's power
        self.headings = False  # does the plant report them?

    def is_on(self, block: int) -> bool:
        """Each pair of blocks has one of each, in an order that the seed and the pair decide."""
        return block % 2 == self._order(block // 2)

    def reference_w(self, speed_ms: float) -> float:
        """Free-stream power, with no cut-out: a small reference there would swamp the ratio."""
        return self._task.unit_power_w(min(speed_ms, self._rated_ms))

    def advise(self, step: Step) -> Advice | None:
        now = step.time_s
        overruled = step.suspended_by - {"advisor.toggle", UNNAMED}  # neither on nor a fair off
        if overruled or not 0 <= now - self.last_s <= self._period_s + STALL_S:
            self.settled_s = now + max(self.settle_s, self._period_s / 2)
            self.yaw[:] = np.nan
        self.last_s = now
        reach_deg, last = self._reach_deg, self._last_moves
        self.headings |= _moves(step.readings, step.command, reach_deg, last, self._row)
        if self.block is not None and now >= self.settled_s:
            self._sample(step.readings, self.block)
        if self.block != self.advised:
            self.block, self.settled_s = self.advised, now + self.settle_s
        coming = int((now + self._period_s) // self.block_s)
        if coming == self.advised:
            return None
        self.advised = coming
        return Advice(suspend=not self.is_on(coming))

    def _sample(self, readings: Floats2, block: int) -> None:
        direction, speed = self._task.direction_deg, self._task.speed_ms
        unit_w, row = self.reference_w(speed), self._row
        if _powers(readings, speed, unit_w, self._rated_w, self._idle_ms, self.unread, row):
            bins = int(direction * self._directions / 360), int(speed / self._speed_bin_ms)
            cell = self.sums.cell(
                block // 2, self.is_on(block), bins[0] % self._directions, bins[1]
            )
            cell += row

    def carry_over(self, state: State, change: Change) -> None:
        """Sums count periods, but for the yaw drives'. The block under way begins again."""
        scale = np.full(uplift.COLUMNS, change.period_ratio)
        scale[[TRAVEL, STARTS]] = 1.0
        self.sums.restore(state["sums"] | {"sums": state["sums"]["sums"] * scale})
        self.unread[:], self.headings = change.by_agent(state["unread"], 0), state["headings"]

    def _findings(self) -> ToggleReport:
        widths = (360 / self._directions, self._speed_bin_ms)
        return ToggleReport(self.sums, widths, self._period_s, self.block_s, self._task.agents)

    def review(self, results: Results) -> None:
        self._findings().headline(results)

    def report(self, results: Results) -> None:
        self._findings().report(results, self.settle_s, self.headings, self.unread)


@kernel
def _powers(
    readings: Floats2,
    speed_ms: float,
    unit_w: float,
    rated_w: Floats,
    idle_ms: Floats,
    unread: Ints,
    row: Floats,
) -> bool:
    """Sum the turbines that count. Their power never decides that, because steering changes it."""
    if np.isnan(readings[DIRECTION]).all() or np.isnan(readings[SPEED]).all():
        return False
    row[ENERGY] = row[COUNTED] = 0.0
    for turbine, power in enumerate(readings[POWER]):
        stopped = abs(readings[STATUS, turbine] - 1) > 0 and speed_ms > idle_ms[turbine]
        if stopped or is_curtailed(readings[LIMIT, turbine], rated_w[turbine], unit_w):
            continue
        if math.isnan(power):
            unread[turbine] += 1
        else:
            row[ENERGY] += power
            row[COUNTED] += 1
    row[SAMPLES], row[REFERENCE] = 1.0, unit_w * row[COUNTED]
    return row[COUNTED] > 0


@kernel
def _moves(
    readings: Floats2, command: Floats, reach_deg: Floats, moves: Records[LastMove], row: Floats
) -> bool:
    """Sum the moves of the headings, or of the commands where a turbine never gave a heading."""
    row[TRAVEL] = row[STARTS] = 0.0
    for turbine, heading in enumerate(readings[HEADING]):
        last = moves[turbine]
        change = wrapped(heading - last.heading_deg)
        if not math.isnan(heading):
            last.heading_deg = heading
        elif math.isnan(last.heading_deg):
            change = command[turbine] - last.command_deg
        last.command_deg = command[turbine]
        if abs(change) > STILL_DEG:
            row[TRAVEL] += abs(change)
            row[STARTS] += starts_motor(change, last.running_deg)
        last.running_deg = still_running(change, reach_deg[turbine])
    return not np.isnan(readings[HEADING]).all()
