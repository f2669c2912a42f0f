"""The `wind_sensors` guard: each sensor against the turbine's others, and its neighbours'."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from wakegrid.controller import options
from wakegrid.controller.arrays import Floats, Floats2, Floats3, Ints2, State
from wakegrid.controller.compiled import inline, kernel
from wakegrid.controller.edits.change import Change
from wakegrid.controller.protocols import Trip
from wakegrid.controller.reporting.results import Results
from wakegrid.controller.saved import Saved
from wakegrid.controller.setup import Setup
from wakegrid.controller.step import Response, Step
from wakegrid.plugins.guards.suspicion import TRUSTED, Finding, Suspicion, weigh
from wakegrid.plugins.tasks.wake_steering.kernels import (
    DIRECTION,
    LIMIT,
    OFFSET,
    POWER,
    SPEED,
    is_stopped,
    wrapped,
)

NEIGHBOURS = 6
TURNED_DEG, FRESHENED_MS = 15.0, 2.5  # no working sensor shows one value through such a change
WAKE_FREE = 1.25  # times the rated speed: above it, thrust is too low for a deep wake
JITTERY = 0.4  # of readings turn the direction back. Noise gives 2/3, and a smooth series 0
CURVE_STEP_MS = 0.25

WHOLE = OFFSET  # checks are numbered as their signals; this one is of all of them together
FROZEN, DIRECTION_APART, DIRECTION_STUCK, SPEED_WRONG, POWER_WRONG = range(1, 6)
_FINDINGS = (
    Finding("every signal", "is frozen", Response.OUT),
    Finding("wind_direction_deg", "disagrees with the neighbours'", Response.OK),
    Finding("wind_direction_deg", "is frozen, while the neighbours' turns", Response.SAFE),
    Finding("wind_speed_ms", "disagrees with the power or the neighbours' wind", Response.OUT),
    Finding("power_w", "disagrees with the turbine's wind speed", Response.OUT),
)
# Rows of a turbine's `notes`. A spell is a run of readings in which every signal stood still.
TURN, JITTER, SPELL, LAST_SPELL, USUAL_SPELL, SPEED_THEN, VOTE = range(7)
RATED_W, RATED_MS = range(2)


class WindSensors(Saved):
    """Blanks a reading that the others contradict, and names its sensor if that lasts."""

    class Options(options.Options):
        direction_tolerance_deg: float = Field(35, gt=0, le=180)
        """How far two neighbours' directions may differ: terrain gives 10°, and a wake 15° more."""

    saved = ("suspicion", "last", "still", "then", "notes")

    def __init__(self, options: Any, setup: Setup) -> None:
        if not hasattr(setup.task, "farm"):
            raise ValueError("this guard is for wake steering")
        farm, count = setup.task.farm, len(setup.agents)
        self._neighbours = _nearest(farm.x_m, farm.y_m)
        self._rated = np.array([farm.rated_power_w, farm.rated_speed_ms], float)
        speeds = np.arange(0, 30, CURVE_STEP_MS)
        powers = [np.interp(speeds, each["wind_speed"], each["power"]) for each in farm.curves]
        self._curves_w = 1000 * np.maximum.accumulate(powers, axis=1)  # with no cut-out
        self._tolerance_deg = float(options.direction_tolerance_deg)
        self.suspicion = Suspicion(DIRECTION + 1, _FINDINGS, setup)
        self.last = np.full((DIRECTION + 1, count), np.nan)
        self.still = np.zeros((DIRECTION + 1, count), dtype=np.int64)  # readings without a change
        # The neighbours' speeds and directions, when the turbine's own last changed.
        self.then = np.full((DIRECTION + 1, self._neighbours.shape[1], count), np.nan)
        self.notes = np.zeros((VOTE + 1, count))

    def inspect(self, step: Step, trip: Trip) -> None:
        suspicion = self.suspicion
        if _examine(
            step.readings,
            self._neighbours,
            self._rated,
            self._curves_w,
            self._tolerance_deg,
            suspicion.weight,
            self.last,
            self.still,
            self.then,
            self.notes,
            suspicion.score,
            suspicion.finding,
            suspicion.accused,
        ):
            suspicion.act(trip)
            if np.isnan(step.readings[DIRECTION]).all():
                doubted = suspicion.finding[DIRECTION] != TRUSTED
                trip(doubted, Response.SAFE, "no turbine's wind direction can be believed")

    def forget_recent(self) -> None:
        self.last[:] = np.nan

    def carry_over(self, state: State, change: Change) -> None:
        self.suspicion.carry_over(state["suspicion"], change)

    def report(self, results: Results) -> None:
        self.suspicion.report(results)


def _nearest(x_m: Floats, y_m: Floats) -> Ints2:
    most = min(NEIGHBOURS, len(x_m) - 1)
    orders = (
        np.hypot(x_m - x, y_m - y).argsort(kind="stable") for x, y in zip(x_m, y_m, strict=True)
    )
    return np.array([order[1 : most + 1] for order in orders], dtype=np.int64)


