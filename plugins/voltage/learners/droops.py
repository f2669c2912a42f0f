"""The actor in an island: each DG's own integrator, with a reactive droop and a target.

With v its voltage and Q its vars as a share of its rating, a DG moves its set-point by

    gain·(1 − v) − droop·Q + offset

and rounds that to a step. It starts as the safe law: a gain of 1, and nothing else. The gain and
the droop are never negative, and are bounded so that a step corrects less than twice any pattern
of errors, which makes the loop settle. The move starts from the set-point that the readings show,
so it settles however late they are.

To learn, the three follow the slope of the neighbourhood's cost, as the critics give it.
"""

import math
from typing import ClassVar

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2, Ints, Observation, Portable, State
from wakegrid.controller.api.hooks import Policy
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.voltage import laws
from wakegrid.plugins.voltage.cost import CostedTask
from wakegrid.plugins.voltage.echo import Echoes, echoed, steadied
from wakegrid.plugins.voltage.learners.critics import Critics, Link, Term, Terms, cost_slope
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, SOURCE, droop_setpoint

# Ours, tuned on other islands than that of benchmarks/microgrid.py.
LEAST_GAIN, MOST_CORRECTION = 0.05, 1.95
GAIN_RATE, OFFSET_RATE = 0.002, 0.1  # shares of a Newton step
LARGEST_STEP = 0.5  # of the offset, where the cost suddenly curves more than usual
EARLY_STEPS = 2000.0  # before which the gain and the droop learn more than twice as fast
WAIT_STEPS, FADE = 10, 0.01  # of the means: before they are used, and per step
ONWARD = 0.17  # of a step between two set-points
NOISE_PU = 0.02  # by which the readings may miss a set-point that the DG does hold
MOST_CHECKED = 500  # DGs, for a check whose work grows with their cube
SLOWEST_MODE = 0.99  # the share of an error that is left after a step
EXPORTED_SHARES = np.linspace(-1, 1, 21)


class Generator(Record):
    rating_va: float
    droop_pu_per_var: float
    low: float  # its set-points
    high: float
    spacing: float
    voltage_swing: float  # the most that its voltage and its vars move when every set-point does
    reactive_swing: float


class Notes(Record):
    """One DG's policy, and what it learns with. Checkpoints rely on their order."""

    gain: float
    droop: float
    offset: float
    steps: float  # that it has learned from
    error: float  # this and the next two are from its last decision
    share: float
    wanted: float  # before the range cut it; NaN if it made none
    mean_error: float  # this and the rest are means over recent steps
    mean_share: float
    curvature: float
    error_curvature: float
    share_curvature: float


class Droops(Portable):
    saved = ("notes", "echoes")
    agent_axes: ClassVar = {"notes": 0}

    def __init__(self, task: CostedTask, critics: Critics, step_size: float) -> None:
        count, network, levels = len(task.agents), task.network, task.levels
        self._task, self._critics, self._step_size = task, critics, step_size
        # If vars cost nothing, and no meter counts, 1 pu is the best target and no droop is due.
        self._trades = bool(critics.terms.records["curvature"][count:].any())
        swings = critics.terms.records["swing"]
        self._generators = Generator.array(
            count,
            rating_va=network.rating_va,
            droop_pu_per_var=network.droop_pu_per_var,
            low=levels[:, 0],
            high=levels[:, -1],
            spacing=levels[:, 1] - levels[:, 0],
            voltage_swing=swings[:count] if self._trades else _swing_without_droop(critics.terms),
            reactive_swing=swings[count : 2 * count],
        )
        self._notes = Notes.array(count, gain=laws.INTEGRATOR_GAIN, wanted=np.nan)
        self.notes = field_rows(self._notes).T
        _bound_all(self._generators, self._notes)
        self.echoes = Echoes(task.command.neutral)
        self._commands = np.zeros(count)

    def act(self, seen: Observation) -> Floats:
        critics, policy = self._critics, (self._generators, self._notes)
        if self._step_size:
            critics.terms.measure(seen.readings)
            heard = (critics.starts, critics.links, critics.terms.records)
            _learn(self._step_size, self._trades, seen.valid, *heard, *policy)
        echoes = (seen.setpoint, self.echoes.sent, self.echoes.misfit)
        _decide(seen.readings, self._task.controlled, *echoes, *policy, self._commands)
        return self._commands

    def forget_recent(self) -> None:
        self._notes["wanted"] = np.nan

    def restore(self, state: State) -> None:
        super().restore(state)
        _bound_all(self._generators, self._notes)  # it may be from another network

    def table(self) -> Policy:
        """The voltage that each DG holds, by its vars."""
        notes, shares = self._notes, EXPORTED_SHARES[:, None]
        held_pu = 1 + (notes["offset"] - notes["droop"] * shares) / notes["gain"]
        return ["reactive_power_share", *self._task.agents], np.hstack([shares, held_pu])


