"""The shape of a run's record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    agents: tuple[str, ...]
    signals: tuple[str, ...]
    commands: tuple[str, ...]  # the task's, then the one that some devices take in its place
