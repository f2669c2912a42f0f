"""The actor on a feeder. Each step, a DG goes most of the way to the vars that its curves give.

To learn, it moves its curves towards the vars that would have been best, at the point where it last
decided. It acts on quick curves, which also follow the present hour. Settled curves learn the same
more slowly, and are the policy that is frozen or exported.
"""

import math
from itertools import product
from typing import ClassVar

import numpy as np

from wakegrid.controller import Bools, Floats, Floats2, Ints, Observation, Portable, State
from wakegrid.controller.api.hooks import Policy
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.plugins.voltage import laws
from wakegrid.plugins.voltage.cost import CostedTask
from wakegrid.plugins.voltage.echo import Echoes, echoed, steadied
from wakegrid.plugins.voltage.learners.best_vars import best_move, help_beyond
from wakegrid.plugins.voltage.learners.critics import Critics, Link, Term
from wakegrid.plugins.voltage.learners.curve_pair import OUTPUTS, CurvePairs, aim, nudge
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, VOLTAGE, available_var

# Ours, tuned on other networks than those of benchmarks/feeders.py.
SMOOTHING = 0.8  # the share of the way to the curves that a step goes
QUICK, SETTLED = (3.0, 0.08), (3.0, 0.002)  # a gain on a sample's weight, and how weights fade
TRUSTED_STEPS = 30  # over which the curves take over from the safe law
NOISE_SHARE = 0.05  # by which a reading of vars may miss a command that the DG does follow
LEAST_RISE_PU = 1e-4  # for a DG whose bus is held
EXPORTED_PU, HALVINGS = np.linspace(0.88, 1.12, 121), 26


class Generator(Record):
    """Powers are shares of the rating."""

    rating_va: float
    part: float  # that it does of a common move
    assured: float
    low: float  # the set-points' range
    high: float


class Notes(Record):
    """One DG's scalars. Checkpoints rely on their order."""

    rise: float  # that its curves were made for
    steps: float  # that it has learned from
    free_pu: float  # where it last decided, or NaN
    output: float


class Curves(Portable):
    saved = ("quick", "settled", "notes", "echoes")
    agent_axes: ClassVar = {"notes": 0}

    def __init__(self, task: CostedTask, critics: Critics, step_size: float) -> None:
        count, rating_va, terms = len(task.agents), task.network.rating_va, critics.terms
        self._task, self._critics, self._step_size = task, critics, step_size
        self._rise = np.maximum(terms.records["rise"][:count] / terms.parts, LEAST_RISE_PU)
        self._generators = Generator.array(
            count,
            rating_va=rating_va,
            part=terms.parts,
            assured=task.network.assured_var / rating_va,
            low=task.command.low / rating_va,
            high=task.command.high / rating_va,
        )
        self._notes = Notes.array(count, rise=self._rise, free_pu=np.nan)
        self.notes = field_rows(self._notes).T
        self.quick, self.settled = (CurvePairs(task.volt_var_curve, self._rise) for _ in range(2))
        self.echoes = Echoes(task.command.neutral)
        self._readings = np.zeros((len(task.signals), count))
        self._shares, self._commands = np.zeros((2, count))

    def act(self, seen: Observation) -> Floats:
        readings, echoes, own = self._readings, self.echoes, (self._generators, self._notes)
        readings[...] = seen.readings
        _steady(readings, seen.setpoint, echoes.sent, echoes.misfit, self._generators, self._shares)
        if self._step_size:
            self._learn(seen.valid)
        knots = (self.quick if self._step_size else self.settled).knots
        if _decide(readings, seen.setpoint, *own, knots, self._commands):
            return self._commands
        task, trust = self._task, np.minimum(self._notes["steps"] / TRUSTED_STEPS, 1)
        safe = laws.volt_var(readings[VOLTAGE], seen.setpoint, task.unit, task.volt_var_curve)
        return np.where(trust < 1, safe + trust * (self._commands - safe), self._commands)

    def _learn(self, valid: Bools) -> None:
        critics = self._critics
        critics.terms.measure(self._readings)
        for curves, gain, fade in ((self.quick, *QUICK), (self.settled, *SETTLED)):
            _learn(
                self._readings,
                self._shares,
                valid,
                critics.starts,
                critics.links,
                critics.terms.records,
                critics.rim_starts,
                critics.rim,
                self._generators,
                self._notes,
                curves.knots,
                curves.weights,
                gain * self._step_size,
                fade,
            )
        self._notes["steps"] += valid

    def forget_recent(self) -> None:
        self._notes["free_pu"] = np.nan

    def restore(self, state: State) -> None:
        super().restore(state)
        before = self._notes["rise"]
        for agent in np.flatnonzero(~np.isclose(before, self._rise, rtol=1e-9, atol=0)).tolist():
            for curves in (self.quick, self.settled):
                curves.move(agent, before[agent], self._rise[agent])
            before[agent] = self._rise[agent]

    def table(self) -> Policy:
        """The vars at which each DG comes to rest, by its output and its voltage."""
        task, places = self._task, np.array(list(product(OUTPUTS, EXPORTED_PU)))
        shares = np.zeros((len(places), len(task.agents)))
        policy = (self._generators, self._notes, self.settled.knots)
        safe_shares = laws.volt_var_share(places[:, 1], task.volt_var_curve)
        for (output, voltage), safe, row in zip(places, safe_shares, shares, strict=True):
            _rest(voltage, output, safe, *policy, row)
        return ["active_power_share", "voltage_pu", *task.agents], np.hstack([places, shares])


