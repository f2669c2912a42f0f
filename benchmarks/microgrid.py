"""Scalable Actor-Critic against the fixed laws and the optimum, on an island and on a feeder."""

from collections.abc import Iterator

import numpy as np

from benchmarks import cases, grids
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.transfer import start_from
from wakegrid.sim_backends.microgrid.plant import replay

SEEDS = (0, 1, 2)
ISLAND_STEPS, GAINS = 200_000, (1.0, 1.5, 1.8, 1.9, 2.0, 2.1, 2.2, 2.4)
TRAINING_DAYS, TEST_DAYS, DAY_STEPS = 90, 10, 1440
OPTIMUM_SAMPLES = 150


def main() -> None:
    columns = ["Seed", "Actor-critic", "Best integrator", "Its gain", "Optimum", "Seconds"]
    print_table(columns, map(_island, SEEDS))
    columns = ["Seed", "Control", "In band, %", "Cost", "Cost, sampled", "Way to the optimum, %"]
    print_table(columns, (row for seed in SEEDS for row in _feeder(seed)))


def _parts(site, seed, overrides=None):
    loaded = controller.load_site(site, overrides)
    return assemble(loaded, controller.Setup(loaded.settings.period_s, seed))


def _optimum(parts, steps, **keys):
    scenario = parts.plant.scenario
    return replay.score(scenario, replay.under_optimum(scenario, steps, **keys))


def _island(seed: int) -> list[str]:
    """Mean |v − 1| over the last tenth, on the same loads."""
    steps = range(ISLAND_STEPS * 9 // 10, ISLAND_STEPS)
    with cases.scratch() as folder:
        site = grids.island(folder, 6)
        run = controller.run(site, steps=ISLAND_STEPS, seed=seed, out=folder / "run")
        ours = np.abs(grids.signal(run.folder, "source_voltage_pu", steps) - 1).mean()
        tuned = {}
        for gain in GAINS:
            parts = _parts(site, seed, {"learner": {"kind": "integrator", "gain": gain}})
            tuned[gain] = np.abs(grids.replay(parts, steps)[:, 3] - 1).mean()
        sampled = steps[:: len(steps) // OPTIMUM_SAMPLES | 1]
        best = _optimum(parts, sampled, on_levels=True)
    gain = min(tuned, key=tuned.get)
    figures = (ours, tuned[gain], gain, best["mean_deviation_pu"])
    return [str(seed), *(f"{each:.4g}" for each in figures), f"{run.summary['loop_seconds']:.0f}"]


def _feeder(seed: int) -> Iterator[list[str]]:
    """The learned policy, frozen, on days of another seed."""
    steps = range(TEST_DAYS * DAY_STEPS)
    stride = len(steps) // OPTIMUM_SAMPLES | 1
    with cases.scratch() as folder:
        site = grids.oberrhein(folder)
        trained = controller.run(site, steps=TRAINING_DAYS * DAY_STEPS, seed=seed, out=folder / "a")
        runs = {}
        for name, learner in {
            "volt_var": {"kind": "volt_var"},
            "actor-critic": {"kind": "scalable_actor_critic", "step_size": 0},
        }.items():
            parts = _parts(site, 100 + seed, {"learner": learner})
            if name == "actor-critic":
                start_from(trained.folder, parts)
            runs[name] = grids.replay(parts, steps)
    task = parts.task
    best = _optimum(parts, steps[::stride])
    rival = task.score(runs["volt_var"][::stride])["cost"]
    for name, readings in runs.items():
        whole, sampled = task.score(readings), task.score(readings[::stride])["cost"]
        way = 100 * (rival - sampled) / (rival - best["cost"])
        figures = (f"{whole['in_band_pct']:.2f}", f"{whole['cost']:.4f}", f"{sampled:.4f}")
        yield [str(seed), name, *figures, f"{way:.0f}"]
    yield [str(seed), "optimum", f"{best['in_band_pct']:.2f}", "", f"{best['cost']:.4f}", "100"]
