"""What a part may add to its protocol: one small protocol for each hook, named after it.

A part offers a hook by having its member once it is built. Name the protocol as a base class, and a
type checker holds the member to it.
"""

from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, cast, runtime_checkable

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Change, Meanings
from wakegrid.controller.api.protocols import Converter, Learner, Limiter
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Advice, Block, Observation, Step
from wakegrid.controller.arrays import Bools, Floats, Floats2, Floats3, State

if TYPE_CHECKING:
    import networkx as nx

Range = tuple[Floats | float, Floats | float]
Policy = tuple[Sequence[str], Floats2]  # the names of its columns, and its rows


def declared(part: object, names: Iterable[str]) -> dict[str, Any]:
    """Those of `names` that a part or its class has. Nothing else asks a part by name."""
    return {name: getattr(part, name) for name in names if hasattr(part, name)}


@cache
def members(protocol: object) -> tuple[str, ...]:
    """The names that a protocol asks for."""
    bases = (each for each in cast(type, protocol).__mro__ if each is not object)
    annotated = partial(get_annotations, format=Format.FORWARDREF)  # a type may not be imported
    names = (name for each in bases for name in (*annotated(each), *vars(each)))
    return tuple(name for name in dict.fromkeys(names) if not name.startswith("_"))


def offers[H](part: object, protocol: Callable[..., H]) -> TypeGuard[H]:
    """Unlike `isinstance`, this sees through a wrapper's `__getattr__`."""
    return not lacking(part, protocol)


def lacking(part: object, protocol: object) -> list[str]:
    """A value is no method, so a part's own attribute `held` is not taken for that hook."""
    wanted = members(protocol)
    found, methods = declared(part, wanted), declared(protocol, wanted)
    return [
        name
        for name in wanted
        if name not in found or (callable(methods.get(name)) and not callable(found[name]))
    ]


# Any part
@runtime_checkable
class Stateful(Protocol):
    def state(self) -> State:
        """What a checkpoint holds for this part."""

    def restore(self, state: State, /) -> None: ...


class CarryOver(Protocol):
    def carry_over(self, state: State, change: Change, /) -> None:
        """Replaces `restore` after the site was edited. Raise ValueError to start afresh."""


class ForgetRecent(Protocol):
    def forget_recent(self) -> None:
        """Time has passed unseen: drop filters, and whatever else describes the last moments."""


@runtime_checkable
class Reporting(Protocol):
    def report(self, results: Results, /) -> None:
        """Add figures, sentences and drawings to the summary and the report."""


class Describe(Protocol):
    def describe(self, results: Results, /) -> None:
        """Add to what `check` prints."""


class Glance(Protocol):
    def glance(self, step: Step, results: Results, /) -> None:
        """Add to the live page. It is called between two steps, so it must be quick."""


class Review(Protocol):
    def review(self, results: Results, /) -> None:
        """Add figures and headlines to the live page that are too slow for `glance`."""


class Close(Protocol):
    def close(self) -> None:
        """Called last."""


class HasOptions(Protocol):
    Options: type[options.Options]  # on the class


# Any plant
class CommandRange(Protocol):
    command_range: Range  # narrows the task's range; on devices it is read at each step


class Faults(Protocol):
    faults: Mapping[int, str]  # by agent: why it cannot be read


class Diagnose(Protocol):
    def diagnose(self) -> list[str]:
        """More problems for `check`."""


# A simulator
class Reset(Protocol):
    def reset(self) -> None:
        """Start the next episode."""


class Steps(Protocol):
    steps: int | None  # its own length, such as that of a series


class BiasesSensors(Protocol):
    @staticmethod
    def biases_sensors(block: Mapping[str, Any], /) -> bool:
        """Does this `plant:` block make up sensor errors?"""


# Devices
class Connect(Protocol):
    def connect(self) -> None:
        """Called before the first step."""


class Held(Protocol):
    def held(self, agents: Bools, /) -> Floats:
        """Read back these devices' set-points, with NaN where that fails."""


class Release(Protocol):
    def release(self, command: Floats, /) -> Bools | None:
        """Replaces `write` for the last command."""


class Unanswered(Protocol):
    unanswered: Bools  # the last commands that may have arrived, though unconfirmed


class Refusals(Protocol):
    refusals: Mapping[int, str]  # by agent: why it refuses commands


class Takes(Protocol):
    takes: Sequence[str]  # by agent: the name of the command that its device takes


class WallPeriod(Protocol):
    wall_period_s: float | None  # None does not wait for the clock


class AwaitStep(Protocol):
    def await_step(self, stop: Event, /) -> None:
        """Without a wall period: wait for the next step, or until `stop` is set."""


