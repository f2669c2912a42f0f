"""`--from`: start from what another run learned on the same site."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from wakegrid.controller.assembly import Parts
from wakegrid.controller.errors import InputError
from wakegrid.controller.protocols import Stateful
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import plain
from wakegrid.controller.store.folder import RunFolder


def fingerprint(kind: str, task: Any) -> dict[str, str]:
    """Digests of what a learned policy depends on."""
    facts = {"task": kind, "number of agents": len(task.agents)}
    facts |= task.fingerprint() if hasattr(task, "fingerprint") else {}
    return {name: _digest(value) for name, value in facts.items()}


def _digest(value: Any) -> str:
    """The same for 2 and 2.0, as a default and the same value written out, and for 0 and -0."""
    floats = json.loads(json.dumps(plain(value)), parse_int=float)
    return hashlib.sha256(re.sub(r"-0\.0\b", "0.0", json.dumps(floats)).encode()).hexdigest()[:16]


def start_from(run: str | Path, parts: Parts) -> None:
    folder, kind = RunFolder.open(run), parts.site.learner.kind
    manifest = folder.manifest()
    theirs = manifest.get("fingerprint", {})
    ours = fingerprint(parts.site.task.kind, parts.task)
    if differing := [name for name, digest in ours.items() if theirs.get(name) != digest]:
        raise InputError(
            f"{run}: its policy is for another site; these differ: {', '.join(differing)}"
        )
    if (other := manifest["identity"].get("learner.kind")) != kind:
        raise InputError(f"{run}: it was learned by {other}, and this site's learner is {kind}")
    state = checkpoint.load(folder.path) or {}
    if "learner" not in state or not isinstance(parts.learner, Stateful):
        raise InputError(f"{run}: it holds no learned policy")
    try:
        getattr(parts.learner, "inherit", parts.learner.restore)(state["learner"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{run}: its policy does not fit this site's learner: {error}") from None
