"""What a plugin sees. It imports these names from `wakegrid.controller`."""

from wakegrid.controller.api import hooks
from wakegrid.controller.api.agents import Experience, Neighbours, per_agent
from wakegrid.controller.api.change import Change, Meanings
from wakegrid.controller.api.history import History
from wakegrid.controller.api.hooks import Reporting, Stateful
from wakegrid.controller.api.hookspecs import Register, hookimpl
from wakegrid.controller.api.neighbourhoods import Neighbourhoods, within_hops
from wakegrid.controller.api.options import CsvOptions, InputFile, Options
from wakegrid.controller.api.protocols import (
    Advisor,
    Converter,
    DevicePlant,
    Guard,
    Inspector,
    Learner,
    Limiter,
    Observer,
    Plant,
    Simulator,
    Task,
    Trip,
)
from wakegrid.controller.api.results import Chart, Grid, Line, Map, Results
from wakegrid.controller.api.saved import Portable, Saved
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
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, Ints, Ints2, State
from wakegrid.controller.errors import InputError, RunError

__all__ = [
    "Advice", "Advisor", "Block", "Bools", "Change", "Chart", "Command", "Converter", "CsvOptions",
    "DevicePlant", "Experience", "Floats", "Floats2", "Floats3", "Grid", "Guard", "History",
    "InputError", "InputFile", "Inspector", "Ints", "Ints2", "Learner", "Limiter", "Line", "Map",
    "Meanings", "Neighbourhoods", "Neighbours", "Observation", "Observer", "Options", "Plant",
    "Portable", "Register", "Reporting", "Response", "Results", "RunError", "Saved", "Setup",
    "Signal", "Simulator", "Spaces", "State", "Stateful", "Step", "Task", "Trip", "hookimpl",
    "hooks", "per_agent", "within_hops",
]  # fmt: skip
