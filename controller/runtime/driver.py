"""What the drivers of the loop have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Event

from wakegrid.controller.api import Results
from wakegrid.controller.runtime.loop import Loop


class Driver(ABC):
    loop: Loop
    loop_seconds = 0.0
    reports = 0  # how many were stored during the run

    @abstractmethod
    def resume(self) -> None: ...

    @abstractmethod
    def run(self, steps: int | None, stop: Event, progress: Callable[[int], None]) -> None:
        """Until there are `steps` in all, or `stop` is set."""

    def timing(self) -> dict[str, float]:
        """How well a cadence is kept."""
        return {}

    def report(self, results: Results) -> None:
        results.figures |= self.timing()
