"""What a part is told when it is built."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np

from wakegrid.controller.api.protocols import Learner, Task
from wakegrid.controller.arrays import Bools

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

type Logger = FilteringBoundLogger
_NOT_BUILT: Any = None  # so that the parts that come later need not check for it


def _silent() -> Logger:
    import structlog

    return structlog.wrap_logger(structlog.ReturnLogger(), processors=[lambda *_: ""])


@dataclass(frozen=True)
class Setup:
    """Nothing here comes from the `plant:` block, which the controller may not see."""

    period_s: float
    seed: int = 0
    log: Logger = field(default_factory=_silent)  # writes to events.jsonl
    task: Task = _NOT_BUILT  # for every part but the task
    learner: Learner = _NOT_BUILT  # for guards, advisors and observers
    only: Bools | None = None  # the agents that this process controls, under `--agents`
    write: bool = False  # may the plant write to devices?
    episode_steps: int | None = None  # a simulator is reset this often
    real_time: bool = False
    registered_map: Callable[[str], Path] = _NOT_BUILT  # raises LookupError, with a message

    @property
    def agents(self) -> Sequence[str]:
        return self.task.agents

    @property
    def own(self) -> Bools:
        """The agents that this process controls: `only`, or else all."""
        return np.ones(len(self.agents), dtype=np.bool_) if self.only is None else self.only

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that depends only on the run's seed and on `purpose`."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def submit[T](self, work: Callable[[], T]) -> Future[T]:
        """Run `work` off the loop in real time, and at once, so reproducibly, otherwise."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        if self.real_time:
            Thread(target=run, daemon=True).start()
        else:
            run()
        return future


def numbered(prefix: str, count: int) -> list[str]:
    """T01, T02, …, with a third digit only from the hundredth."""
    return [f"{prefix}{number:02d}" for number in range(1, count + 1)]
