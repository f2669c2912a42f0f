"""Writes each titled block of the tutorial to its file, and runs each line of its shell blocks."""

import re
import shlex
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from wakegrid.field_adapters.modbus.claims import free_ports
from wakegrid.field_adapters.modbus.conformance import emulated

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def install(folder, monkeypatch):
    """What `pip install -e` leaves behind; pip itself would fetch a build backend."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["wakegrid"].items()
    (info := folder / "src" / f"{module}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[wakegrid]\n{name} = {module}\n")
    monkeypatch.syspath_prepend(folder / "src")


def test_the_tutorial_runs(tmp_path, command, monkeypatch):
    text, printed = TUTORIAL.read_text("utf-8"), {}
    for number, port in enumerate(free_ports(3), 5021):
        text = text.replace(f"port: {number},", f"port: {port},")
    with ExitStack() as stack:
        for label, body in re.findall(r"^```(.+?)\n(.*?)^```$", text, re.M | re.S):
            if label != "sh":
                (tmp_path / label.split('"')[1]).write_text(body)
                continue
            for line in body.splitlines():
                match shlex.split(line, comments=True):
                    case ["wakegrid", "emulate", site]:
                        stack.enter_context(emulated(Path(site), {}))
                    case ["wakegrid", *words]:
                        code, printed[line] = command(*words)
                        assert code == 0, printed[line]
                    case ["pip", "install", "-e", folder, "pytest"]:
                        install(tmp_path / folder, monkeypatch)
                    case ["pytest", *words]:
                        assert pytest.main(words) == 0
                    case _:
                        raise AssertionError(f"cannot run {line}")
    assert "acme_deadband" in printed["wakegrid plugins"]
    for run in ("capped", "emulated"):
        steps = pd.read_parquet(tmp_path / run / "steps")
        assert 0 < steps[steps.agent == "T01"].yaw_offset_cmd_deg.abs().max() <= 2
