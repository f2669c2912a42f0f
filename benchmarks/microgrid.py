"""Scalable Actor-Critic against the integrator and the optimum, on the island of 120 DGs."""

import numpy as np

from benchmarks import cases, grids
from benchmarks.grids import ClosedLoop
from benchmarks.tables import print_table
from wakegrid.sim_backends.microgrid.plant import replay

SEEDS, STEPS = (4, 5, 6), 200_000
GAINS, TUNING_STEPS = (1.5, 1.8, 1.9, 2.0, 2.1, 2.2, 2.4), 20_000
OPTIMUM_SAMPLES = 150


def main() -> None:
    columns = ["Seed", "Default", "Published form", "Integrator", "Tuned integrator", "Its gain"]
    print_table([*columns, "Optimum", "Least lead in a tenth, %"], map(_island, SEEDS))


def _island(seed: int) -> list[str]:
    """Mean |v − 1| over the last tenth, on the same loads."""
    with cases.scratch() as folder:
        site = grids.island(folder, 6)

        def integrator(gain: float, steps: int) -> ClosedLoop:
            return ClosedLoop(site, seed, {"learner": {"kind": "integrator", "gain": gain}}, steps)

        gain = min(GAINS, key=lambda gain: integrator(gain, TUNING_STEPS).deviations.mean())
        runs = [ClosedLoop(site, seed, keys, STEPS) for keys in ({}, grids.PUBLISHED)]
        runs += [integrator(1, STEPS), integrator(gain, STEPS)]
    tenths = np.array([run.deviations.reshape(10, -1).mean(axis=1) for run in runs])
    last, scenario = range(STEPS * 9 // 10, STEPS), runs[0].parts.plant.scenario
    played = replay.under_optimum(
        scenario, last[:: len(last) // OPTIMUM_SAMPLES | 1], on_levels=True
    )
    best = replay.score(scenario, played)["mean_deviation_pu"]
    lead = 100 * (1 - tenths[0] / tenths[2]).min()
    ends = (f"{each:.4g}" for each in tenths[:, -1])
    return [str(seed), *ends, f"{gain:g}", f"{best:.4g}", f"{lead:.1f}"]
