"""What the loop asks of its parts.

A part is built as `Part(options, setup)`, where `options` is an instance of its `Options` class.
Beside its own protocol, any part may implement `Stateful` and `Reporting`.
"""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, runtime_checkable

from wakegrid.controller.api.results import Results
from wakegrid.controller.api.step import (
    Advice,
    Command,
    Observation,
    Response,
    Signal,
    Spaces,
    Step,
)
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints, State

Trip = Callable[[Bools, Response, str], None]
"""Called as `trip(agents, response, reason)`, with a mask of the affected agents."""


@runtime_checkable
class Plant(Protocol):
    signals: Sequence[str]
    command: str
    simulated: bool  # False: commands need `--write` and are journalled, and a run never rewinds

    def read(self) -> tuple[float, Floats2]:
        """The plant's time in seconds, and its signals by agents, NaN where missing."""

    def write(self, command: Floats) -> Bools | None:
        """Apply one set-point per agent. Returns which arrived, or None if all did."""


@runtime_checkable
class Task(Protocol):
    agents: Sequence[str]
    signals: Sequence[Signal]  # the first rows of Step.readings, in this order
    command: Command
    spaces: Spaces

    def observe(self, step: Step) -> Observation | None:
        """What the learners see, or None while the plant settles and no decision is due."""

    def decode(self, actions: Ints, step: Step) -> None:
        """Turn discrete actions into `step.command`."""

    def safe_law(self, step: Step) -> Floats:
        """The set-points for agents that may not learn. Readings may be missing."""


@runtime_checkable
class Learner(Protocol):
    actions: Literal["discrete", "setpoint"]

    def act(self, observation: Observation) -> Ints | Floats:
        """Learn from the last decision, where it is valid, and make the next."""


@runtime_checkable
class Inspector(Protocol):
    """A guard that judges the readings, before the task sees them."""

    def inspect(self, step: Step, trip: Trip) -> None: ...


@runtime_checkable
class Limiter(Protocol):
    """A guard that changes `step.command` in place, before the core's own limits."""

    def limit(self, step: Step) -> None: ...


Guard = Inspector | Limiter


@runtime_checkable
class Converter(Protocol):
    """Turns the task's command into another, for the devices that take that one."""

    name: str  # of that other command
    agents: Bools

    def prepare(self, step: Step, plausible: Floats2) -> None:
        """Before the limiters: set `step.tracking`, and neutral where nothing can be sent.

        `plausible` has the readings as they were before the guards compared them.
        """

    def convert(self, step: Step, wire: Floats) -> None:
        """After every limit: fill in `wire` and `step.moved`. NaN sends nothing."""

    def note_arrivals(self, step: Step, arrived: Bools) -> None:
        """Which devices hold the last command. Called again if some turn out to have lost it."""

    def strayed(self, step: Step) -> Bools:
        """The devices whose readings do not show the last command."""


@runtime_checkable
class Advisor(Protocol):
    def advise(self, step: Step) -> Advice | None:
        """Called after each step. Hand long work to `setup.submit`."""


@runtime_checkable
class Observer(Protocol):
    def on_step(self, step: Step) -> None:
        """Called with a copy of each finished step."""


@runtime_checkable
class Stateful(Protocol):
    """A part whose state goes into checkpoints."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


@runtime_checkable
class Forgetful(Protocol):
    def forget_recent(self) -> None:
        """Time has passed unseen: drop filters, and whatever else describes the last moments."""


@runtime_checkable
class Reporting(Protocol):
    def report(self, results: Results) -> None:
        """Add figures, sentences and drawings to the summary and the report."""
