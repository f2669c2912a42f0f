"""The declared interfaces: what is public, what a type checker catches, and authors' helpers."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from wakegrid.controller import (
    Change,
    History,
    InputError,
    Meanings,
    Saved,
    Setup,
    Step,
    check,
    hooks,
    per_agent as team_of,
    run,
)
from wakegrid.controller.api.hooks import members
from wakegrid.controller.conformance import check_guard, check_learner
from wakegrid.controller.numerics import wrapped
from wakegrid.controller.site.resolved_hooks import PlantHooks

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "plugins.md").read_text("utf-8")
RELEASED = """
    Advice Advisor Block Bools Chart Command Experience Floats Floats2 Grid Guard InputError
    InputFile Inspector Ints Learner Limiter Line Map Observation Observer Options Plant Register
    Reporting Response Results RunError Saved Setup Signal Spaces State Stateful Step Task Trip
    calibrate check compare demo emulate emulator_process export hookimpl init load_site
    new_plugin parallel_env per_agent plugins report run schema
"""


def test_every_released_name_is_imported_by_a_star_without_pettingzoo():
    script = f"""
import sys
sys.modules["pettingzoo"] = sys.modules["gymnasium"] = None
from wakegrid.controller import *
assert not set({RELEASED.split()}) - set(globals())
assert all(map(callable, (per_agent, check, run, report, plugins, schema)))
parallel_env("site.yaml")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[pettingzoo]"' in ended.stderr.splitlines()[-1]


def test_the_command_line_starts_without_the_heavy_libraries():
    script = "import sys, wakegrid.controller.commands.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in loaded and not {"numpy", "pydantic", "numba", "structlog"} & set(loaded)


def test_the_manual_and_the_protocols_name_the_same_hooks():
    rows = re.findall(r"^\| (`[a-z].*?) \| (`[A-Z]\w+`(?:, `\w+`)?) \| .* \|$", MANUAL, re.M)
    documented = {}
    for hook, protocols in rows:
        for name in re.findall(r"\w+", protocols):
            documented.setdefault(name, set()).update(re.findall(r"`(\w+)", hook))
    declared = {
        name: set(members(each))
        for name, each in vars(hooks).items()
        if isinstance(each, type) and each.__module__ == hooks.__name__
    }
    in_sentences = {"HasOptions", "Calibrate", "LeftOutOfExports"}
    assert declared.keys() - documented.keys() == in_sentences
    assert all(declared[name] <= documented[name] for name in declared.keys() & documented.keys())


def test_parts_are_probed_by_name_in_one_place():
    probing = {
        file.relative_to(ROOT).as_posix()
        for top in ("controller", "plugins", "sim_backends", "field_adapters")
        for file in (ROOT / top).rglob("*.py")
        for call in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
        if (call.func.id, len(call.args)) in (("hasattr", 2), ("getattr", 3))
    }
    assert probing == {"controller/api/hooks.py", "controller/store/files.py"}  # that asks values


TYPED = """
from wakegrid.controller import *
from wakegrid.plugins.wind import wind_task

class Part:
    def __init__(self, options: Options, setup: Setup) -> None:
        wind_task(setup).farm.x_m
        setup.task.farm  # wrong

class Sound(Part):
    signals, command, simulated = ("on",), "push", True
    def read(self) -> tuple[float, Floats2]: raise NotImplementedError
    def write(self, setpoints: Floats) -> None: ...

class Unsound(Part):
    def limit(self, command: Floats) -> None: ...

class Devices(Part, DevicePlant, hooks.Held, hooks.Faults):
    faults: list[str]  # wrong
    def write(self, command: Floats) -> None: ...  # wrong
    def held(self) -> Floats: raise NotImplementedError  # wrong

class Agent:
    def __init__(self, options: Options, setup: Setup, rng: object) -> None: ...
    def act(self, seen: Experience) -> int: return len(seen.neighbours["relative_power"])

def register_all(register: Register) -> None:
    register("sound", Sound)
    register("agent", per_agent(Agent))
    register("unsound", Unsound)  # wrong
"""


def test_mypy_refuses_just_the_wrong_signatures(tmp_path):
    mypy = pytest.importorskip("mypy.api", reason="the lint extra is not installed")
    (plugin := tmp_path / "plugin.py").write_text(TYPED)
    printed, *_ = mypy.run(
        [
            str(plugin),
            "--config-file=",
            "--no-implicit-reexport",
            f"--cache-dir={ROOT / '.mypy_cache'}",
        ]
    )
    wrong = [number for number, line in enumerate(TYPED.split("\n"), 1) if "# wrong" in line]
    assert sorted(map(int, re.findall(r"plugin.py:(\d+): error", printed))) == wrong, printed


