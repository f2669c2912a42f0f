"""Wakegrid's core. Names are imported on first use, so that `--help` answers at once."""
# ruff: noqa: F401, F403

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
_FUNCTIONS = ("hookimpl", "hooks", "per_agent", "within_hops")  # the API's other names are types

if TYPE_CHECKING:
    from wakegrid.controller.api import *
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
        module = import_module(f"{__name__}.{_COMMANDS.get(name, 'api')}")
        if name == "__all__":
            listed = (each for each in vars(module) if each[0].isupper() or each in _FUNCTIONS)
            return [*_COMMANDS, *listed]
        if name.startswith("_") or name not in vars(module):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return vars(module)[name]
