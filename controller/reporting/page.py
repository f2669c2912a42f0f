"""`report`: one HTML page that opens offline, drawn from a run folder's data alone."""

from functools import cache
from pathlib import Path

import jinja2

from wakegrid.controller.api.results import Results
from wakegrid.controller.errors import InputError
from wakegrid.controller.reporting.drawing import draw
from wakegrid.controller.store.files import reading, replacing, writing
from wakegrid.controller.store.folder import RunFolder, read_json


def report(run: str | Path) -> Path:
    """Draw the run's report.html again, and return its path."""
    compared = Path(run, "trials").is_dir()
    folder = RunFolder(Path(run)) if compared else RunFolder.open(run)
    if not folder.results.exists():
        raise InputError(
            f"{run}: this comparison has no results yet; repeat it with this --out"
            if compared
            else f"{run}: this run has no results yet; let it finish, or --resume it"
        )
    with reading(folder.results):
        page = render(Results.model_validate(read_json(folder.results))).encode()
    with writing(folder.report) as file:
        file.write(page)
    return folder.report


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
