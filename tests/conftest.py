"""Farms, sites and loops for the tests, built from FLORIS's defaults alone."""

import copy
import itertools
import json
import sys
import traceback
from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest
import wire.site
import yaml
from floris import FlorisModel

from wakegrid.controller import Setup, load_site, run
from wakegrid.controller.commands import cli
from wakegrid.controller.runtime import field
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble
from wakegrid.sim_backends.microgrid.model import pandapower_file

built_in_network = cache(pandapower_file._built_in)


@pytest.fixture(autouse=True)
def quick_networks(monkeypatch):
    """pandapower takes most of a second to load one of its own."""
    monkeypatch.setattr(
        pandapower_file, "_built_in", lambda name: copy.deepcopy(built_in_network(name))
    )


@pytest.fixture(autouse=True)
def quick_stack_for_floris(monkeypatch):
    """FLORIS calls `inspect.stack` for two file names. In pytest that is most of a farm's load."""

    def stack():
        frames = traceback.walk_stack(sys._getframe(1))
        return [SimpleNamespace(filename=frame.f_code.co_filename) for frame, _ in frames]

    monkeypatch.setattr("floris.type_dec.inspect", SimpleNamespace(stack=stack))


@pytest.fixture
def farm_file(tmp_path):
    """Writes a FLORIS input: a row of three by default. Other keywords update its blocks."""
    numbers = itertools.count()

    def write(x=(0, 630, 1260), y=(0, 0, 0), **blocks):
        config = FlorisModel.get_defaults()
        config["farm"].update(layout_x=list(map(float, x)), layout_y=list(map(float, y)))
        config["flow_field"].update(
            wind_directions=[270.0], wind_speeds=[8.0], turbulence_intensities=[0.06]
        )
        for name, block in blocks.items():
            config[name].update(block)
        path = tmp_path / f"farm{next(numbers)}.yaml"
        path.write_text(yaml.safe_dump(config))
        return path

    return write


@pytest.fixture
def site(tmp_path, farm_file):
    """Writes a site file. Other keywords replace its top-level keys."""
    numbers = itertools.count()

    def write(farm=None, wind=None, **keys):
        wind = wind or {"speed_ms": 8, "direction_deg": 270}
        data = {
            "task": {"kind": "wake_steering", "farm": (farm or farm_file()).name},
            "plant": {"kind": "floris", "wind": wind},
            "learner": {"kind": "network_mql"},
            "period_s": 60,
        }
        path = tmp_path / f"site{next(numbers)}.yaml"
        path.write_text(yaml.safe_dump(data | keys))
        return path

    return write


@pytest.fixture
def loop_of():
    """Builds a site's loop, which records nothing."""

    def build(path, overrides=None):
        loaded = load_site(path, overrides)
        return Loop(assemble(loaded, Setup(loaded.settings.period_s)), lambda *_: None)

    return build


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process; returns its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["wakegrid", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, "".join(capsys.readouterr())

    return call


@pytest.fixture
def mocks(tmp_path, monkeypatch):
    """Makes sites of mock devices. Their `run` takes no time: each wait advances the devices."""
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    at_once = lambda target, daemon: SimpleNamespace(start=target)  # noqa: E731
    monkeypatch.setattr("wakegrid.controller.api.setup.Thread", at_once)
    made = []

    class Driven(wire.site.Site):
        out = tmp_path / "run"

        def on_step(self, step):
            """Before the devices move on from the controller's `step` of this start."""

        def run(self, steps, keys=None, gateway=False, **arguments):
            now, waits = [0.0], itertools.count()

            def sleep(seconds):
                now[0] += seconds
                self.on_step(next(waits))
                self.advance()

            monkeypatch.setattr(
                field, "Cadence", lambda each, _: Cadence(each, sleep, lambda: now[0])
            )
            path = self.write_site(tmp_path, gateway, **keys or {})
            usual = {"write": True, "out": self.out, "resume": True}
            return run(path, steps=steps, **usual | arguments)

        def column(self, name):
            steps = pd.read_parquet(self.out / "steps")
            return steps.pivot(index="step", columns="agent", values=name)

        def events(self, *names):
            lines = (self.out / "events.jsonl").read_text().splitlines()
            return [each for each in map(json.loads, lines) if each["event"] in names]

    yield lambda *args, **keys: made.append(Driven(*args, **keys)) or made[-1]
    for each in made:
        each.close()
