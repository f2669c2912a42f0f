"""Restores a run on devices, carries over what an edit has left true, and records the edit."""

from dataclasses import dataclass
from typing import Any

from wakegrid.controller.api import Change, InputError, Meanings, State, Stateful
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import Parts
from wakegrid.controller.site.identity import differences, identity, without_retired
from wakegrid.controller.site.resolved_hooks import PartHooks
from wakegrid.controller.site.transfer import (
    AGENT_COUNT,
    fingerprint,
    is_rehearsal,
    rehearsal_of,
    why_not_for_devices,
)
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.files import replacing
from wakegrid.controller.store.folder import RunFolder

Facts = dict[str, Any]
FIXED = ("task.kind", "plant.kind", "the seed")  # with another of these, it is another run
_MISFIT = (ValueError, LookupError, TypeError, AttributeError)


def site_facts(parts: Parts) -> Facts:
    """What run.json says of the site. A field run's checkpoints repeat it, as it may change."""
    return {
        "agents": list(parts.task.agents),
        "commands": list(parts.columns.commands),
        "identity": identity(parts),
        "fingerprint": fingerprint(parts.site.task.kind, parts.task.agents, parts.task_hooks),
        "rehearsal": rehearsal_of(parts),
    }


@dataclass(frozen=True)
class Edit:
    parts: Parts
    folder: RunFolder
    facts: Facts
    changes: dict[str, tuple[Any, Any]]  # by setting: before and now
    afresh: list[str]  # the parts that could keep nothing

    def keep_the_old(self, step: int) -> None:
        """The site file and checkpoint that held until `step`."""
        kept = self.folder.edits / f"{step:012d}"
        kept.mkdir(parents=True, exist_ok=True)
        for path in (self.folder.site, self.folder.path / checkpoint.NAMES[0]):
            if path.is_file() and not (kept / path.name).exists():
                with replacing(kept / path.name, durable=True) as file:
                    file.write(path.read_bytes())

    def record(self, step: int) -> None:
        edits = self.folder.manifest().get("edits", [])
        if self.changes or self.afresh:
            changes = {key: {"from": old, "to": new} for key, (old, new) in self.changes.items()}
            entry = {"step": step, "changes": changes, "started_afresh": self.afresh}
            self.parts.setup.log.warning("site_edited", **entry)
            edits = [*edits, entry]
        self.folder.update(self.parts.site.resolved(), self.facts | {"edits": edits})


def restore(loop: Loop, folder: RunFolder, state: State, now: Facts) -> Edit | None:
    """Returns the edit to record, if run.json no longer describes the site."""
    parts, manifest = loop.parts, folder.manifest()
    before = state.get("site", manifest)
    _require_same_run(folder, before, now)
    afresh = []
    if guards := checkpoint.load_guards(folder.path, after=state.get("step")):
        state = state | guards
    if state:
        afresh = _not_inherited(parts, folder, before, now)
        state = {name: each for name, each in state.items() if name not in afresh}
        if _changes(before, now, parts):
            loop.restore_progress(state)
            afresh += _carry_over(loop, state, _change(parts, before, now))
        else:
            loop.restore(state)
    if all(manifest.get(key) == value for key, value in now.items()) and not afresh:
        return None
    return Edit(parts, folder, now, _changes(manifest, now, parts), afresh)


def _changes(before: Facts, now: Facts, parts: Parts) -> dict[str, tuple[Any, Any]]:
    old, new = without_retired(before["identity"], parts.site), now["identity"]
    if "rehearsal" not in before:  # Wakegrid 0.1 noted only the task and the learner
        new = {key: value for key, value in new.items() if key in old}
    changes = differences(old, new)
    if "rehearsal" in before and bool(before["rehearsal"]) != bool(now["rehearsal"]):
        changes["the emulator"] = bool(before["rehearsal"]), bool(now["rehearsal"])
    return changes


def _require_same_run(folder: RunFolder, before: Facts, now: Facts) -> None:
    old, new = before["identity"], now["identity"]
    problems = [
        f"{key} was {old.get(key)}, and is now {new[key]}"
        for key in FIXED
        if old.get(key) != new[key]
    ]
    if set(before.get("agents", ())).isdisjoint(now["agents"]):
        problems.append("none of its agents is left")
    if "commands" in before and before["commands"][0] != now["commands"][0]:
        problems.append(f"it sent {before['commands'][0]}, and this site {now['commands'][0]}")
    if problems:
        raise InputError(*(f"{folder.path}: cannot resume: {each}" for each in problems))


def _not_inherited(parts: Parts, folder: RunFolder, before: Facts, now: Facts) -> list[str]:
    """What another learner, or an emulator's made-up sensors, left in the checkpoint."""
    if is_rehearsal(folder, before) and not now["rehearsal"]:
        names = [name for name in parts.hooks if name.startswith(("advisor.", "guard."))]
        return names + ["learner"] * bool(why_not_for_devices(folder, before, parts))
    return ["learner"] * (before["identity"]["learner.kind"] != parts.site.learner.kind)


def _change(parts: Parts, before: Facts, now: Facts) -> Change:
    task = parts.task_hooks

    def meanings_of(facts: Facts) -> Meanings:
        if task.meanings:
            settings = (now["identity"] | facts["identity"]).items()
            return task.meanings({key[5:]: each for key, each in settings if key[:5] == "task."})
        spaces = parts.task.spaces  # all that is known is whether a policy would transfer
        digests = {key: each for key, each in facts["fingerprint"].items() if key != AGENT_COUNT}
        numbers = range(spaces.states), range(spaces.actions), [1.0] * len(spaces.features)
        return Meanings(*numbers, rest=str(digests))

    meanings = meanings_of(before), meanings_of(now)
    places = (AGENT_COUNT, *task.places)
    moved = any(before["fingerprint"].get(key) != now["fingerprint"][key] for key in places)
    ratio = before["identity"]["period_s"] / parts.setup.period_s
    return Change(before["agents"], now["agents"], *meanings, moved=moved, period_ratio=ratio)


def _carry_over(loop: Loop, state: State, change: Change) -> list[str]:
    """Returns the names of the parts that start afresh."""
    return [
        name
        for name, part in loop.stateful().items()
        if name in state and not _carried(part, loop.hooks[name], state[name], change)
    ]


def _carried(part: Stateful, hooks: PartHooks, state: State, change: Change) -> bool:
    fresh = checkpoint.unpack(checkpoint.pack(part.state()))
    try:
        if hooks.carry_over:
            hooks.carry_over(state, change)
        elif change.keeps_numbers:
            part.restore(state)
        else:
            return False
    except _MISFIT:
        part.restore(fresh)
        return False
    return True
