"""The `voltage` and `rating` guards of a distributed generator."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Portable
from wakegrid.controller.api.protocols import Trip
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Response, Step
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints2
from wakegrid.controller.numerics.compiled import inline, kernel
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE, Network

FEEDER_PU = (0.88, 1.10)  # IEEE 1547's range of continuous operation
ISLAND_PU = (0.85, 1.15)  # wider, because droop alone sags below that


def network_of(setup: Setup) -> Network:
    if not hasattr(setup.task, "network"):
        raise ValueError("this guard is for voltage control")
    return setup.task.network


class Voltage:
    """The safe law for a DG whose bus is far out of band."""

    class Options(options.Options):
        low_pu: float | None = Field(None, gt=0, lt=1)
        high_pu: float | None = Field(None, gt=1)

    def __init__(self, options: Any, setup: Setup) -> None:
        low, high = ISLAND_PU if network_of(setup).islanded else FEEDER_PU
        self._low, self._high = float(options.low_pu or low), float(options.high_pu or high)
        self._outside = np.zeros(len(setup.agents), dtype=np.bool_)

    def inspect(self, step: Step, trip: Trip) -> None:
        if _mark_outside(step.readings, self._low, self._high, self._outside):
            trip(
                self._outside,
                Response.SAFE,
                f"the bus is outside {self._low:g} to {self._high:g} pu",
            )


class Rating(Portable):
    """Keeps reactive power within what a DG's rating leaves beside its active power."""

    saved = ("counts",)
    agent_axes: ClassVar = {"counts": -1}

    def __init__(self, options: Any, setup: Setup) -> None:
        network = network_of(setup)
        self._rating_va, self._islanded = network.rating_va, network.islanded
        self._step = setup.task.levels[:, 1] - setup.task.levels[:, 0]
        self.counts = np.zeros((2, len(setup.agents)), dtype=np.int64)  # limited, overloaded

    def limit(self, step: Step) -> None:
        _within_rating(
            step.readings,
            self._rating_va,
            self._islanded,
            self._step,
            step.previous,
            step.command,
            self.counts,
        )

    def report(self, results: Results) -> None:
        limited, overloaded = self.counts
        results.figures["commands_limited_by_rating"] = limited.sum()
        if limited.any():
            results.notes.append(
                f"Ratings limited {limited.sum():,} commands; the replayed laws have no guards."
            )
        if overloaded.any():
            results.notes.append(
                f"Active power alone passed the rating of {np.count_nonzero(overloaded)} DGs, in "
                f"up to {overloaded.max():,} steps, which leaves no reactive power to control with."
            )


@inline
def spare_var(rating_va: float, active_w: float) -> float:
    """The reactive power that a rating leaves beside this active power."""
    return math.sqrt(max(rating_va**2 - active_w**2, 0.0))


@kernel
def _mark_outside(readings: Floats2, low: float, high: float, outside: Bools) -> bool:
    found = False
    for agent in range(len(outside)):
        outside[agent] = readings[VOLTAGE, agent] < low or readings[VOLTAGE, agent] > high
        found |= outside[agent]
    return found


@kernel
def _within_rating(
    readings: Floats2,
    rating_va: Floats,
    islanded: bool,
    step: Floats,
    previous: Floats,
    command: Floats,
    counts: Ints2,
) -> None:
    """In an island, where the command is a voltage, an overloaded DG steps towards less |Q|."""
    for agent in range(len(command)):
        active, reactive = readings[ACTIVE, agent], readings[REACTIVE, agent]
        if math.isnan(active + command[agent]):
            continue
        wanted = command[agent]
        spare = spare_var(rating_va[agent], active)
        if not islanded:
            command[agent] = min(max(command[agent], -spare), spare)
        elif reactive > spare:
            command[agent] = min(command[agent], previous[agent] - step[agent])
        elif reactive < -spare:
            command[agent] = max(command[agent], previous[agent] + step[agent])
        counts[0, agent] += command[agent] != wanted
        counts[1, agent] += spare == 0
