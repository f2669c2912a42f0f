"""100,000 cycles and 100 kills, judged by mock devices that share no code with Wakegrid."""

import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event, Thread
from unittest.mock import patch

import pandas as pd
import yaml

from benchmarks import cases
from benchmarks.tables import print_table
from tests.mocks.wire.site import Site
from wakegrid import controller
from wakegrid.controller.runtime import field, field_record
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.field_adapters import modbus

CYCLES, KILLS, FAULT_CHANCE, SEED = 100_000, 100, 0.004, 1001
TURBINES = [{"by_heading": True}, {}, {"by_heading": True, "unit": 0.1}, {"sign": -1}]
INVERTERS = [{"style": "VarSet"}, {"style": "VarSetPct"}, {"style": "VArMaxPct", "base": 0}]
FREE = [{"kind": "yaw_duty", "max_duty": 1, "max_starts_per_hour": 10**6}]


def main() -> None:
    for title, measure in (("Soak", soak), ("Kills", kills)):
        turbines, inverters = (dict(measure(inverters)) for inverters in (False, True))
        rows = ([label, value, inverters[label]] for label, value in turbines.items())
        print_table([title, "Turbines", "SunSpec inverters"], rows)


def _site(inverters: bool, period_s: float, reach_deg: float, **style: object) -> Site:
    site = Site(SEED, period_s, FAULT_CHANCE)
    site.grid.swing, site.wind.wander_deg = 0.05, 0.7
    if inverters:
        return site.add_inverters(INVERTERS)
    return site.add_turbines([each | style for each in TURBINES], 25, reach_deg)


def soak(inverters: bool) -> Iterator[tuple[str, str]]:
    """At a period of 60 s on an injected clock, with a learner that asks for anything."""
    now = [0.0]

    def sleep(seconds: float) -> None:
        now[0] += seconds
        site.advance()
        if site.step == CYCLES - 100:
            site.heal()

    with (
        cases.scratch() as folder,
        closing(_site(inverters, 60, 3)) as site,
        patch.object(field, "Cadence", lambda each, _: Cadence(each, sleep, lambda: now[0])),
    ):
        path = site.write_site(folder, learner={"kind": "restless"}, guards=FREE * (not inverters))
        done = controller.run(path, steps=CYCLES, write=True, out=folder / "run")
        yield "Cycles", f"{done.summary['steps']:,}"
        yield "Commands cut by the rate limit", f"{done.summary['commands_clamped']['rate']:,}"
        yield from _verdict(site, folder / "run")


def kills(inverters: bool) -> Iterator[tuple[str, str]]:
    """In real time at 0.1 s, with SIGKILL up to 1.5 s after the first command of each start."""
    rng, forks, over = random.Random(SEED), multiprocessing.get_context("fork"), Event()
    counts = Counter(dict.fromkeys(["Kills", "Starts that commanded", "Left off neutral"], 0))
    with cases.scratch() as folder, closing(_site(inverters, 0.1, 1, watchdog_steps=10)) as site:
        site.task |= {} if inverters else {"heading_filter_s": 0.2}
        site.fault_chance *= 3
        path = site.write_site(folder, learner={"kind": "restless"}, guards=FREE * (not inverters))
        quick = yaml.safe_load(
            Path(modbus.__file__).with_name("maps").joinpath("sunspec.yaml").read_text()
        )
        keys = {"overrides": {"plant.maps.sunspec": quick | {"revert_after_s": 1}}}
        keys |= {"write": True, "out": folder / "run", "resume": True}

        def advance() -> None:
            while not over.wait(0.1):
                site.advance()

        def control() -> None:
            field.CHECKPOINT_S, field.FOLD_S = 0.2, 0.6  # so that kills land in those too
            field_record.CHECKPOINT_BYTES_A_DAY = 1e10
            controller.run(path, **keys)

        def received() -> int:
            return sum(len(device.received) for device in site.devices)

        controller.run(path, steps=3, **keys)  # warms this process up
        Thread(target=advance, daemon=True).start()
        for _ in range(KILLS):
            child, before, deadline = forks.Process(target=control), received(), time.time() + 30
            child.start()
            while received() == before and time.time() < deadline:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 1.5))
            counts["Starts that commanded"] += child.is_alive() and received() > before
            child.kill()
            child.join()
            counts["Kills"] += 1
            counts["Left off neutral"] += any(device.setpoint for device in site.devices)
            if rng.random() < 0.5:  # otherwise the next start finds the set-points in force
                time.sleep(1.5)
                counts["Waited for the watchdogs"] += 1
                counts["Then all reverted"] += not any(each.setpoint for each in site.devices)
        site.heal()
        time.sleep(0.5)
        controller.run(path, stop=(stop := Event()), progress=lambda *_: stop.set(), **keys)
        over.set()
        yield from ((label, f"{count:,}") for label, count in counts.items())
        yield from _verdict(site, folder / "run")


def _verdict(site: Site, run: Path) -> Iterator[tuple[str, str]]:
    steps, objections = pd.read_parquet(run / "steps"), site.objections(run)
    for objection in objections[:5]:
        print(objection)
    for label, count in {
        "Faults": site.struck.total(),
        "Values that the devices accepted": sum(len(each.received) for each in site.devices),
        "Rows whose command did not arrive": (steps.sent & steps.arrived.eq(False)).sum(),
        "Rows whose outcome is unknown": steps.arrived.isna().sum(),
        "Values out of range or over the rate": sum(len(each.objections) for each in site.devices),
        "Devices whose log differs from the record": sum("got" not in each for each in objections),
        "Steps skipped or repeated": (steps.groupby("agent").step.diff().dropna() != 1).sum(),
        "Devices off neutral at the end": sum(not each.is_neutral for each in site.devices),
    }.items():
        yield label, f"{count:,}"
