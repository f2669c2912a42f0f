"""A sweep's table and plot: means over seeds, with 95 % confidence intervals."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from wakegrid.controller.api import Chart, Grid, Line, Results
from wakegrid.controller.reporting.page import figure, write_report
from wakegrid.controller.store.files import write_csv, write_json
from wakegrid.controller.store.folder import RunFolder

STATISTICS = ("mean", "std", "ci95")


def write_summary(folder: Path, name: str, trials: list[dict[str, Any]]) -> Results:
    groups: dict[str, list[dict[str, Any]]] = {}
    for trial in trials:
        groups.setdefault(trial["label"], []).append(trial)
    figures = (each for trial in trials for each in trial["figures"].items())
    numeric = list(dict.fromkeys(key for key, value in figures if type(value) in (int, float)))
    common = ("steps", "agents", "seed", "loop_seconds")
    shown = [
        key for key in trials[0]["compared"] or numeric if key in numeric and key not in common
    ]
    results = Results(title=f"Comparison on {name}")
    rows, summary = [], {}
    for label, group in groups.items():
        values = np.array(
            [[trial["figures"].get(key) for key in numeric] for trial in group], float
        )
        rows_by_key = zip(numeric, np.transpose(_spread(values)).tolist(), strict=True)
        summary[label] = {key: dict(zip(STATISTICS, row, strict=True)) for key, row in rows_by_key}
        rows.append([label, *(_cell(**summary[label][key]) for key in shown)])
    seeds, steps = len(trials) // len(groups), trials[0]["figures"]["steps"]
    caption = (
        f"Mean ± 95 % confidence interval (standard deviation) of {seeds} seeds, {steps:,} steps."
    )
    results.tables.append(Grid(title="Results", columns=["", *shown], rows=rows, caption=caption))
    if all(trial["chart"] for trial in trials):
        results.charts.append(_chart(groups))
    write_json(folder / "results.json", results.model_dump(), indent=None)
    write_report(RunFolder(folder), results)
    write_json(folder / "summary.json", summary)
    each_trial = ([trial["label"], *map(trial["figures"].get, numeric)] for trial in trials)
    write_csv(folder / "trials.csv", ["variant", *numeric], each_trial)
    results.figures = summary
    return results


def _spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, standard deviation and Student's interval, over the first axis."""
    with warnings.catch_warnings(action="ignore"):  # one seed has no spread
        deviation = values.std(axis=0, ddof=1)
    interval = stdtrit(len(values) - 1, 0.975) * deviation / len(values) ** 0.5
    return values.mean(axis=0), deviation, interval


def _cell(mean: float, std: float, ci95: float) -> str:
    if np.isnan(mean):
        return "–"
    return figure(mean) + ("" if np.isnan(std) else f" ± {ci95:.2g} ({std:.2g})")


def _chart(groups: dict[str, list[dict[str, Any]]]) -> Chart:
    chart = Chart.model_validate(next(iter(groups.values()))[0]["chart"])
    lines = []
    for label, group in groups.items():
        curves = [trial["chart"]["lines"][0] for trial in group]
        x = np.array(curves[0]["x"], float)
        mean, _, interval = _spread(
            np.array([np.interp(x, each["x"], np.array(each["y"], float)) for each in curves])
        )
        lines.append(Line(label=label, x=x.tolist(), y=mean.tolist(), spread=interval.tolist()))
    chart.lines = lines + [line for line in chart.lines if line.reference]
    chart.caption = "Bands are 95 % confidence intervals; dashed lines belong to the first trial."
    return chart
