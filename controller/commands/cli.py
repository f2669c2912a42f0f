"""The command line: a thin layer over `wakegrid.controller`'s calls, imported only when used."""

import gc
import io
import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from wakegrid import controller
from wakegrid.controller.commands import terminal
from wakegrid.controller.errors import InputError, RunError

LIVE_PORT = 8750

app = typer.Typer(
    help="One independent learner per wind turbine or generator, in simulation or over Modbus.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SitePath = Annotated[Path, typer.Argument(help="A site file.", show_default=False)]
EXPORT_CAUTIONS = {  # by task
    "wake_steering": (
        "A table cannot see outages: whatever loads it must not steer for a stopped turbine."
    ),
    "voltage_control": (
        "These curves can be far steeper than the usual volt-var: whatever runs them must respond "
        "slowly, or it will hunt."
    ),
}
RunPath = Annotated[Path, typer.Argument(help="A run folder.", show_default=False)]
StepsOption = Annotated[int | None, typer.Option(help="The length of the run, in all.")]
Out = Annotated[Path | None, typer.Option(help="A new folder. Default: one under runs/.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a site-file value, by dotted key."),
]


@app.command()
def demo(
    kind: Annotated[str, typer.Argument()] = "wind", steps: StepsOption = None, out: Out = None
) -> None:
    """Run a built-in site: wind, microgrid or modbus."""
    with terminal.progress() as progress:
        done = controller.demo(kind, steps=steps, out=out, progress=progress)
    terminal.show_run(done)


@app.command()
def init(
    words: Annotated[list[str], typer.Argument(metavar="[wind|microgrid|modbus] DIR")],
) -> None:
    """Write a commented site file that runs."""
    if len(words) > 2:
        raise InputError("usage: wakegrid init [wind|microgrid|modbus] DIR")
    site = controller.init(*(["wind", *words][-2:]))
    print(f"Wrote {site}. Next: wakegrid check {site}")


@app.command()
def check(site: SitePath, set_: Set = None) -> None:
    """Report every problem with a site, and read its plant once. Never writes to a device."""
    results = controller.check(site, _settings(set_))
    terminal.show_results(results, tables=True)
    if results.figures["problems"]:
        raise InputError(*results.figures["problems"])
    print(f"{site} is ready to run.")


@app.command()
def run(
    site: SitePath,
    steps: StepsOption = None,
    seed: Annotated[int | None, typer.Option(help="Default: 0.")] = None,
    out: Out = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    from_run: Annotated[
        Path | None, typer.Option("--from", help="Start from this run's policy.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Send commands to devices.")] = False,
    agents: Annotated[str | None, typer.Option(help="Control only these: T01,T02.")] = None,
    toggle: Annotated[
        bool, typer.Option("--toggle", help="Measure the uplift: steer on and off in turns.")
    ] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Show a live page on loopback.")] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve here, not on 8750; 0 takes a free port."),
    ] = None,
    set_: Set = None,
) -> None:
    """Run a site in closed loop, and write its run folder and report."""
    with terminal.progress() as progress:
        done = controller.run(
            site,
            steps=steps,
            seed=seed,
            out=out,
            resume=resume,
            from_run=from_run,
            write=write,
            agents=None if agents is None else [name.strip() for name in agents.split(",")],
            toggle=toggle,
            serve=LIVE_PORT if serve and port is None else port,
            overrides=_settings(set_),
            progress=progress,
        )
    terminal.show_run(done)


@app.command()
def emulate(
    site: SitePath, seed: Annotated[int, typer.Option(min=0)] = 0, set_: Set = None
) -> None:
    """Serve the site's `emulator` plant as Modbus devices, until Ctrl-C."""
    results = controller.emulate(
        site, seed=seed, overrides=_settings(set_), ready=lambda line: print(line, flush=True)
    )
    terminal.show_results(results)


@app.command()
def compare(
    site: SitePath,
    learners: Annotated[
        str | None, typer.Option(help="Kinds, with any options: mql,lql:exponent=0.51")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many seeds, from 0.")] = 3,
    steps: StepsOption = None,
    out: Annotated[Path | None, typer.Option(help="A new folder, or one to continue.")] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Sweep a site-file value.")
    ] = None,
    set_: Set = None,
    jobs: Annotated[int | None, typer.Option(help="Processes. Default: one per core.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
) -> None:
    """Run learners side by side over several seeds, with confidence intervals."""
    with terminal.progress() as progress:
        done = controller.compare(
            site,
            learners=learners.split(",") if learners else None,
            seeds=seeds,
            steps=steps,
            out=out,
            vary=_settings(vary, "[{}]"),
            overrides=_settings(set_),
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    terminal.show_results(done.results, tables=True)
    print(f"Report: {done.folder / 'report.html'}")


@app.command()
def calibrate(
    site: SitePath,
    scada: Annotated[Path, typer.Argument(help="The farm's history.", show_default=False)],
    out: Out = None,
    set_: Set = None,
) -> None:
    """Find north and vane errors and wake parameters from a CSV, and offsets that suit them."""
    print("Calibrating from the history.", file=sys.stderr)
    done = controller.calibrate(site, scada, out=out, overrides=_settings(set_))
    terminal.show_results(done.results, tables=True)
    print(f"Report: {done.folder / 'report.html'}. Start from it with: run --from {done.folder}")


@app.command()
def report(run: RunPath) -> None:
    """Draw a run's report again. Runs none of the run's plugins."""
    print(f"Report: {controller.report(run)}")


@app.command()
def export(run: RunPath, table: Annotated[Path, typer.Option(help="A new CSV file.")]) -> None:
    """Write the learned policy, without exploration, as a table."""
    print(f"Wrote {controller.export(run, table)}.")
    from wakegrid.controller.store.folder import RunFolder

    task = RunFolder.open(run).manifest()["identity"].get("task.kind")
    if caution := EXPORT_CAUTIONS.get(task):
        print(caution)


plugins_app = typer.Typer(rich_markup_mode=None)
app.add_typer(plugins_app, name="plugins")


@plugins_app.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List the installed plants, tasks, learners, guards and more."""
    if context.invoked_subcommand is None:
        terminal.show_results(controller.plugins(), tables=True)


@plugins_app.command()
def new(folder: Annotated[Path, typer.Argument(metavar="DIR", show_default=False)]) -> None:
    """Write a plugin package that installs and passes its tests."""
    quoted = shlex.quote(str(folder.resolve()))
    print(
        f"Wrote {controller.new_plugin(folder)}. Next: pip install -e {quoted}, then pytest there"
    )


@app.command()
def schema(
    site: Annotated[Path | None, typer.Argument(help="Add this site's plugins.")] = None,
) -> None:
    """Print the site file's JSON Schema, for an editor."""
    print(json.dumps(controller.schema(site), indent=1))


def _settings(pairs: list[str] | None, form: str = "{}") -> dict[str, Any]:
    from wakegrid.controller.site.site_file import parse_setting

    return dict(parse_setting(pair, form) for pair in pairs or ())


def main() -> None:
    # A full collection takes 100 ms once the libraries are loaded, and loading them starts several.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wakegrid")
    except (InputError, RunError, OSError) as error:
        for line in str(error).splitlines():
            print(f"error: {terminal.printable(line)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
