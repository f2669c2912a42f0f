"""The plugins of one run: installed packages, and the Python files that the site names."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from wakegrid.controller.api import hookspecs
from wakegrid.controller.errors import InputError, suggest

ROLES = ("plant", "task", "learner", "guard", "advisor", "observer", "map", "starter")


@dataclass(frozen=True)
class Entry:
    target: Any
    source: str  # the entry point or file that registered it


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
        found: list[tuple[str, str, Any]] = []
        plugin = None

        def register(role: str, kind: str, target: Any) -> None:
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

    def resolve(self, role: str, kind: str) -> Any:
        """What is registered as `kind`. Raises LookupError with a message for the user."""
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
        target = entries[0].target
        if role in ("map", "starter"):
            return Path(target)
        try:
            return pkgutil.resolve_name(target) if isinstance(target, str) else target
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise LookupError(
                f"the {role} '{kind}' of {entries[0].source} failed to load: {cause}"
            ) from error


def _import_file(file: Path) -> ModuleType:
    """Import under a private name, so that `controller.py` or `random.py` shadows nothing."""
    name = f"_wakegrid_site_{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file's name must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
