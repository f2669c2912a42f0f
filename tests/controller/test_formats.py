"""Run folders of format 1 open in every later release. The archives are never made anew.

Each holds the input files, a run of 120 steps without its report, and any table it exported.
The one from devices was stopped after 20 steps, resumed, and killed after 42.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from wakegrid.controller import export, report, run
from wakegrid.controller.store import checkpoint
from wakegrid.plugins.wind.local.parameters import NORTH, VANE

ARCHIVES = Path(__file__).parents[1] / "data" / "format1"


@pytest.mark.parametrize("learner", ["network_mql", "adaptive_table", "scalable_actor_critic"])
def test_a_folder_of_format_1_opens(tmp_path, monkeypatch, learner):
    shutil.unpack_archive(ARCHIVES / f"{learner}.zip", tmp_path)
    out = tmp_path / "run"
    assert learner in report(out).read_text("utf-8")
    if learner != "scalable_actor_critic":
        table = pd.read_csv(export(out, tmp_path / "again.csv"))
        pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "table.csv"))
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    run(out / "site.yaml", steps=5, from_run=out, out=tmp_path / "heir")
    before, first = pd.read_parquet(out / "steps"), next((out / "steps").iterdir())
    written = first.stat().st_mtime_ns
    assert run(out / "site.yaml", steps=150, out=out, resume=True).summary["steps"] == 150
    after = pd.read_parquet(out / "steps")
    assert first.stat().st_mtime_ns == written  # continued, and not begun again
    assert after.step.unique().tolist() == list(range(150))
    pd.testing.assert_frame_equal(after[: len(before)][before.columns], before)


def test_a_killed_run_on_devices_of_format_1_resumes_whole(mocks, tmp_path):
    shutil.unpack_archive(ARCHIVES / "killed_on_devices.zip", tmp_path)
    site = mocks().add_turbines([{}, {}, {"by_heading": True}])
    before, learned = pd.read_parquet(site.out / "steps"), checkpoint.load(site.out)["learner"]
    keys = {"learner": {"kind": "network_mql"}, "advisors": [{"kind": "toggle"}]}
    site.run(50, keys)
    after = pd.read_parquet(site.out / "steps")
    pd.testing.assert_frame_equal(after[: len(before)][before.columns], before)
    assert after.step.unique().tolist() == list(range(50)) and after.power_w[60:].notna().all()
    assert after.arrived[126:].all() and after.heading_cmd_deg.notna().sum() == 8
    assert checkpoint.load(site.out)["learner"]["time"] >= learned["time"] > 0
    assert not site.events("site_edited")


def test_a_central_fit_of_format_1_starts_the_turbines_own_learners(tmp_path, monkeypatch):
    """It had found north, 12° off, and its advisor holds 119 samples."""
    shutil.unpack_archive(ARCHIVES / "calibrated_twin.zip", tmp_path)
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    out, site = tmp_path / "run", tmp_path / "site.yaml"
    heir = run(site, steps=1, from_run=out, out=tmp_path / "heir").folder
    means = checkpoint.load(heir)["learner"]["critics"]["mean"]
    assert means[:, NORTH] == pytest.approx(11.4, abs=0.5)
    assert means[:, VANE] == pytest.approx([1.9, -1.3, 0], abs=0.3)
    found = run(site, steps=121, out=out, resume=True).summary["calibration"]
    assert found["samples"] > 100 and found["common_north_error_deg"] == pytest.approx(12, abs=1)
