"""`check_map`: what a register map promises, tried against an emulator on loopback."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from wakegrid.controller import Floats, InputError, Setup
from wakegrid.controller.commands.emulate import emulate
from wakegrid.controller.conformance.problems import Problems
from wakegrid.controller.conformance.sites import SiteFile, not_started, refuse_devices, site_files
from wakegrid.controller.conformance.stand_ins import RandomActions, stand_in
from wakegrid.controller.site.assembly import Parts, assemble
from wakegrid.controller.site.site_file import Site, load_site
from wakegrid.field_adapters.modbus.claims import free_ports
from wakegrid.field_adapters.modbus.roster import task_meters

TOLERANCE = 0.01  # of a signal's largest value


def check_map(register_map: str | Path, site: SiteFile) -> None:
    problems = Problems(f"The map {register_map}")
    refusals: list[str] = []
    for file in site_files(site):
        loaded = load_site(file)
        with _parts(loaded) as direct:
            if not direct.plant.simulated:
                refuse_devices(file)
            truth = dict(zip(direct.plant.signals, direct.plant.read()[1].copy(), strict=True))
        try:
            overrides = _over_modbus(loaded, direct, register_map)
            served = load_site(file, overrides)
            with _parts(served):  # this opens no connection
                pass
        except InputError as error:
            refusals += error.problems
            continue
        with problems.attempt("serving it"), emulated(file, overrides), _parts(served) as parts:
            _compare(parts, truth, problems)
        return problems.conclude()
    raise not_started(problems.subject, refusals, site)


def _parts(site: Site) -> closing[Parts]:
    site = replace(site, learner=stand_in(RandomActions), advisors=(), observers=())
    return closing(assemble(site, Setup(site.settings.period_s)))


def _over_modbus(site: Site, direct: Parts, given: str | Path) -> dict[str, Any]:
    plant: dict[str, Any] = {"kind": "modbus", "clock": "lockstep", "timeout_s": 5}
    if isinstance(given, Path) or given.endswith((".yaml", ".yml")):
        plant["maps"] = {Path(given).stem: str(Path(given).resolve())}
        given = Path(given).stem
    names = [*direct.task.agents, *(each.name for each in task_meters(direct.task))]
    plant["devices"] = [
        {"name": name, "host": "127.0.0.1", "port": port, "map": given}
        for name, port in zip(names, free_ports(len(names)), strict=True)
    ]
    return {"plant": plant, "emulator": site.settings.plant, "episode_steps": None}


@contextmanager
def emulated(file: Path, overrides: dict[str, Any]) -> Iterator[None]:
    stop, ready = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(
            emulate, file, overrides=overrides, stop=stop, ready=lambda _: ready.set()
        )
        job.add_done_callback(lambda _: ready.set())
        try:
            ready.wait()
            if job.done():
                job.result()
            yield
        finally:
            stop.set()


def _compare(parts: Parts, truth: dict[str, Floats], problems: Problems) -> None:
    plant = parts.plant
    parts.plant_hooks.connect()
    for name, values in zip(plant.signals, plant.read()[1], strict=True):
        if name in truth and (known := np.isfinite(truth[name])).any():
            sent, read = truth[name][known], values[known]
            errors = np.nan_to_num(np.abs(read - sent), nan=np.inf)
            worst = errors.argmax()
            problems.require(
                errors[worst] <= TOLERANCE * np.abs(sent).max() + 1e-9,
                f"{name} of {sent[worst]:.7g} is read as {read[worst]:.7g}; "
                "check its type, scale, min and max",
            )
    wanted, command = parts.task.command, parts.command
    problems.require(
        (command.low <= wanted.low + TOLERANCE * (wanted.high - wanted.low)).all()
        and (command.high >= wanted.high - TOLERANCE * (wanted.high - wanted.low)).all(),
        f"its {wanted.name} does not span the task's range, {wanted.low.min():.7g} to "
        f"{wanted.high.max():.7g}; check its type, scale, min and max, or narrow the task's",
    )
    for problem in parts.plant_hooks.diagnose():
        problems.require(False, problem)
