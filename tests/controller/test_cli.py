import pandas as pd
import pytest


def test_init_check_and_plugins(command):
    assert command("init", "wind", "mine")[0] == 0
    code, said = command("check", "mine/site.yaml")
    assert code == 0 and "ready to run" in said
    assert command("init", "wind", "mine")[0] == 2
    code, said = command("plugins")
    assert code == 0 and all(kind in said for kind in ("floris", "network_mql", "yaw_duty"))


def test_run_report_and_export(command, site, tmp_path):
    assert command("run", site(), "--out", "run")[0] == 0
    page = tmp_path / "run" / "report.html"
    page.unlink()
    assert command("report", "run")[0] == 0
    assert "Influence graph and ranks" in page.read_text("utf-8")
    assert command("export", "run", "--table", "table.csv")[0] == 0
    table = pd.read_csv("table.csv", index_col=["wind_direction_deg", "wind_speed_ms"])
    assert table.loc[270, 8].to_dict() == pytest.approx({"T01": 25, "T02": 25, "T03": 0}, abs=6)
    assert command("export", "run", "--table", "table.csv")[0] == 2


@pytest.mark.parametrize("verb", ["run", "compare"])
def test_an_existing_folder_is_never_overwritten(command, site, tmp_path, verb):
    out = tmp_path / "out"
    out.mkdir()
    (out / "summary.json").write_text("mine")
    code, said = command(verb, site(), "--out", out)
    assert code == 2 and "already exists" in said
    assert [file.read_text() for file in out.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--set task.max_ofset_deg=20", "max_offset_deg"),
        ("--set learner.kind=network_mq", "did you mean 'network_mql'"),
        ("--set task.farm=absent.yaml", "absent.yaml"),
        ("--set plant.wind.turbulence_intensity=6", "fraction"),
        ("--set plant.wind.direction_deg=.nan", "direction_deg"),
        ("--set period_s=0", "period_s"),
        ("--steps 0", "--steps"),
        ("--resume", "--out"),
    ],
)
def test_bad_input_exits_with_2(command, site, tmp_path, words, message):
    code, said = command("run", site(), *words.split())
    assert code == 2 and message in said and "Traceback" not in said
    assert not (tmp_path / "runs").exists()
