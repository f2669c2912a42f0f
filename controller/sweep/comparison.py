"""`compare`: learners, seeds and site-file values, side by side."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from wakegrid.controller.assembly import assemble
from wakegrid.controller.errors import InputError
from wakegrid.controller.identity import identity
from wakegrid.controller.runner import Progress, Run
from wakegrid.controller.setup import Setup
from wakegrid.controller.simulation import DEFAULT_STEPS
from wakegrid.controller.site import Site, load_site, parse_setting
from wakegrid.controller.store.files import write_json
from wakegrid.controller.store.folder import fresh_path, is_free, read_json
from wakegrid.controller.sweep.local import run_locally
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
    progress("Preparing", 0, None)
    base = load_site(site, overrides)
    variants = dict(_variants(base, learners, vary))
    trials = [
        trial
        for label, changes in variants.items()
        for trial in _trials(Path(site), label, {**(overrides or {}), **changes}, seeds, steps)
    ]
    folder = _folder(out, Path(site).stem)
    files = {trial.key: folder / "trials" / f"{trial.key}.json" for trial in trials}
    waiting = [trial for trial in trials if not files[trial.key].exists()]
    for done, (trial, result) in enumerate(run_locally(Path(site), waiting, jobs), 1):
        write_json(files[trial.key], result, indent=None)
        progress("Comparing", len(trials) - len(waiting) + done, len(trials))
    found = [read_json(files[trial.key]) | {"label": trial.label} for trial in trials]
    return Run(folder, write_summary(folder, Path(site).stem, found), interrupted=False)


def _variants(
    base: Site, learners: Sequence[str] | None, vary: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    own = base.document.data.get("learner") or {}
    for learner, values in product(learners or [base.learner.kind], product(*vary.values())):
        kind, *settings = learner.strip().split(":")
        block = (own if own.get("kind") == kind else {"kind": kind}) | dict(
            map(parse_setting, settings)
        )
        changes = dict(zip(vary, values, strict=True))
        label = ", ".join([learner.strip(), *(f"{key}={value}" for key, value in changes.items())])
        yield label, {"learner": block, **changes}


def _trials(
    path: Path, label: str, overrides: dict[str, Any], seeds: int, steps: int | None
) -> list[Trial]:
    site = load_site(path, overrides)
    with closing(assemble(site, Setup(site.settings.period_s))) as parts:
        if not parts.plant.simulated:
            raise InputError(f"{site.plant.where}: compare needs a simulated plant")
        steps = steps or site.settings.steps or getattr(parts.plant, "steps", None) or DEFAULT_STEPS
    code = [hashlib.sha256(file.read_bytes()).hexdigest() for file in site.settings.plugins]
    described = json.dumps([identity(site, simulated=True), code, steps], sort_keys=True)
    digest = hashlib.sha256(described.encode()).hexdigest()[:16]
    return [Trial(label, overrides, seed, steps, f"{digest}-{seed}") for seed in range(seeds)]


def _folder(out: str | Path | None, name: str) -> Path:
    folder = Path(out) if out else fresh_path(f"compare-{name}")
    if not is_free(folder) and not (folder / "trials").is_dir():
        raise InputError(f"{folder} already exists and is not a comparison; choose another --out")
    try:
        (folder / "trials").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot create the folder: {error.strerror}") from None
    return folder
