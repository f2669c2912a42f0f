"""`compare`: learners, seeds and site-file values, side by side."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from math import prod
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError, RunError
from wakegrid.controller.commands.run import Progress, Run
from wakegrid.controller.store.files import write_json
from wakegrid.controller.store.folder import fresh_path, is_free, read_json
from wakegrid.controller.sweep.cluster import connect, run_on_cluster
from wakegrid.controller.sweep.local import run_locally
from wakegrid.controller.sweep.planning import build_each_learner, plan
from wakegrid.controller.sweep.summary import write_summary
from wakegrid.controller.sweep.trial import Trial

MAX_TRIALS = 100_000


def compare(
    site: str | Path,
    *,
    learners: Sequence[str] | None = None,
    seeds: int = 3,
    steps: int | None = None,
    out: str | Path | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = lambda *_: None,
) -> Run:
    """Run every learner, with every combination of the values in `vary`, on every seed.

    A learner may carry options: "lql:exponent=0.51". Trials already in `out` are not run again.
    `cluster` is the address of a Dask scheduler; without it, this machine's cores do the work.
    """
    vary = vary or {}
    for name, value in {"--seeds": seeds, "--steps": steps, "--jobs": jobs}.items():
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}")
    size = seeds * len(learners or [None]) * prod(map(len, vary.values()))
    if not 0 < size <= MAX_TRIALS:
        raise InputError(
            f"a sweep has 1 to {MAX_TRIALS:,} trials, and this one would have {size:,}"
        )
    if cluster is not None and (jobs or not cluster.strip()):
        raise InputError("--cluster takes a scheduler's address, and no --jobs: its workers decide")
    progress("Preparing", 0, None)
    name, path = Path(site).stem, Path(site, "site.yaml") if Path(site).is_dir() else Path(site)
    trials = list(plan(path, learners, vary, overrides or {}, seeds, steps))
    # Seed 0 of every variant comes first, so that one that fails does so early.
    unique = {trial.key: trial for trial in sorted(trials, key=lambda trial: trial.seed)}
    waiting = [each for each in unique.values() if not (out and _file(Path(out), each).exists())]
    build_each_learner(path, waiting)
    done = len(unique) - len(waiting)

    def show(workers: int = 1) -> None:
        progress("Comparing" if workers else "Waiting for workers", done, len(unique))

    with ExitStack() as stack:
        if cluster and waiting:
            progress("Connecting", 0, None)
            client = stack.enter_context(closing(connect(cluster)))
            results = run_on_cluster(client, path.absolute(), waiting, show)
        else:
            results = run_locally(path, waiting, jobs)
        folder = _folder(out, name)
        try:
            show()
            for trial, result in stack.enter_context(closing(results)):
                write_json(_file(folder, trial), result, indent=None)
                done += 1
                show()
        except KeyboardInterrupt:
            raise RunError(
                f"interrupted after {done:,} of {len(unique):,} trials; "
                f"to continue, repeat the command with --out {folder}"
            ) from None
    found = [read_json(_file(folder, trial)) | {"label": trial.label} for trial in trials]
    return Run(folder, write_summary(folder, name, found), interrupted=False)


def _file(folder: Path, trial: Trial) -> Path:
    return folder / "trials" / f"{trial.key}.json"


def _folder(out: str | Path | None, name: str) -> Path:
    folder = Path(out) if out else fresh_path(f"compare-{name}")
    if not is_free(folder) and not (folder / "trials").is_dir():
        raise InputError(f"{folder} already exists and is not a comparison; choose another --out")
    try:
        (folder / "trials").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot create the folder: {error.strerror}") from None
    return folder
