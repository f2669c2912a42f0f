"""What speaks against a turbine's sensors at one step."""

import math
from typing import NamedTuple

from wakegrid.controller import Floats2, Floats3, Ints2
from wakegrid.controller.numerics import Record, Records, in_place, inline, wrapped
from wakegrid.plugins.guards.suspicion import TRUSTED, Scores, add_evidence
from wakegrid.plugins.wind.readings import is_limited, is_stopped
from wakegrid.plugins.wind.signals import DIRECTION, LIMIT, OFFSET, POWER, SPEED

# Ours, as are the margins below. benchmarks/sensor_checks.py counts their false alarms.
TURN_DEG, SPEED_CHANGE_MS = 15.0, 2.5  # no working sensor shows one value through such a change
WAKE_FREE = 1.25  # times the rated speed: above it, thrust is too low for a deep wake
JITTERY = 0.4  # of readings turn the direction back. Noise gives 2/3, and a smooth series 0
CURVE_STEP_MS = 0.25

WHOLE = OFFSET  # checks are numbered as their signals; this one is of all of them together
FROZEN, DIRECTION_APART, DIRECTION_STUCK, SPEED_WRONG, POWER_WRONG = range(1, 6)


class Rated(Record):
    power_w: float
    speed_ms: float


class SensorNotes(Record):
    """A spell is a run of readings in which every signal of the turbine stood still."""

    turn: float  # of the direction, at the last reading
    jitter: float  # the share of readings that turn it back
    spell: float
    last_spell: float
    usual_spell: float
    speed_then: float  # when the power last changed
    vote: float


class Seen(NamedTuple):
    """The last axis is the turbines, but for `neighbours` and `curves_w`."""

    readings: Floats2
    neighbours: Ints2
    rated: Records[Rated]
    curves_w: Floats2
    last: Floats2  # this step's readings, before any is blanked
    still: Ints2  # for how many readings each has not changed
    then: Floats3  # the neighbours' readings, when the turbine's own last changed
    notes: Records[SensorNotes]


@inline
def _note_changes(seen: Seen) -> None:
    readings, last, still, notes = seen.readings, seen.last, seen.still, seen.notes
    for turbine in range(len(seen.neighbours)):
        for signal in (POWER, SPEED, DIRECTION):
            same = readings[signal, turbine] == last[signal, turbine]
            still[signal, turbine] = still[signal, turbine] + 1 if same else 0
            if still[signal, turbine] == 1:
                for place, other in enumerate(seen.neighbours[turbine]):
                    seen.then[signal, place, turbine] = last[signal, other]
        if still[POWER, turbine] == 1:
            notes[turbine].speed_then = last[SPEED, turbine]
        if still[POWER, turbine] and still[SPEED, turbine] and still[DIRECTION, turbine]:
            notes[turbine].spell += 1
            notes[turbine].turn = 0.0
            continue
        # A device that refreshes its values slowly has one such spell after another.
        notes[turbine].usual_spell = min(notes[turbine].spell, notes[turbine].last_spell)
        notes[turbine].last_spell, notes[turbine].spell = notes[turbine].spell, 0.0
        turn = readings[DIRECTION, turbine] - last[DIRECTION, turbine]
        notes[turbine].jitter += 0.1 * ((turn * notes[turbine].turn < 0) - notes[turbine].jitter)
        notes[turbine].turn = turn
    for signal in (POWER, SPEED, DIRECTION):
        for turbine in range(len(seen.neighbours)):
            last[signal, turbine] = readings[signal, turbine]


class Survey(NamedTuple):
    """What spares most turbines a look at their neighbours."""

    spread_deg: float
    highest_ms: float


@inline
def _survey(seen: Seen) -> Survey:
    first, lowest, highest, highest_ms = math.nan, 0.0, 0.0, 0.0
    for turbine, direction in enumerate(seen.last[DIRECTION]):
        if seen.last[SPEED, turbine] > highest_ms:
            highest_ms = seen.last[SPEED, turbine]
        if math.isnan(first):
            first = direction
        elif direction != first and not math.isnan(direction):
            apart = wrapped(direction - first)
            lowest, highest = min(lowest, apart), max(highest, apart)
    return Survey(highest - lowest, highest_ms)


