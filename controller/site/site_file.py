"""The site file: read, checked as a whole, and resolved to factories and their options."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from wakegrid.controller.api import InputError, InputFile, Options
from wakegrid.controller.api.hookspecs import Factory
from wakegrid.controller.api.options import validate
from wakegrid.controller.inputs.yaml_file import Document, parse_value, read_yaml
from wakegrid.controller.site.registry import PART_ROLES, Registry
from wakegrid.controller.site.resolved_hooks import READINGS, ClassHooks

MAX_STEPS = 10**12
MAX_BLOCKS = 100  # guards, advisors or observers


class RecordOptions(Options):
    every: int = Field(default=1, ge=1, le=MAX_STEPS)
    """Keep every Nth step of a simulation."""


class Settings(Options):
    """The top level of a site file."""

    task: dict[str, Any]
    """The control problem."""
    plant: dict[str, Any]
    """The simulator, or the devices."""
    learner: dict[str, Any] | None = None
    """Left out: the task's default."""
    period_s: float = Field(ge=1e-4, le=86_400)
    """The control cadence, in seconds."""
    guards: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_BLOCKS)
    """More guards, or other limits for the task's own."""
    advisors: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_BLOCKS)
    observers: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_BLOCKS)
    emulator: dict[str, Any] | None = None
    """The simulated plant that `wakegrid emulate` serves."""
    plugins: list[InputFile] = Field(default_factory=list)
    """Python files with this site's own plugins."""
    episode_steps: int | None = Field(None, ge=2, le=MAX_STEPS)
    """Reset the simulator this often. Left out: one continuing run, as on devices."""
    record: RecordOptions = RecordOptions()
    steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    """The length of a run without `--steps`."""


class _PluginFiles(Options):
    plugins: list[InputFile]


@dataclass(frozen=True)
class Part:
    """One block of the site file, resolved."""

    kind: str
    factory: Factory
    options: Options
    where: str
    ignored: tuple[str, ...] = ()  # the retired options that it names
    kept: tuple[str, ...] = ()  # the options that it leaves out, and takes from a stored run

    @cached_property
    def hooks(self) -> ClassHooks:
        return ClassHooks(self.factory)

    def resolved(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.options.model_dump(mode="json")}


@dataclass(frozen=True)
class Site:
    document: Document
    settings: Settings
    registry: Registry
    task: Part
    plant: Part
    learner: Part
    guards: tuple[Part, ...]
    advisors: tuple[Part, ...]
    observers: tuple[Part, ...]

    def parts_of(self, role: str) -> tuple[Part, ...]:
        single = {"task": (self.task,), "plant": (self.plant,), "learner": (self.learner,)}
        listed = {"guard": self.guards, "advisor": self.advisors, "observer": self.observers}
        return {**single, **listed}[role]

    def notes(self) -> list[str]:
        """On what the file names to no effect, and what it does not name but has."""
        parts = [part for role in PART_ROLES for part in self.parts_of(role)]
        return [
            f"{part.where}: {part.kind} now ignores {', '.join(part.ignored)}; see the changelog."
            for part in parts
            if part.ignored
        ] + [
            f"{part.where}: {part.kind} keeps `{key}: {part.resolved()[key]}` from the stored run, "
            "although a new run has another default; see the changelog."
            for part in parts
            for key in part.kept
        ]

    def resolved(self) -> dict[str, Any]:
        """The site with every default filled in and every path absolute."""
        data = self.settings.model_dump(mode="json", exclude={"emulator"})
        data |= {role: self.parts_of(role)[0].resolved() for role in ("task", "plant", "learner")}
        for role in ("guard", "advisor", "observer"):
            data[f"{role}s"] = [part.resolved() for part in self.parts_of(role)]
        return data


