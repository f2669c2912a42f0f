import json
import subprocess
import sys

import pandas as pd
import pytest

from wakegrid.controller import compare, run

MARKOV = {"markov": {"directions_deg": [266, 270, 274], "speeds_ms": [7, 9], "stay": 0.9}}

# Checkpoints after every block, and is killed with a block on disk that no checkpoint covers.
KILLED = """
import os, signal, sys
from wakegrid.controller import run
from wakegrid.controller.runtime import simulation
from wakegrid.controller.store import checkpoint

simulation.CHECKPOINT_S, simulation.CHECKPOINT_SHARE = 0, 1e9
save = checkpoint.save

def save_once(*arguments, **_):
    save(*arguments)
    checkpoint.save = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)

checkpoint.save = save_once
run(sys.argv[1], out=sys.argv[2], steps=10**6, seed=3)
"""


def steps_of(done):
    return pd.read_parquet(done.folder / "steps")


def test_a_seed_reproduces_its_run(site, tmp_path):
    path = site(wind=MARKOV)
    first, again, other = (
        steps_of(run(path, steps=300, seed=seed, out=tmp_path / name))
        for name, seed in {"first": 1, "again": 1, "other": 2}.items()
    )
    assert len(first) == 900 and first.equals(again) and not first.equals(other)


def test_a_killed_run_resumes_to_the_same_result(site, tmp_path):
    path, out = site(wind=MARKOV), tmp_path / "killed"
    assert subprocess.run([sys.executable, "-c", KILLED, path, out], timeout=600).returncode == -9
    steps = int(pd.read_parquet(out / "steps").step.max()) + 100
    resumed = run(path, steps=steps, out=out, resume=True)
    whole = run(path, steps=steps, seed=3, out=tmp_path / "whole")
    events = map(json.loads, (out / "events.jsonl").read_text().splitlines())
    assert [each["step"] > 0 for each in events if each["event"] == "run_started"] == [False, True]
    pd.testing.assert_frame_equal(steps_of(resumed), steps_of(whole), check_exact=True)
    for name in whole.summary.keys() - {"loop_seconds", "steps_per_second"}:
        assert resumed.summary[name] == whole.summary[name], name


def test_record_every_thins_the_steps_but_not_the_figures(site, tmp_path):
    full, thin = (
        run(site(record={"every": every}), steps=50, out=tmp_path / str(every)) for every in (1, 7)
    )
    assert steps_of(thin).equals(steps_of(full).query("step % 7 == 0").reset_index(drop=True))
    assert thin.summary["gain_pct"] == full.summary["gain_pct"]


def test_compare_agrees_with_single_runs(site, tmp_path):
    path = site()
    done = compare(path, learners=["hold", "mql"], seeds=2, steps=400, out=tmp_path / "c", jobs=1)
    alone = run(path, steps=400, seed=1, out=tmp_path / "r", overrides={"learner.kind": "mql"})
    gains = pd.read_csv(done.folder / "trials.csv").gain_pct.tolist()
    assert gains[:2] == pytest.approx([0, 0], abs=1e-6)
    assert gains[3:] == pytest.approx([alone.summary["gain_pct"]], abs=1e-3)
