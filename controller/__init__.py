"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""
# ruff: noqa: F401, F403

from importlib import import_module
from typing import TYPE_CHECKING

_PUBLIC = "api.public"
_COMMANDS = {
    **{name: f"commands.{name}" for name in ("calibrate", "check", "compare", "emulate", "export")},
    **{name: f"commands.{name}" for name in ("new_plugin", "plugins", "report", "run")},
    "demo": "commands.starters",
    "emulator_process": "commands.emulate",
    "init": "commands.starters",
    "load_site": "site.site_file",
    "parallel_env": "commands.parallel_env",
    "schema": "site.schema",
}

if TYPE_CHECKING:
    from wakegrid.controller.api.public import *
    from wakegrid.controller.commands.calibrate import calibrate
    from wakegrid.controller.commands.check import check
    from wakegrid.controller.commands.compare import compare
    from wakegrid.controller.commands.emulate import emulate, emulator_process
    from wakegrid.controller.commands.export import export
    from wakegrid.controller.commands.new_plugin import new_plugin
    from wakegrid.controller.commands.parallel_env import parallel_env
    from wakegrid.controller.commands.plugins import plugins
    from wakegrid.controller.commands.report import report
    from wakegrid.controller.commands.run import run
    from wakegrid.controller.commands.starters import demo, init
    from wakegrid.controller.site.schema import schema
    from wakegrid.controller.site.site_file import load_site
else:  # hidden from a type checker, which would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        names = vars(import_module(f"{__name__}.{_COMMANDS.get(name, _PUBLIC)}"))
        if name == "__all__":
            return [*_COMMANDS, *(each for each in names if not each.startswith("_"))]
        if name.startswith("_") or name not in names:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return names[name]
