"""`run`: one site, from its file to its report."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError, Results, RunError, Setup
from wakegrid.controller.live.feed import Feed
from wakegrid.controller.live.server_process import ServerProcess
from wakegrid.controller.runtime.driver import Driver
from wakegrid.controller.runtime.field import FieldRun
from wakegrid.controller.runtime.publish import gather, publish
from wakegrid.controller.runtime.resuming import site_facts
from wakegrid.controller.runtime.shutdown import stopping_on_signals
from wakegrid.controller.runtime.simulation import DEFAULT_STEPS, Simulation
from wakegrid.controller.site.assembly import Parts, assemble
from wakegrid.controller.site.identity import SIMULATED, require_same, with_former_defaults
from wakegrid.controller.site.site_file import MAX_STEPS, Site, load_site, resolve_part
from wakegrid.controller.site.transfer import start_from
from wakegrid.controller.store.events import Events
from wakegrid.controller.store.folder import RunFolder, fresh_path, is_free, refuse_existing

Progress = Callable[[str, int, int | None], None]
"""Called as `progress(stage, done, total)`."""


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Results
    interrupted: bool

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return self.results.figures


def run(
    site: str | Path | Site,
    *,
    steps: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    from_run: str | Path | None = None,
    write: bool = False,
    agents: Sequence[str] | None = None,
    toggle: bool = False,
    serve: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress = lambda *_: None,
    stop: threading.Event | None = None,
) -> Run:
    """Run a site until it has `steps` steps in all, `stop` is set, or a signal arrives."""
    site = site if isinstance(site, Site) else load_site(site, overrides)
    if toggle and all(advisor.kind != "toggle" for advisor in site.advisors):
        added = resolve_part(site.registry, site.document, "advisor", {"kind": "toggle"})
        site = replace(site, advisors=(*site.advisors, added))
    resume = resume and (out is None or not is_free(Path(out)))  # so that a service can start too
    _check_arguments(steps, seed, out, resume)
    before = RunFolder.open(out).manifest() if resume and out else {}
    stored = before or (RunFolder.open(from_run).manifest() if from_run else {})
    if stored:
        site = with_former_defaults(site, stored["identity"], resumed=bool(before))
    seed = before.get("seed", 0) if seed is None else seed
    events, stop = Events(), stop or threading.Event()
    with ExitStack() as stack:
        server = None if serve is None else ServerProcess(serve, events.log)
        if server:
            stack.callback(server.close)
        progress("Preparing", 0, None)
        parts = assemble(site, Setup(site.settings.period_s, seed, events.log, write=write), agents)
        stack.callback(parts.close)
        if agents is not None and parts.plant.simulated:
            raise InputError(
                "--agents needs devices or `wakegrid emulate`, not a direct simulation"
            )
        facts, warning = site_facts(parts), None
        if from_run and not resume:
            warning = start_from(from_run, parts, on_devices=not facts["rehearsal"])
        steps = _length(parts, steps, before.get("steps"))
        folder = _folder(parts, out, before, {"seed": seed, "steps": steps} | facts)
        if not before:
            stack.enter_context(folder.discarded_if_refused())
        stack.enter_context(folder.locked())
        stack.enter_context(events.writing_to(folder.events))
        stack.enter_context(_reported(folder, events))
        stack.enter_context(stopping_on_signals(stop))
        driver = (
            Simulation(parts, folder) if parts.plant.simulated else FieldRun(parts, folder, facts)
        )
        loop, events.step, events.echo = driver.loop, driver.loop.step, not parts.plant.simulated
        if resume:
            driver.resume()
        if steps and steps < loop.step.index:
            raise InputError(f"{out} has {loop.step.index:,} steps already; --steps is the total")
        events.log.info("run_started", step=loop.step.index, seed=seed, resumed=resume, write=write)
        _drive(driver, steps, stop, progress, server)
        events.log.info("run_stopped" if stop.is_set() else "run_finished", step=loop.step.index)
        progress("Writing the report", 0, None)
        results = gather(driver)
        results.headlines += [warning] if warning else []
        publish(folder, results, parts.guarded(parts.task_hooks.policy_table(parts.learner)))
        if isinstance(driver, FieldRun) and driver.reached_none:
            causes = " ".join(f"{agent}: {why}." for agent, why in _faults(parts)[:3])
            raise RunError(f"no device accepted the last command. {causes}".rstrip(". "))
        if failure := loop.failure:
            cause = f"{type(failure).__name__}: {failure}"
            raise RunError(f"a plugin failed ({cause}), and the safe law took over") from failure
    return Run(folder.path, results, stop.is_set())


def _drive(
    driver: Driver,
    steps: int | None,
    stop: threading.Event,
    progress: Progress,
    server: ServerProcess | None,
) -> None:
    if server is None:
        driver.run(steps, stop, lambda done: progress("Running", done, steps and max(steps, done)))
        return
    feed = Feed(server, driver, steps)
    print(f"Live page: {server.url}", flush=True)

    def between_steps(done: int) -> None:
        feed.tick()
        progress("Running", done, steps and max(steps, done))

    driver.run(steps, stop, between_steps)
    feed.finish()


def _faults(parts: Parts) -> list[tuple[str, str]]:
    faults = {**parts.plant_hooks.refusals(), **parts.plant_hooks.faults()}
    return [(parts.task.agents[index], why) for index, why in faults.items()]


def _folder(
    parts: Parts, out: str | Path | None, before: dict[str, Any], manifest: dict[str, Any]
) -> RunFolder:
    """A new run folder; or the old one, whose manifest is `before`.

    A simulation must be the very same. A run on devices goes on through edits.
    """
    path = Path(out) if out else fresh_path(parts.site.document.path.stem)
    if not before:
        return RunFolder.create(path, parts.site.resolved(), manifest)
    if parts.plant.simulated or SIMULATED in before["identity"]:
        require_same(path, before["identity"], parts)
    return RunFolder.open(path)


def _check_arguments(
    steps: int | None, seed: int | None, out: str | Path | None, resume: bool
) -> None:
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise InputError(f"--steps must be between 1 and {MAX_STEPS:,}, not {steps}")
    if seed is not None and seed < 0:
        raise InputError(f"--seed must not be negative, not {seed}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to continue")
    if out is not None and not resume:
        refuse_existing(Path(out))


def _length(parts: Parts, asked: int | None, first_asked: int | None) -> int | None:
    """Devices run until they are stopped, however short their first trial was."""
    own = parts.site.settings.steps
    if not parts.plant.simulated:
        return asked or own
    return asked or first_asked or own or parts.plant_hooks.steps or DEFAULT_STEPS


@contextmanager
def _reported(folder: RunFolder, events: Events) -> Iterator[None]:
    """Log a failure with its traceback, and tell the user how to go on."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        events.log.exception("run_failed")
        cause = error if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
        raise RunError(
            f"the run stopped: {cause}. {folder.events} has the details; "
            "--resume continues from the last checkpoint"
        ) from error
