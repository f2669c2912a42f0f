"""Run folders of format 1 open in every later release. The archives are never made anew.

Each holds the input files, a run of 120 steps without its report, and any table it exported.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from wakegrid.controller import export, report, run

ARCHIVES = Path(__file__).parents[1] / "data" / "format1"


@pytest.mark.parametrize("learner", ["network_mql", "adaptive_table", "scalable_actor_critic"])
def test_a_folder_of_format_1_opens(tmp_path, monkeypatch, learner):
    shutil.unpack_archive(ARCHIVES / f"{learner}.zip", tmp_path)
    out = tmp_path / "run"
    assert learner in report(out).read_text("utf-8")
    if learner != "scalable_actor_critic":
        table = pd.read_csv(export(out, tmp_path / "again.csv"))
        pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "table.csv"))
    monkeypatch.setattr("wakegrid.controller.reporting.publish.write_report", lambda *_: None)
    run(out / "site.yaml", steps=5, from_run=out, out=tmp_path / "heir")
    before, first = pd.read_parquet(out / "steps"), next((out / "steps").iterdir())
    written = first.stat().st_mtime_ns
    assert run(out / "site.yaml", steps=150, out=out, resume=True).summary["steps"] == 150
    after = pd.read_parquet(out / "steps")
    assert first.stat().st_mtime_ns == written  # continued, and not begun again
    assert after.step.unique().tolist() == list(range(150))
    pd.testing.assert_frame_equal(after[: len(before)][before.columns], before)
