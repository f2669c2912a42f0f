"""The default learner against volt-var and feedback optimisation on four feeders."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import cases, grids
from benchmarks.grids import ClosedLoop
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.sim_backends.microgrid.plant import replay

SEED, WEEK, DAY_S, OPTIMUM_SAMPLES = 31, 7, 86_400, 200
FEEDERS = {  # each with its days, and a tie to close with the line to open for it
    "feeder33": (grids.feeder33, 28, ("17-32", "29-30")),
    "mv_oberrhein": (grids.oberrhein, 28, ("167-129", "285-288")),
    "1-LV-rural1--2-sw": (partial(grids.simbench, code="1-LV-rural1--2-sw"), 366, None),
    "1-MV-rural--2-sw": (partial(grids.simbench, code="1-MV-rural--2-sw"), 366, ("12-47", "8-7")),
}
VOLT_VAR = {"learner.kind": "volt_var"}
CONTROLS = {
    "volt-var": VOLT_VAR,
    "default": {},
    "feedback optimisation": {"learner.kind": "feedback_optimisation"},
    "published form": grids.PUBLISHED,
}


def main() -> None:
    with cases.scratch() as folder:
        sites = {name: (write(folder), *rest) for name, (write, *rest) in FEEDERS.items()}
        columns = ["Feeder", "Control", "Most extra jumps in a day", "Days with more minutes out"]
        columns += ["Minutes out a day", "Cost", "Way to the optimum, %"]
        print_table(
            columns, ([name, *row] for name in sites for row in _controls(*sites[name][:2]))
        )
        columns = ["Feeder", "Trouble", "Hunts", "Minutes out a day", "Volt-var's", "Cost"]
        rows = ([name, *row] for name in sites for row in _troubles(*sites[name]))
        print_table([*columns, "Volt-var's"], rows)


def _steps(site: Path, days: int) -> int:
    return int(days * DAY_S / controller.load_site(site).settings.period_s)


def _from_week_2(run: ClosedLoop) -> tuple[str, str]:
    return f"{run.days.minutes_out_of_band[WEEK:].mean():.3g}", f"{run.days.cost[WEEK:].mean():.3g}"


def _controls(site: Path, days: int) -> Iterator[list[str]]:
    """The first two figures are from the first step, and the rest from the second week."""
    steps = _steps(site, days)
    runs = {name: ClosedLoop(site, SEED, keys, steps) for name, keys in CONTROLS.items()}
    policy = ClosedLoop(site, SEED + 1, {}, steps // 4).parts.learner.state()
    frozen = {"learner.kind": "scalable_actor_critic", "learner.learn": False}
    runs["default, frozen"] = ClosedLoop(site, SEED, frozen, steps, policy)
    rival, later = runs["volt-var"], range(_steps(site, WEEK), steps)
    sampled = later[:: len(later) // OPTIMUM_SAMPLES | 1]
    played = replay.under_optimum(rival.parts.plant.scenario, sampled)
    best, in_band = np.mean([(each.cost(), each.all_in_band()) for _, each in played], axis=0)
    for name, run in runs.items():
        jumps = (run.days.jumps - rival.days.jumps).max()
        worse = (run.days.minutes_out_of_band > rival.days.minutes_out_of_band).sum()
        theirs = rival.costs[sampled].mean()
        way = 100 * (theirs - run.costs[sampled].mean()) / (theirs - best)
        yield [name, str(jumps), str(worse), *_from_week_2(run), f"{way:.0f}"]
    yield ["optimum, sampled", "", "", f"{1440 * (1 - in_band):.3g}", f"{best:.3g}", "100"]


def _troubles(site: Path, days: int, tie: tuple[str, str] | None) -> Iterator[list[str]]:
    """A tie closes, or DGs stick, at noon on the seventh day."""
    steps, start = _steps(site, days), {"from_s": 6.5 * DAY_S}
    network = ClosedLoop(site, SEED, VOLT_VAR, 1).parts.task.network
    troubles = {
        "readings 3 steps late": {"plant.delay_steps": 3},
        "a third stuck": {"plant.stuck": [{"dg": name} | start for name in network.names[::3]]},
        "noise": {"plant.noise": {"voltage_pu": 0.002, "power_share": 0.01}},
    }
    if tie:
        closed, opened = ([{"line": line} | start] for line in tie)
        troubles["a tie switched"] = {"plant.ties": closed, "plant.trips": opened}
        late, stuck = troubles["readings 3 steps late"], troubles["a third stuck"]
        troubles["tie, late and stuck"] = troubles["a tie switched"] | late | stuck
    for name, keys in troubles.items():
        ours, theirs = (ClosedLoop(site, SEED, keys | more, steps) for more in ({}, VOLT_VAR))
        minutes, costs = zip(_from_week_2(ours), _from_week_2(theirs), strict=True)
        yield [name, str(ours.hunts), *minutes, *costs]
