"""The structlog events of one run."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import structlog
from structlog.typing import EventDict

from wakegrid.controller.api import Step
from wakegrid.controller.api.setup import Logger

_NOT_ECHOED = ("event", "time_s", "exc_info")


class Events:
    """A structlog sink that holds events back until there is a run folder to put them in."""

    def __init__(self) -> None:
        self._early: list[str] = []
        self._file: BinaryIO | None = None
        self._torn = False  # the disk took only part of the last line
        self._lock = Lock()
        self.step: Step | None = None  # once set, every event has its number and time
        self.echo = False  # show warnings on stderr too, where a service's journal gets them
        self.log: Logger = structlog.wrap_logger(
            self,
            wrapper_class=structlog.make_filtering_bound_logger("info"),
            processors=[
                self._add_step,
                self._echo,
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso", utc=True),
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
            ],
        ).bind()

    def _add_step(self, logger: object, method: str, event: EventDict) -> EventDict:
        if self.step is not None:
            event.setdefault("step", self.step.index)
            event.setdefault("time_s", self.step.time_s)
        return event

    def _echo(self, logger: object, method: str, event: EventDict) -> EventDict:
        if self.echo and method in ("warning", "error", "exception"):
            details = {key: each for key, each in event.items() if key not in _NOT_ECHOED}
            text = json.dumps(details, default=str, ensure_ascii=False)
            with suppress(OSError):
                print(f"{event['event']}: {text:.400}", file=sys.stderr)
        return event

    def info(self, line: str) -> None:
        with self._lock, suppress(OSError):  # a full disk is the recorder's to report
            if self._file is None:
                self._early.append(line)
            else:
                text = b"\n" * self._torn + line.encode() + b"\n"
                if written := self._file.write(text):
                    self._torn = not text[:written].endswith(b"\n")

    warning = error = critical = info

    @contextmanager
    def writing_to(self, path: Path) -> Iterator[None]:
        with path.open("a+b", buffering=0) as file:
            if size := file.tell():
                file.seek(size - 1)
                self._torn = file.read(1) != b"\n"
            self._file = file
            for line in self._early:
                self.info(line)
            try:
                yield
            finally:
                self._file = None