@inline
def _note_votes(seen: Seen, finding: Ints2) -> None:
    """Producing turbines vote on directions. A suspect has half a vote, which settles a tie."""
    for turbine, own in enumerate(finding[DIRECTION]):
        mute = own == DIRECTION_STUCK or finding[WHOLE, turbine] != TRUSTED
        mute |= is_stopped(seen.readings, turbine)
        seen.notes[turbine].vote = 0.0 if mute else 1.0 if own == TRUSTED else 0.5


@inline
def _is_outvoted(seen: Seen, turbine: int, tolerance_deg: float) -> bool:
    votes = max(seen.notes[turbine].vote, 0.5)
    for other in seen.neighbours[turbine]:
        apart = abs(wrapped(seen.last[DIRECTION, other] - seen.last[DIRECTION, turbine]))
        if not math.isnan(apart):
            votes += seen.notes[other].vote * (1 if apart <= tolerance_deg else -1)
    return votes <= 0


@inline
def _is_frozen(seen: Seen, turbine: int) -> bool:
    """Nothing changes, though the wind does: it always did here, or it does next door."""
    if seen.notes[turbine].spell <= 3 * seen.notes[turbine].usual_spell:
        return False
    read = turned = gusted = 0
    for other in seen.neighbours[turbine]:
        if not math.isnan(seen.last[DIRECTION, other] + seen.last[SPEED, other]):
            read += 1
            turned += not seen.still[DIRECTION, other]
            gusted += not seen.still[SPEED, other]
    return seen.notes[turbine].jitter > JITTERY or 2 * turned > read or gusted == read > 1


@inline
def _is_stuck(seen: Seen, signal: int, turbine: int, least: float) -> bool:
    """Have most neighbours' readings moved by `least`, since this turbine's last changed?"""
    if seen.still[signal, turbine] < 2:
        return False
    votes = 0
    for place, other in enumerate(seen.neighbours[turbine]):
        change = abs(seen.last[signal, other] - seen.then[signal, place, turbine])
        votes += (least < change < 360 - least) - (change <= least or change >= 360 - least)
    return votes > 0


@inline
def _most_read_above(seen: Seen, turbine: int, speed_ms: float) -> int:
    """Positive if most neighbours' speeds are above this one, and negative if most are below."""
    votes = 0
    for other in seen.neighbours[turbine]:
        votes += (seen.last[SPEED, other] > speed_ms) - (seen.last[SPEED, other] < speed_ms)
    return votes


@inline
def _power_at(seen: Seen, turbine: int, speed_ms: float) -> float:
    place = int(min(max(speed_ms / CURVE_STEP_MS + 0.5, 0), seen.curves_w.shape[1] - 1))
    return seen.curves_w[turbine, place]


@inline
def _judge_speed_and_power(seen: Seen, survey: Survey, turbine: int) -> tuple[int, bool]:
    """How many witnesses speak against the anemometer, and whether the power is the odd one.

    Wakes and yaw only lower a speed or a power, so a turbine that is low may still be right. The
    margins on the power curve leave room for gusts, air density and the nacelle's own wake.
    """
    speed, power = seen.last[SPEED, turbine], seen.last[POWER, turbine]
    rated_w, rated_ms = seen.rated[turbine].power_w, seen.rated[turbine].speed_ms
    free = not is_limited(seen.readings[LIMIT, turbine], rated_w)
    against, odd_power = 0, False
    if min(power, rated_w) > _power_at(seen, turbine, 1.25 * speed + 1) + 0.05 * rated_w:
        odd_power = _most_read_above(seen, turbine, 1.15 * speed) < 0
        against += not odd_power
    elif free and power < 0.5 * _power_at(seen, turbine, 0.6 * speed):
        against += _most_read_above(seen, turbine, 0.6 * speed) < 0
    gale_ms = max(WAKE_FREE * rated_ms, 1.5 * speed)
    if speed < rated_ms and survey.highest_ms > gale_ms:
        against += _most_read_above(seen, turbine, gale_ms) > 0
    if _is_stuck(seen, SPEED, turbine, SPEED_CHANGE_MS):
        yawed = math.cos(math.radians(seen.readings[OFFSET, turbine])) ** 3
        weak = free and power < yawed * _power_at(seen, turbine, 0.8 * speed)
        against += weak or _most_read_above(seen, turbine, 1.2 * speed) > 0
    if seen.still[POWER, turbine] > 1 and free and not against:
        before = min(seen.notes[turbine].speed_then, rated_ms)
        odd_power |= abs(min(speed, rated_ms) - before) > SPEED_CHANGE_MS
    return against, odd_power


