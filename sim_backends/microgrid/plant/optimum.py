"""The best set-points with full knowledge of the network and its loads, to compare with."""

import math

import numpy as np
from scipy.optimize import minimize

from wakegrid.controller import Bools, Floats, Floats2
from wakegrid.sim_backends.microgrid.model.costs import meter_costs, source_row
from wakegrid.sim_backends.microgrid.model.feeder import Feeder
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    VOLTAGE,
    Factors,
    SwitchedNetwork,
    available_var,
    spare_var,
)
from wakegrid.sim_backends.microgrid.plant.scenario import Playback, Scenario

ROUNDS, ITERATIONS = 8, 300  # at most: linearisations, and steps of descent on each
SETTLED = 1e-3  # of the cost: a round that gains less is the last
ACTIVE_NUDGE = 1e-3  # of a DG's rating


def solve_optimally(playback: Playback, step: int, *, on_levels: bool = False) -> None:
    """Solves a step under the best set-points found: linearise, optimise, and repeat.

    It is a local optimum, free of rate limits. Stuck DGs keep what they have in force.
    """
    task = playback.scenario.task
    command = task.levels[:, task.levels.shape[1] // 2].copy()
    playback.solve(step, command)
    if (now := playback.conditions(step)) is None:
        return
    grid, least, best = now[0], math.inf, (command, now[0].state.copy())
    if playback.diverged:
        playback.solve(step, command := task.command.neutral.copy())
    for _ in range(ROUNDS):
        cost = playback.cost()
        gained = cost < least * (1 - SETTLED)
        if cost < least:
            least, best = cost, (command, grid.state.copy())
        if not gained:
            break
        playback.solve(step, command := _Linearised(playback, *now).descend())
    grid.state[...] = best[1]
    playback.solve(step, best[0])
    if on_levels and not playback.diverged:
        playback.solve(step, _Linearised(playback, *now).on_levels())


class _Linearised:
    """The cost around the last solution, by moves that are shares of each command's range.

    Its values are every DG's bus voltage, reactive power and source voltage, then the meters'.
    """

    def __init__(self, playback: Playback, grid: SwitchedNetwork, factors: Factors) -> None:
        self._scenario, truth = playback.scenario, playback.truth
        self._task = task = playback.scenario.task
        network, limits, self._count = task.network, task.command, len(task.agents)
        values = _values(self._scenario, truth, playback.bus_voltages)
        self._known, self._base = ~np.isnan(values), np.nan_to_num(values, nan=1.0)
        self._unit = limits.high - limits.low
        slopes = grid.sensitivity(np.arange(self._count))
        metered = slopes.buses[self._scenario.meters.buses]
        self._slopes = np.vstack([slopes.voltage, slopes.reactive, slopes.source, metered])
        self._slopes *= self._unit * self._known[:, None]
        self._command, low, high = playback.in_force.copy(), limits.low, limits.high
        self._free = ~np.isnan(truth[VOLTAGE])
        if playback.stuck is not None:
            self._free &= ~playback.stuck
        self._curtailment = None
        if isinstance(network, Feeder):
            offered_w = np.minimum(network.power_w * factors.generation, network.rating_va)
            most = available_var(network.rating_va, network.assured_var, offered_w)
            low, high = np.maximum(low, -most), np.minimum(high, most)
            np.copyto(self._command, truth[REACTIVE], where=self._free)
            spare = spare_var(network.rating_va, offered_w)
            if (curtailing := self._free & (np.maximum(-low, high) > spare)).any():
                self._curtailment = _Curtailment(playback, grid, factors, offered_w, curtailing)
        reach = np.column_stack([low, high]) - self._command[:, None]
        self._bounds = reach * (self._free / self._unit)[:, None]
        # Differences over these give the slopes, and round off the corner of |v − 1|.
        width_pu = 1e-3 if network.islanded else 1e-6
        self._kinds = np.minimum(np.arange(len(values)) // self._count, 3)
        self._widths = np.array([width_pu, 1.0, width_pu, width_pu])[self._kinds]
        nudges = self._widths * (self._kinds % 3 == np.arange(3)[:, None])
        self._nudges = np.vstack([np.zeros(len(values)), nudges, -nudges])

    def _costs(self, values: Floats2) -> Floats2:
        """For each row of values: each DG's own cost, and then each meter's."""
        *own, metered = np.split(values, self._count * np.arange(1, 4), axis=1)
        return np.hstack([self._task.cost(*own), meter_costs(self._task, metered)])

    def _objective(self, move: Floats) -> tuple[float, Floats]:
        values, count = self._base + self._slopes @ move, self._count
        if curtailment := self._curtailment:
            values += curtailment.effect(self._command + move * self._unit)
        costs = self._costs(values + self._nudges)
        rises = costs[1:4] - costs[4:]
        by_value = np.concatenate([rises[:, :count].ravel(), rises[0, count:]]) / (2 * self._widths)
        gradient = by_value @ self._slopes
        if curtailment:
            gradient += self._unit * curtailment.gradient(
                self._command + move * self._unit, by_value
            )
        return costs[0].sum(), gradient

    def descend(self) -> Floats:
        start = np.zeros(self._count).clip(*self._bounds.T)
        if not self._free.any():
            return self._command
        options = {"maxiter": ITERATIONS}
        found = minimize(
            self._objective,
            start,
            jac=True,
            bounds=self._bounds,
            method="L-BFGS-B",
            options=options,
        )
        return self._command + found.x * self._unit

    def on_levels(self) -> Floats:
        """Round to the task's levels, then improve one DG at a time until none can."""
        allowed = (self._task.levels - self._command[:, None]) * (self._free / self._unit)[:, None]
        move = allowed[np.arange(self._count), np.abs(allowed).argmin(axis=1)]
        values = self._base + self._slopes @ move
        for _ in range(20):
            before = move.copy()
            for agent, choices in enumerate(allowed):
                trials = values + np.outer(choices - move[agent], self._slopes[:, agent])
                best = self._costs(trials).sum(axis=1).argmin()
                values, move[agent] = trials[best], choices[best]
            if np.array_equal(before, move):
                break
        return self._command + move * self._unit


class _Curtailment:
    """What the values gain where an inverter gives up active power for its vars."""

    def __init__(
        self,
        playback: Playback,
        grid: SwitchedNetwork,
        factors: Factors,
        offered_w: Floats,
        curtailing: Bools,
    ) -> None:
        scenario, self._which = playback.scenario, np.flatnonzero(curtailing)
        network = scenario.network
        assert isinstance(network, Feeder)
        self._offered_w, self._rating_va = offered_w[curtailing], network.rating_va[curtailing]
        self._active_w, state = playback.truth[ACTIVE, curtailing], grid.state.copy()
        base = _values(scenario, playback.truth, playback.bus_voltages)
        command, readings = np.nan_to_num(playback.truth[REACTIVE]), playback.truth.copy()
        self._per_w = np.zeros((len(base), len(self._which)))
        for column, dg in enumerate(self._which):
            less_w, generation = ACTIVE_NUDGE * network.rating_va[dg], factors.generation.copy()
            generation[dg] = (self._active_w[column] - less_w) / network.power_w[dg]
            nudged = factors._replace(generation=generation)
            grid.solve(command, nudged, readings[: scenario.own_rows])
            moved = _values(scenario, readings, grid.bus_voltages()) - base
            self._per_w[:, column], grid.state[...] = np.nan_to_num(moved) / -less_w, state

    def effect(self, command: Floats) -> Floats:
        room_w = spare_var(self._rating_va, command[self._which])
        return self._per_w @ (np.minimum(self._offered_w, room_w) - self._active_w)

    def gradient(self, command: Floats, by_value: Floats) -> Floats:
        """By command, given the cost's gradient by value."""
        found, reactive = np.zeros(len(command)), command[self._which]
        room_w = np.maximum(spare_var(self._rating_va, reactive), ACTIVE_NUDGE * self._rating_va)
        found[self._which] = (
            (by_value @ self._per_w) * (room_w < self._offered_w) * -reactive / room_w
        )
        return found


def _values(scenario: Scenario, readings: Floats2, bus_voltages: Floats) -> Floats:
    own = readings[[VOLTAGE, REACTIVE, source_row(scenario.task)]]
    return np.concatenate([own.ravel(), bus_voltages[scenario.meters.buses]])
