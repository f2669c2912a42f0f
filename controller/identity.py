"""What makes two runs the same run, so that a resume cannot mix two experiments."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wakegrid.controller.errors import InputError
from wakegrid.controller.site import Site
from wakegrid.controller.store.files import plain


def identity(site: Site, *, simulated: bool) -> dict[str, Any]:
    """Every setting that shapes the run, by dotted key; a file counts by its content.

    A field run may change its devices' addresses and its guards between starts.
    """
    blocks: dict[str, Any] = {"task": [site.task], "learner": [site.learner]}
    if simulated:
        blocks |= {"plant": [site.plant], "guards": site.guards, "advisors": site.advisors}
    found = {"period_s": site.settings.period_s, "plant.kind": site.plant.kind}
    if simulated:
        found["episode_steps"] = site.settings.episode_steps
        found["record.every"] = site.settings.record.every
    for role, parts in blocks.items():
        for part in parts:
            name = f"{role}.{part.kind}" if role.endswith("s") else role
            found |= dict(_flattened(name, {"kind": part.kind, **part.options.model_dump()}))
    return plain(found)


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(f"{key}.{name}", item)
    elif isinstance(value, list | tuple) and any(isinstance(each, dict | Path) for each in value):
        yield from _flattened(key, dict(enumerate(value)))
    elif isinstance(value, Path):
        with value.open("rb") as file:
            yield (
                key,
                f"a file with checksum {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}",
            )
    else:
        yield key, value if isinstance(value, float | int | list | tuple | None) else str(value)


def require_same(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    """Keys that only `now` has are options added since the run began, or a changed kind."""
    changed = [
        f"{folder}: cannot resume: {key} was {value}, and is now {now.get(key, 'left out')}"
        for key, value in before.items()
        if now.get(key) != value and not any(other.startswith(f"{key}.") for other in now)
    ]
    added = [
        key
        for key in now
        if key not in before and (key.endswith(".kind") or _was_null(key, before))
    ]
    changed += [f"{folder}: cannot resume: {key} was left out before" for key in added]
    if changed:
        raise InputError(*changed[:10])


def _was_null(key: str, before: dict[str, Any]) -> bool:
    return any(key.startswith(f"{other}.") for other, value in before.items() if value is None)