@inline
def _check_direction(
    seen: Seen, survey: Survey, scores: Scores, turbine: int, tolerance_deg: float
) -> None:
    """A single reading that is contradicted is blanked, before its sensor is named."""
    direction, evidence, stuck_at = seen.last[DIRECTION, turbine], TRUSTED, math.nan
    if survey.spread_deg and _is_stuck(seen, DIRECTION, turbine, TURN_DEG):
        evidence, stuck_at = DIRECTION_STUCK, direction
    elif survey.spread_deg > tolerance_deg and _is_outvoted(seen, turbine, tolerance_deg):
        evidence = DIRECTION_APART
    add_evidence(scores, DIRECTION, turbine, evidence, direction, stuck_at, 1.0)
    if evidence != TRUSTED:
        seen.readings[DIRECTION, turbine] = math.nan


@inline
def _check_speed_and_power(seen: Seen, survey: Survey, scores: Scores, turbine: int) -> None:
    """Two witnesses against an anemometer need no second reading."""
    speed, power = seen.last[SPEED, turbine], seen.last[POWER, turbine]
    against, odd_power = _judge_speed_and_power(seen, survey, turbine)
    strength = math.inf if against > 1 else 1.0
    add_evidence(scores, SPEED, turbine, SPEED_WRONG * (against > 0), speed, speed, strength)
    stuck_at = power if seen.still[POWER, turbine] > 1 else math.nan
    add_evidence(scores, POWER, turbine, POWER_WRONG * odd_power, power, stuck_at, 1.0)


@in_place
def examine(
    readings: Floats2,
    neighbours: Ints2,
    rated: Records[Rated],
    curves_w: Floats2,
    last: Floats2,
    still: Ints2,
    then: Floats3,
    notes: Records[SensorNotes],
    score: Floats2,
    finding: Ints2,
    stuck_values: Floats2,
    weight: float,
    tolerance_deg: float,
) -> bool:
    """True if a finding stands, or stood before. A stopped turbine is neither judged nor heard."""
    seen = Seen(readings, neighbours, rated, curves_w, last, still, then, notes)
    scores, found = Scores(score, finding, stuck_values, weight), False
    _note_changes(seen)
    survey = _survey(seen)
    if survey.spread_deg > tolerance_deg:
        _note_votes(seen, finding)
    for turbine in range(len(neighbours)):
        for check in range(len(finding)):
            found |= finding[check, turbine] != TRUSTED
        if is_stopped(readings, turbine):
            continue
        mark = last[POWER, turbine] + last[SPEED, turbine] + last[DIRECTION, turbine]
        if not math.isnan(mark):
            add_evidence(
                scores, WHOLE, turbine, FROZEN * _is_frozen(seen, turbine), mark, mark, 1.0
            )
        if not math.isnan(last[DIRECTION, turbine]):
            _check_direction(seen, survey, scores, turbine, tolerance_deg)
        if not math.isnan(last[POWER, turbine] + last[SPEED, turbine]):
            _check_speed_and_power(seen, survey, scores, turbine)
    for signal in (POWER, SPEED, DIRECTION):
        for turbine in range(len(neighbours)):
            if finding[signal, turbine] != TRUSTED or finding[WHOLE, turbine] != TRUSTED:
                readings[signal, turbine], found = math.nan, True
    return found
