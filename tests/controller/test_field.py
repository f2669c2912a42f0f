"""Runs on devices, here an in-memory plant from a site plugin."""

import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from wakegrid import controller
from wakegrid.controller.commands import starters
from wakegrid.controller.commands.emulate import emulator_process
from wakegrid.controller.errors import InputError, RunError
from wakegrid.controller.runtime import field, field_record
from wakegrid.controller.runtime.cadence import Cadence
from wakegrid.controller.store import checkpoint
from wakegrid.controller.store.columns import Columns
from wakegrid.controller.store.journal import Journal, command_journal
from wakegrid.controller.store.recorder import Recorder
from wakegrid.field_adapters.modbus.claims import free_ports
from wakegrid.plugins.wind.toggle import uplift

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


def test_each_command_is_synced_before_it_is_sent(bench, monkeypatch):
    synced, seen, sync = [], [], Journal.sync

    def noting(journal, segment):
        sync(journal, segment)
        synced[:] = journalled(bench.out)

    monkeypatch.setattr(Journal, "sync", noting)
    bench.on_write = lambda _: seen.append(synced == bench.wire)
    done = bench.run(5, STEADY)
    assert seen == [True] * 5
    assert column(bench.out).tolist() == bench.wire == [*RAMP, RAMP[1], RAMP[0], NEUTRAL]
    assert not list((bench.out / "journal").iterdir())
    assert "Every device accepted neutral as its last command." in done.results.headlines


def test_a_slow_journal_sends_only_the_safe_law_and_records_that(bench, monkeypatch):
    stalled, disk, on_file = threading.Event(), threading.Event(), []
    monkeypatch.setattr(Journal, "sync", lambda *_: stalled.is_set() and disk.wait(10))

    def on_write(step):
        on_file.append(journalled(bench.out) == bench.wire)
        if step == 1:
            monkeypatch.setattr(field, "JOURNAL_SHARE", 1e-4)
            stalled.set()
        if step == 3:
            monkeypatch.setattr(field, "JOURNAL_SHARE", 0.25)
            disk.set()

    bench.on_write = on_write
    done = bench.run(6, STEADY)
    assert bench.wire == [*RAMP, [2.0] * 3, NEUTRAL, RAMP[0], NEUTRAL]
    assert all(on_file)
    assert column(bench.out).tolist() == bench.wire
    assert done.summary["journal_fallbacks"] == 2


@pytest.mark.parametrize("failing", [(Journal, "append"), (Recorder, "_store")])
def test_a_full_disk_loses_nothing_and_leaves_neutral(bench, monkeypatch, failing):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(field, "FOLD_S", 0)
        bench.on_write = lambda step: step == 2 and disk.setattr(*failing, full)
        with pytest.raises(RunError, match="No space left"):
            bench.run(50, STEADY)
    assert bench.wire[-1] == NEUTRAL and len(bench.wire) < 50
    bench.run(len(bench.wire) + 3, STEADY, resume=True)
    assert column(bench.out).tolist() == bench.wire


@pytest.mark.parametrize("tail", [b"", b"torn", bytes(1000)])
def test_a_kill_and_a_torn_journal_lose_nothing(bench, tail):
    folder = killed(bench, 5, STEADY)
    with next((folder / "journal").glob("*.journal")).open("ab") as file:
        file.write(tail)
    bench.run(9, STEADY, out=folder, resume=True)
    assert column(folder).tolist() == bench.wire
    assert bench.wire[6:] == [
        RAMP[0],
        RAMP[0],
        NEUTRAL,
    ]  # from where the devices are, not where they were


