"""The report: one HTML page that opens offline."""

from functools import cache
from pathlib import Path

import jinja2

from wakegrid.controller.api import Results
from wakegrid.controller.reporting.drawing import draw
from wakegrid.controller.store.files import replacing
from wakegrid.controller.store.folder import RunFolder


def write_report(folder: RunFolder, results: Results) -> None:
    with replacing(folder.report) as file:
        file.write(render(results).encode())


def render(results: Results, template: str = "report.html") -> str:
    return templates().get_template(template).render(results=results)


@cache
def templates(*more: Path) -> jinja2.Environment:
    """The report's templates, and those in `more` folders."""
    loader = jinja2.FileSystemLoader([Path(__file__).parent, *more])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["figure"], environment.globals["draw"] = figure, draw
    return environment


def figure(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {figure(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(figure, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return "–" if value is None else str(value)