class IsEmulated(Protocol):
    def is_emulated(self) -> bool:
        """Are these devices a rehearsal?"""


class ReadWithin(Protocol):
    def read_within(self, hops: int, /) -> None:
        """Under `--agents`: the learner needs nothing further from them in the task's graph."""


class Emulator(Protocol):
    emulator: str  # on the class: "module:function", called with (site, seed, stop, ready)


class OnFreePorts(Protocol):
    @staticmethod
    def on_free_ports(block: Mapping[str, Any], /) -> dict[str, int]:
        """For `demo`: the changes to this `plant:` block, by dotted key, that avoid busy ports."""


class MapCheck(Protocol):
    map_check: str  # on the class: "module:function", which `check_map` calls with (map, site)


# A task
class DefaultLearner(Protocol):
    default_learner: str  # on the class


class DefaultGuards(Protocol):
    default_guards: Sequence[str]  # on the class: kinds that are always on


class ExplainFile(Protocol):
    @staticmethod
    def explain_file(data: Mapping[str, Any], /) -> str | None:
        """What to tell a user who gave one of this task's own files as the site file."""


class Readback(Protocol):
    def readback(self, step: Step, /) -> Floats:
        """The set-points that the readings show, or NaN."""


class Confine(Protocol):
    def confine(self, step: Step, /) -> bool:
        """Cut `step.command` to what the readings allow, before the limiters and after them.

        Returns False if they allow the whole range, which spares the second call.
        """


class HasConverter(Protocol):
    def converter(self, command: str, agents: Bools, setup: Setup, /) -> Converter | None:
        """For these agents, whose devices take that other command."""


class HasMeanings(Protocol):
    def meanings(self, options: Mapping[str, Any], /) -> Meanings:
        """What the states and actions stand for under these options."""


class Places(Protocol):
    places: Sequence[str]  # the keys of `fingerprint` that say where the agents are


class Fingerprint(Protocol):
    def fingerprint(self) -> Mapping[str, object]:
        """What a learned policy depends on."""


class Tally(Protocol):
    def tally(self, block: Block, /) -> None:
        """Count finished steps towards the figures."""


class Compared(Protocol):
    compared: Sequence[str]  # the figures that `compare` shows


class PolicyTable(Protocol):
    def policy_table(self, learner: Learner, /) -> Policy | None:
        """For `export`."""


class GuardPolicy(Protocol):
    def guard_policy(
        self, limiters: Mapping[str, Limiter], step: Step, setup: Setup, /
    ) -> Callable[[Policy], Policy]:
        """Returns what cuts a table to the caps of these guards, and may run off the loop.

        It is called before the first step, with a `step` that is its own.
        """


class Graph(Protocol):
    graph: nx.Graph  # who affects whom, before the first step


class Positions(Protocol):
    def positions(self) -> tuple[Floats, Floats] | Floats2:
        """Each agent's x and y, for drawings."""


# A learner
class Neighbourhood(Protocol):
    neighbourhood_hops: int | None  # nothing further away changes what an agent does


class Consensus(Protocol):
    def consensus(self, observation: Observation, /) -> Floats:
        """The few numbers that all agents share, such as the wind. It is called before `act`."""


class DefaultAdvisors(Protocol):
    default_advisors: Sequence[str]  # on the class: kinds that are always on


class Adopt[P](Protocol):
    def adopt(self, prior: P, /) -> None:
        """Take an advisor's prior."""


class Inherit(Protocol):
    def inherit(self, state: State, /) -> None:
        """Replaces `restore` under `--from`."""


class Snapshot(Protocol):
    def snapshot(self) -> Learner:
        """A copy, from which a run on devices makes its policy table off the loop."""


class FitsTheSite(Protocol):
    fits_the_site: bool  # it measures the site's sensors, so devices inherit no rehearsal


class FitsAnyPlaces(Protocol):
    fits_any_places: bool  # `--from` carries its policy to the same agents, whatever their `places`


class PlansForOutages(Protocol):
    plans_for_outages: bool  # it sees to it itself that no agent acts for one that is out


class Preferences(Protocol):
    def contexts(self) -> list[int]:
        """Those that it has met."""

    def preferences(self, context: int, /) -> tuple[Floats3, Floats2]:
        """Values by agent, state and action, and visits by agent and state."""


# A guard
class LeftOutOfExports(Protocol):
    left_out_of_exports: bool  # no copy of it is tried on the table that a run exports


# An advisor
class Calibrate(Protocol):
    def calibrate(self, history: Path, /) -> Advice:
        """Serves `wakegrid calibrate`."""
