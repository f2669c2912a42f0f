"""What the loop hands to the page's server: the site once, then a snapshot about once a second."""

import time
from dataclasses import dataclass

from wakegrid.controller.api import Bools, Floats, Floats2, Ints


@dataclass(frozen=True)
class Outline:
    title: str
    agents: list[str]
    signals: list[str]  # the plant's
    required: list[bool]  # by signal: does the task need it?
    command: str
    controlled: Bools  # False for agents that `--agents` leaves to others
    writing: bool  # False where commands are only recorded
    wall_period_s: float | None
    positions: list[list[float]] | None


@dataclass(frozen=True)
class Snapshot:
    taken_s: float  # on the monotonic clock, which processes share
    patience_s: float  # the loop has stalled if no snapshot follows within this time
    phase: str  # starting, running or finished
    failure: str | None
    step: int
    steps: int | None
    cadence: dict[str, float]
    readings: Floats2
    command: Floats
    applied: Bools
    response: Ints
    reasons: dict[int, str]
    faults: dict[int, str]
    trips: dict[str, int]
    results: str  # `Results` as JSON

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.taken_s

    def health(self) -> tuple[str, str | None]:
        """The run's state in a word, and its problem if it has one."""
        if self.failure:
            return "failed", f"A plugin failed ({self.failure}), and the safe law took over."
        if self.phase != "finished" and self.age_s > self.patience_s:
            return "stalled", f"The loop has not been heard from for {self.age_s:.0f} s."
        return self.phase, None
