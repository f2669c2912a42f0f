"""The default learner against a lookup table, on eight flat plants in a year of measured wind."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import pandas as pd

from benchmarks import cases
from benchmarks.tables import print_table
from benchmarks.wind_year import LEARNING_STEPS, Plant
from wakegrid import controller

SEEDS = (0, 1, 2)
PLANTS = (
    Plant("grid16", "gch"),
    Plant("grid16", "gch", -5),
    Plant("grid16", "narrow_wakes"),
    Plant("grid16", "narrow_wakes", 4),
    Plant("grid16", "empirical"),
    Plant("grid16", "empirical", 3, per_turbine=True),
    Plant("scattered12", "narrow_wakes"),
    Plant("scattered12", "narrow_wakes", -3, per_turbine=True),
)
RIVAL = {"kind": "lookup_table", "turbulence_intensity": 0.1}  # it is told the site's mean
NOT_LEARNING = {"kind": "adaptive_table", "learn": False}
LEARNERS = {"Default": None, "Lookup table": RIVAL, "Learning off": NOT_LEARNING}
FIGURES = {
    "run_gain_pct": ("Energy over greedy, %", 3),
    "yaw_travel_deg_per_hour": ("Yaw, °/h", 1),
    "motor_starts_per_hour": ("Starts an hour", 2),
}


def main() -> None:
    with ProcessPoolExecutor() as pool:
        trials = pd.DataFrame(pool.map(_trial, product(PLANTS, LEARNERS, SEEDS)))
    means = trials.groupby(["plant", "learner"], sort=False).mean().unstack(sort=False)
    means.loc["Mean"] = means.mean()
    for figure, (title, digits) in FIGURES.items():
        rows = means[figure].iterrows()
        print_table(
            [title, *means[figure]],
            ([name, *(f"{each:.{digits}f}" for each in row)] for name, row in rows),
        )


def _trial(trial: tuple[Plant, str, int]) -> dict:
    plant, learner, seed = trial
    overrides = {"learner": LEARNERS[learner], "record.every": LEARNING_STEPS}
    with cases.scratch() as folder:
        site, out = plant.site(folder), folder / "run"
        done = controller.run(site, steps=LEARNING_STEPS, seed=seed, out=out, overrides=overrides)
    return {"plant": str(plant), "learner": learner} | {key: done.summary[key] for key in FIGURES}
