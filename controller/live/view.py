"""Draws snapshots with the report's code, when someone looks."""

import time
from collections import Counter, deque
from pathlib import Path
from threading import Lock
from typing import Any

from wakegrid.controller.api import Chart, Grid, Line, Map, Results
from wakegrid.controller.live.devices import RESPONSES, DeviceHealth, devices
from wakegrid.controller.live.snapshot import Outline, Snapshot
from wakegrid.controller.reporting.page import figure, templates

TREND_POINTS = 600
REST = 3  # after drawing, the server rests this many times as long, however many are looking


class View:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._templates = outline, templates(Path(__file__).parent)
        self._trend: deque[tuple[int, dict[str, Any]]] = deque(maxlen=TREND_POINTS)
        self._lock = Lock()
        self._drawn: tuple[Snapshot | None, dict[str, str], float] = (None, {}, 0.0)

    def note(self, now: Snapshot) -> None:
        if now.phase == "running":
            self._trend.append((now.step, Results.model_validate_json(now.results).figures))

    def page(self) -> str:
        results = Results(title=self._outline.title)
        return self._templates.get_template("live.html").render(results=results, site=self._outline)

    def parts(self, now: Snapshot) -> dict[str, str]:
        """HTML for the page's elements, by their ids."""
        blocks: Any = self._templates.get_template("parts.html").module
        with self._lock:
            shown, parts, rested = self._drawn
            if shown is not now and (began := time.monotonic()) >= rested:
                found = devices(self._outline, now)
                results, guards = self._results(now, found), Results(tables=_guards(now))
                body = self._templates.get_template("body.html")
                summary = Results(headlines=results.headlines, notes=results.notes)
                pictures = Results(maps=results.maps)
                rest = Results(charts=results.charts, tables=results.tables)
                parts = {
                    "summary": body.render(results=summary) + body.render(results=guards),
                    "maps": body.render(results=pictures),
                    "rows": str(blocks.rows(found)),
                    "charts": body.render(results=rest),
                }
                ended = time.monotonic()
                self._drawn = now, parts, ended + min(REST * (ended - began), 5)
        state, problem = now.health()
        return parts | {"status": str(blocks.status(state, problem, self._cadence(now)))}

    def _cadence(self, now: Snapshot) -> dict[str, str]:
        shown = {"Step": f"{now.step:,}" + (f" of {now.steps:,}" if now.steps else "")}
        shown["Steps per second"] = figure(now.cadence.get("steps_per_s"))
        if period_s := self._outline.wall_period_s:
            shown["Period"] = f"{period_s:g} s"
            shown["Overruns"] = figure(now.cadence.get("overruns"))
            shown["Jitter, p99"] = f"{figure(now.cadence.get('jitter_p99_ms'))} ms"
        return shown | {"Last heard": f"{now.age_s:.0f} s ago"}

    def _results(self, now: Snapshot, found: list[DeviceHealth]) -> Results:
        outline, results = self._outline, Results.model_validate_json(now.results)
        troubled = [each.index for each in found if each.troubled]
        if found:
            results.headlines.insert(
                0, f"{len(troubled):,} of {len(found):,} devices are troubled."
            )
        if not outline.writing:
            results.notes.append("Commands are only recorded. Add --write to send them.")
        if found and outline.positions and not results.maps:
            (x, y), values = outline.positions, now.command.tolist()
            named: dict[str, Any] = {"names": outline.agents, "value_label": outline.command}
            results.maps.append(Map(title="The last commands", x=x, y=y, values=values, **named))
        for drawn in results.maps:
            if troubled and drawn.names == outline.agents:
                drawn.marked = troubled
                drawn.caption += " Rings mark troubled devices."
        trend = self._trend.copy()
        for name in list(results.figures)[:1]:
            known = [(step, row[name]) for step, row in trend if isinstance(row.get(name), float)]
            if len(known) > 1:
                steps, levels = map(list, zip(*known, strict=True))
                lines = [Line(label="This run", x=steps, y=levels)]
                results.charts.append(
                    Chart(title="Trend", x_label="Step", y_label=name, lines=lines)
                )
        return results


def _guards(now: Snapshot) -> list[Grid]:
    active = Counter((why, RESPONSES[now.response[agent]]) for agent, why in now.reasons.items())
    rows = [[*words, f"{count:,}"] for words, count in active.most_common()]
    columns = ["Reason", "Response", "Devices"]
    return [Grid(title="Active guards", columns=columns, rows=rows)] if rows else []
