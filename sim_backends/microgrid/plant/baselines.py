"""Sets the end of a run beside the fixed laws and the optimum."""

import math
from collections.abc import Callable

import numpy as np

from wakegrid.controller import Floats, Floats2, Results, Step, hooks
from wakegrid.sim_backends.microgrid.model.tally_report import amount, share, table
from wakegrid.sim_backends.microgrid.model.task import HasRivals, VoltageTask
from wakegrid.sim_backends.microgrid.plant import replay
from wakegrid.sim_backends.microgrid.plant.scenario import Scenario

OPTIMUM_WORK, MOST_OPTIMA = 5e5, 48  # samples times DGs squared; samples
WARM_UP_STEPS = 300  # for a law to settle before it is scored, once it can have crossed its range
MOST_READINGS = 10_000_000  # of one replay, which are held at once
SLOW_STEPS, SLOW_WARM_UP_STEPS, SLOW_OPTIMA = 96, 24, 3  # where pandapower solves each step
SLOW_OPTIMUM_WORK = 150  # samples times DGs, as there each slope may take a power flow
# These add up, or compare, consecutive steps, and say nothing of a sample.
_UNSAMPLED = (
    "minutes_out_of_band",
    "jumps",
    "losses_kwh",
    "reactive_energy_kvarh",
    "curtailed_kwh",
)

Scores = dict[str, dict[str, float]]


def rivals(task: VoltageTask) -> dict[str, Callable[[Step], Floats]]:
    if hooks.offers(task, HasRivals):
        return task.rivals()
    return {"integrator" if task.network.islanded else "volt_var": task.baseline()}


def report(results: Results, scenario: Scenario, ring: Floats2, stop: int) -> None:
    """`ring` has the set-points that were in force in the steps before `stop`."""
    task, slow, kept = scenario.task, scenario.network.slow, max(0, stop - len(ring))
    most = SLOW_STEPS if slow else max(1, MOST_READINGS // (len(scenario.signals) * ring.shape[1]))
    steps = range(max(kept, stop - most), stop)
    warmed = range(max(0, steps.start - _warm_up_steps(scenario)), stop)

    def in_force(step: int) -> Floats:
        return ring[max(step, kept) % len(ring)]

    # Only tap changers remember what came before, and they are on slow networks alone.
    lead_in, laws = warmed if slow else steps, rivals(task)
    runs = {
        "this run": replay.under_setpoints(scenario, lead_in, in_force),
        "hold": replay.under_law(
            scenario, lead_in, lambda _: task.command.neutral, in_force(lead_in.start)
        ),
    }
    for name, law in laws.items():
        runs[name] = replay.under_law(scenario, warmed, law, in_force(warmed.start))
    scores = {name: replay.score(scenario, played, steps.start) for name, played in runs.items()}
    results.headlines.append(_headline(len(steps), scores, list(laws)))
    caption = (
        f"The last {len(steps):,} steps, replayed with the same loads, events, noise and delay, "
        "and scored on the true voltages."
    )
    if sampled := _spaced(steps, _optima(scenario)):
        scores |= _beside_the_optimum(scenario, sampled, in_force)
        caption += f" The sampled rows cover {len(sampled)} of them."
    results.figures["baselines"] = scores
    results.tables.append(table("Baselines", scores, caption))


def _warm_up_steps(scenario: Scenario) -> int:
    limits = scenario.task.command
    settling = SLOW_WARM_UP_STEPS if scenario.network.slow else WARM_UP_STEPS
    crossing = np.max((limits.high - limits.low) / (limits.rate_per_s * scenario.setup.period_s))
    return settling + math.ceil(min(crossing + scenario.options.delay_steps, 4 * settling))


def _optima(scenario: Scenario) -> int:
    count = len(scenario.task.agents)
    if scenario.network.slow:
        return min(SLOW_OPTIMUM_WORK // count, SLOW_OPTIMA)
    return min(int(OPTIMUM_WORK / count**2), MOST_OPTIMA)


def _spaced(steps: range, most: int) -> range:
    samples = min(most, len(steps))
    stride = len(steps) // max(samples, 1)
    stride -= stride > 1 and stride % 2 == 0  # out of step with loads that are redrawn
    return steps[::stride][:samples]


def _beside_the_optimum(scenario: Scenario, steps: range, in_force: replay.Setpoints) -> Scores:
    """An island that was run on the task's levels is compared with the best of those."""
    task = scenario.task
    on_levels = task.network.islanded and all(
        np.isclose(task.levels, in_force(step)[:, None]).any(axis=1).all() for step in steps[1:]
    )
    runs = {
        "this run, sampled": replay.under_setpoints(scenario, steps, in_force),
        "optimum, sampled": replay.under_optimum(scenario, steps, in_force, on_levels=on_levels),
    }
    unsampled = dict.fromkeys(_UNSAMPLED, math.nan)
    return {name: replay.score(scenario, played) | unsampled for name, played in runs.items()}


def _headline(steps: int, scores: Scores, names: list[str]) -> str:
    ours, idle = scores["this run"], scores["hold"]
    others = [
        f"{name} gives {share(score['all_in_band_pct'])} % at {amount(score['cost'])}"
        for name, score in (*((name, scores[name]) for name in names), ("no control", idle))
    ]
    return (
        f"All buses were in band in {share(ours['all_in_band_pct'])} % of the last {steps:,} "
        f"steps, at a mean cost of {amount(ours['cost'])}; {', '.join(others)}."
    )
