"""`--from`: start from what another run learned on the same site."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from wakegrid.controller.api import InputError
from wakegrid.controller.inputs.yaml_file import read_yaml
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.identity import SIMULATED
from wakegrid.controller.site.resolved_hooks import ClassHooks, TaskHooks
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import plain
from wakegrid.controller.store.folder import RunFolder

AGENT_COUNT = "number of agents"


def fingerprint(kind: str, agents: Sequence[str], task: TaskHooks) -> dict[str, str]:
    """Digests of what a learned policy depends on."""
    facts = {"task": kind, AGENT_COUNT: len(agents), **task.fingerprint()}
    return {name: _digest(value) for name, value in facts.items()}


def _digest(value: object) -> str:
    """The same for 2 and 2.0, as a default and the same value written out, and for 0 and -0."""
    floats = json.loads(json.dumps(plain(value)), parse_int=float)
    return hashlib.sha256(re.sub(r"-0\.0\b", "0.0", json.dumps(floats)).encode()).hexdigest()[:16]


def rehearsal_of(parts: Parts) -> dict[str, Any] | None:
    """The block of the simulated plant that is behind the run, or None on real devices."""
    if parts.plant.simulated:
        return parts.site.plant.resolved()
    if parts.plant_hooks.is_emulated():
        return plain(parts.site.settings.emulator) or {"kind": None}
    return None


def is_rehearsal(folder: RunFolder, facts: dict[str, Any]) -> bool:
    return _rehearsed_on(folder, facts) is not None


def _rehearsed_on(folder: RunFolder, facts: dict[str, Any]) -> dict[str, Any] | None:
    """Wakegrid 0.1 and `calibrate` do not say, but their site.yaml shows it."""
    if "rehearsal" in facts or "the command" in facts["identity"]:
        return facts.get("rehearsal")
    plant = read_yaml(folder.site).data.get("plant", {})
    simulated = SIMULATED in facts["identity"] or plant.get("clock", "real") != "real"
    return plant if simulated else None


def why_not_for_devices(folder: RunFolder, facts: dict[str, Any], parts: Parts) -> str | None:
    """Why the policy of this rehearsal must not reach real devices, if it must not."""
    plant = _rehearsed_on(folder, facts)
    if plant is None:
        return None
    if parts.learner_hooks.fits_the_site:
        return "what it measured is the simulator's sensors and physics, not this site's"
    with suppress(LookupError):
        simulator = ClassHooks(parts.site.registry.factory("plant", str(plant["kind"])))
        if simulator.biases_sensors and simulator.biases_sensors(plant):
            return "it has learned the simulator's sensor errors"
    return None


def start_from(run: str | Path, parts: Parts, *, on_devices: bool = False) -> str | None:
    """Returns a sentence for the user, if the policy was left behind."""
    folder, kind = RunFolder.open(run), parts.site.learner.kind
    manifest = folder.manifest()
    theirs = manifest.get("fingerprint", {})
    ours = fingerprint(parts.site.task.kind, parts.task.agents, parts.task_hooks)
    if parts.learner_hooks.fits_any_places and manifest.get("agents") == list(parts.task.agents):
        ours = {name: each for name, each in ours.items() if name not in parts.task_hooks.places}
    if differing := [name for name, digest in ours.items() if theirs.get(name) != digest]:
        raise InputError(
            f"{run}: its policy is for another site; these differ: {', '.join(differing)}"
        )
    if (other := manifest["identity"].get("learner.kind")) != kind:
        raise InputError(f"{run}: it was learned by {other}, and this site's learner is {kind}")
    state, learner = checkpoint.load(folder.path) or {}, parts.learner_hooks
    if "learner" not in state or learner.stateful is None:
        raise InputError(f"{run}: it holds no learned policy")
    if on_devices and (reason := why_not_for_devices(folder, manifest, parts)):
        parts.setup.log.warning("rehearsal_not_used", run=str(run), reason=reason)
        return f"The learners started afresh, not from the rehearsal {run}: {reason}."
    try:
        (learner.inherit or learner.stateful.restore)(state["learner"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{run}: its policy does not fit this site's learner: {error}") from None
    return None