@inline
def _note_changes(
    readings: Floats2, neighbours: Ints2, last: Floats2, still: Ints2, then: Floats3, notes: Floats2
) -> None:
    for turbine in range(len(neighbours)):
        for signal in (POWER, SPEED, DIRECTION):
            same = readings[signal, turbine] == last[signal, turbine]
            still[signal, turbine] = still[signal, turbine] + 1 if same else 0
            if still[signal, turbine] == 1:
                for place in range(neighbours.shape[1]):
                    then[signal, place, turbine] = last[signal, neighbours[turbine, place]]
        if still[POWER, turbine] == 1:
            notes[SPEED_THEN, turbine] = last[SPEED, turbine]
        if still[POWER, turbine] and still[SPEED, turbine] and still[DIRECTION, turbine]:
            notes[SPELL, turbine] += 1
            notes[TURN, turbine] = 0.0
            continue
        # A device that refreshes its values slowly has one such spell after another.
        notes[USUAL_SPELL, turbine] = min(notes[SPELL, turbine], notes[LAST_SPELL, turbine])
        notes[LAST_SPELL, turbine], notes[SPELL, turbine] = notes[SPELL, turbine], 0.0
        turn = readings[DIRECTION, turbine] - last[DIRECTION, turbine]
        notes[JITTER, turbine] += 0.1 * ((turn * notes[TURN, turbine] < 0) - notes[JITTER, turbine])
        notes[TURN, turbine] = turn
    for turbine in range(len(neighbours)):
        for signal in (POWER, SPEED, DIRECTION):
            last[signal, turbine] = readings[signal, turbine]


@inline
def _is_frozen(
    turbine: int, neighbours: Ints2, last: Floats2, still: Ints2, notes: Floats2
) -> bool:
    """Nothing changes, though the wind does: it always did here, or it does next door."""
    if notes[SPELL, turbine] <= 3 * notes[USUAL_SPELL, turbine]:
        return False
    read = turned = gusted = 0
    for other in neighbours[turbine]:
        if not math.isnan(last[DIRECTION, other] + last[SPEED, other]):
            read += 1
            turned += not still[DIRECTION, other]
            gusted += not still[SPEED, other]
    return notes[JITTER, turbine] > JITTERY or 2 * turned > read or gusted == read > 1


@inline
def _moved_meanwhile(
    signal: int, turbine: int, least: float, neighbours: Ints2, last: Floats2, then: Floats3
) -> bool:
    """Have most neighbours' readings moved by `least`, since this turbine's last changed?"""
    votes = 0
    for place in range(neighbours.shape[1]):
        change = last[signal, neighbours[turbine, place]] - then[signal, place, turbine]
        if not math.isnan(change):
            votes += 1 if abs(wrapped(change)) > least else -1
    return votes > 0


@inline
def _note_votes(readings: Floats2, finding: Ints2, notes: Floats2) -> None:
    """Producing turbines vote on directions. A suspect has half a vote, which settles a tie."""
    for turbine in range(readings.shape[1]):
        own = finding[DIRECTION, turbine]
        mute = own == DIRECTION_STUCK or finding[WHOLE, turbine] or is_stopped(readings, turbine)
        notes[VOTE, turbine] = 0.0 if mute else 1.0 if own == TRUSTED else 0.5


@inline
def _is_outvoted(
    turbine: int, neighbours: Ints2, tolerance_deg: float, last: Floats2, notes: Floats2
) -> bool:
    votes = max(notes[VOTE, turbine], 0.5)
    for other in neighbours[turbine]:
        apart = abs(wrapped(last[DIRECTION, other] - last[DIRECTION, turbine]))
        if not math.isnan(apart):
            votes += notes[VOTE, other] if apart <= tolerance_deg else -notes[VOTE, other]
    return votes <= 0


@inline
def _most_read_above(speed_ms: float, turbine: int, neighbours: Ints2, last: Floats2) -> int:
    """Positive if most neighbours' speeds are above this one, and negative if most are below."""
    votes = 0
    for other in neighbours[turbine]:
        votes += (last[SPEED, other] > speed_ms) - (last[SPEED, other] < speed_ms)
    return votes


@inline
def _power_at(curves_w: Floats2, turbine: int, speed_ms: float) -> float:
    return curves_w[turbine, min(int(speed_ms / CURVE_STEP_MS + 0.5), curves_w.shape[1] - 1)]


