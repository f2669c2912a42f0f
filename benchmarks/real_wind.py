"""The default learner against lookup tables, on eight true plants in a year of measured wind."""

import time
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.tables import print_table
from benchmarks.wind_year import LEARNING_STEPS, Plant, truth
from wakegrid import controller
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.transfer import start_from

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


def main() -> None:
    groups = [list(each) for _, each in groupby(PLANTS, lambda p: (p.layout, p.physics))]
    with ProcessPoolExecutor() as pool:
        trials = pd.DataFrame([row for rows in pool.map(_trials, groups) for row in rows])
    means = trials.groupby("Plant", sort=False).mean()
    means.loc["Mean"] = means.mean()
    for prefix, digits in (("Lost gain, %", 1), ("Energy over greedy, %", 2), ("Yaw, °/h", 1)):
        table = means.filter(like=prefix)
        print_table(
            [prefix, *(name.removeprefix(f"{prefix}: ") for name in table)],
            ([name, *(f"{each:.{digits}f}" for each in row)] for name, row in table.iterrows()),
        )
    print(f"The longest run of the default learner took {trials['seconds'].max():.0f} s.")


def _trials(plants: list[Plant]) -> list[dict]:
    return [trial(plant, seed) for plant in plants for seed in SEEDS]


def trial(plant: Plant, seed: int) -> dict:
    row, score = {"Plant": str(plant)}, truth(plant.layout, plant.physics).lost_pct
    with cases.scratch() as folder:
        site = plant.site(folder)

        def run(name: str, learner: dict | None) -> dict:
            overrides = {"learner": learner, "record.every": LEARNING_STEPS}
            done = controller.run(
                site, steps=LEARNING_STEPS, seed=seed, out=folder / name, overrides=overrides
            )
            table = pd.read_csv(controller.export(done.folder, folder / f"{name}.csv"))
            row[f"Lost gain, %: {name}"] = score(table.to_numpy(), plant)
            row[f"Energy over greedy, %: {name}"] = done.summary["run_gain_pct"]
            row[f"Yaw, °/h: {name}"] = done.summary["yaw_travel_deg_per_hour"]
            return done.summary

        start = time.perf_counter()
        north = run("Default", None)["calibration"]["common_north_error_deg"]
        row["seconds"] = time.perf_counter() - start
        run("Lookup table", RIVAL)
        run("NetworkMQL", {"kind": "network_mql"})
        corrected = _parts(site, RIVAL | {"north_deg": north}).learner.offset_table()
        row["Lost gain, %: North corrected"] = score(corrected, plant)
        row["Lost gain, %: Twin alone"] = score(_twin_alone(site, folder / "Default"), plant)
    return row


def _parts(site: Path, learner: dict | None):
    return assemble(controller.load_site(site, {"learner": learner}), controller.Setup(600))


def _twin_alone(site: Path, run: Path) -> np.ndarray:
    parts = _parts(site, None)
    start_from(run, parts)
    state = parts.learner.state()
    parts.learner.restore(state | {"corrections": 0 * state["corrections"]})
    return parts.learner.offset_table()
