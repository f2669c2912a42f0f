"""Sweeps on local cores, and on a real Dask scheduler whose workers see none of the inputs."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import floris
import matplotlib
import pandas as pd
import pytest
import yaml

from wakegrid.controller import InputError, RunError, compare
from wakegrid.controller.commands.report import report
from wakegrid.controller.sweep import cluster

# With FATAL set, the first worker to reach seed 1 is killed in the middle of that trial.
PLUGIN = """
import os, signal
import numpy as np
from wakegrid.controller import hookimpl

class Jitter:
    actions = "setpoint"

    def __init__(self, options, setup):
        self.rng, self.count, self.seed = setup.rng("jitter"), len(setup.agents), setup.seed

    def act(self, observation):
        if self.seed == 1 and "FATAL" in os.environ:
            try:
                os.mkdir(os.environ["FATAL"])
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return self.rng.uniform(0, 20, self.count)

class Broken(Jitter):
    def act(self, observation):
        raise ZeroDivisionError("oops")

@hookimpl
def register_learners(register):
    register("jitter", Jitter)
    register("broken", Broken)
"""


@pytest.fixture
def inputs(tmp_path, farm_file, monkeypatch):
    """A site whose files are named by `..`, `~`, links and absolute paths; and its sweep."""
    root = tmp_path / "inputs"
    for folder in ("site", "farms", "library"):
        (root / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(root))
    turbine = (Path(floris.__file__).parent / "turbine_library" / "nrel_5MW.yaml").read_text()
    (root / "library" / "mine.yaml").write_text(turbine.replace("nrel_5MW", "mine", 1))
    library = {"turbine_type": ["mine"], "turbine_library_path": str(root / "library")}
    config = yaml.safe_load(farm_file(farm=library).read_text())
    (root / "wake.yaml").write_text(yaml.safe_dump(config.pop("wake")))
    (root / "farms" / "a.yaml").write_text(f"{yaml.safe_dump(config)}wake: !include ../wake.yaml")
    (root / "site" / "link.yaml").symlink_to(root / "farms" / "a.yaml")
    (root / "farms" / "b.csv").write_text("x,y,type\n" + "0,0,@\n700,0,@\n".replace("@", "t.yaml"))
    (root / "farms" / "t.yaml").symlink_to(root / "library" / "mine.yaml")
    (root / "mine.py").write_text(PLUGIN)
    (root / "site" / "site.yaml").write_text(
        "task: {kind: wake_steering, farm: link.yaml}\nperiod_s: 60\nplugins: [~/mine.py]\n"
        "plant: {kind: floris, wind: {speed_ms: 8, direction_deg: 270}}"
    )
    vary = {"task.farm": ["../site/link.yaml", str(root / "farms" / "b.csv")]}
    sweep = {"site": root / "site", "learners": ["jitter", "mql"], "vary": vary}
    return root, sweep | {"seeds": 2, "steps": 60}


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and a function that starts a worker."""
    pytest.importorskip("distributed")
    children, home = [], tmp_path / "cluster"
    home.mkdir()

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        env = os.environ | {"HOME": str(home), "TMPDIR": str(home), "FATAL": str(home / "killed")}
        env["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "3s"  # not 30, to give up on the dead
        env["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"  # it slows the imports
        env["MPLCONFIGDIR"] = matplotlib.get_cachedir()
        children.append(subprocess.Popen(command, cwd=home, env=env))
        return children[-1]

    try:
        scheduler, address = start("scheduler", "--port", "0"), None
        while not address:
            assert scheduler.poll() is None
            try:
                address = json.loads((home / "scheduler.json").read_text())["address"]
            except OSError, ValueError:
                time.sleep(0.05)
        yield address, lambda: start("worker", "--nthreads", "1", "--no-nanny"), scheduler
    finally:
        for child in children:
            child.kill()
            child.wait()


def table(done):
    return pd.read_csv(done.folder / "trials.csv").drop(columns="loop_seconds")


def test_a_cluster_needs_no_shared_files_and_survives_a_kill(inputs, dask, tmp_path, monkeypatch):
    (root, sweep), (address, start_worker, scheduler), workers = inputs, dask, []
    local = compare(**sweep, out=tmp_path / "local", jobs=2)

    def join_late(stage, *_):
        if stage == "Waiting for workers" and not workers:
            root.rename(tmp_path / "hidden")
            workers.extend([start_worker(), start_worker()])

    remote = compare(**sweep, out=tmp_path / "remote", cluster=address, progress=join_late)
    pd.testing.assert_frame_equal(table(remote), table(local), check_exact=True)
    assert len(table(local)) == 8 and table(local).gain_pct.nunique() == 8
    assert {worker.poll() for worker in workers} == {None, -9}

    (tmp_path / "hidden").rename(root)
    sweep |= {"learners": ["broken"], "seeds": 1, "out": tmp_path / "bad", "cluster": address}
    with pytest.raises(InputError, match=r"on worker .*broken.*ZeroDivisionError: oops"):
        compare(**sweep)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="install 99 there"):
        patch.setattr(cluster, "version", lambda _: "99")
        compare(**sweep)
    with cluster.connect(address) as client:
        hide = "import sys; sys.modules |= {m: None for m in sys.modules if 'wakegrid' in m}"
        client.run(exec, hide, {})
    with pytest.raises(InputError, match="lacks Wakegrid"):
        compare(**sweep)

    monkeypatch.setattr(cluster, "CONNECT_S", 1)
    for worker in workers:
        worker.kill()
    with pytest.raises(RunError, match="scheduler was lost"):
        compare(**sweep, progress=lambda stage, *_: "Waiting" in stage and scheduler.kill())
    with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
        compare(**sweep)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[dask\]"):
        compare(**sweep)


def test_an_interrupted_sweep_continues_until_an_included_file_changes(inputs, tmp_path):
    root, sweep = inputs
    sweep |= {"learners": ["jitter"], "out": tmp_path / "out", "jobs": 1}

    def saved():
        return {(file.name, file.stat().st_mtime_ns) for file in tmp_path.glob("out/trials/*")}

    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(RunError, match="after 2 of 4 trials"):
        compare(**sweep, progress=interrupt)
    with pytest.raises(InputError, match="no results yet"):
        report(sweep["out"])
    first = saved()
    shutil.move(compare(**sweep).folder / "report.html", tmp_path)
    assert first < saved() and len(saved()) == 4
    assert "Comparison on site" in report(sweep["out"]).read_text("utf-8")
    with (root / "wake.yaml").open("a") as file:
        file.write("# changed\n")
    compare(**sweep)
    assert len(saved()) == 6
