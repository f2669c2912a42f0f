"""The plugins of one run: installed packages, and the Python files that the site names."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import cast

import pluggy

from wakegrid.controller.api import InputError, hookspecs
from wakegrid.controller.api.hookspecs import Factory
from wakegrid.controller.errors import suggest

PART_ROLES = ("plant", "task", "learner", "guard", "advisor", "observer")
ROLES = (*PART_ROLES, "map", "starter")


@dataclass(frozen=True)
class Entry:
    target: Factory | str | Path
    source: str  # the entry point or file that registered it

    @property
    def is_built_in(self) -> bool:
        return self.source.startswith("wakegrid.")


class Registry:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.entries: dict[str, dict[str, list[Entry]]] = {role: {} for role in ROLES}
        self.broken: dict[str, str] = {}  # an installed plugin that fails stops only its users
        self._idle: list[str] = []  # those that register nothing
        self._manager = pluggy.PluginManager("wakegrid")
        self._manager.add_hookspecs(hookspecs)
        for point in entry_points(group="wakegrid"):
            self._load(point.name, point.load)
        for file in files:
            self._load(str(file), partial(_import_file, file))
            if str(file) in self.broken:
                raise InputError(f"{file}: this plugin failed to load: {self.broken[str(file)]}")

    def _load(self, source: str, load: Callable[[], object]) -> None:
        found: list[tuple[str, str, Factory | str | Path]] = []
        plugin = None

        def register(role: str, kind: str, target: Factory | str | Path) -> None:
            if not isinstance(kind, str):
                raise TypeError(f"register takes the {role}'s name first, not {kind!r}")
            found.append((role, kind, target))

        try:
            plugin = load()
            self._manager.register(plugin, name=source)
            self._manager.check_pending()
            for role in ROLES:
                hook = getattr(self._manager.hook, f"register_{role}s")
                hook(register=partial(register, role))
        except (Exception, SystemExit) as error:
            self.broken[source] = f"{type(error).__name__}: {error}"
            return
        finally:
            # Hooks are called for one plugin at a time, so that a failure has a name.
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
        if not found:
            self._idle.append(source)
        for role, kind, target in found:
            self.entries[role].setdefault(kind, []).append(Entry(target, source))

    def _entry(self, role: str, kind: str) -> Entry:
        """Raises LookupError with a message for the user, as do `path` and `factory`."""
        entries = self.entries[role].get(kind)
        if not entries:
            message = f"unknown {role} '{kind}'; {suggest(kind, self.entries[role])}"
            broken = (f" Plugin {name} failed to load: {why}." for name, why in self.broken.items())
            idle = (
                f" Plugin {name} registers nothing; is @hookimpl missing?" for name in self._idle
            )
            raise LookupError("".join([message, *broken, *idle]))
        if len(entries) > 1:
            sources = " and ".join(entry.source for entry in entries)
            raise LookupError(f"the {role} '{kind}' is registered by {sources}; rename one")
        return entries[0]

    def path(self, role: str, kind: str) -> Path:
        return Path(str(self._entry(role, kind).target))

    def factory(self, role: str, kind: str) -> Factory:
        entry = self._entry(role, kind)
        try:
            named = isinstance(entry.target, str)
            return cast(Factory, pkgutil.resolve_name(str(entry.target)) if named else entry.target)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise LookupError(
                f"the {role} '{kind}' of {entry.source} failed to load: {cause}"
            ) from error

    def factories(self, role: str) -> dict[str, Factory]:
        """By kind, without the broken ones, which `wakegrid plugins` reports."""
        found = {}
        for kind in sorted(self.entries[role]):
            with suppress(LookupError):
                found[kind] = self.factory(role, kind)
        return found


def _import_file(file: Path) -> ModuleType:
    """Import under a private name, so that `controller.py` or `random.py` shadows nothing."""
    name = f"_wakegrid_site_{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file's name must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
