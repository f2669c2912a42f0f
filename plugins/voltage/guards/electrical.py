"""The `voltage` and `rating` guards of a distributed generator."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Inspector,
    Limiter,
    Portable,
    Reporting,
    Response,
    Setup,
    Step,
    Trip,
    api,
)
from wakegrid.controller.api.results import Results
from wakegrid.controller.arrays import Bools, Floats, Floats2, Ints
from wakegrid.controller.numerics import kernel
from wakegrid.plugins.voltage import voltage_task
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE, spare_var

FEEDER_PU = (0.88, 1.10)  # IEEE 1547's range of continuous operation
ISLAND_PU = (0.85, 1.15)  # wider, because droop alone sags below that


class Voltage(Inspector):
    """The safe law for a DG whose bus is far out of band."""

    class Options(api.Options):
        low_pu: float | None = Field(None, gt=0, lt=1)
        high_pu: float | None = Field(None, gt=1)

    def __init__(self, options: Options, setup: Setup) -> None:
        low, high = ISLAND_PU if voltage_task(setup).network.islanded else FEEDER_PU
        self._low, self._high = float(options.low_pu or low), float(options.high_pu or high)
        self._outside = np.zeros(len(setup.agents), dtype=np.bool_)

    def inspect(self, step: Step, trip: Trip) -> None:
        if _mark_outside(step.readings, self._low, self._high, self._outside):
            reason = f"the bus is outside {self._low:g} to {self._high:g} pu"
            trip(self._outside, Response.SAFE, reason)


class Rating(Portable, Limiter, Reporting):
    """Keeps reactive power within what a DG's rating leaves beside its active power."""

    saved = ("counts",)
    agent_axes: ClassVar = {"counts": -1}

    def __init__(self, options: api.Options, setup: Setup) -> None:
        network, levels = voltage_task(setup).network, voltage_task(setup).levels
        self._rating_va, self._islanded = network.rating_va, network.islanded
        self._step = levels[:, 1] - levels[:, 0]
        self._limited, self._overloaded = self.counts = np.zeros((2, len(levels)), dtype=np.int64)

    def limit(self, step: Step) -> None:
        _within_rating(
            step.readings,
            self._rating_va,
            self._islanded,
            self._step,
            step.previous,
            step.command,
            self._limited,
            self._overloaded,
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
    limited: Ints,
    overloaded: Ints,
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
        limited[agent] += command[agent] != wanted
        overloaded[agent] += spare == 0
