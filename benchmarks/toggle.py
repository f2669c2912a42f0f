"""The toggle test: how often its interval covers the true uplift, and its agreement with FLASC.

True powers are solved once for the year of wind, on and off. A trial takes a window of the year,
draws sensor noise and faults, and feeds the real task and advisor, with the loop's delays.
A last check runs the whole loop, with yaw drives, wake travel and outages.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import cases
from benchmarks.tables import print_table
from wakegrid.controller import Setup, Step, run
from wakegrid.controller.api.results import Results
from wakegrid.plugins.wind import signals
from wakegrid.plugins.wind.task.wake_steering import WakeSteering
from wakegrid.plugins.wind.toggle.advisor import Toggle
from wakegrid.sim_backends.wind.model.scatter import mean_powers
from wakegrid.sim_backends.wind.search import offset_table

PERIOD_S, DAY, SPREAD_DEG = 600, 144, 2.5
POWER_NOISE, SPEED_NOISE, DIRECTION_NOISE_DEG = 0.06, 0.03, 2.0
# Days, whether steering does anything, and whether there are faults. Each is tried 25 times.
KINDS = [(days, steers, faults) for days in (14, 60) for steers in (1, 0) for faults in (0, 1)]
TRIALS = 25


@dataclass(frozen=True)
class Year:
    farm: Path
    direction_deg: np.ndarray
    truth: np.ndarray  # by step, off and on, power, offset and speed, and turbine


@dataclass(frozen=True)
class Trial:
    true_pct: float
    pct: float
    low_pct: float
    high_pct: float
    log: np.ndarray  # of each settled step: on, direction, speed, reference power, and powers

    @property
    def covers(self) -> bool:
        return self.low_pct <= self.true_pct <= self.high_pct


def _task(farm: Path) -> WakeSteering:
    return WakeSteering(WakeSteering.Options(farm=farm), Setup(PERIOD_S))


def solve_year(folder: Path) -> Year:
    """Steering follows a fixed table, in the wind of the period before."""
    farm = cases.grid16(folder)
    task = _task(farm)
    winds = np.loadtxt(cases.wind_year(folder), delimiter=",", skiprows=1, usecols=(2, 1, 3))
    speeds, directions = offset_table.speeds_ms(task.farm), offset_table.DIRECTIONS_DEG
    conditions = offset_table.Conditions(np.full(len(speeds), 0.08), SPREAD_DEG, 4.0)
    limits = task.command.low, task.command.high
    table = offset_table.optimise(task.model, conditions, directions, *limits)
    before = np.roll(winds, 1, axis=0)
    rows = (before[:, 0] / 2).round().astype(int) % len(directions)
    offsets = table[rows, np.abs(before[:, 1, None] - speeds).argmin(axis=1)]
    truth = np.zeros((len(winds), 2, 3, offsets.shape[1]))
    for on in (0, 1):
        yaw, speed = on * offsets, np.empty(offsets.shape)
        power = mean_powers(task.model, winds, yaw, SPREAD_DEG, rotor_speed_ms=speed)
        truth[:, on] = np.stack([power, yaw, speed], axis=1)
    return Year(farm, winds[:, 0], truth)


def _outages(rng: np.random.Generator, steps: int, count: int) -> np.ndarray:
    """By step and turbine: 3 % of the time, for about seven hours."""
    return (rng.random((steps // 43 + 1, count)) < 0.03).repeat(43, axis=0)[:steps]


def trial(year: Year, seed: int, days: int, steers: int, faults: int, **options: float) -> Trial:
    rng, steps, task = np.random.default_rng(seed), days * DAY, _task(year.farm)
    first, count = rng.integers(len(year.truth) - steps), len(task.agents)
    truth = year.truth[first : first + steps, [0, steers]]
    true_pct = 100 * (truth[:, 1, 0].sum() / truth[:, 0, 0].sum() - 1)
    readings = np.full((steps, 2, len(task.signals), count), np.nan)
    readings[:, :, :3] = truth
    power, speed, direction = rng.standard_normal((3, steps, 1, count))
    readings[:, :, signals.POWER] *= 1 + POWER_NOISE * power
    readings[:, :, signals.SPEED] *= 1 + SPEED_NOISE * speed
    true_deg = year.direction_deg[first : first + steps, None, None]
    readings[:, :, signals.DIRECTION] = (true_deg + DIRECTION_NOISE_DEG * direction) % 360
    if faults:
        stopped, curtailed = (_outages(rng, steps, count)[:, None] for _ in range(2))
        readings[:, :, signals.STATUS] = ~stopped
        readings[:, :, signals.LIMIT] = limit_w = np.where(curtailed, 1e6, 5e6)
        readings[:, :, signals.POWER] = ~stopped * np.minimum(
            readings[:, :, signals.POWER], np.where(curtailed, limit_w, np.inf)
        )
        readings[:, :, :4] += np.where(rng.random((steps, 1, 4, count)) < 0.02, np.nan, 0)
    toggle = Toggle(Toggle.Options(**options), Setup(PERIOD_S, seed, task=task))
    step = Step(task.agents, [signal.name for signal in task.signals])
    shown, sent, log = 1, 1, np.zeros((steps, 4 + count))
    for index in range(steps):
        step.time_s, step.readings = float(index * PERIOD_S), readings[index, shown]
        task.observe(step)
        log[index, :4] = shown, *task.wind, toggle.reference_w(task.wind[1])
        log[index, 4:] = step.readings[signals.POWER]
        advice = toggle.advise(step)
        shown, sent = sent, int(not advice.suspend) if advice else sent
    toggle.report(results := Results())
    figures = (results.figures[f"uplift{part}_pct"] for part in ("", "_low", "_high"))
    return Trial(true_pct, *figures, log[2:])


def _coverage_row(label: list[str], trials: list[Trial]) -> list[str]:
    errors = np.array([each.pct - each.true_pct for each in trials])
    covered = sum(each.covers for each in trials)
    return [
        *label,
        f"{np.mean([each.true_pct for each in trials]):.2f}",
        f"{errors.mean():+.2f} ± {errors.std(ddof=1):.2f}",
        f"{np.mean([each.high_pct - each.low_pct for each in trials]) / 2:.2f}",
        f"{covered} of {len(trials)} ({100 * covered / len(trials):.1f} %)",
    ]


def coverage(year: Year) -> Iterator[list[str]]:
    done: dict[int, list[Trial]] = {0: [], 1: []}
    for number, (days, steers, faults) in enumerate(KINDS):
        seeds = range(number * TRIALS, (number + 1) * TRIALS)
        trials = [trial(year, seed, days, steers, faults) for seed in seeds]
        done[steers] += trials
        yield _coverage_row([str(days), ("none", "table")[steers], ("no", "yes")[faults]], trials)
    yield _coverage_row(["all", "table", "both"], done[1])
    yield _coverage_row(["all", "none", "both"], done[0])
    yield _coverage_row(["all", "both", "both"], done[0] + done[1])


def _flasc_pct(log: np.ndarray, **settings: float | str) -> float:
    import pandas as pd
    from flasc.analysis.analysis_input import AnalysisInput
    from flasc.analysis.total_uplift_power_ratio import total_uplift_power_ratio

    turbines = list(range(log.shape[1] - 4))
    frame = pd.DataFrame(
        log[:, 1:], columns=["wd", "ws", "pow_ref", *map("pow_{:03d}".format, turbines)]
    )
    data = AnalysisInput([frame[log[:, 0] == on].copy() for on in (0, 1)], ["off", "on"])
    given = {f"use_predefined_{name}": True for name in ("ref", "wd", "ws")}
    found = total_uplift_power_ratio(
        data,
        test_turbines=turbines,
        uplift_pairs=["off", "on"],
        uplift_names=["on"],
        **given,
        **settings,
    )
    return found["on"]["energy_uplift_ctr_pc"]


def agreement(year: Year) -> Iterator[list[str]]:
    usual = Toggle.Options()
    same = {"wd_step": usual.direction_bin_deg, "ws_step": usual.speed_bin_ms, "weight_by": "sum"}
    for seed, (days, steers) in enumerate([(14, 1), (60, 1), (60, 0), (180, 1), (360, 1)]):
        found = trial(year, seed, days, steers, 0)
        yield [
            str(days),
            f"{found.true_pct:.3f}",
            f"{found.pct:.3f} ({found.low_pct:.2f} to {found.high_pct:.2f})",
            f"{_flasc_pct(found.log, **same):.3f}",
            f"{_flasc_pct(found.log):.3f}",
        ]


def closed_loop(folder: Path, days: int = 60) -> Iterator[list[str]]:
    """The truth is the gain over greedy of the same run with steering always on."""
    plant = {
        "kind": "floris",
        "wind": {"series": str(cases.wind_year(folder)), "direction_spread_deg": SPREAD_DEG},
        "sensors": {
            "power_noise": POWER_NOISE,
            "speed_noise": SPEED_NOISE,
            "direction_noise_deg": DIRECTION_NOISE_DEG,
        },
        "yaw_controller": {},
        "wake_travel": True,
        "outages": [{"per_month": 2, "lasts_s": 36_000}],
    }
    blocks = {"plant": plant, "learner": {"kind": "lookup_table"}, "period_s": PERIOD_S}
    site = cases.site(cases.grid16(folder), **blocks)
    always, toggled = (
        run(site, steps=days * DAY, out=folder / name, overrides={"advisors": advisors}).summary
        for name, advisors in (("always", []), ("toggled", [{"kind": "toggle"}]))
    )
    yield [
        str(days),
        f"{always['run_gain_pct']:.2f}",
        "{uplift_pct:.2f} ({uplift_low_pct:.2f} to {uplift_high_pct:.2f})".format_map(toggled),
        *(
            f"{toggled[f'{name}_on']:.1f} / {toggled[f'{name}_off']:.1f}"
            for name in ("yaw_travel_deg_per_hour", "motor_starts_per_hour")
        ),
    ]


def main() -> None:
    with cases.scratch() as folder:
        year = solve_year(folder)
        columns = ["True uplift, %", "Error, mean ± s.d.", "Half-width", "Covered"]
        print_table(["Days", "Steering", "Faults", *columns], coverage(year))
        if find_spec("flasc"):
            columns = ["True uplift, %", "Wakegrid", "FLASC, same bins", "FLASC, its defaults"]
            print_table(["Days", *columns], agreement(year))
        else:
            print("The comparison with FLASC needs it installed: pip install flasc\n")
        columns = ["Measured, %", "Yaw travel on / off, °/h", "Motor starts on / off, per hour"]
        print_table(["Days", "True uplift, %", *columns], closed_loop(folder))
