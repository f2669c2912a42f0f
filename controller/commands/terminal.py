"""Progress and results on the terminal. Users' text is never read as markup or control codes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wakegrid.controller.api.results import Results
    from wakegrid.controller.commands.run import Progress, Run

LINE_EVERY_S = 10.0


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def line(stage: str, done: int, total: int | None) -> None:
            nonlocal last
            if time.monotonic() - last > LINE_EVERY_S:
                last = time.monotonic()
                count = f": {done:,}" + (f" of {total:,}" if total else "") if done else ""
                print(f"{stage}{count}", file=sys.stderr)

        yield line
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
    )
    with rich.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )


def show_results(results: Results, *, tables: bool = False) -> None:
    for table in results.tables if tables else ():
        rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(printable(table.title))
        for row in rows:
            print("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        print(f"{printable(table.caption)}\n" if table.caption else "")
    for line in (*results.headlines, *results.notes):
        print(printable(line))


def show_run(run: Run) -> None:
    summary = run.summary
    print(
        f"{'Stopped after' if run.interrupted else 'Ran'} {summary['steps']:,} steps of "
        f"{summary['agents']} agents in {summary['loop_seconds']:.3g} s."
    )
    show_results(run.results)
    if run.interrupted:
        print(f"To continue, repeat the command with --out {run.folder} --resume")
    print(f"Report: {run.folder / 'report.html'}")