def test_a_damaged_record_costs_only_itself(bench):
    folder = killed(bench, 5, STEADY)
    path = next((folder / "journal").glob("*.journal"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2 + 20] ^= 1
    path.write_bytes(content)
    bench.run(8, STEADY, out=folder, resume=True)
    assert column(folder, "step")[:, 0].tolist() == [0, 1, 2, 4, 5, 6, 7]


def test_a_remnant_of_the_journal_does_not_replace_folded_steps(bench):
    path = next((killed(bench, 5, STEADY) / "journal").glob("*.journal"))
    before = column(bench.out).tolist()
    (bench.out / "journal" / path.name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    bench.run(9, STEADY, resume=True)
    assert column(bench.out).tolist() == [*before, RAMP[0], NEUTRAL]


def test_an_append_after_a_torn_one_is_readable(tmp_path):
    journal = command_journal(tmp_path, COLUMNS)
    records = np.zeros(2, journal.record)
    records["step"] = 0, 1
    journal.append(0, records[0].tobytes())
    with next(tmp_path.iterdir()).open("ab") as file:
        file.write(b"torn")
    journal.append(0, records[1].tobytes())
    assert [each["step"].tolist() for each in journal.stretches()] == [[0, 1]]


def test_a_torn_checkpoint_loses_no_step(bench, monkeypatch):
    monkeypatch.setattr(field, "CHECKPOINT_S", 0)
    monkeypatch.setattr(field_record.WriteBudget, "due", lambda _: True)
    bench.run(10)
    latest = bench.out / "checkpoint.npz"
    latest.write_bytes(latest.read_bytes()[:100])
    bench.run(12, resume=True)
    assert column(bench.out).tolist() == bench.wire
    assert bench.wire[-1] == NEUTRAL and updates(bench.out) > 3


def test_a_resume_with_nothing_to_do_does_not_claim_neutral(bench):
    done = bench.run(4, STEADY, out=killed(bench, 3, STEADY), resume=True)
    assert not any("neutral" in line for line in done.results.headlines)


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
def test_a_jump_of_the_wall_clock_changes_no_command(bench, monkeypatch, jump_s):
    wall = time.time
    bench.on_write = lambda _: monkeypatch.setattr(time, "time", lambda: wall() + jump_s)
    bench.run(3, STEADY)
    bench.time_s += jump_s
    done = bench.run(6, STEADY, resume=True)
    assert bench.wire == [RAMP[0], RAMP[0], NEUTRAL] * 2 and done.summary["overruns"] == 0
    assert (np.diff(column(bench.out, "time_s")[:, 0]) > 0).all()


def test_a_dry_run_records_and_learns_nothing(bench):
    bench.run(100, write=False)
    assert column(bench.out).any() and not column(bench.out, "sent").any()
    assert not bench.wire and updates(bench.out) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught")
def test_sigterm_sends_neutral_and_saves(bench):
    stop = threading.Event()

    def on_write(step):
        if step == 30:
            os.kill(os.getpid(), signal.SIGTERM)
            stop.wait(10)

    bench.on_write = on_write
    assert bench.run(None, stop=stop).interrupted
    assert any(bench.wire[30]) and bench.wire[31:] == [NEUTRAL]
    assert column(bench.out).tolist() == bench.wire
    assert (np.diff(column(bench.out, "time_s")[:, 0]) > 0).all()
    assert checkpoint.load(bench.out)["step"] == 32 and updates(bench.out) > 0


@pytest.mark.parametrize("hook", ["on_act", "on_inspect"])
def test_an_exception_in_a_learner_or_guard_ends_in_the_safe_law(bench, hook):
    setattr(bench, hook, raising_from(2, ZeroDivisionError("planted")))
    with pytest.raises(RunError, match=r"planted.*safe law"):
        bench.run(6, STEADY | {"guards": [{"kind": "hooked"}]})
    assert bench.wire == [*RAMP, [2.0] * 3, NEUTRAL, NEUTRAL, NEUTRAL]
    assert column(bench.out).tolist() == bench.wire
    assert events(bench.out).count("plugin_failed") == 1


def test_a_slow_observer_does_not_stall(bench):
    finished, waits = threading.Event(), []
    bench.on_step = lambda: waits.append(finished.wait(10))
    bench.on_write = lambda step: step == 99 and finished.set()
    done = bench.run(100, {"observers": [{"kind": "hooked"}]})
    assert all(waits) and any("too slow" in note for note in done.results.notes)


def test_from_starts_with_a_simulation_s_policy_which_outlives_a_kill(bench, site, tmp_path):
    rehearsal = controller.run(site(), steps=500, out=tmp_path / "rehearsal").folder
    folder = killed(bench, 1, from_run=rehearsal)
    assert updates(bench.out) >= updates(rehearsal) > 1000
    bench.run(4, out=folder, resume=True)
    assert updates(folder) >= updates(rehearsal)


def test_from_refuses_another_farm(bench, site, farm_file, tmp_path):
    other = controller.run(site(farm_file(x=(0, 630, 1400))), steps=5, out=tmp_path / "other")
    with pytest.raises(InputError, match=r"another site.*layout"):
        bench.run(5, from_run=other.folder)
    assert not bench.wire and not bench.out.exists()


def test_agents_learns_and_records_for_its_own_only(bench):
    bench.run(100, agents=["T02"])
    assert np.isnan(column(bench.out)).all(axis=0).tolist() == [True, False, True]
    assert column(bench.out, "sent").any(axis=0).tolist() == [False, True, False]
    assert not np.isnan(column(bench.out, "power_w")).any()
    learner = checkpoint.load(bench.out)["learner"]
    visits = learner["pool"][learner["rows"], 1].sum(axis=(0, 2, 3))
    assert (visits > 0).tolist() == [False, True, False]


@pytest.fixture
def children(monkeypatch):
    started, popen = [], subprocess.Popen

    def noting(*arguments, **keywords):
        started.append(popen(*arguments, **keywords))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noting)
    return started


def test_demo_modbus_cleans_up(command, children, monkeypatch):
    ports = free_ports(3)
    monkeypatch.setattr("wakegrid.field_adapters.modbus.plant.free_ports", lambda _: ports)
    code, output = command("demo", "modbus", "--steps", 20)
    assert code == 0 and "accepted neutral" in output and "emulator's account" in output
    assert children and all(child.poll() == 0 for child in children)
    assert "modbus" not in [thread.name for thread in threading.enumerate()]
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_plugin_may_print_and_the_emulator_s_death_is_reported(children, tmp_path):
    path = starters.init("modbus", tmp_path)
    (tmp_path / "chatty.py").write_text("print('hello', flush=True)")
    ports = enumerate(free_ports(3))
    overrides = {f"plant.devices.{index}.port": port for index, port in ports}
    overrides["plugins"] = [tmp_path / "chatty.py"]
    with (
        pytest.raises(RunError, match="emulator died"),
        emulator_process(path, overrides=overrides),
    ):
        children[-1].kill()


EXTRAS = """
from field_bench import bench

from wakegrid.controller import Advice, hookimpl


class Part:
    def __init__(self, options, setup):
        pass


class Floor(Part):
    def limit(self, step):
        step.command[:] = step.command.clip(min=3)


class Storm(Part):
    def advise(self, step):
        return Advice(suspend=step.index == 5) if step.index in (5, 400) else None


class Faulty(Part):
    def on_step(self, step):
        pass

    def report(self, results):
        results.figures["half"] = object()
        bench.on_report()

    def close(self):
        raise OSError("planted")


@hookimpl
def register_guards(register):
    register("floor", Floor)


@hookimpl
def register_advisors(register):
    register("storm", Storm)


@hookimpl
def register_observers(register):
    register("faulty", Faulty)
"""


@pytest.fixture
def extended(bench, tmp_path):
    (tmp_path / "extras.py").write_text(EXTRAS)
    plugins = {"plugins": ["bench.py", "extras.py"]}
    return lambda steps, **keys: bench.run(steps, STEADY | keys, overrides=plugins, resume=True)


@pytest.mark.parametrize("cause", ["journal", "learner"])
def test_the_safe_law_passes_every_limiter(bench, extended, monkeypatch, cause):
    if cause == "learner":
        bench.on_act = raising_from(0, ZeroDivisionError())
    else:
        add = field_record.FieldRecord.add
        monkeypatch.setattr(field_record.FieldRecord, "add", lambda *a, **k: add(*a, **k) and False)
    with suppress(RunError):
        extended(4, guards=[{"kind": "floor"}])
    assert bench.wire == [[3.0] * 3] * 3 + [NEUTRAL] == column(bench.out).tolist()


def test_the_toggle_does_not_end_another_advisor_s_suspension(bench, extended):
    toggle = {"kind": "toggle", "block_s": 600, "settle_s": 60}
    extended(300, advisors=[{"kind": "storm"}, toggle])
    before = checkpoint.load(bench.out)["advisor.toggle"]["sums"]["sums"]
    extended(460, advisors=[{"kind": "storm"}, toggle])
    commands = column(bench.out)
    assert not commands[7:401].any() and commands[401:].any()
    assert before[:, uplift.SAMPLES].sum() <= 6


@pytest.mark.parametrize("fault", ["raises", "is no JSON", "hangs"])
def test_an_observer_s_report_does_not_stop_a_run(bench, extended, monkeypatch, fault):
    over = threading.Event()
    monkeypatch.setattr(field, "FOLD_S", 0)
    monkeypatch.setattr(field, "OBSERVERS_SHARE", 1e-3)
    bench.on_write = lambda step: step == 5 and over.set()
    hooks = {"raises": raising_from(0, ValueError()), "hangs": lambda: over.wait(10)}
    bench.on_report = hooks.get(fault, lambda: None)
    done = extended(6, observers=[{"kind": "faulty"}])
    assert len(bench.wire) == 6 and "half" not in done.summary
    assert any("observer faulty failed" in note for note in done.results.notes)
