"""The share of Serial-Refine's gain that NetworkMQL holds after 5,000 steps of steady wind."""

from collections.abc import Iterator

import numpy as np

from benchmarks import cases
from benchmarks.tables import print_table, spread
from wakegrid import controller

SEEDS, STEPS = 5, 5_000
LEARNERS = ("network_mql", "network_mql:optimism=0")
# The gain in per cent is that of FLORIS 4.7's YawOptimizationSR, ±25°, Ny_passes=[7, 4, 4].
# None stands for the gain that Wakegrid's own Serial-Refine finds.
WINDS = (
    (cases.row3, 270, 22.28),
    (cases.rows16, 270, 8.02),
    (cases.grid16, 270, 31.89),
    (cases.grid16, 274, 25.94),
    (cases.grid16, 266, 27.12),
    (cases.horns_rev_1, 270, 38.64),
    (cases.grid16, 269, None),
)
SWEEP_DEG = np.arange(262, 278.25, 0.5)
NORTH_ERRORS_DEG = (-4, 4)  # with these, the layout suggests the wrong side near the rows' line


def main() -> None:
    columns = ["Farm", "Direction", "Greedy, MW", "Serial-Refine gain, %", "Gain, %"]
    print_table([*columns, "Share, %", "Share with `optimism=0`, %"], _rows())
    columns = ["Direction", "Serial-Refine gain, %", "Share, %", "Lowest seed, %"]
    print_table([*columns, *(f"North {error:+}°, %" for error in NORTH_ERRORS_DEG)], _sweep())


def _rows() -> Iterator[list[str]]:
    for farm, direction, reference in WINDS:
        with cases.scratch() as folder:
            figures = controller.compare(
                cases.site(farm(folder), direction),
                learners=LEARNERS,
                seeds=SEEDS,
                steps=STEPS,
                out=folder / "comparison",
                jobs=1,
            ).results.figures
        default = figures[LEARNERS[0]]
        possible = reference or default["optimum_gain_pct"]["mean"]
        gains = [figures[learner]["gain_pct"] for learner in LEARNERS]
        yield [
            farm.__name__,
            f"{direction}°",
            f"{default['greedy_power_w']['mean'] / 1e6:.4f}",
            f"{possible:.2f}",
            spread(default["gain_pct"], 2),
            *(spread({key: 100 * gain[key] / possible for key in gain}) for gain in gains),
        ]


def _sweep() -> Iterator[list[str]]:
    """grid16 at every half degree. Each north error has one seed."""
    for direction in SWEEP_DEG.tolist():
        runs = [_grid16(direction, seed, 0) for seed in range(SEEDS)]
        shares = np.array([each["share_of_optimum_pct"] for each in runs])
        misled = (_grid16(direction, 0, error) for error in NORTH_ERRORS_DEG)
        yield [
            f"{direction:g}°",
            f"{runs[0]['optimum_gain_pct']:.2f}",
            f"{shares.mean():.1f}",
            f"{shares.min():.1f}",
            *(f"{each['share_of_optimum_pct']:.1f}" for each in misled),
        ]


def _grid16(direction_deg: float, seed: int, north_error_deg: float) -> dict[str, float]:
    sensors = {"plant.sensors": {"north_bias_deg": north_error_deg}} if north_error_deg else {}
    with cases.scratch() as folder:
        site = cases.site(cases.grid16(folder), direction_deg)
        done = controller.run(site, steps=STEPS, seed=seed, out=folder / "run", overrides=sensors)
    return done.summary