def _swing_without_droop(terms: Terms) -> Floats:
    """The strongest mode is mostly that of all DGs rising together, which is less than the swing.

    That takes its place, and allows higher gains, if the model's loop settles with them.
    """
    count, rise = len(terms.parts), terms.records["rise"][: len(terms.parts)]
    if count <= MOST_CHECKED and (rise > 0).all():
        slopes = np.hstack([each[:count] for _, each in terms.slopes()])
        modes = np.linalg.eigvals(slopes * (MOST_CORRECTION / rise)[:, None])
        if np.abs(1 - modes).max() < SLOWEST_MODE:
            return rise
    return terms.records["swing"][:count]


@inline
def _bounded(generator: Generator, gain: float, droop: float) -> tuple[float, float]:
    """No mode then has a gain above MOST_CORRECTION: by Gershgorin's theorem, or as checked."""
    droop = min(max(droop, 0.0), 1 / generator.reactive_swing)
    most = (MOST_CORRECTION - droop * generator.reactive_swing) / generator.voltage_swing
    return min(max(gain, LEAST_GAIN), most), droop


@in_place
def _bound_all(generators: Records[Generator], notes: Records[Notes]) -> None:
    for agent, own in enumerate(notes):
        own.gain, own.droop = _bounded(generators[agent], own.gain, own.droop)


@in_place
def _learn(
    step_size: float,
    trades: bool,
    valid: Bools,
    starts: Ints,
    links: Records[Link],
    terms: Records[Term],
    generators: Records[Generator],
    notes: Records[Notes],
) -> None:
    """The error and the vars count from their means, so that only the offset moves the target."""
    for agent, own in enumerate(notes):
        generator = generators[agent]
        if not valid[agent] or math.isnan(own.wanted):
            continue
        slope, curvature = cost_slope(links, (starts[agent], starts[agent + 1]), terms, 0.0)
        if own.wanted > generator.high if slope < 0 else own.wanted < generator.low:
            slope = 0.0  # it could not have gone further
        own.steps += 1
        fade = max(1 / own.steps, FADE)
        own.mean_error += fade * (own.error - own.mean_error)
        own.mean_share += fade * (own.share - own.mean_share)
        error, share = own.error - own.mean_error, own.share - own.mean_share
        own.curvature += fade * (curvature - own.curvature)
        own.error_curvature += fade * (curvature * error * error - own.error_curvature)
        own.share_curvature += fade * (curvature * share * share - own.share_curvature)
        if not (own.steps > WAIT_STEPS and own.error_curvature > 0 and own.share_curvature > 0):
            continue
        rate = step_size * GAIN_RATE * (1 + EARLY_STEPS / own.steps)
        gain, droop = _bounded(
            generator,
            own.gain - rate * slope * error / own.error_curvature,
            own.droop + trades * rate * slope * share / own.share_curvature,
        )
        if trades:
            own.offset += (droop - own.droop) * own.mean_share - (gain - own.gain) * own.mean_error
            share_of_step = step_size * OFFSET_RATE
            own.offset -= slope / max(own.curvature / share_of_step, curvature / LARGEST_STEP)
        own.gain, own.droop = gain, droop


@in_place
def _decide(
    readings: Floats2,
    controlled: int,
    previous: Floats,
    sent: Floats2,
    misfit: Floats2,
    generators: Records[Generator],
    notes: Records[Notes],
    commands: Floats,
) -> None:
    for agent, own in enumerate(notes):
        generator, reactive = generators[agent], readings[REACTIVE, agent]
        own.error, own.share = 1 - readings[controlled, agent], reactive / generator.rating_va
        shown = droop_setpoint(readings[SOURCE, agent], generator.droop_pu_per_var, reactive)
        command = echoed(sent[agent], misfit[agent], previous[agent], shown, NOISE_PU)
        move = own.gain * own.error - own.droop * own.share + own.offset
        own.wanted = steadied(shown, command, NOISE_PU) + move
        if math.isnan(own.wanted):  # a guard is in charge
            commands[agent] = previous[agent]
            continue
        # One DG's step moves its voltage less than a step of all, so a high gain rounds onward.
        onward = ONWARD * min(max(own.gain - laws.INTEGRATOR_GAIN, 0.0), 1.0)
        place = (own.wanted - generator.low) / generator.spacing + math.copysign(onward, move)
        step = max(math.floor(place + 0.5), 0)
        commands[agent] = min(generator.low + generator.spacing * step, generator.high)
