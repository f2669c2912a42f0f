"""A tally in sentences, a table and charts."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np

from wakegrid.controller import Chart, Floats, Grid, Line, Results
from wakegrid.sim_backends.microgrid.model.own_profiles import DAY_S
from wakegrid.sim_backends.microgrid.model.tally import EDGE_PU, Tally

CALENDAR_S = 1e9  # a time beyond this is from a real clock, and counts from 1970
HEADS = {  # of the figures that tables show, in their order
    "all_in_band_pct": "All buses in band, % of steps",
    "worst_voltage_pu": "Worst voltage, pu",
    "minutes_out_of_band": "Out of band, min",
    "jumps": "Jumps",
    "cost": "Cost per DG",
    "losses_kwh": "Losses, kWh",
    "reactive_energy_kvarh": "Reactive energy, kvarh",
    "highest_line_loading_pct": "Highest line loading, %",
    "highest_transformer_loading_pct": "Highest transformer loading, %",
    "curtailed_kwh": "Curtailed, kWh",
    "in_band_pct": "DG readings in band, %",
    "mean_deviation_pu": "Mean deviation, pu",
    "reactive_sharing_error": "Reactive sharing error",
}
_GLANCED = ("all_in_band_pct", "worst_voltage_pu", "minutes_out_of_band", "jumps")


def share(pct: float) -> str:
    """Rounded down, so that 100 means always."""
    return "–" if math.isnan(pct) else f"{math.floor(round(100 * pct, 6)) / 100:g}"


def amount(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def table(title: str, rows: Mapping[str, Mapping[str, float]], caption: str) -> Grid:
    """A figure that no row has is left out, and one without a head goes by its key."""
    known = (key for row in rows.values() for key, value in row.items() if not math.isnan(value))
    found = dict.fromkeys(key for key in known if key in HEADS or not key.startswith("worst_"))
    keys = [key for key in HEADS | found if key in found]
    cells = [
        [
            label,
            *((share if "in_band" in key else amount)(row.get(key, math.nan)) for key in keys),
        ]
        for label, row in rows.items()
    ]
    heads = [HEADS.get(key, key) for key in keys]
    return Grid(title=title, columns=["", *heads], rows=cells, caption=caption)


def report(tally: Tally, results: Results, buses: str) -> None:
    """Its headlines go first. `buses` names those that it knows: "all 33 buses"."""
    totals, figures, days = tally.totals, tally.figures(), tally.by_day()
    if not totals["steps"]:
        results.notes.append(
            "This run began before Wakegrid counted every bus, and has had no step since, so it "
            "has no operators' figures, and worst_voltage_pu is that of the DGs' buses."
        )
        return
    first, steps = int(totals["first_step"]), int(totals["steps"])
    results.figures |= figures | {"counted_from_step": first, "by_day": days._asdict()}
    if first:
        results.notes.append(
            f"all_in_band_pct, the worst voltage and the operators' figures cover the {steps:,} "
            f"steps from step {first:,} on. The checkpoint had no count of those before."
        )
    span = f"From step {first:,} on" if first else "Over the whole run"
    results.headlines[:0] = [
        _sentence(span, buses, figures),
        f"Minutes out of band: {amount(figures['minutes_out_of_band'])}. Steps in which a DG's "
        f"voltage jumped by more than 3 %: {figures['jumps']:,}.",
    ]
    caption = f"{span}: {steps:,} steps. The band is ±5 %, at {buses}."
    results.tables.append(table("Operators' figures", {"this run": figures}, caption))
    if len(days.day) > 1:
        each = "day" if days.days_each == 1 else f"{days.days_each} days"
        for title, unit, values in (
            ("Minutes out of band", "Minutes", days.minutes_out_of_band),
            ("Jumps", "Steps", days.jumps),
        ):
            lines = [Line(label="This run", x=days.day.tolist(), y=values.tolist())]
            results.charts.append(
                Chart(title=title, x_label="Day", y_label=f"{unit} per {each}", lines=lines)
            )


def glance(tally: Tally, results: Results, buses: str, now_pu: Floats) -> None:
    """`now_pu` has the known buses' voltages."""
    if tally.totals["steps"]:
        figures, first = tally.figures(), int(tally.totals["first_step"])
        results.figures |= {key: figures[key] for key in _GLANCED}
        span = f"From step {first:,} on" if first else "So far"
        results.headlines.append(_sentence(span, buses, figures))
    errors = np.abs(now_pu - 1)
    outside, inside = int((errors > EDGE_PU).sum()), int((errors <= EDGE_PU).sum())
    results.figures["buses_out_of_band"] = outside if outside + inside else math.nan
    results.headlines.append(
        f"Now, of {buses}: {inside:,} in band, {outside:,} outside it, and "
        f"{len(now_pu) - inside - outside:,} without a voltage."
    )


def _sentence(span: str, buses: str, figures: Mapping[str, float]) -> str:
    words = f"{span}, {share(figures['all_in_band_pct'])} % of the steps had {buses} within ±5 %."
    if math.isnan(figures["worst_voltage_pu"]):
        return f"{words} No voltage was ever known."
    return (
        f"{words} The worst was bus {figures['worst_bus']}, with "
        f"{figures['worst_voltage_pu']:.3f} pu at step {figures['worst_step']:,} "
        f"({_when(figures['worst_time_s'])})."
    )


def _when(time_s: float) -> str:
    moment = datetime.fromtimestamp(time_s if time_s > CALENDAR_S else time_s % DAY_S, UTC)
    if time_s > CALENDAR_S:
        return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return f"day {int(time_s // DAY_S) + 1:,}, {moment:%H:%M:%S}"