@inline
def _limits(generator: Generator, output: float) -> tuple[float, float]:
    most = available_var(1.0, generator.assured, output)
    return max(generator.low, -most), min(generator.high, most)


@in_place
def _steady(
    readings: Floats2,
    previous: Floats,
    sent: Floats2,
    misfit: Floats2,
    generators: Records[Generator],
    shares: Floats,
) -> None:
    """Noise in a small DG's vars would be taken for a move of the large ones around it."""
    for agent, generator in enumerate(generators):
        shown, noise = readings[REACTIVE, agent], NOISE_SHARE * generator.rating_va
        command = echoed(sent[agent], misfit[agent], previous[agent], shown, noise)
        readings[REACTIVE, agent] = steadied(shown, command, noise)
        shares[agent] = command / generator.rating_va


@in_place
def _learn(
    readings: Floats2,
    shares: Floats,
    valid: Bools,
    starts: Ints,
    links: Records[Link],
    terms: Records[Term],
    rim_starts: Ints,
    rim: Records[Link],
    generators: Records[Generator],
    notes: Records[Notes],
    knots: Floats2,
    weights: Floats2,
    gain: float,
    fade: float,
) -> None:
    for agent, last in enumerate(notes):
        if not valid[agent] or math.isnan(last.free_pu):
            continue
        generator, heard = generators[agent], (starts[agent], starts[agent + 1])
        given = readings[REACTIVE, agent] / generator.rating_va
        low, high = _limits(generator, readings[ACTIVE, agent] / generator.rating_va)
        aimed = aim(knots[agent], last.free_pu, last.output)
        start = min(max(aimed, low), high) - given
        move, curvature = best_move(
            links, heard, terms, generator.part, start, low - given, high - given
        )
        if last.steps >= TRUSTED_STEPS:  # until then, the set-points at the rim are the safe law's
            followed = rim_starts[agent], rim_starts[agent + 1]
            free_pu = readings[VOLTAGE, agent] - last.rise * given
            owed = min(
                max(help_beyond(rim, followed, shares, valid, free_pu, last.rise), low), high
            )
            if owed * (given + move) >= 0 and abs(owed) > abs(given + move):
                move = owed - given
        if move != start and curvature > 0:  # an aim beyond a limit that holds is not wrong
            place, miss = (last.free_pu, last.output), given + move - aimed
            nudge(knots[agent], weights[agent], place, last.rise, miss, curvature, gain, fade)


@in_place
def _decide(
    readings: Floats2,
    previous: Floats,
    generators: Records[Generator],
    notes: Records[Notes],
    knots: Floats2,
    commands: Floats,
) -> bool:
    """True once every DG trusts its curves."""
    trusted = True
    for agent, own in enumerate(notes):
        generator, commands[agent] = generators[agent], previous[agent]
        trusted &= own.steps >= TRUSTED_STEPS
        given = readings[REACTIVE, agent] / generator.rating_va
        own.output = readings[ACTIVE, agent] / generator.rating_va
        own.free_pu = readings[VOLTAGE, agent] - own.rise * given
        if math.isnan(own.free_pu + own.output):  # a guard is in charge
            own.free_pu = math.nan
            continue
        low, high = _limits(generator, own.output)
        share = min(max(aim(knots[agent], own.free_pu, own.output), low), high)
        commands[agent] += SMOOTHING * (share * generator.rating_va - previous[agent])
    return trusted


@in_place
def _rest(
    voltage_pu: float,
    output: float,
    safe: float,
    generators: Records[Generator],
    notes: Records[Notes],
    knots: Floats2,
    shares: Floats,
) -> None:
    """By bisection: the vars from which a DG at this voltage and output would not move."""
    for agent, own in enumerate(notes):
        low, high = _limits(generators[agent], output)
        trust, below, above = min(own.steps / TRUSTED_STEPS, 1.0), low, high
        for _ in range(HALVINGS):
            share = shares[agent] = (below + above) / 2
            aimed = min(max(aim(knots[agent], voltage_pu - own.rise * share, output), low), high)
            move = trust * SMOOTHING * (aimed - share)
            move += (1 - trust) * laws.VOLT_VAR_SMOOTHING * (safe - share)
            below, above = (share, above) if move > 0 else (below, share)
