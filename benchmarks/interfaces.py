"""The PettingZoo environment against a FLORIS loop, and the cost of a per-agent Python learner."""

import timeit

import numpy as np

from benchmarks import cases
from benchmarks.speed import floris_step_s
from benchmarks.tables import print_table
from wakegrid import controller

STEPS, REPEATS = 2000, 5


class Idle:
    hops = 1

    def __init__(self, options, setup, rng) -> None:
        pass

    def act(self, experience) -> int:
        return 1


def main() -> None:
    with cases.scratch() as folder:
        farm = cases.rows16(folder)
        env = controller.parallel_env(cases.site(farm), max_cycles=10**9)
        env.reset(seed=0)
        draws = np.random.default_rng(0).choice(3, (STEPS * REPEATS, 16), p=(0.1, 0.8, 0.1))
        actions = iter([dict(zip(env.agents, row, strict=True)) for row in draws.tolist()])
        ours = _best_s(lambda: env.step(next(actions)))
        floris = min(floris_step_s(farm, None) for _ in range(REPEATS))
        site = controller.load_site(cases.site(farm))
        task = site.task.factory(site.task.options, controller.Setup(60))
    learner = controller.per_agent(Idle)(controller.Options(), controller.Setup(60, task=task))
    seen = controller.Observation(16, task.spaces, task.graph)
    print_table(
        ["Measure", "Result"],
        [
            ["A PettingZoo step, 16 turbines", f"{ours * 1e6:.0f} µs"],
            ["A FLORIS step", f"{floris * 1e3:.1f} ms, or {floris / ours:.0f} times that"],
            [
                "A per-agent learner that does nothing",
                f"{_best_s(lambda: learner.act(seen)) / 16 * 1e6:.2f} µs an agent and step",
            ],
        ],
    )


def _best_s(work) -> float:
    return min(timeit.repeat(work, number=STEPS, repeat=REPEATS)) / STEPS