@inline
def _judge_speed_and_power(
    turbine: int,
    readings: Floats2,
    neighbours: Ints2,
    rated: Floats2,
    curves_w: Floats2,
    last: Floats2,
    still: Ints2,
    then: Floats3,
    notes: Floats2,
) -> tuple[int, bool]:
    """How many witnesses speak against the anemometer, and whether the power is the odd one.

    Wakes and yaw only lower a speed or a power, so a turbine that is low may still be right.
    """
    speed, power = last[SPEED, turbine], last[POWER, turbine]
    rated_w, rated_ms = rated[RATED_W, turbine], rated[RATED_MS, turbine]
    free = not readings[LIMIT, turbine] < rated_w  # of a limit on its power
    against, odd_power = 0, False
    if power > _power_at(curves_w, turbine, 1.25 * speed + 1) + 0.05 * rated_w:
        odd_power = _most_read_above(1.15 * speed, turbine, neighbours, last) < 0
        against += not odd_power
    elif free and power < 0.5 * _power_at(curves_w, turbine, 0.6 * speed):
        against += _most_read_above(0.6 * speed, turbine, neighbours, last) < 0
    gale_ms = max(WAKE_FREE * rated_ms, 1.5 * speed)
    against += speed < rated_ms and _most_read_above(gale_ms, turbine, neighbours, last) > 0
    if still[SPEED, turbine] > 1 and _moved_meanwhile(
        SPEED, turbine, FRESHENED_MS, neighbours, last, then
    ):
        yawed = math.cos(math.radians(readings[OFFSET, turbine])) ** 3
        weak = free and power < yawed * _power_at(curves_w, turbine, 0.8 * speed)
        against += weak or _most_read_above(1.2 * speed, turbine, neighbours, last) > 0
    if still[POWER, turbine] > 1 and free:
        now, before = min(speed, rated_ms), min(notes[SPEED_THEN, turbine], rated_ms)
        odd_power |= abs(now - before) > FRESHENED_MS and not against
    return against, odd_power


@inline
def _directions_spread_deg(last: Floats2) -> float:
    first, lowest, highest = math.nan, 0.0, 0.0
    for direction in last[DIRECTION]:
        if math.isnan(first):
            first = direction
        elif direction != first and not math.isnan(direction):
            apart = wrapped(direction - first)
            lowest, highest = min(lowest, apart), max(highest, apart)
    return highest - lowest


@kernel
def _examine(
    readings: Floats2,
    neighbours: Ints2,
    rated: Floats2,
    curves_w: Floats2,
    tolerance_deg: float,
    weight: float,
    last: Floats2,
    still: Ints2,
    then: Floats3,
    notes: Floats2,
    score: Floats2,
    finding: Ints2,
    accused: Floats2,
) -> bool:
    """True if a finding stands, or stood before. A stopped turbine is neither judged nor heard."""
    _note_changes(readings, neighbours, last, still, then, notes)
    scattered, found = _directions_spread_deg(last) > tolerance_deg, False
    if scattered:
        _note_votes(readings, finding, notes)
    for turbine in range(len(neighbours)):
        for check in range(len(finding)):
            found |= finding[check, turbine] != TRUSTED
        power, speed, direction = (
            last[POWER, turbine],
            last[SPEED, turbine],
            last[DIRECTION, turbine],
        )
        if is_stopped(readings, turbine):
            continue
        if not math.isnan(power + speed + direction):
            frozen = FROZEN * _is_frozen(turbine, neighbours, last, still, notes)
            mark = power + speed + direction
            weigh(score, finding, accused, WHOLE, turbine, frozen, weight, mark, mark)
        if not math.isnan(direction):
            evidence, stuck_at = TRUSTED, math.nan
            if still[DIRECTION, turbine] > 1 and _moved_meanwhile(
                DIRECTION, turbine, TURNED_DEG, neighbours, last, then
            ):
                evidence, stuck_at = DIRECTION_STUCK, direction
            elif scattered and _is_outvoted(turbine, neighbours, tolerance_deg, last, notes):
                evidence = DIRECTION_APART
            weigh(
                score, finding, accused, DIRECTION, turbine, evidence, weight, stuck_at, direction
            )
            if evidence != TRUSTED:
                readings[DIRECTION, turbine] = math.nan
        if not math.isnan(power + speed):
            against, odd_power = _judge_speed_and_power(
                turbine, readings, neighbours, rated, curves_w, last, still, then, notes
            )
            evidence, sure = SPEED_WRONG * (against > 0), 1.0 if against > 1 else weight
            weigh(score, finding, accused, SPEED, turbine, evidence, sure, speed, speed)
            stuck_at = (
                power
                if still[POWER, turbine] > 1 and power < 0.9 * rated[RATED_W, turbine]
                else math.nan
            )
            weigh(
                score,
                finding,
                accused,
                POWER,
                turbine,
                POWER_WRONG * odd_power,
                weight,
                stuck_at,
                power,
            )
    for turbine in range(len(neighbours)):
        for signal in (POWER, SPEED, DIRECTION):
            if finding[signal, turbine] != TRUSTED or finding[WHOLE, turbine] != TRUSTED:
                readings[signal, turbine], found = math.nan, True
    return found
