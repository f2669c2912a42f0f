"""Replays the end of a run under the fixed laws and the optimum, on the same loads."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from wakegrid.controller import Floats, Floats2, Grid, Results, Step
from wakegrid.sim_backends.microgrid.model.network import SIGNALS, Factors, SwitchedNetwork
from wakegrid.sim_backends.microgrid.model.task import VoltageTask
from wakegrid.sim_backends.microgrid.plant.optimum import optimum

StepConditions = Callable[[int], tuple[SwitchedNetwork, Factors] | None]
"""A step's grid and factors; None in a blackout, or in a gap of a profile."""
OPTIMUM_WORK = 5e5  # samples times DGs squared
WARM_UP_STEPS = 30  # for a law to settle before it is scored


def replay(
    conditions: StepConditions, steps: range, task: VoltageTask, law: Callable[[Step], Floats]
) -> np.ndarray:
    """Readings by step, signal and DG, with `law` giving the command in force at each step."""
    step = Step(task.agents, SIGNALS[: 3 + 2 * task.network.islanded])
    step.previous[:] = task.command.neutral
    found = np.full((len(steps), *step.readings.shape), np.nan)
    for step.index, readings in zip(steps, found, strict=True):
        step.previous[:] = np.clip(law(step), task.command.low, task.command.high)
        if now := conditions(step.index):
            now[0].solve(step.previous, now[1], readings)
        step.readings[:] = readings
    return found


@threadpool_limits.wrap(1)  # threads only slow matrices this small
def optimum_readings(conditions: StepConditions, steps: range, task: VoltageTask) -> np.ndarray:
    found = np.full((len(steps), 3 + 2 * task.network.islanded, len(task.agents)), np.nan)
    start = task.levels[:, task.levels.shape[1] // 2]
    for step, readings in zip(steps, found, strict=True):
        if now := conditions(step):
            readings[:] = optimum(now[0], task, start, now[1])
    return found


def report(
    results: Results, conditions: StepConditions, steps: range, commands: Floats2, task: VoltageTask
) -> None:
    """`commands` is a ring of those that were in force, by step."""
    warmed = range(max(0, steps.start - WARM_UP_STEPS), steps.stop)
    name = "integrator" if task.network.islanded else "volt_var"
    runs = {
        "this run": replay(
            conditions, steps, task, lambda step: commands[step.index % len(commands)]
        ),
        "hold": replay(conditions, steps, task, lambda _: task.command.neutral),
        name: replay(conditions, warmed, task, task.baseline())[-len(steps) :],
    }
    if samples := min(int(OPTIMUM_WORK / len(task.agents) ** 2), 48, len(steps)):
        stride = len(steps) // samples
        stride -= stride > 1 and stride % 2 == 0  # out of step with loads that are redrawn
        runs["this run, sampled"] = runs["this run"][::stride][:samples]
        runs["optimum, sampled"] = optimum_readings(conditions, steps[::stride][:samples], task)
    scores = {label: task.score(readings) for label, readings in runs.items()}
    results.figures["baselines"] = scores
    columns = list(scores["hold"])
    rows = [[label, *(f"{score[key]:.4g}" for key in columns)] for label, score in scores.items()]
    caption = f"The last {len(steps):,} steps, replayed on the same loads."
    results.tables.append(
        Grid(title="Baselines", columns=["", *columns], rows=rows, caption=caption)
    )
    ours, theirs, idle = (scores[label] for label in ("this run", name, "hold"))
    results.headlines.append(
        f"Over the last {len(steps):,} steps, voltages were in band {ours['in_band_pct']:.1f} % "
        f"of the time at a mean cost of {ours['cost']:.4g}; "
        f"{name} gives {theirs['in_band_pct']:.1f} % at {theirs['cost']:.4g}, "
        f"and no control {idle['in_band_pct']:.1f} % at {idle['cost']:.4g}."
    )
