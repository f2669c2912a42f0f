"""The default learner against full knowledge and a lookup table, on terrain in PyWake.

`python -m benchmarks.terrain --help` shows how to run a part of it.
"""

import argparse
import shutil
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks import cases
from benchmarks.real_wind import NOT_LEARNING, RIVAL
from benchmarks.tables import print_table
from benchmarks.terrain_knowledge import write_table
from benchmarks.terrain_plants import PERIOD_S, PLANTS, REPORTED
from wakegrid import controller

LEARNERS = ("default", "full", "lookup")
SEEDS, DAYS, STEPS_A_DAY = (11,), 90, 86400 // PERIOD_S


class Trial(NamedTuple):
    plant: str
    learner: str
    seed: int


class Score(NamedTuple):
    """Energy over greedy in closed loop, with learning included and guards on."""

    gain_pct: float
    first_week_pct: float


def main(arguments: Sequence[str] = ()) -> None:
    chosen = _parser().parse_args(arguments)
    trials = [Trial(*each) for each in product(chosen.plants, chosen.learners, chosen.seeds)]
    with cases.scratch() as scratch, ProcessPoolExecutor(chosen.workers) as pool:
        folder = (chosen.folder or scratch).resolve()
        for plant in chosen.plants:
            (folder / plant).mkdir(parents=True, exist_ok=True)
            if not (folder / plant / "site.yaml").exists():
                PLANTS[plant].site(folder / plant)
        if "full" in chosen.learners:
            list(pool.map(full_knowledge, [folder / plant for plant in chosen.plants]))
        running = [pool.submit(score, trial, folder, chosen.days) for trial in trials]
        rows = [
            each._asdict() | run.result()._asdict()
            for each, run in zip(trials, running, strict=True)
        ]
    _print(pd.DataFrame(rows), chosen.days)


def full_knowledge(folder: Path) -> Path:
    """The table of the plant in `folder`, which is optimised unless it is there already."""
    table = folder / "full.csv"
    if not table.exists():
        shutil.move(write_table(folder / "site.yaml", folder / "full.part"), table)
    return table


def score(trial: Trial, folder: Path, days: int = DAYS) -> Score:
    """One run, which pauses after its first week."""
    learners: dict[str, Any] = {
        "default": None,
        "full": {"kind": "lookup_table", "table": "full.csv"},
        "lookup": RIVAL,
        "off": NOT_LEARNING,
    }
    learner = learners.get(trial.learner, {"kind": trial.learner})
    overrides = {"learner": learner, "record.every": STEPS_A_DAY}
    with cases.scratch() as scratch:
        first_week, whole = (
            controller.run(
                folder / trial.plant / "site.yaml",
                steps=span * STEPS_A_DAY,
                seed=trial.seed,
                out=scratch / "run",
                resume=True,
                overrides=overrides,
            ).summary["run_gain_pct"]
            for span in (7, days)
        )
    return Score(whole, first_week)


def _print(rows: pd.DataFrame, days: int) -> None:
    titles = {"default": "Default learner", "full": "Full knowledge", "lookup": "Lookup table"}
    means = rows.groupby(["plant", "learner"], sort=False).mean().unstack(sort=False)
    gains, table = means["gain_pct"], {}
    for learner in gains:
        table[titles.get(learner, learner)] = gains[learner]
        if learner == "default" and "full" in gains:
            table["Its share of full knowledge, %"] = 100 * gains["default"] / gains["full"]
    for learner in gains:
        table[f"First week: {titles.get(learner, learner).lower()}"] = means["first_week_pct"][
            learner
        ]
    frame = pd.DataFrame(table)
    if len(frame) > 1:
        frame.loc["Mean"] = frame.mean()
    print_table(
        [f"Energy over greedy in {days} days, %", *frame],
        (
            [plant, *(f"{value:.{0 if 'share' in title else 3}f}" for title, value in row.items())]
            for plant, row in frame.iterrows()
        ),
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.terrain")
    reported = [plant.name for plant in REPORTED]
    parser.add_argument("--plants", nargs="+", choices=PLANTS, default=reported)
    parser.add_argument(
        "--learners", nargs="+", default=LEARNERS, help="default, full, lookup, off, or a kind"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--days", type=int, choices=range(8, 366), default=DAYS, metavar="8..365")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument(
        "--folder", type=Path, help="keeps each plant's site and full-knowledge table, for reuse"
    )
    return parser


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
