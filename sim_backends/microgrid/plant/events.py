"""What happens to a network during a run: trips, ties that close, and DGs that stick."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from wakegrid.controller import Bools, Options
from wakegrid.controller.errors import suggest
from wakegrid.sim_backends.microgrid.model.network import AS_SAVED, Network, Switching


class _Span(Options):
    from_s: float = Field(default=0, ge=0)
    until_s: float = Field(default=math.inf, ge=0)

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.until_s <= self.from_s:
            raise ValueError("until_s is the time at which it ends, so it must be after from_s")
        return self

    def covers(self, time_s: float) -> bool:
        return self.from_s <= time_s < self.until_s


class TripOptions(_Span):
    line: str | None = None
    """By its two buses: "3-8"."""
    dg: str | None = None

    @model_validator(mode="after")
    def _one_element(self) -> Self:
        if (self.line is None) == (self.dg is None):
            raise ValueError("name either a line or a dg")
        return self


class TieOptions(_Span):
    line: str
    """By its two buses: "17-32"."""


class StuckOptions(_Span):
    dg: str


class EventsOptions(Options):
    trips: list[TripOptions] = Field(default_factory=list)
    ties: list[TieOptions] = Field(default_factory=list)
    """Lines that the network has open, to close."""
    stuck: list[StuckOptions] = Field(default_factory=list)
    """DGs that keep their set-point and ignore commands, but still report."""


class Situation(NamedTuple):
    switching: Switching
    stuck: Bools | None  # by DG; None if none is


class Events:
    def __init__(self, options: EventsOptions, network: Network) -> None:
        self._network, self._problems = network, list[str]()
        self._switchings: list[tuple[_Span, Switching]] = [
            (trip, self._trip(f"trips[{index}]", trip)) for index, trip in enumerate(options.trips)
        ]
        self._switchings += [
            (tie, self._tie(f"ties[{index}]", tie)) for index, tie in enumerate(options.ties)
        ]
        self._stuck = [
            (each, self._generators(f"stuck[{index}]", each.dg))
            for index, each in enumerate(options.stuck)
        ]
        if self._problems:
            raise ValueError("\n  ".join(self._problems))
        spans = (*options.trips, *options.ties, *options.stuck)
        self._changes_s = sorted({0.0, *(s for each in spans for s in (each.from_s, each.until_s))})
        self._since = lru_cache(1)(self._situation)

    def at(self, time_s: float) -> Situation:
        """The same object until the next event."""
        return self._since(self._changes_s[bisect_right(self._changes_s, time_s) - 1])

    def _situation(self, time_s: float) -> Situation:
        now = (switching for span, switching in self._switchings if span.covers(time_s))
        stuck = [dg for span, found in self._stuck if span.covers(time_s) for dg in found]
        mask = np.isin(np.arange(len(self._network.names)), stuck) if stuck else None
        return Situation(reduce(Switching.including, now, AS_SAVED), mask)

    def _trip(self, place: str, trip: TripOptions) -> Switching:
        if trip.line is None:
            return Switching(generators_out=self._generators(place, str(trip.dg)))
        return Switching(lines_out=self._lines(place, trip.line))

    def _tie(self, place: str, tie: TieOptions) -> Switching:
        network, lines = self._network, self._lines(place, tie.line)
        if lines and lines.isdisjoint(network.open_lines):
            names = [network.line_names[line] for line in sorted(network.open_lines)]
            others = f"the open lines are {', '.join(names[:20])}" if names else "no line is open"
            self._problems.append(
                f"{place}: the line {tie.line} is closed already; {others}"
                + ", …" * (len(names) > 20)
            )
        return Switching(lines_in=lines & network.open_lines)

    def _generators(self, place: str, name: str) -> frozenset[int]:
        return self._named(place, "DG", [name], self._network.names)

    def _lines(self, place: str, name: str) -> frozenset[int]:
        backwards = "-".join(name.split("-")[::-1])
        return self._named(place, "line", [name, backwards], self._network.line_names)

    def _named(
        self, place: str, kind: str, spellings: list[str], names: Sequence[str]
    ) -> frozenset[int]:
        found = frozenset(index for index, name in enumerate(names) if name in spellings)
        if not found:
            name = spellings[0]
            self._problems.append(f"{place}: there is no {kind} {name}; {suggest(name, names)}")
        return found
