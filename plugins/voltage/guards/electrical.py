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
from wakegrid.controller.numerics import Records, field_rows, in_place, kernel
from wakegrid.plugins.voltage import voltage_task
from wakegrid.plugins.voltage.guards import rests
from wakegrid.plugins.voltage.guards.rests import Rest
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE, available_var

FEEDER_PU = (0.88, 1.10)  # IEEE 1547's range of continuous operation
ISLAND_PU = (0.85, 1.15)  # wider, because droop alone sags below that
WELL_INSIDE = 0.9  # of the way from 1 pu to a limit: where a DG may leave the safe law again


class Voltage(Portable, Inspector, Limiter):
    """The safe law for a DG whose bus is far out of band, until it is well back inside."""

    class Options(api.Options):
        low_pu: float | None = Field(None, gt=0, lt=1)
        high_pu: float | None = Field(None, gt=1)

    saved = ("rests",)
    agent_axes: ClassVar = {"rests": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        low, high = ISLAND_PU if voltage_task(setup).network.islanded else FEEDER_PU
        self._limits = (float(options.low_pu or low), float(options.high_pu or high))
        self._period_s, self._neutral = float(setup.period_s), setup.task.command.neutral
        self._reason = "the bus has left {:g} to {:g} pu".format(*self._limits)
        self._rests = Rest.array(len(setup.agents))
        self.rests = field_rows(self._rests)
        self._left, self._resting, self._withdrawing = np.zeros((3, len(setup.agents)), np.bool_)
        self._any_resting = False

    def inspect(self, step: Step, trip: Trip) -> None:
        self._any_resting = _watch(
            step.readings, *self._limits, self._rests, self._left, self._resting
        )
        if self._any_resting:
            trip(self._resting, Response.SAFE, self._reason)

    def limit(self, step: Step) -> None:
        """Support is withdrawn slowly, or late readings would set the safe law swinging."""
        if self._any_resting:
            marks = (self._left, self._resting, self._withdrawing)
            commands = (step.previous, step.wanted, step.command)
            _judge(step.readings, *commands, self._period_s, self._rests, *marks)
            rests.damp(self._withdrawing, self._neutral, step.previous, step.command)


class Rating(Portable, Limiter, Reporting):
    """Keeps reactive power within what a DG can spare, or must give even at full output."""

    saved = ("counts",)
    agent_axes: ClassVar = {"counts": -1}

    def __init__(self, options: api.Options, setup: Setup) -> None:
        network, levels = voltage_task(setup).network, voltage_task(setup).levels
        self._rating_va, self._islanded = network.rating_va, network.islanded
        self._assured_var = network.assured_var
        self._step = levels[:, 1] - levels[:, 0]
        self._limited, self._overloaded = self.counts = np.zeros((2, len(levels)), dtype=np.int64)

    def limit(self, step: Step) -> None:
        _within_rating(
            step.readings,
            self._rating_va,
            self._assured_var,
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


@in_place
def _watch(
    readings: Floats2, low: float, high: float, records: Records[Rest], left: Bools, resting: Bools
) -> bool:
    found = False
    for agent, rest in enumerate(records):
        voltage = readings[VOLTAGE, agent]
        left[agent] = (voltage < low or voltage > high) and rest.left == 0
        if left[agent]:
            rests.begin(rest)
        resting[agent] = rests.goes_on(rest, low - 1 <= (voltage - 1) / WELL_INSIDE <= high - 1)
        found |= resting[agent]
    return found


@in_place
def _judge(
    readings: Floats2,
    previous: Floats,
    wanted: Floats,
    command: Floats,
    period_s: float,
    records: Records[Rest],
    left: Bools,
    resting: Bools,
    withdrawing: Bools,
) -> None:
    """As its bus leaves the limits, a learner that would do less than the safe law has a strike."""
    for agent, rest in enumerate(records):
        needed = 1 - readings[VOLTAGE, agent]
        if left[agent] and (command[agent] - wanted[agent]) * needed > 0:
            rests.strike(rest, period_s)
        left[agent] = False
        withdrawing[agent] = resting[agent] and (command[agent] - previous[agent]) * needed < 0


@kernel
def _within_rating(
    readings: Floats2,
    rating_va: Floats,
    assured_var: Floats,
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
        spare = available_var(rating_va[agent], assured_var[agent], active)
        if not islanded:
            command[agent] = min(max(command[agent], -spare), spare)
        elif reactive > spare:
            command[agent] = min(command[agent], previous[agent] - step[agent])
        elif reactive < -spare:
            command[agent] = max(command[agent], previous[agent] + step[agent])
        limited[agent] += command[agent] != wanted
        overloaded[agent] += spare == 0
