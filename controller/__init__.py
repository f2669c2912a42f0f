"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""

from importlib import import_module
from typing import Any

_HOMES = {
    "calibration": ("calibrate",),
    "agents": ("Experience", "per_agent"),
    "catalogue": ("plugins",),
    "checking": ("check",),
    "sweep.comparison": ("compare",),
    "emulation": ("emulate", "emulator_process"),
    "environment": ("parallel_env",),
    "errors": ("InputError", "RunError"),
    "exporting": ("export",),
    "hookspecs": ("hookimpl",),
    "options": ("InputFile", "Options"),
    "reporting.page": ("report",),
    "runner": ("run",),
    "scaffold": ("new_plugin",),
    "site_schema": ("schema",),
    "saved": ("Saved",),
    "setup": ("Setup",),
    "site": ("load_site",),
    "starters": ("demo", "init"),
    "step": ("Advice", "Command", "Observation", "Response", "Signal", "Spaces", "Step"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
