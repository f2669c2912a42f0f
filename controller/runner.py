"""`run`: one site, from its file to its report."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakegrid.controller.assembly import Parts, assemble
from wakegrid.controller.errors import InputError, RunError
from wakegrid.controller.identity import identity, require_same
from wakegrid.controller.reporting.publish import gather, publish
from wakegrid.controller.reporting.results import Results
from wakegrid.controller.setup import Setup
from wakegrid.controller.simulation import DEFAULT_STEPS, Simulation
from wakegrid.controller.site import MAX_STEPS, Site, load_site
from wakegrid.controller.store.events import Events
from wakegrid.controller.store.folder import RunFolder, fresh_path, refuse_existing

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
    overrides: Mapping[str, Any] | None = None,
    progress: Progress = lambda *_: None,
    stop: threading.Event | None = None,
) -> Run:
    """Run a site until it has `steps` steps in all, `stop` is set, or a signal arrives."""
    site = site if isinstance(site, Site) else load_site(site, overrides)
    _check_arguments(steps, seed, out, resume)
    folder = RunFolder.open(out) if resume and out else None
    before = folder.manifest() if folder else {}
    seed = before.get("seed", 0) if seed is None else seed
    events, stop = Events(), stop or threading.Event()
    with ExitStack() as stack:
        progress("Preparing", 0, None)
        parts = assemble(site, Setup(site.settings.period_s, seed, events.log))
        stack.callback(parts.close)
        steps = _length(parts, steps or before.get("steps") or site.settings.steps)
        same = identity(site, simulated=parts.plant.simulated) | {"the seed": seed}
        if folder:
            require_same(folder.path, before["identity"], same)
        else:
            path = Path(out) if out else fresh_path(site.document.path.stem)
            manifest = {"seed": seed, "steps": steps, "agents": list(parts.task.agents)}
            folder = RunFolder.create(path, site.resolved(), manifest | {"identity": same})
        stack.enter_context(folder.locked())
        stack.enter_context(events.writing_to(folder.events))
        stack.enter_context(_reported(folder, events))
        driver = Simulation(parts, folder)
        if resume:
            driver.resume()
        step = driver.loop.step
        if steps < step.index:
            raise InputError(
                f"{folder.path} has {step.index:,} steps already; --steps is the total"
            )
        events.log.info("run_started", step=step.index, seed=seed, resumed=resume)
        with _stopping_on_signals(stop):
            driver.run(steps, stop, lambda done: progress("Running", done, steps))
        events.log.info("run_stopped" if stop.is_set() else "run_finished", step=step.index)
        progress("Writing the report", 0, None)
        results = gather(driver.loop, driver.loop_seconds)
        publish(folder, parts, results)
    return Run(folder.path, results, stop.is_set())


def _check_arguments(steps: int | None, seed: int | None, out: Any, resume: bool) -> None:
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise InputError(f"--steps must be between 1 and {MAX_STEPS:,}, not {steps}")
    if seed is not None and seed < 0:
        raise InputError(f"--seed must not be negative, not {seed}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to continue")
    if out is not None and not resume:
        refuse_existing(Path(out))


def _length(parts: Parts, steps: int | None) -> int:
    return steps or getattr(parts.plant, "steps", None) or DEFAULT_STEPS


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


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """SIGINT, SIGTERM and SIGHUP end the run in good order, after the step that is under way."""
    names = (
        ("SIGINT", "SIGTERM", "SIGHUP")
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [
        number
        for number in numbers
        if number != getattr(signal, "SIGHUP", None) or signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
