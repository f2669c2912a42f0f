"""What the loop asks of its parts. What they may add is in hooks.py.

A part is built as `Part(options, setup)`, where `options` is an instance of its `Options` class.
It need not inherit from its protocol, but a type checker then holds it to every member.
"""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, runtime_checkable

from wakegrid.controller.api.step import (
    Advice,
    Command,
    Observation,
    Response,
    Signal,
    Spaces,
    Step,
)
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints

Trip = Callable[[Bools, Response, str], None]
"""Called as `trip(agents, response, reason)`, with a mask of the affected agents."""


class _PlantMethods(Protocol):
    def read(self) -> tuple[float, Floats2]:
        """The plant's time in seconds, and its signals by agents, NaN where missing."""

    def write(self, command: Floats, /) -> Bools | None:
        """Apply one set-point per agent. Returns which arrived, or None if all did."""


@runtime_checkable
class Plant(_PlantMethods, Protocol):
    signals: Sequence[str]
    command: str
    simulated: bool


class Simulator(Plant, Protocol):
    """Runs as fast as it goes, and resumes by rewinding to its checkpoint."""

    simulated: bool = True


class DevicePlant(Plant, Protocol):
    """Runs on a cadence and never rewinds. Each command is journalled before it is sent."""

    simulated: bool = False

    def write(self, command: Floats, /) -> Bools:
        """Returns which arrived. Without `setup.write` it sends nothing, and none arrives."""


class _TaskMethods(Protocol):
    def observe(self, step: Step, /) -> Observation | None:
        """What the learners see, or None while the plant settles and no decision is due."""

    def decode(self, actions: Ints, step: Step, /) -> None:
        """Turn discrete actions into `step.command`."""

    def safe_law(self, step: Step, /) -> Floats:
        """The set-points for agents that may not learn. Readings may be missing."""


@runtime_checkable
class Task(_TaskMethods, Protocol):
    agents: Sequence[str]
    signals: Sequence[Signal]  # the first rows of Step.readings, in this order
    command: Command
    spaces: Spaces


class _LearnerMethods(Protocol):
    def act(self, observation: Observation, /) -> Ints | Floats:
        """Learn from the last decision, where it is valid, and make the next."""


@runtime_checkable
class Learner(_LearnerMethods, Protocol):
    actions: Literal["discrete", "setpoint"]


@runtime_checkable
class Inspector(Protocol):
    def inspect(self, step: Step, trip: Trip, /) -> None:
        """Judge the readings, before the task sees them."""


@runtime_checkable
class Limiter(Protocol):
    def limit(self, step: Step, /) -> None:
        """Change `step.command` in place, before the core's own limits."""


Guard = Inspector | Limiter


@runtime_checkable
class Advisor(Protocol):
    def advise(self, step: Step, /) -> Advice | None:
        """Called after each step. Hand long work to `setup.submit`."""


@runtime_checkable
class Observer(Protocol):
    def on_step(self, step: Step, /) -> None:
        """Called with a copy of each finished step."""


AnyPart = _PlantMethods | _TaskMethods | _LearnerMethods | Guard | Advisor | Observer
"""What may be registered, by its methods: a checker takes no tuple for a `Sequence` field."""


class Converter(Protocol):
    """Turns the task's command into another, for the devices that take that one."""

    name: str  # of that other command
    agents: Bools

    def prepare(self, step: Step, plausible: Floats2, /) -> None:
        """Before the limiters: set `step.tracking`, and neutral where nothing can be sent.

        `plausible` has the readings as they were before the guards compared them.
        """

    def convert(self, step: Step, wire: Floats, /) -> None:
        """After every limit: fill in `wire` and `step.moved`. NaN sends nothing."""

    def note_arrivals(self, step: Step, arrived: Bools, /) -> None:
        """Which devices hold the last command. Called again if some turn out to have lost it."""

    def strayed(self, step: Step, /) -> Bools:
        """The devices whose readings do not show the last command."""
