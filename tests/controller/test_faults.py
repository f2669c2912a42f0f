"""Full disks, torn files, odd site files, odd names and other people's folders."""

import copy
import errno
import io
import itertools
import json
import os
import random
import re
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import get_args

import numba
import numpy as np
import pandas as pd
import pytest
import yaml

from wakegrid.controller import check, compare, export, init, load_site, report, run
from wakegrid.controller.errors import InputError, RunError
from wakegrid.controller.live.snapshot import Outline, Snapshot
from wakegrid.controller.live.view import View
from wakegrid.controller.numerics import compiled
from wakegrid.controller.store.events import Events
from wakegrid.controller.sweep.summary import write_summary
from wakegrid.field_adapters.modbus.codec import Codec
from wakegrid.field_adapters.modbus.register_map import RegisterMap, SignalPoint, Type

pytestmark = pytest.mark.usefixtures("no_pictures")
ODD = [None, True, -1, 0, 1e-300, 1e300, 10**30, float("nan"), "", "x\0", [], [[1]], {}, {1: 2}]


@pytest.fixture
def no_pictures(request, monkeypatch):
    if not {"names", "results"} & set(request.node.originalname.split("_")):
        for kind in ("_chart", "_map"):
            monkeypatch.setattr(f"wakegrid.controller.reporting.drawing.{kind}", lambda *_: None)
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def fill_disk(patch, name):
    """Files with `name` in theirs take a few bytes, and no more."""

    class Full(io.FileIO):
        def write(self, data):
            if self.tell() >= 20:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(bytes(data)[:20])

    def opened(path, mode="r", buffering=-1, *rest, real=Path.open, **more):
        if name not in path.name or mode[0] == "r":
            return real(path, mode, buffering, *rest, **more)
        return io.BufferedWriter(Full(path, mode)) if buffering else Full(path, mode)

    patch.setattr(Path, "open", opened)


def same_steps(*folders):
    first, second = (pd.read_parquet(folder / "steps") for folder in folders)
    return first.equals(second)


@pytest.mark.parametrize("name", ["part-", "checkpoint", "results", "policy", "report", "torn"])
def test_a_resume_after_a_fault_equals_an_unbroken_run(site, tmp_path, monkeypatch, name):
    path, out = site(), tmp_path / "run"
    run(path, steps=30, out=out)
    if name == "torn":
        run(path, steps=60, out=out, resume=True)
        os.truncate(out / "checkpoint.npz", 999)
    else:
        with monkeypatch.context() as disk, pytest.raises(RunError, match=r"No space.*--resume"):
            fill_disk(disk, name)
            run(path, steps=60, out=out, resume=True)
    resumed = run(path, steps=90, out=out, resume=True)
    whole = run(path, steps=90, out=tmp_path / "whole")
    assert same_steps(out, whole.folder) and not list(out.rglob("*.partial"))
    assert resumed.summary["gain_pct"] == pytest.approx(whole.summary["gain_pct"])


@pytest.mark.parametrize("name", ["checkpoint", "events", "report"])
def test_a_full_disk_leaves_devices_neutral_and_recorded(site, tmp_path, monkeypatch, name):
    path, out, wire = site(), tmp_path / "run", []
    plant = load_site(path).plant.factory  # the simulator stands in for devices
    write = plant.write
    monkeypatch.setattr(plant, "write", lambda *both: wire.append(list(both[1])) or write(*both))
    monkeypatch.setattr(plant, "simulated", False)
    monkeypatch.setattr(plant, "wall_period_s", None, raising=False)
    told = nullcontext() if name == "events" else pytest.raises(RunError, match="No space")
    with monkeypatch.context() as disk, told:
        fill_disk(disk, name)
        run(path, steps=20, out=out, write=True)
    assert wire[-1] == [0, 0, 0]
    run(path, steps=25, out=out, write=True, resume=True)
    assert pd.read_parquet(out / "steps").yaw_offset_cmd_deg.tolist() == np.ravel(wire).tolist()


def test_a_simulation_ignores_the_wall_clock(site, tmp_path, monkeypatch):
    path, jumps = site(), itertools.cycle([1e9, 3e9])
    whole = run(path, steps=30, out=tmp_path / "whole")
    monkeypatch.setattr("time.time", lambda: next(jumps))
    jumped = run(path, steps=30, out=tmp_path / "jumped")
    assert same_steps(whole.folder, jumped.folder) and 0 <= jumped.summary["loop_seconds"] < 1e8


def test_a_command_can_be_repeated_once_there_is_space(site, tmp_path, monkeypatch):
    path, out = site(), tmp_path / "run"
    for name, call in {
        "run.json": lambda: run(path, steps=30, out=out),
        "table.csv": lambda: export(out, tmp_path / "table.csv"),
        "report.html": lambda: report(out),
    }.items():
        with monkeypatch.context() as disk, pytest.raises(InputError, match="No space"):
            fill_disk(disk, name)
            call()
        call()


