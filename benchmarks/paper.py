"""The paper's experiment: LQL, MQL and NetworkMQL on 16 turbines, with its reward and ours."""

from collections.abc import Iterator
from itertools import product

from benchmarks import cases
from benchmarks.tables import print_table, spread
from wakegrid import controller

STEPS = 300_000
LEARNERS = ("lql:exponent=1", "lql:exponent=0.51", "mql", "network_mql")
SOFTMAX = ":floor=0:stay_weight=1:optimism=0:temperature=0.003:discount=0.75"
ARMS = (  # exploration, its learner options, reward, seeds
    ("default", "", "power", 10),
    ("default", "", "power_change", 10),
    ("plain softmax", SOFTMAX, "power_change", 3),
)


def main() -> None:
    settings = ["Exploration", "Reward", "Learner", "Seeds"]
    print_table([*settings, "Final gain, %", "Share of optimum, %", "Whole-run gain, %"], _rows())


def _rows() -> Iterator[list[str]]:
    for (exploration, options, reward, seeds), learner in product(ARMS, LEARNERS):
        with cases.scratch() as folder:
            (figures,) = controller.compare(
                cases.site(cases.rows16(folder)),
                learners=[learner + options],
                seeds=seeds,
                steps=STEPS,
                overrides={"task.reward": reward},
                out=folder / "comparison",
                jobs=1,
            ).results.figures.values()
        yield [
            exploration,
            f"`{reward}`",
            f"`{learner}`",
            str(seeds),
            spread(figures["gain_pct"], 2),
            spread(figures["share_of_optimum_pct"]),
            spread(figures["run_gain_pct"], 2),
        ]
