"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""

# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that a plugin's author gets real types
    from wakegrid.controller.api.change import Change, Meanings, Portable
    from wakegrid.controller.api.hookspecs import Register, hookimpl
    from wakegrid.controller.api.options import InputFile, Options
    from wakegrid.controller.api.per_agent import Experience, per_agent
    from wakegrid.controller.api.protocols import (
        Advisor,
        Converter,
        Forgetful,
        Guard,
        Inspector,
        Learner,
        Limiter,
        Observer,
        Plant,
        Reporting,
        Stateful,
        Task,
        Trip,
    )
    from wakegrid.controller.api.results import Chart, Grid, Line, Map, Results
    from wakegrid.controller.api.saved import Saved
    from wakegrid.controller.api.setup import Setup
    from wakegrid.controller.api.step import (
        Advice,
        Block,
        Command,
        Observation,
        Response,
        Signal,
        Spaces,
        Step,
    )
    from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints, State

_HOMES = {
    "commands.calibrate": ("calibrate",),
    "api.per_agent": ("Experience", "per_agent"),
    "numerics.arrays": ("Bools", "Floats", "Floats2", "Ints", "State"),
    "commands.plugins": ("plugins",),
    "commands.check": ("check",),
    "commands.compare": ("compare",),
    "api.change": ("Change", "Meanings", "Portable"),
    "commands.emulate": ("emulate", "emulator_process"),
    "commands.environment": ("parallel_env",),
    "errors": ("InputError", "RunError"),
    "commands.export": ("export",),
    "api.hookspecs": ("Register", "hookimpl"),
    "api.options": ("InputFile", "Options"),
    "api.protocols": (
        *("Advisor", "Guard", "Inspector", "Learner", "Limiter", "Observer", "Plant"),
        *("Converter", "Forgetful", "Reporting", "Stateful", "Task", "Trip"),
    ),
    "api.results": ("Chart", "Grid", "Line", "Map", "Results"),
    "reporting.page": ("report",),
    "commands.run": ("run",),
    "commands.new_plugin": ("new_plugin",),
    "site.schema": ("schema",),
    "api.saved": ("Saved",),
    "api.setup": ("Setup",),
    "site.site_file": ("load_site",),
    "commands.starters": ("demo", "init"),
    "api.step": (
        "Advice",
        "Block",
        "Command",
        "Observation",
        "Response",
        "Signal",
        "Spaces",
        "Step",
    ),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
