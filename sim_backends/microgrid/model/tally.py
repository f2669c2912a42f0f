"""The operators' figures of any number of steps, in fixed memory.

Steps are added one after another, so the sums do not depend on how they are cut into blocks.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, Ints, Portable
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, VOLTAGE
from wakegrid.sim_backends.microgrid.model.own_profiles import DAY_S

BAND_PU = 0.05  # ANSI C84.1's range A
EDGE_PU = BAND_PU + 1e-9  # so that a bus held at 1.05 is in band, however that is rounded
JUMP_PU = 0.03  # ours: of a DG's bus voltage, from one step to the next
MOST_SPANS = 1024  # a longer run is kept by 2, 4, 8, … days
JOULES_PER_KWH = 3.6e6


class StepFacts(Record):
    """What a step has beside its readings. NaN is not known."""

    step: float
    time_s: float
    losses_w: float
    curtailed_w: float
    line_pct: float
    transformer_pct: float
    cost: float


class Totals(Record):
    steps: float
    steps_in_band: float
    first_step: float
    clock_s: float  # how long the run has lasted, without the time for which it was stopped
    blank_s: float  # with no bus's voltage known
    partial_s: float  # with some known, and not all
    reactive_var_s: float
    # These are NaN until they are first known.
    losses_j: float
    curtailed_j: float
    line_pct: float
    transformer_pct: float
    worst_pu: float
    worst_bus: float
    worst_step: float
    worst_time_s: float


class Span(Record):
    """A day, or several."""

    seconds: float
    out_s: float
    jumps: float
    cost: float  # summed over the steps that have one
    costed_steps: float


class ByDay(NamedTuple):
    """Each entry covers `days_each` days of the run, or as much of them as was counted."""

    days_each: int
    day: Ints  # the first of them, counted from 1
    minutes: Floats
    minutes_out_of_band: Floats
    jumps: Ints
    cost: Floats


class Tally(Portable):
    saved = ("_total_rows", "_span_rows", "_days_each", "_last_pu")
    agent_axes: ClassVar = {"_last_pu": -1}

    def __init__(self, generators: int, period_s: float, *, missing_is_dead: bool) -> None:
        """Unless `missing_is_dead`, a bus without a voltage is unread, and may be out of band."""
        self._period_s, self._missing_is_dead = float(period_s), missing_is_dead
        self._totals, self._spans = Totals.array(1), Span.array(MOST_SPANS)
        self._total_rows, self._span_rows = field_rows(self._totals), field_rows(self._spans)
        self._total_rows[list(Totals.dtype.fields or ()).index("losses_j") :] = np.nan
        self._days_each, self._last_pu = 1, np.full(generators, np.nan)

    @property
    def totals(self) -> dict[str, float]:
        """By the fields of `Totals`."""
        return dict(zip(Totals.dtype.names or (), self._total_rows[:, 0].tolist(), strict=True))

    def add(
        self, facts: Records[StepFacts], readings: Floats3, voltages: Floats2, buses: Ints
    ) -> None:
        """`readings` are by step, signal and DG, and `voltages` by step and each of `buses`."""
        totals, rows = self._totals, self._span_rows
        if not totals["steps"][0]:
            totals["first_step"] = facts["step"][0]
            totals["clock_s"] = facts["step"][0] * self._period_s
        end_s = totals["clock_s"][0] + len(facts) * self._period_s
        while end_s > MOST_SPANS * self._days_each * DAY_S:
            rows[:, : MOST_SPANS // 2] = rows[:, ::2] + rows[:, 1::2]
            rows[:, MOST_SPANS // 2 :], self._days_each = 0, 2 * self._days_each
        dead, period_s, span_s = self._missing_is_dead, self._period_s, self._days_each * DAY_S
        _count(
            facts,
            readings,
            voltages,
            buses,
            dead,
            period_s,
            span_s,
            self._last_pu,
            totals,
            self._spans,
        )

    def figures(self) -> dict[str, float]:
        """NaN where nothing is known."""
        totals, spans = self.totals, self._spans
        return {
            "all_in_band_pct": 100 * totals["steps_in_band"] / (totals["steps"] or math.nan),
            "worst_voltage_pu": totals["worst_pu"],
            **{name: _whole(totals[name]) for name in ("worst_bus", "worst_step")},
            "worst_time_s": totals["worst_time_s"],
            "minutes_out_of_band": round(float(spans["out_s"].sum()) / 60, 9),
            "jumps": int(spans["jumps"].sum()),
            "losses_kwh": totals["losses_j"] / JOULES_PER_KWH,
            "reactive_energy_kvarh": totals["reactive_var_s"] / JOULES_PER_KWH,
            "highest_line_loading_pct": totals["line_pct"],
            "highest_transformer_loading_pct": totals["transformer_pct"],
            "curtailed_kwh": totals["curtailed_j"] / JOULES_PER_KWH,
        }

    def by_day(self) -> ByDay:
        spans, used = self._spans, np.flatnonzero(self._spans["seconds"])
        minutes, out = ((spans[name][used] / 60).round(6) for name in ("seconds", "out_s"))
        with np.errstate(invalid="ignore"):
            cost = spans["cost"][used] / spans["costed_steps"][used]
        jumps = spans["jumps"][used].astype(np.int64)
        return ByDay(self._days_each, 1 + used * self._days_each, minutes, out, jumps, cost)


def _whole(value: float) -> float:
    return value if math.isnan(value) else int(value)


@inline
def _plus(total: float, amount: float) -> float:
    return amount if math.isnan(total) else total if math.isnan(amount) else total + amount


@inline
def _higher(highest: float, value: float) -> float:
    return value if math.isnan(highest) or value > highest else highest


@inline
def _note_worst(voltages: Floats, buses: Ints, fact: StepFacts, total: Totals) -> None:
    for place, voltage in enumerate(voltages):
        if not (math.isnan(voltage) or abs(voltage - 1) <= abs(total.worst_pu - 1)):
            total.worst_pu, total.worst_bus = voltage, buses[place]
            total.worst_step, total.worst_time_s = fact.step, fact.time_s


@in_place
def _count(
    facts: Records[StepFacts],
    readings: Floats3,
    voltages: Floats2,
    buses: Ints,
    missing_is_dead: bool,
    period_s: float,
    span_s: int,
    last_pu: Floats,
    totals: Records[Totals],
    spans: Records[Span],
) -> None:
    total = totals[0]
    for row, fact in enumerate(facts):
        record = -1.0 if math.isnan(total.worst_pu) else abs(total.worst_pu - 1)
        outside = missing = worse = 0
        for place in range(len(buses)):
            error = abs(voltages[row, place] - 1)
            outside += error > EDGE_PU
            missing += math.isnan(error)
            worse += error > record
        if worse:
            _note_worst(voltages[row], buses, fact, total)
        jumped, reactive_var = 0, 0.0
        for agent in range(len(last_pu)):
            voltage, size = readings[row, VOLTAGE, agent], abs(readings[row, REACTIVE, agent])
            jumped += abs(voltage - last_pu[agent]) > JUMP_PU
            reactive_var += 0.0 if math.isnan(size) else size
            last_pu[agent] = voltage
        blank = missing == len(buses)
        in_band = not (outside or blank or (missing and not missing_is_dead))
        span = spans[min(max(int((total.clock_s + period_s / 2) / span_s), 0), len(spans) - 1)]
        span.seconds += period_s
        span.out_s += 0.0 if in_band else period_s
        span.jumps += jumped > 0
        if not math.isnan(fact.cost):
            span.cost += fact.cost
            span.costed_steps += 1
        total.steps += 1
        total.steps_in_band += in_band
        total.clock_s += period_s
        total.blank_s += period_s * blank
        total.partial_s += period_s * (missing > 0 and not blank)
        total.reactive_var_s += reactive_var * period_s
        total.losses_j = _plus(total.losses_j, fact.losses_w * period_s)
        total.curtailed_j = _plus(total.curtailed_j, fact.curtailed_w * period_s)
        total.line_pct = _higher(total.line_pct, fact.line_pct)
        total.transformer_pct = _higher(total.transformer_pct, fact.transformer_pct)
