"""The hooks that a plugin implements. Each is handed `register(kind, factory)`.

A factory is a class, or the text "package.module:Class" to import it only when it is used.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pluggy

from wakegrid.controller.api.protocols import AnyPart
from wakegrid.controller.api.setup import Setup

hookspec = pluggy.HookspecMarker("wakegrid")
hookimpl = pluggy.HookimplMarker("wakegrid")

Factory = Callable[[Any, Setup], AnyPart]  # each takes its own class of options
Register = Callable[[str, Factory | str | Path], None]


@hookspec
def register_plants(register: Register) -> None:
    """Simulators and field adapters, for `plant.kind`."""


@hookspec
def register_tasks(register: Register) -> None:
    """Control problems, for `task.kind`."""


@hookspec
def register_learners(register: Register) -> None:
    """Learners and baselines, for `learner.kind`."""


@hookspec
def register_guards(register: Register) -> None:
    """Guards, for the list under `guards`."""


@hookspec
def register_advisors(register: Register) -> None:
    """Advisors, for the list under `advisors`."""


@hookspec
def register_observers(register: Register) -> None:
    """Observers, for the list under `observers`."""


@hookspec
def register_maps(register: Register) -> None:
    """Register maps: `register(name, path_to_yaml)`."""


@hookspec
def register_starters(register: Register) -> None:
    """Folders with a site.yaml, for `init` and `demo`: `register(name, folder)`."""
