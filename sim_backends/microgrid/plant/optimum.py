"""The best set-points with full knowledge of the network and its loads, to compare with."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from wakegrid.controller import Floats, Floats2
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    Factors,
    SwitchedNetwork,
    available_var,
)
from wakegrid.sim_backends.microgrid.model.task import VoltageTask

Cost = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Each DG's cost, from its bus voltage, reactive power and source voltage."""


def optimum(grid: SwitchedNetwork, task: VoltageTask, start: Floats, factors: Factors) -> Floats2:
    """The readings under the best command found: linearise, optimise, and repeat.

    In an island the result is on the task's set-point steps. It is a local optimum.
    """
    readings, count = np.zeros((3 + 2 * task.network.islanded, len(start))), len(start)
    command, unit = start.copy(), task.command.high - task.command.low
    islanded = task.network.islanded
    widths = np.array([1e-3, 1.0, 1e-3] if islanded else [1e-6, 1.0, 1e-6])  # pu, var and pu
    for last in (False, False, True):
        if np.isnan(grid.solve(command, factors, readings)):
            return readings
        slopes = grid.sensitivity(np.arange(count))
        matrices = np.array([slopes.voltage, slopes.reactive, slopes.source]) * unit
        base = np.nan_to_num(
            readings[[VOLTAGE, REACTIVE, SOURCE if islanded else VOLTAGE]], nan=1.0
        )
        if islanded:
            low, high = task.levels[:, 0], task.levels[:, -1]
        else:
            network, active = task.network, np.nan_to_num(readings[ACTIVE])
            spare = available_var(network.rating_va, network.assured_var, active)
            high = np.minimum(task.command.high, spare)
            low, command = -high, np.nan_to_num(readings[REACTIVE])
        bounds = np.column_stack([low - command, high - command]) / unit[:, None]
        move = _descend(task.cost, base, matrices, bounds, widths)
        if last and islanded:
            move = _on_steps(
                task.cost, base, matrices, move, (task.levels - command[:, None]) / unit[:, None]
            )
        command = command + move * unit
    grid.solve(command, factors, readings)
    return readings


def _descend(
    cost: Cost, base: Floats2, matrices: np.ndarray, bounds: Floats2, widths: Floats
) -> Floats:
    """Differences over `widths` give the slopes, and round off the corner of |v − 1|."""
    nudges = np.diag(widths)[:, :, None]

    def objective(move: Floats) -> tuple[float, Floats]:
        values = base + matrices @ move
        rises = np.array([cost(*(values + nudge)) - cost(*(values - nudge)) for nudge in nudges])
        return cost(*values).sum(), np.einsum("kij,ki->j", matrices, rises / (2 * widths[:, None]))

    start = np.zeros(len(bounds)).clip(*bounds.T)
    return minimize(
        objective, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"maxiter": 150}
    ).x


def _on_steps(
    cost: Cost, base: Floats2, matrices: np.ndarray, move: Floats, allowed: Floats2
) -> Floats:
    """Round to the allowed moves, then improve one DG at a time until none can."""
    move = allowed[np.arange(len(move)), np.abs(allowed - move[:, None]).argmin(axis=1)]
    values = base + matrices @ move
    for _ in range(20):
        before = move.copy()
        for agent, choices in enumerate(allowed):
            trials = (
                values[:, None] + (choices - move[agent])[:, None] * matrices[:, None, :, agent]
            )
            best = cost(*trials).sum(axis=1).argmin()
            values, move[agent] = trials[:, best], choices[best]
        if np.array_equal(before, move):
            break
    return move