def test_a_torn_event_stops_nothing_and_spoils_no_other(site, tmp_path, monkeypatch):
    with monkeypatch.context() as disk:
        fill_disk(disk, "events")
        path = run(site(), steps=30, out=tmp_path / "run").folder / "events.jsonl"
    with (events := Events()).writing_to(path):
        events.log.info("next")
    assert json.loads(path.read_text().splitlines()[1])["event"] == "next"


@pytest.mark.parametrize("fault", ["read-only", "full", "torn"])
def test_kernels_compile_without_their_cache(tmp_path, monkeypatch, fault):
    def double(x):
        return 2 * x

    def refuse(*_, **__):
        raise OSError(errno.EROFS if fault == "read-only" else errno.ENOSPC, fault)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    if fault == "torn":
        compiled.jit(double)(1)
        os.truncate(next(tmp_path.rglob("*.nbi")), 30)
    elif fault == "full":
        monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", refuse)
    else:
        monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert compiled.jit(double)(2) == 4


def places(node, *path):
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from places(item, *path, key)


def mutations(path, rng, count):
    """Writes the site, defaults and all, with one place changed."""
    loaded = load_site(path)
    whole = loaded.resolved() | {"emulator": loaded.settings.emulator}
    cases = [(place, odd) for place in places(whole) for odd in ODD]
    for (*parents, last), odd in rng.sample(cases, min(count, len(cases))):
        block = data = copy.deepcopy(whole)
        for key in parents:
            block = block[key]
        block[last] = odd
        path.write_text(yaml.safe_dump(data))
        yield (*parents, last, odd)


@pytest.mark.parametrize("kind", ["wind", "microgrid", "modbus"])
def test_a_mutated_site_works_or_gives_a_message(tmp_path, kind):
    path = init(kind, tmp_path)
    for case in mutations(path, random.Random(0), 15):
        try:
            (load_site if kind == "modbus" else check)(path)  # no device is there to be read
        except InputError as error:
            assert "failed to start" not in str(error), case


def test_the_codec_takes_any_valid_point():
    rng, ends = random.Random(0), [5e-324, -1e-300, 1e-9, 1, -7, 1e39, 1e300, -1.7e308]
    layout = RegisterMap(signals={"a": {"address": 0}}, commands={"b": {"address": 9}})
    for _ in range(3000):
        low, high = rng.choice([(None, None), sorted(rng.choices(ends, k=2))])
        scale, offset, value = rng.choice(ends), *rng.choices([0, *ends], k=2)
        keys = {"type": rng.choice(get_args(Type)), "missing": rng.choices([*ends, 10**400], k=1)}
        point = SignalPoint(address=0, scale=scale, offset=offset, min=low, max=high, **keys)
        codec, exponent = Codec(point, layout), rng.choice([0, -10, 10, np.nan])
        assert not np.isinf(codec.decode(rng.choices(range(2**16), k=codec.words), exponent))
        try:
            assert codec.encode(value, exponent) != codec.sentinel()
        except ValueError as error:
            assert re.search("register's range|does not fit", str(error))


@pytest.mark.parametrize("key", ["task.settle_s", "learner.hops", "learner.batch_steps"])
def test_a_huge_option_is_refused_by_name(site, key):
    with pytest.raises(InputError, match=f"{key}.*less than or equal"):
        load_site(site(learner={"kind": "scalable_actor_critic"}), {key: 10**30})


@pytest.mark.filterwarnings("error::UserWarning")
def test_odd_names_stay_text(tmp_path, command):
    names = ["=1+1", "风</svg><script>$\\x$", "[red]\x1b[2J"]
    path, out = init("wind", tmp_path), tmp_path / "run"
    layout = pd.DataFrame({"name": names, "x_m": [0, 630, 1260], "y_m": 0})
    layout.to_csv(tmp_path / "layout.csv", index=False)
    code, printed = command("check", path)
    assert code == 0 and "[red]\\x1b[2J" in printed and "\x1b" not in printed
    page = (run(path, steps=30, out=out).folder / "report.html").read_text("utf-8")
    assert "&lt;/svg&gt;&lt;script&gt;$\\x$" in page and "<script" not in page
    assert set(pd.read_parquet(out / "steps").agent) == set(names)
    columns = pd.read_csv(export(out, tmp_path / "table.csv")).columns
    assert any(name.startswith("'=1+1") for name in columns)


