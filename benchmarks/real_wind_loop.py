"""The default learner with slow turbines and wakes, over Modbus, and with troubled sensors."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks import cases
from benchmarks.modbus_sites import modbus_site
from benchmarks.real_wind import RIVAL
from benchmarks.tables import print_table
from benchmarks.wind_year import LEARNING_STEPS, Plant
from wakegrid import controller
from wakegrid.controller.api.setup import numbered

PLANT, TURBINES, DAYS = Plant("grid16", "narrow_wakes", 4), numbered("T", 16), 30
OUTAGES = [{"per_month": 4, "lasts_s": 86_400}, {"per_month": 2, "lasts_s": 43_200, "limit_w": 1e6}]
JUMP_S = 30 * 86_400
TROUBLES: dict[str, dict[str, Any]] = {
    "None": {},
    "North off by 120°": {"north_bias_deg": 120},
    "Anemometers read 0.2 % more per degree": {"anemometer_gain_per_deg": 0.002},
    "The same to either side": {"anemometer_gain_per_abs_deg": 0.002},
    "T02's north jumps 10°, T05's vane 6°, T11's power −20 %": {
        "jumps": [
            {"turbine": "T02", "at_s": JUMP_S, "north_deg": 10},
            {"turbine": "T05", "at_s": JUMP_S, "vane_deg": 6},
            {"turbine": "T11", "at_s": JUMP_S, "power_share": -0.2},
        ]
    },
    "Every north jumps 40°": {
        "jumps": [{"turbine": name, "at_s": JUMP_S, "north_deg": 40} for name in TURBINES]
    },
}


def main() -> None:
    figures = ["Over greedy, %", "Yaw, °/h", "Starts an hour"]
    print_table(["Loop", "Learner", *figures], _loops())
    columns = ["Sensors' trouble", "Over greedy, %", "Worst vane, °", "Jumps told: day, size"]
    print_table(columns, (_troubled(*each) for each in TROUBLES.items()))


def _loops() -> Iterator[list[str]]:
    slow = {"yaw_controller": {"deadband_deg": 4}, "wake_travel": True}
    for name, learner in (("Default", None), ("Lookup table", RIVAL)):
        yield ["60 s, deadband, wake travel", name, *_simulated(learner, 60, **slow)]
        yield ["600 s, outages", name, *_simulated(learner, 600, outages=OUTAGES)]
        yield ["600 s, Modbus", name, *_over_modbus(learner, [None])]
    halves = [TURBINES[::2], TURBINES[1::2]]
    yield ["600 s, Modbus, two processes", "Default", *_over_modbus(None, halves)]


def _cells(gain_pct: float, summaries: list[dict]) -> list[str]:
    """A process counts the moves of its own turbines, over the whole farm's number."""
    keys = "yaw_travel_deg_per_hour", "motor_starts_per_hour"
    travel, starts = (sum(each[key] for each in summaries) for key in keys)
    return [f"{gain_pct:.2f}", f"{travel:.1f}", f"{starts:.2f}"]


def _simulated(learner: dict | None, period_s: int, **plant: Any) -> list[str]:
    with cases.scratch() as folder:
        site, steps = PLANT.site(folder, **plant), DAYS * 86_400 // period_s
        overrides = {"learner": learner, "period_s": period_s}
        summary = controller.run(site, steps=steps, out=folder / "run", overrides=overrides).summary
    return _cells(summary["run_gain_pct"], [summary])


def _over_modbus(learner: dict | None, groups: list) -> list[str]:
    with cases.scratch() as folder:
        plant = yaml.safe_load(PLANT.site(folder).read_text(encoding="utf-8"))["plant"]
        site, _ = modbus_site(
            cases.grid16(folder), 16, {"clock": "lockstep"}, plant, learner=learner, period_s=600
        )
        with controller.emulator_process(site) as truth, ProcessPoolExecutor(len(groups)) as pool:
            summaries = list(pool.map(_control, [site] * len(groups), groups))
    return _cells(truth.figures["run_gain_pct"], summaries)


def _control(site: Path, agents: list[str] | None) -> dict:
    out = site.with_name(f"run_{agents[0] if agents else 'all'}")
    return controller.run(site, steps=DAYS * 144, write=True, out=out, agents=agents).summary


def _troubled(label: str, sensors: dict[str, Any]) -> list[str]:
    overrides = {f"plant.sensors.{key}": value for key, value in sensors.items()}
    with cases.scratch() as folder:
        site, out = PLANT.site(folder), folder / "run"
        summary = controller.run(site, steps=LEARNING_STEPS, out=out, overrides=overrides).summary
    vanes_deg = PLANT.errors(len(TURBINES))[1]
    for jump in sensors.get("jumps", ()):
        vanes_deg[TURBINES.index(jump["turbine"])] += jump.get("vane_deg", 0)
    errors_deg = np.array(list(summary["calibration"]["vane_error_deg"].values())) - vanes_deg
    told = "; ".join(
        f"{each['turbine']} {each['sensor']}: {each['day']:.1f}, {each['change']:+.1f}"
        for each in summary["sensor_jumps"]
    )
    return [label, f"{summary['run_gain_pct']:.2f}", f"{np.abs(errors_deg).max():.2f}", told]