def test_hooks_are_found_through_a_wrapper(site, loop_of):
    plant = loop_of(site()).parts.plant
    wrapper = type("Wrapper", (), {"__getattr__": lambda _, name: getattr(plant, name)})()
    found = PlantHooks(wrapper, 60)
    assert found.reset == plant.reset and found.stateful is wrapper and found.held is None


DEVICES = """
import numpy as np
from wakegrid.controller import DevicePlant, hookimpl

class Devices(DevicePlant):
    signals = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")
    command, wall_period_s = "yaw_offset_cmd_deg", None

    def __init__(self, options, setup):
        self.held = np.zeros(len(setup.agents))
        self.values = np.outer([1e6, 0, 8, 270], self.held + 1)

    def read(self):
        return 0.0, self.values

    def write(self, command):
        return np.zeros(len(command), bool)

@hookimpl
def register_plants(register):
    register("devices", Devices)
"""


def test_a_value_under_the_name_of_a_method_is_no_hook(site, tmp_path):
    (plugin := tmp_path / "devices.py").write_text(DEVICES)
    path = site(plugins=[str(plugin)], plant={"kind": "devices"}, learner={"kind": "hold"})
    assert check(path).figures["problems"] == []
    assert run(path, steps=3, out=tmp_path / "run").summary["steps"] == 3


def test_a_renamed_attribute_is_restored_from_its_former_key():
    class Counter(Saved):
        saved, renamed, total = ("total",), {"total": "n"}, 0

    for state in ({"n": 3}, {"total": 3}):
        (counter := Counter()).restore(state)
        assert counter.state() == {"total": 3}


def test_a_floris_file_is_told_from_a_site_file(farm_file):
    with pytest.raises(InputError, match="this is a FLORIS file, not a site file"):
        check(farm_file())


class Listener:
    hops = 1

    def __init__(self, options, setup, rng):
        self.heard = None

    def act(self, seen):
        powers = seen.neighbours["relative_power"].tolist()
        self.heard = (
            seen.feature("relative_power"),
            dict(zip(seen.neighbours.names, powers, strict=True)),
        )
        return 2 * (round(1000 * np.nansum(powers)) % 2)


def test_an_agent_reads_its_neighbours_and_no_others(site, farm_file, loop_of):
    loop = loop_of(site(farm_file(x=(0, 630, 0), y=(0, 0, 2000))))
    team = team_of(Listener)(None, loop.parts.setup)
    loop.sense()
    team.act(seen := loop.perceive())
    first, second, alone = seen["relative_power"].tolist()
    assert first > second
    heard = [(first, {"T02": second}), (second, {"T01": first}), (alone, {})]
    assert [agent.heard for agent in team.agents] == heard
    check_learner(team_of(Listener), decisions=500)


def history_of(agents, seconds):
    return History(Setup(10, task=SimpleNamespace(agents=agents)), seconds), Step(agents, ())


@settings(derandomize=True, max_examples=50, database=None)
@given(st.integers(1, 6), st.lists(st.integers(0, 8), min_size=1, max_size=20))
def test_a_history_holds_the_last_value_of_each_recent_step(length, advances):
    (history, step), added = history_of(["A"], 10 * length), {}
    for value, advance in enumerate(advances):
        step.index += advance
        history.add(step, np.array([value], float))
        added[step.index] = value
    expected = [added.get(step.index - back, np.nan) for back in reversed(range(length))]
    np.testing.assert_equal(history.values[:, 0], expected)
    assert history.mean() == pytest.approx(np.nanmean(expected))


def test_a_history_follows_its_agents_and_has_a_limit():
    (old, step), (new, _) = history_of(["A", "B"], 20), history_of(["B", "C"], 20)
    old.add(step, np.array([1.0, 2.0]))
    same = Meanings((), (), ())
    new.carry_over(old.state(), Change(["A", "B"], ["B", "C"], same, same, True, 1.0))
    np.testing.assert_equal(new.mean(), [2, np.nan])
    with pytest.raises(ValueError, match="10,000,000 values"):
        history_of(["A"], 1e12)


def test_the_manual_s_guard_with_a_history_conforms():
    names = {}
    block = re.search(r"```python\n([^`]*class LowPower.*?)```", MANUAL, re.S)[1]
    exec(block, names)
    check_guard(names["LowPower"])


@settings(derandomize=True, max_examples=100, database=None)
@given(st.floats(-1e4, 1e4))
def test_a_wrapped_angle_points_the_same_way(angle_deg):
    found = wrapped(angle_deg)
    assert abs(found) <= 180 + 1e-9 and found == wrapped(np.array([angle_deg]))[0]
    assert np.exp(1j * np.radians(found)) == pytest.approx(np.exp(1j * np.radians(angle_deg)))
