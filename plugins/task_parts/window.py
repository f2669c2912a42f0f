"""Lets the plant settle after a decision, then averages its readings for the next."""

import math

import numpy as np

from wakegrid.controller import Floats2, Saved, Step
from wakegrid.controller.numerics import wrapped


class Window(Saved):
    saved = ("age", "first", "drift", "clean")

    def __init__(
        self,
        shape: tuple[int, int],
        period_s: float,
        settle_s: float,
        average_s: float,
        angles: tuple[int, ...] = (),
    ) -> None:
        """`angles` are the rows that hold degrees on a circle."""
        self._settle = max(1, math.ceil(settle_s / period_s - 1e-9))
        self._average = max(1, math.ceil(average_s / period_s - 1e-9))
        self.periods = self._settle + self._average - 1  # per decision
        self._angles = list(angles)
        self.age = self._settle - 1  # there is nothing to wait for before the first decision
        self.first, self.drift = np.zeros(shape), np.zeros(shape)
        self.clean = np.ones(shape[1], dtype=np.bool_)  # no guard or lost command in this window

    def forget_recent(self) -> None:
        self.age = self._settle - 1

    def add(self, step: Step) -> Floats2 | None:
        """The mean readings when a decision is due. One missing reading makes its mean missing."""
        if self.age == 0:
            self.clean[:] = True
        self.age += 1
        self.clean &= (step.response == 0) & step.applied
        readings = step.readings[: len(self.first)]
        if self.age == self._settle:
            self.first[:], self.drift[:] = readings, 0.0
        elif self.age > self._settle:
            change = readings - self.first
            change[self._angles] = wrapped(change[self._angles])
            self.drift += change
        if self.age < self.periods:
            return None
        self.age = 0
        return self.first + self.drift / self._average
