"""From a kernel's verdicts to trips."""

from collections.abc import Sequence

from wakegrid.controller import Ints, Response, Trip


def trip_each(verdict: Ints, reasons: Sequence[tuple[Response, str]], trip: Trip) -> None:
    """`verdict` is 0 for an agent that is fine, and otherwise counts into `reasons` from 1."""
    for number in sorted(set(verdict.tolist()) - {0}):
        trip(verdict == number, *reasons[number - 1])
