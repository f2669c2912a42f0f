"""A sweep's trials: each variant checked, its files noted, and its results named."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError, Setup, protocols
from wakegrid.controller.runtime.simulation import DEFAULT_STEPS
from wakegrid.controller.site.assembly import assemble, build, check_fit, with_task
from wakegrid.controller.site.identity import settings_of
from wakegrid.controller.site.resolved_hooks import PartHooks, PlantHooks
from wakegrid.controller.site.site_file import Site, load_site, parse_setting
from wakegrid.controller.sweep.bundle import checksum, noting
from wakegrid.controller.sweep.trial import Trial


def plan(
    path: Path,
    learners: Sequence[str] | None,
    vary: Mapping[str, Sequence[Any]],
    overrides: Mapping[str, Any],
    seeds: int,
    steps: int | None,
) -> Iterator[Trial]:
    checksum_once = cache(checksum)
    for label, changes in dict(_variants(load_site(path, overrides), learners, vary)).items():
        changes = {**overrides, **changes}
        with noting() as names:
            site = load_site(path, changes)
            own_steps = _open_inputs(site)
        length = steps or site.settings.steps or own_steps or DEFAULT_STEPS
        # The site file counts by its values, so that a new comment costs no trial.
        files = sorted(map(checksum_once, set(names.values()) - {str(path.resolve())}))
        described = json.dumps([settings_of(site, simulated=True), files, length], sort_keys=True)
        digest = hashlib.sha256(described.encode()).hexdigest()[:16]
        for seed in range(seeds):
            yield Trial(label, changes, seed, length, f"{digest}-{seed}", names)


def build_each_learner(path: Path, trials: Sequence[Trial]) -> None:
    """Build each learner once: a misfit shows now, and workers find its kernels cached."""
    for trial in {repr(each.overrides["learner"]): each for each in trials}.values():
        site = load_site(path, trial.overrides)
        assemble(site, Setup(site.settings.period_s)).close()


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


def _open_inputs(site: Site) -> int | None:
    """Build the parts that read files, and return the plant's own length of run."""
    setup = Setup(site.settings.period_s, episode_steps=site.settings.episode_steps)
    tasked = with_task(site, setup)
    plant = build(site.plant, tasked, protocols.Plant)
    hooks = PlantHooks(plant, setup.period_s)
    with closing(PartHooks(tasked.task)), closing(hooks):
        check_fit(site.plant, site.task.kind, tasked.task, plant)
        if not plant.simulated:
            raise InputError(f"{site.plant.where}: compare needs a simulated plant")
    others = (site.learner, *site.guards, *site.advisors, *site.observers)
    if any(_names_file(part.options.model_dump()) for part in others):  # it may name more
        assemble(site, setup).close()
    return hooks.steps


def _names_file(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_names_file, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Path)
