"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""
# ruff: noqa: F403

from importlib import import_module
from typing import TYPE_CHECKING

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
    from wakegrid.controller.api import *
    from wakegrid.controller.commands.calibrate import calibrate as calibrate
    from wakegrid.controller.commands.check import check as check
    from wakegrid.controller.commands.compare import compare as compare
    from wakegrid.controller.commands.emulate import (
        emulate as emulate,
        emulator_process as emulator_process,
    )
    from wakegrid.controller.commands.export import export as export
    from wakegrid.controller.commands.new_plugin import new_plugin as new_plugin
    from wakegrid.controller.commands.parallel_env import parallel_env as parallel_env
    from wakegrid.controller.commands.plugins import plugins as plugins
    from wakegrid.controller.commands.report import report as report
    from wakegrid.controller.commands.run import run as run
    from wakegrid.controller.commands.starters import demo as demo, init as init
    from wakegrid.controller.site.schema import schema as schema
    from wakegrid.controller.site.site_file import load_site as load_site
else:  # hidden from a type checker, which would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        module = import_module(f"{__name__}.{_COMMANDS.get(name, 'api')}")
        if name == "__all__":
            return [*_COMMANDS, *module.__all__]
        if name not in _COMMANDS and name not in module.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return vars(module)[name]
