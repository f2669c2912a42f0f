"""The default loop in measured wind against FLORIS, and the learner's cost for each turbine."""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.commands import step_cost
from benchmarks.speed import floris_step_s
from benchmarks.tables import print_table
from benchmarks.wind_year import LEARNING_STEPS
from wakegrid import controller
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble, build

REPEATS, SIZES, SIZE_STEPS = 3, (50, 200, 1000), 600


def main() -> None:
    print_table(["Turbines", "FLORIS, ms a step", "Wakegrid, µs a step", "Ratio"], _ratios())
    print_table(["Turbines", "µs a turbine and step", "KiB a turbine"], map(_cost, SIZES))


def _ratios() -> Iterator[list[str]]:
    farms = {16: cases.grid16, 48: partial(cases.scattered, count=48), 80: cases.horns_rev_1}
    for count, write in farms.items():
        with cases.scratch() as folder:
            farm, wind = write(folder), cases.wind_year(folder)
            site = cases.site(farm, wind, learner=None, period_s=600)
            directions = pd.read_csv(wind).wind_direction_deg.to_numpy()
            times = [
                (floris_step_s(farm, directions), step_cost(site, LEARNING_STEPS).seconds)
                for _ in range(REPEATS)
            ]
        floris, ours = np.min(times, axis=0)
        yield [str(count), f"{floris * 1e3:.1f}", f"{ours * 1e6:.0f}", f"{floris / ours:.0f}"]


def _cost(count: int) -> list[str]:
    """Of the learner and its advisor, without the plant, the task and the guards."""
    with cases.scratch() as folder:
        farm, wind = cases.scattered(folder, count), cases.wind_year(folder)
        site = controller.load_site(cases.site(farm, wind, learner=None, period_s=600))
        parts = assemble(site, controller.Setup(600.0))
    tracemalloc.start()
    another = build(site.learner, parts.setup, controller.Learner)
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del another
    loop, learner, spent_s = Loop(parts, lambda *_: None), parts.learner, 0.0
    for loop.step.index in range(SIZE_STEPS):
        loop.sense()
        seen, start = loop.perceive(), time.perf_counter()
        seen.consensus = learner.consensus(seen)
        loop.take(learner.act(seen), discrete=False)
        if advice := parts.advisors["advisor.twin"].advise(loop.step):
            learner.adopt(advice.prior)
        spent_s += time.perf_counter() - start
        loop.build_command()
        loop.send()
    return [
        f"{count:,}",
        f"{spent_s / SIZE_STEPS / count * 1e6:.1f}",
        f"{held_bytes / count / 1024:.0f}",
    ]
