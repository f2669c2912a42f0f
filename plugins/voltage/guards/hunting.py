"""The `hunting` guard: a DG whose own output swings its voltage to and fro.

A DG that answers clouds or loads moves against its voltage. One that hunts moves with it, because
it is the cause. So a swing counts if the output and the voltage went the same way, and if the
DG's active power does not explain that.
"""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Bools,
    Floats2,
    Inspector,
    Limiter,
    Portable,
    Response,
    Setup,
    Step,
    Trip,
    api,
    hooks,
)
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.voltage.cost import costed_task
from wakegrid.plugins.voltage.guards import rests
from wakegrid.plugins.voltage.guards.rests import Rest
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    droop_setpoint,
)

FEEDER_SWING_PU, ISLAND_SWING_PU = 0.01, 0.02  # ours; an island's set-point steps are 0.01 pu
LONGEST_SWING = 15  # periods
MOST_ACTIVE = 0.5  # of a swing in vars: a larger change of active power explains the voltage
REASON = "the DG is hunting; look for late readings, a switched network or too steep a curve"


class Generator(Record):
    droop_pu_per_var: float
    rise: float  # of its voltage by its command, when all DGs move together


class Swing(Record):
    """Powers are in the voltage that as many vars cause. Checkpoints rely on the order."""

    direction: float  # 1 or −1; NaN before the first reading
    age: float
    in_a_row: float
    first_output: float
    first_voltage: float
    first_active: float
    last_output: float  # at its furthest point so far
    last_voltage: float
    last_active: float


class Hunting(Portable, Inspector, Limiter, hooks.ForgetRecent):
    """The safe law, damped, for a DG that swings its own voltage to and fro."""

    class Options(api.Options):
        swing_pu: float | None = Field(None, gt=0)
        """The least swing that counts. Left out: 0.01 on a feeder, 0.02 in an island."""
        swings: int = Field(8, ge=2)
        """How many in a row are hunting."""

    saved = ("swings", "rests")
    agent_axes: ClassVar = {"swings": -1, "rests": -1}

    def __init__(self, options: Options, setup: Setup) -> None:
        task, count = costed_task(setup), len(setup.agents)
        network, self._neutral = task.network, task.command.neutral
        swing_pu = options.swing_pu or (ISLAND_SWING_PU if network.islanded else FEEDER_SWING_PU)
        self._settings = (network.islanded, float(swing_pu), options.swings, float(setup.period_s))
        rise = task.bus_rise[network.bus_rows(network.generator_buses)] / task.unit
        self._generators = Generator.array(
            count, droop_pu_per_var=network.droop_pu_per_var, rise=rise
        )
        self._swings, self._rests = Swing.array(count, direction=np.nan), Rest.array(count)
        self.swings, self.rests = field_rows(self._swings), field_rows(self._rests)
        self._resting, self._any_resting = np.zeros(count, dtype=np.bool_), False

    def inspect(self, step: Step, trip: Trip) -> None:
        records = (self._generators, self._swings, self._rests)
        self._any_resting = _watch(step.readings, *self._settings, *records, self._resting)
        if self._any_resting:
            trip(self._resting, Response.SAFE, REASON)

    def limit(self, step: Step) -> None:
        """The safe law may be the one that hunts."""
        if self._any_resting:
            rests.damp(self._resting, self._neutral, step.previous, step.command)

    def forget_recent(self) -> None:
        self._swings["direction"] = np.nan


@inline
def _follow(swing: Swing, output: float, voltage: float, active: float, least: float) -> None:
    """A swing ends at its furthest point, once the output has come back from there by `least`."""
    if math.isnan(swing.direction):
        swing.direction, swing.age, swing.last_output = 1.0, LONGEST_SWING, output - least
    swing.age += 1
    onward = swing.direction * (output - swing.last_output)
    if onward < -least:
        counts = swing.age <= LONGEST_SWING and _is_its_own(swing, least)
        swing.in_a_row = swing.in_a_row + 1 if counts else 0.0
        swing.direction, swing.age, swing.first_output = -swing.direction, 0.0, swing.last_output
        swing.first_voltage, swing.first_active = swing.last_voltage, swing.last_active
    if onward < -least or onward > 0:
        swing.last_output, swing.last_voltage, swing.last_active = output, voltage, active


@inline
def _is_its_own(swing: Swing, least: float) -> bool:
    with_it = swing.direction * (swing.last_voltage - swing.first_voltage) > least / 2
    clouds = abs(swing.last_active - swing.first_active) / abs(
        swing.last_output - swing.first_output
    )
    return with_it and clouds < MOST_ACTIVE


@in_place
def _watch(
    readings: Floats2,
    islanded: bool,
    least_pu: float,
    enough: int,
    period_s: float,
    generators: Records[Generator],
    swings: Records[Swing],
    records: Records[Rest],
    resting: Bools,
) -> bool:
    found = False
    for agent, swing in enumerate(swings):
        output, active = readings[REACTIVE, agent], readings[ACTIVE, agent]
        voltage, rise = readings[VOLTAGE, agent], generators[agent].rise
        if islanded:  # its active power follows the voltage
            output = droop_setpoint(
                readings[SOURCE, agent], generators[agent].droop_pu_per_var, output
            )
            active = 0.0
        if not math.isnan(output + voltage + active):
            _follow(swing, rise * output, voltage, rise * active, least_pu)
        if swing.in_a_row >= enough:
            swing.in_a_row = 0.0
            rests.begin(records[agent])
            rests.strike(records[agent], period_s)
        resting[agent] = rests.goes_on(records[agent], True)
        found |= resting[agent]
    return found
