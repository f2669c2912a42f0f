"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""

# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that a plugin's author gets real types
    from wakegrid.controller.agents import Experience, per_agent
    from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints, State
    from wakegrid.controller.edits.change import Change, Meanings, Portable
    from wakegrid.controller.hookspecs import Register, hookimpl
    from wakegrid.controller.options import InputFile, Options
    from wakegrid.controller.protocols import (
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
    from wakegrid.controller.reporting.results import Chart, Grid, Line, Map, Results
    from wakegrid.controller.saved import Saved
    from wakegrid.controller.setup import Setup
    from wakegrid.controller.step import (
        Advice,
        Block,
        Command,
        Observation,
        Response,
        Signal,
        Spaces,
        Step,
    )

_HOMES = {
    "calibration": ("calibrate",),
    "agents": ("Experience", "per_agent"),
    "arrays": ("Bools", "Floats", "Floats2", "Ints", "State"),
    "catalogue": ("plugins",),
    "checking": ("check",),
    "sweep.comparison": ("compare",),
    "edits.change": ("Change", "Meanings", "Portable"),
    "emulation": ("emulate", "emulator_process"),
    "environment": ("parallel_env",),
    "errors": ("InputError", "RunError"),
    "exporting": ("export",),
    "hookspecs": ("Register", "hookimpl"),
    "options": ("InputFile", "Options"),
    "protocols": (
        *("Advisor", "Guard", "Inspector", "Learner", "Limiter", "Observer", "Plant"),
        *("Converter", "Forgetful", "Reporting", "Stateful", "Task", "Trip"),
    ),
    "reporting.results": ("Chart", "Grid", "Line", "Map", "Results"),
    "reporting.page": ("report",),
    "runner": ("run",),
    "scaffold": ("new_plugin",),
    "site_schema": ("schema",),
    "saved": ("Saved",),
    "setup": ("Setup",),
    "site": ("load_site",),
    "starters": ("demo", "init"),
    "step": ("Advice", "Block", "Command", "Observation", "Response", "Signal", "Spaces", "Step"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
