"""The paper's experiment: LQL, MQL and NetworkMQL on 16 turbines, with its reward and ours."""

from collections.abc import Iterator
from itertools import product

from benchmarks import cases
from benchmarks.tables import print_table, spread
from wakegrid import controller

STEPS = 300_000
LEARNERS = ("lql:exponent=1", "lql:exponent=0.51", "mql", "network_mql")
REWARDS = ("power", "power_change")
SEEDS = 10


def main() -> None:
    settings = ["Reward", "Learner"]
    print_table([*settings, "Final gain, %", "Share of optimum, %", "Whole-run gain, %"], _rows())


def _rows() -> Iterator[list[str]]:
    for reward, learner in product(REWARDS, LEARNERS):
        with cases.scratch() as folder:
            (figures,) = controller.compare(
                cases.site(cases.rows16(folder)),
                learners=[learner],
                seeds=SEEDS,
                steps=STEPS,
                overrides={"task.reward": reward},
                out=folder / "comparison",
                jobs=1,
            ).results.figures.values()
        yield [
            f"`{reward}`",
            f"`{learner}`",
            spread(figures["gain_pct"], 2),
            spread(figures["share_of_optimum_pct"]),
            spread(figures["run_gain_pct"], 2),
        ]
