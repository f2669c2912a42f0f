"""Runs on devices: how they start, stop and fail."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from memory_devices import (
    NEUTRAL,
    RAMP,
    STEADY,
    bench as bench,
    column,
    events,
    killed,
    raising_from,
    updates,
)

from wakegrid import controller
from wakegrid.controller.errors import InputError, RunError
from wakegrid.controller.runtime import field, field_record
from wakegrid.controller.store import checkpoint
from wakegrid.plugins.wind.toggle import uplift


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
