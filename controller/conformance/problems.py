"""Collects broken promises, and raises them together."""

import copy
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_KINDS = {"f": "float64", "i": "int64", "b": "bool"}


class ConformanceError(AssertionError):
    """`problems` has one sentence for each broken promise."""

    def __init__(self, subject: str, problems: Iterable[str]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n- ".join([f"{subject} does not conform:", *self.problems]))


class Problems:
    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.when = ""  # where the run is; each problem is told once, with its first occasion
        self._problems: dict[str, str] = {}
        self.cause: Exception | None = None

    def require(self, kept: object, problem: str) -> bool:
        if not kept:
            self._problems.setdefault(problem, self.when)
        return bool(kept)

    def array(self, what: str, value: object, kind: str, *shape: int) -> bool:
        """Is `value` an array of this shape, and of floats, integers or booleans?"""
        if not isinstance(value, np.ndarray):
            found = type(value).__name__
        elif value.shape != shape or value.dtype != _KINDS[kind]:
            found = f"{value.dtype} of shape {value.shape}"
        else:
            return True
        return self.require(
            False, f"{what} must be a numpy array of {_KINDS[kind]}, of shape {shape}, not {found}"
        )

    @contextmanager
    def attempt(self, doing: str) -> Iterator[None]:
        """An exception becomes a problem, and ends only this block."""
        try:
            yield
        except Exception as error:
            self.require(False, f"{doing} raises {type(error).__name__}: {error}{_where(error)}")
            self.cause = self.cause or error
        finally:
            self.when = ""

    @contextmanager
    def untouched(
        self, method: str, label: str, data: object, names: Iterable[str]
    ) -> Iterator[None]:
        before = {name: copy.copy(getattr(data, name)) for name in names}
        yield
        for name, value in before.items():
            self.require(
                same(value, getattr(data, name)), f"{method} must not change {label}.{name}"
            )

    def conclude(self) -> None:
        if self._problems:
            told = (f"{text} ({when})" if when else text for text, when in self._problems.items())
            raise ConformanceError(self.subject, told) from self.cause


def _where(error: Exception) -> str:
    """The last line that ran outside the core, if any did."""
    places = [
        f", in {Path(frame.f_code.co_filename).name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("wakegrid.controller.")
    ]
    return places[-1] if places else ""


def same(one: object, other: object) -> bool:
    """Equality of nested states, in which NaN equals NaN."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other, strict=True))
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one.shape == other.shape and (
            one.tobytes() == other.tobytes()
            or bool(((one == other) | ((one != one) & (other != other))).all())
        )
    return type(one) is type(other) and (one == other or (one != one and other != other))