def test_a_name_stays_text_on_the_live_page_and_in_trials(tmp_path):
    name, yes, held = "=<img src=x>", np.ones(1, bool), np.ones(1, int)
    view = View(Outline(name, [name], ["power_w"], [True], "yaw", yes, True, None, [[0], [0]]))
    devices = (np.ones((1, 1)), np.zeros(1), yes, held, {0: name}, {0: name}, {name: 1})
    parts = view.parts(Snapshot(0, 1e9, "running", name, 1, None, {}, *devices, "{}"))
    assert "=&lt;img" in parts["rows"] and "<img" not in view.page() + "".join(parts.values())
    trial = {"label": name, "figures": {"steps": -1}, "compared": None, "chart": None}
    (tmp_path / "trials").mkdir()
    write_summary(tmp_path, name, [trial])
    assert (tmp_path / "trials.csv").read_text().splitlines()[1] == f"'{name},-1"


def test_a_comparison_is_redrawn_from_its_data(site, tmp_path):
    out = compare(site(), learners=["hold"], seeds=1, steps=20, out=tmp_path / "c", jobs=1).folder
    (out / "results.json").write_text('{"title": "<script>{{ 6 * 7 }}"}')
    assert "&lt;script&gt;{{ 6 * 7 }}" in report(out).read_text()


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def claiming(path, shape, descr):
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("tree", "columns", "values"):
            with archive.open(f"{name}.npy", "w") as file:
                header = {"descr": descr, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)


def test_someone_else_s_folder_runs_no_code_and_writes_only_inside(site, tmp_path):
    path, mark = site(), tmp_path / "mark"
    out = run(path, steps=30, out=tmp_path / "run").folder
    (out / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    (out / "site.yaml").write_text("plugins: [own.py]")
    for name in (".report.html.partial", "report.html", "events.jsonl"):
        (out / name).unlink(missing_ok=True)
        (out / name).symlink_to(mark)
    report(out), export(out, tmp_path / "a.csv")
    run(path, steps=2, from_run=out, out=tmp_path / "b")
    with pytest.raises(InputError, match="through a link"):
        run(path, steps=40, out=out, resume=True)
    pickled = np.array([Touch(mark)])
    for spoil in (
        lambda file: np.savez(file, tree=pickled, columns=pickled, values=pickled),
        lambda file: claiming(file, (10**15,), "<f8"),
        lambda file: claiming(file, (10**15,), "<U0"),
        lambda file: claiming(file, (10**15, 0), "<f8"),
        lambda file: file.write_bytes(b""),
    ):
        spoil(out / "policy.npz"), spoil(out / "checkpoint.npz")
        with pytest.raises(InputError, match=r"policy\.npz: damaged"):
            export(out, tmp_path / "c.csv")
        with pytest.raises(InputError, match=r"checkpoint\.npz: damaged"):
            run(path, from_run=out, out=tmp_path / "d")
    assert not mark.exists()


NOWHERE = {"title": "", "value_label": "", "names": [], "x": [], "y": [], "values": []}


@pytest.mark.parametrize(
    "text", ["", "[]", "[" * 10**5, '{"charts": 1}', json.dumps({"maps": [NOWHERE]})], ids=len
)
def test_damaged_results_give_a_message(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    for name, manifest in {"run": '{"format": 1}', "results": '{"format":1,"identity":{}}'}.items():
        (tmp_path / "run.json").write_text(manifest)
        with pytest.raises(InputError, match=rf"{name}\.json: damaged"):
            report(tmp_path)


@pytest.mark.parametrize("place", ["farm", "include", "turbine"])
def test_a_farm_file_runs_no_code(site, farm_file, tmp_path, place):
    mark = tmp_path / "mark"
    tag = f"!!python/object/apply:os.mkdir [{str(mark)!r}]"
    (tmp_path / "own.yaml").write_text(f"turbine_type: {tag}")
    path = farm_file(farm={"turbine_type": ["own"], "turbine_library_path": "."})
    if place != "turbine":
        path = farm_file()
        path.write_text(
            f"{path.read_text()}more: {tag if place == 'farm' else '!include own.yaml'}"
        )
    with pytest.raises(InputError):
        check(site(path))
    assert not mark.exists()


@pytest.mark.parametrize("name", ["rows", "pool"])
def test_a_forged_checkpoint_never_reaches_compiled_code(name, site, command, tmp_path):
    from wakegrid.controller.store import checkpoint

    path = site()
    assert command("run", path, "--steps", 60, "--out", "a")[0] == 0
    state = checkpoint.load(tmp_path / "a")
    state["learner"][name] = state["learner"][name][:1] + 10**10
    checkpoint.save(tmp_path / "a", checkpoint.pack(state))
    for words in (("--from", "a", "--out", "b"), ("--resume", "--out", "a")):
        code, text = command("run", path, "--steps", 70, *words)
        assert code == 2
        assert "out of range" in text
