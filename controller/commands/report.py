"""`report`: draw a run's page again, from its folder's data alone."""

from pathlib import Path

from wakegrid.controller.api import InputError, Results
from wakegrid.controller.reporting.page import render
from wakegrid.controller.store.files import reading, writing
from wakegrid.controller.store.folder import RunFolder, read_json


def report(run: str | Path) -> Path:
    """Draw the run's report.html again, and return its path."""
    compared = Path(run, "trials").is_dir()
    folder = RunFolder(Path(run)) if compared else RunFolder.open(run)
    if not folder.results.exists():
        advice = "repeat it with this --out" if compared else "let it finish, or --resume it"
        raise InputError(
            f"{run}: this {'comparison' if compared else 'run'} has no results yet; {advice}"
        )
    with reading(folder.results):
        page = render(Results.model_validate(read_json(folder.results))).encode()
    with writing(folder.report) as file:
        file.write(page)
    return folder.report
