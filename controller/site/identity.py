"""What makes two runs the same run, so that a resume cannot mix two experiments."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.site_file import Part, Site
from wakegrid.controller.store.files import plain

SIMULATED = "record.every"  # only a simulation has this key


def settings_of(site: Site, *, simulated: bool) -> dict[str, Any]:
    """Every setting that shapes a run, by dotted key; a file counts by its content."""
    found: dict[str, Any] = {"period_s": site.settings.period_s}
    if simulated:
        found["episode_steps"] = site.settings.episode_steps
        found[SIMULATED] = site.settings.record.every
    for name, part in _blocks(site):
        options = part.options.model_dump()
        if name == "plant" and not simulated:
            options = {key: _by_name(value) for key, value in options.items()}
        found |= dict(_flattened(name, {"kind": part.kind, **options}))
    return plain(found)


def _blocks(site: Site) -> list[tuple[str, Part]]:
    blocks = [("task", site.task), ("learner", site.learner), ("plant", site.plant)]
    blocks += [(f"guards.{part.kind}", part) for part in site.guards]
    return blocks + [(f"advisors.{part.kind}", part) for part in site.advisors]


def without_retired(before: dict[str, Any], site: Site) -> dict[str, Any]:
    """An earlier identity, less the options that have since lost their meaning."""
    gone = {f"{name}.{key}" for name, part in _blocks(site) for key in part.options.retired}
    return {key: value for key, value in before.items() if key not in gone}


def with_former_defaults(site: Site, before: dict[str, Any], *, resumed: bool) -> Site:
    """An option that is left out keeps the default that it had in this earlier identity.

    So a learner keeps what it learned, and a simulation stays the same experiment. Devices get the
    task's present defaults, since those are limits.
    """
    changed: dict[str, Any] = {}
    for role in ("task", "learner") if resumed and SIMULATED in before else ("learner",):
        (part,) = site.parts_of(role)
        kept = {
            key: value
            for key, value in part.options.former_defaults.items()
            if key not in part.options.model_fields_set and before.get(f"{role}.{key}") == value
        }
        if before.get(f"{role}.kind") == part.kind:
            options = part.options.model_copy(update=kept)
            changed[role] = replace(part, options=options, kept=tuple(kept))
    return replace(site, **changed)


def identity(parts: Parts) -> dict[str, Any]:
    setup, found = parts.setup, settings_of(parts.site, simulated=parts.plant.simulated)
    found["the seed"], found["the signals"] = setup.seed, list(parts.plant.signals)
    found["--agents"] = None if setup.only is None else list(compress(setup.agents, setup.only))
    return found


def differences(before: dict[str, Any], now: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """By key: the value before and now, with None for one that is left out."""
    pairs = {key: (before.get(key), now.get(key)) for key in before | now}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _by_name(value: object) -> object:
    """So that removing one device does not read as a change to each that follows it."""
    if isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value):
        return {each["name"]: each for each in value}
    return value


def _flattened(key: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(f"{key}.{name}", item)
    elif isinstance(value, list | tuple) and any(isinstance(each, dict | Path) for each in value):
        yield from _flattened(key, dict(enumerate(value)))
    elif isinstance(value, Path):
        with value.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        yield key, f"a file with checksum {checksum[:12]}"
    else:
        yield key, value if isinstance(value, float | int | list | tuple | None) else str(value)


def require_same(folder: Path, before: dict[str, Any], parts: Parts) -> None:
    """Keys that are new are options or default guards added since the run began, or a new kind."""
    now, always_on = identity(parts), parts.site.task.hooks.guards
    before = {f"guards.{kind}.kind": kind for kind in always_on} | before
    before = without_retired(before, parts.site)
    changed = [
        f"{folder}: cannot resume: {key} was {value}, and is now {now.get(key, 'left out')}"
        for key, value in before.items()
        if now.get(key) != value and not any(other.startswith(f"{key}.") for other in now)
    ]
    new = (key for key in now if key not in before)
    added = [key for key in new if key.endswith(".kind") or _was_null(key, before)]
    changed += [f"{folder}: cannot resume: {key} was left out before" for key in added]
    if changed:
        raise InputError(*changed[:10])


def _was_null(key: str, before: dict[str, Any]) -> bool:
    return any(key.startswith(f"{other}.") for other, value in before.items() if value is None)