def load_site(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Site:
    """Read a site file. `overrides` replaces values by dotted key: `{"learner.kind": "hold"}`."""
    document = read_yaml(Path(path, "site.yaml") if Path(path).is_dir() else Path(path))
    if not document.data.keys() & {"task", "plant"}:
        for task_class in Registry().factories("task").values():
            if advice := ClassHooks(task_class).explain_file(document.data):
                raise InputError(f"{path}: {advice}")
    names_learner = document.data.get("learner") is not None
    document = replace(document, data=_overridden(document.data, overrides or {}))
    data, problems = document.data, list[str]()
    files = validate(_PluginFiles, {"plugins": data.get("plugins", [])}, document).plugins
    registry = Registry(dict.fromkeys(files))

    def part(role: str, block: object, *place: str | int) -> Part | None:
        try:
            return resolve_part(registry, document, role, block, *place)
        except InputError as error:
            problems.extend(error.problems)
            return None

    def listed(role: str, defaults: Sequence[str] = ()) -> tuple[Part, ...]:
        blocks = data[f"{role}s"][:MAX_BLOCKS] if isinstance(data.get(f"{role}s"), list) else []
        given = [part(role, block, f"{role}s", index) for index, block in enumerate(blocks)]
        kinds = {each.kind for each in given if each}
        added = [part(role, {"kind": kind}) for kind in defaults if kind not in kinds]
        return tuple(filter(None, added + given))

    try:
        settings = validate(Settings, data, document)
    except InputError as error:
        problems.extend(error.problems)
    task, plant = (
        part(role, data[role], role) if isinstance(data.get(role), dict) else None
        for role in ("task", "plant")
    )
    block = {} if data.get("learner") is None else data["learner"]
    if task and not (names_learner and block) and isinstance(block, dict):
        block = {"kind": task.hooks.learner} | block  # an override may set the default's options
    learner = part("learner", block, "learner") if block and isinstance(block, dict) else None
    guards = listed("guard", task.hooks.guards if task else ())
    # The other guards must not be shown implausible values.
    guards = tuple(sorted(guards, key=lambda each: each.kind != READINGS))
    advisors = listed("advisor", learner.hooks.advisors if learner else ())
    observers = listed("observer")
    if problems:
        hint = [f"(with these values replaced: {', '.join(overrides)})"] if overrides else []
        raise InputError(*dict.fromkeys(problems), *hint)
    assert task and plant and learner
    return Site(document, settings, registry, task, plant, learner, guards, advisors, observers)


def resolve_part(
    registry: Registry, document: Document, role: str, block: object, *place: str | int
) -> Part:
    if not isinstance(block, dict) or not isinstance(block.get("kind"), str):
        kinds = ", ".join(sorted(registry.entries[role]))
        raise InputError(f"{document.where(*place)}: needs a `kind`, one of {kinds}")
    try:
        factory = registry.factory(role, block["kind"])
    except LookupError as error:
        raise InputError(f"{document.where(*place, 'kind')}: {error.args[0]}") from None
    given = {key: value for key, value in block.items() if key != "kind"}
    options = validate(ClassHooks(factory).options, given, document, *place)
    ignored = tuple(key for key in given if key in options.retired)
    return Part(block["kind"], factory, options, document.where(*place), ignored)


def _overridden(data: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    data = copy.deepcopy(data)
    for dotted, value in overrides.items():
        *parents, last = dotted.split(".")
        block: Any = data
        try:
            for key in parents:
                block = block[int(key)] if isinstance(block, list) else block.setdefault(key, {})
            block[int(last) if isinstance(block, list) else last] = copy.deepcopy(value)
        except AttributeError, IndexError, TypeError, ValueError:
            raise InputError(f"cannot set {dotted}: the site file has no such place") from None
    return data


def parse_setting(text: str, form: str = "{}") -> tuple[str, Any]:
    """`key=value` from a command line, with the value read as the site file would read it."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"'{text}': a setting looks like task.max_offset_deg=20")
    return key.strip(), parse_value(form.format(value))
