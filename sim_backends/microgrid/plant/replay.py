"""Plays steps of a scenario under other control, each time on a network of its own."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from wakegrid.controller import Floats, Step
from wakegrid.sim_backends.microgrid.plant.audit import Audit
from wakegrid.sim_backends.microgrid.plant.optimum import solve_optimally
from wakegrid.sim_backends.microgrid.plant.scenario import Playback, Scenario

Played = Iterator[tuple[int, Playback]]
"""Each step with its playback, which is solved, and is reused for the next."""
Setpoints = Callable[[int], Floats]
"""Those in force, by step."""


def under_setpoints(scenario: Scenario, steps: Iterable[int], setpoints: Setpoints) -> Played:
    playback = Playback(scenario)
    for step in steps:
        playback.in_force[:] = setpoints(step)
        playback.solve(step, playback.in_force)
        yield step, playback


def under_law(
    scenario: Scenario, steps: range, law: Callable[[Step], Floats], stuck_at: Floats | None = None
) -> Played:
    """From neutral, with the run's sensors, episodes, and limits on range and rate.

    A DG that is stuck from the first step has its set-point from `stuck_at`, or neutral.
    """
    playback, setup, limits = Playback(scenario), scenario.setup, scenario.task.command
    step, reach = Step(setup.agents, scenario.signals), limits.rate_per_s * setup.period_s
    step.previous[:], step.applied[:] = limits.neutral, True
    if stuck_at is not None:
        playback.in_force[:] = stuck_at
    for index in steps:
        if setup.episode_steps and index % setup.episode_steps == 0:
            step.previous[:] = limits.neutral
        playback.solve(index, step.previous)
        yield index, playback
        step.index, step.time_s = index, index * setup.period_s
        step.readings[...] = playback.read(index)
        wanted = law(step)
        wanted = np.where(np.isfinite(wanted), wanted, step.previous)
        wanted = np.minimum(np.maximum(wanted, limits.low), limits.high)
        step.command[...] = np.minimum(
            np.maximum(wanted, step.previous - reach), step.previous + reach
        )
        step.previous[...] = step.command


def under_optimum(
    scenario: Scenario,
    steps: Iterable[int],
    stuck_at: Setpoints | None = None,
    *,
    on_levels: bool = False,
) -> Played:
    """Stuck DGs have their set-points from `stuck_at`, or neutral."""
    playback = Playback(scenario)
    with threadpool_limits(1):  # threads only slow matrices this small
        for step in steps:
            playback.in_force[:] = stuck_at(step) if stuck_at else scenario.task.command.neutral
            solve_optimally(playback, step, on_levels=on_levels)
            yield step, playback


def score(scenario: Scenario, played: Played, first: int = 0) -> dict[str, float]:
    """The operators' figures and the task's, from the truth. Steps before `first` only warm up."""
    audit, readings = Audit(scenario), []
    for step, playback in played:
        if step >= first:
            audit.add(step, playback)
            readings.append(playback.truth.copy())
    return audit.tally().figures() | scenario.task.score(np.array(readings))
