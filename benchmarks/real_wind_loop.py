"""The default learner in closed loop: with slow turbines and wakes, over Modbus, and its speed."""

import time
from collections.abc import Iterator

import yaml

from benchmarks import cases
from benchmarks.modbus_sites import modbus_site
from benchmarks.real_wind import RIVAL
from benchmarks.tables import print_table
from benchmarks.wind_year import LEARNING_STEPS, Plant
from wakegrid import controller

PLANT, DAYS = Plant("grid16", "narrow_wakes", 4), 30


def main() -> None:
    print_table(["Loop", "Default, % over greedy", "Lookup table"], _energies())
    print_table(["Farm", "Seconds for 90 days", "% over greedy", "North error found, °"], _times())


def _energies() -> Iterator[list[str]]:
    for label, gain in (("60 s, deadband, wake travel", _slow), ("600 s, Modbus", _over_modbus)):
        yield [label, *(f"{gain(learner):.2f}" for learner in (None, RIVAL))]


def _slow(learner: dict | None) -> float:
    with cases.scratch() as folder:
        site = PLANT.site(folder, yaw_controller={"deadband_deg": 4}, wake_travel=True)
        overrides = {"learner": learner, "period_s": 60}
        done = controller.run(site, steps=DAYS * 1440, out=folder / "run", overrides=overrides)
    return done.summary["run_gain_pct"]


def _over_modbus(learner: dict | None) -> float:
    with cases.scratch() as folder:
        plant = yaml.safe_load(PLANT.site(folder).read_text(encoding="utf-8"))["plant"]
        site, _ = modbus_site(
            cases.grid16(folder), 16, {"clock": "lockstep"}, plant, learner=learner, period_s=600
        )
        with controller.emulator_process(site) as truth:
            controller.run(site, steps=DAYS * 144, write=True, out=folder / "run")
    return truth.figures["run_gain_pct"]


def _times() -> Iterator[list[str]]:
    for layout in ("grid16", "horns_rev_1"):
        with cases.scratch() as folder:
            site, start = Plant(layout, "narrow_wakes", 4).site(folder), time.perf_counter()
            summary = controller.run(site, steps=LEARNING_STEPS, out=folder / "run").summary
        north = summary["calibration"]["common_north_error_deg"]
        seconds = time.perf_counter() - start
        yield [layout, f"{seconds:.0f}", f"{summary['run_gain_pct']:.2f}", f"{north:.2f}"]
