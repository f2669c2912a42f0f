"""Devices in memory, from a site plugin, and readers of the run folder that they leave."""

import json
import shutil
import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from wakegrid import controller
from wakegrid.controller.runtime import field
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.columns import Columns
from wakegrid.controller.store.journal import command_journal

COMMAND = "yaw_offset_cmd_deg"
PLUGIN = """
import numpy as np
from field_bench import bench

from wakegrid.controller import hookimpl
from wakegrid.controller import Options


class Part:
    Options = Options

    def __init__(self, options, setup):
        self.setup = setup


class Devices(Part):
    signals = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")
    command, simulated, wall_period_s = "yaw_offset_cmd_deg", False, bench.wall_period_s

    def read(self):
        bench.time_s += 60
        power_w = 1e6 + 1e4 * bench.offsets
        return bench.time_s, np.array(np.broadcast_arrays(power_w, bench.offsets, 8.0, 270.0))

    def write(self, command):
        if self.setup.write:
            own = True if self.setup.only is None else self.setup.only
            np.copyto(bench.offsets, command, where=own)
            bench.wire.append(bench.offsets.tolist())
            bench.on_write(len(bench.wire) - 1)


class Steady(Part):
    actions = "setpoint"

    def act(self, observation):
        bench.on_act()
        return np.full(3, 20.0)


class Hooked(Part):
    def inspect(self, step, trip):
        bench.on_inspect()

    def on_step(self, step):
        bench.on_step()


@hookimpl
def register_plants(register):
    register("devices", Devices)


@hookimpl
def register_learners(register):
    register("steady", Steady)


@hookimpl
def register_guards(register):
    register("hooked", Hooked)


@hookimpl
def register_observers(register):
    register("hooked", Hooked)
"""
STEADY = {"learner": {"kind": "steady"}}
RAMP = [[18.0] * 3, [20.0] * 3]  # the steady learner's first commands, under the rate limit
NEUTRAL = [0.0] * 3
COLUMNS = Columns(("T01", "T02", "T03"), ("a", "b", "c", "d"), (COMMAND,))


@pytest.fixture
def bench(site, farm_file, tmp_path, monkeypatch):
    """The devices, what reached them, and hooks into the parts. The cadence never really sleeps."""
    state = SimpleNamespace(
        offsets=np.zeros(3), wire=[], time_s=0.0, wall_period_s=60, out=tmp_path / "run"
    )
    state.on_write = state.on_act = state.on_inspect = state.on_step = lambda *_: None
    monkeypatch.setitem(sys.modules, "field_bench", SimpleNamespace(bench=state))
    (tmp_path / "bench.py").write_text(PLUGIN)
    farm, now = farm_file(), [0.0]

    def sleep(seconds):
        now[0] += seconds

    def run(steps, keys=None, **arguments):
        path = site(farm, plant={"kind": "devices"}, plugins=["bench.py"], **keys or {})
        return controller.run(path, steps=steps, **{"write": True, "out": state.out} | arguments)

    monkeypatch.setattr(
        field, "Cadence", lambda period_s, _: Cadence(period_s, sleep, lambda: now[0])
    )
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    state.run = run
    return state


def column(folder, name=COMMAND):
    steps = pd.read_parquet(folder / "steps")
    return steps.pivot(index="step", columns="agent", values=name).to_numpy()


def updates(folder):
    return checkpoint.load(folder)["learner"]["pool"][:, 1].sum()


def events(folder):
    lines = (folder / "events.jsonl").read_text().splitlines()
    return [json.loads(line)["event"] for line in lines]


def journalled(folder):
    stretches = command_journal(folder / "journal", COLUMNS).stretches()
    return [record["commands"][0].tolist() for records in stretches for record in records]


def raising_from(call, error):
    calls = iter(range(10**6))

    def hook():
        if next(calls) >= call:
            raise error

    return hook


def killed(bench, step, keys=None, **arguments):
    """The folder as a kill would leave it, just after the commands of `step` went out."""
    copy = bench.out.with_name("killed")

    def freeze(sent):
        if sent == step:
            deadline = time.monotonic() + 10
            while not (bench.out / "checkpoint.npz").exists() and time.monotonic() < deadline:
                time.sleep(0.001)
            shutil.copytree(bench.out, copy)

    bench.on_write = freeze
    bench.run(step + 2, keys, **arguments)
    bench.offsets[:] = 0  # the watchdogs
    del bench.wire[step + 1 :]
    bench.on_write = lambda _: None
    return copy
