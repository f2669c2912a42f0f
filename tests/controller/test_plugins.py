import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from wakegrid.controller import InputError, conformance, load_site, new_plugin, run

EXAMPLES = Path(__file__).parents[2] / "examples"
GUARD = """
from wakegrid.controller import hookimpl
class Guard:
    def __init__(self, options, setup): pass
    def limit(self, step): pass
@hookimpl
def register_guards(register): register("mine", Guard)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[wakegrid]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return write


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (GUARD.replace("register_guards", "register_gaurds"), "register_gaurds"),
        (GUARD.replace("@hookimpl", ""), "@hookimpl missing"),
        (GUARD.replace('"mine", Guard', 'Guard, "mine"'), "name first"),
        (GUARD.replace('"mine", Guard', '"mine", "no such:Guard"'), "failed to load"),
        (GUARD.replace('"mine"', '"readings"'), "by wakegrid.plugins and"),
    ],
    ids=range(7),
)
def test_a_broken_or_clashing_file_is_named(text, told, tmp_path, site):
    (tmp_path / "faulty.py").write_text(text)
    with pytest.raises(InputError, match=r"faulty\.py") as caught:
        load_site(site(plugins=["faulty.py"], guards=[{"kind": "mine"}]))
    assert told in str(caught.value)


def test_broken_and_clashing_packages_are_named_and_stop_only_their_users(install, site, command):
    install("acme_broken", "import acme_absent")
    install("acme_one", GUARD)
    install("acme_two", GUARD)
    load_site(site())
    with pytest.raises(InputError, match=r"acme_(one|two) and acme_(one|two); rename"):
        load_site(site(guards=[{"kind": "mine"}]))
    with pytest.raises(InputError, match=r"acme_broken failed to load.*acme_absent"):
        load_site(site(guards=[{"kind": "theirs"}]))
    assert "acme_broken failed to load" in command("plugins")[1]


def test_a_users_own_modules_get_in_nobodys_way(tmp_path):
    (tmp_path / "plugins").mkdir()
    for name in ("plugins/__init__.py", "sim_backends.py", "field_adapters.py"):
        (tmp_path / name).write_text("raise SystemExit('shadowed')")
    (tmp_path / "controller.py").write_text(GUARD)
    (tmp_path / "plugins/controller.py").write_text(GUARD.replace("mine", "other"))
    (tmp_path / "site.yaml").write_text(
        f"plugins: [controller.py, plugins/controller.py, '{EXAMPLES}/line_of_eight/line.py']\n"
        "guards: [{kind: mine}, {kind: other}]\nlearner: {kind: hold}\n"
        "task: {kind: keep_first_on}\nplant: {kind: line}\nperiod_s: 1\n"
    )
    script = (
        "import wakegrid.controller as c; c.load_site('site.yaml')\n"
        "import controller; assert controller.Guard"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My Plugin (2)!", "my_plugin_2"),
        ("a/b/3d", "3d"),
        ("class", "class"),
        ("Søren's.Éole", "sren_s_eole"),
        ("风", "plugin"),
        ("wakegrid", "plugin"),
        ("wakegrid-acme", "acme"),
    ],
)
def test_a_new_package_takes_any_folder_name(folder, name, tmp_path):
    made = new_plugin(tmp_path / folder)
    project = tomllib.loads((made / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["wakegrid"] == {f"wakegrid_{name}": f"wakegrid_{name}"}
    assert not project["dependencies"] and (made / f"src/wakegrid_{name}/guard.py").exists()
    for file in made.rglob("*.py"):
        compile(file.read_text(), file, "exec")


def test_a_new_package_overwrites_nothing(tmp_path, command):
    (tmp_path / "README.md").write_text("mine")
    for folder, told in ((".", "not overwritten"), ("README.md", "cannot write")):
        code, text = command("plugins", "new", folder)
        assert code == 2 and told in " ".join(text.split())
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("example", "role", "kind"),
    [
        ("sector_guard", "guard", "sector"),
        ("own_learner", "learner", "own_q"),
        ("line_of_eight", "plant", "line"),
        ("line_of_eight", "task", "keep_first_on"),
    ],
)
def test_examples_conform(example, role, kind):
    getattr(conformance, f"check_{role}")(kind, site=EXAMPLES / example / "site.yaml")


def test_the_example_learner_gains(tmp_path):
    assert run(EXAMPLES / "own_learner", steps=4000, out=tmp_path / "run").summary["gain_pct"] > 5


@pytest.mark.parametrize(
    ("hour", "direction", "most"),
    [
        (23, 270, [5, 5, 5]),
        (24 + 5, 270, [5, 5, 5]),
        (6, 270, [20, 20, 20]),
        (23, 300, [20, 20, 20]),
        (12, -10, [20, 20, 0]),
        (23, np.nan, [5, 5, 0]),
    ],
)
def test_the_sector_guard_limits_by_sector_and_hour(hour, direction, most, loop_of):
    loop = loop_of(EXAMPLES / "sector_guard")
    step = loop.step
    step.time_s, step["wind_direction_deg"][:], step.command[:] = 3600 * hour, direction, -20
    loop.parts.guards[-1].limit(step)
    assert (-step.command).tolist() == most


def test_check_names_a_hook_with_another_signature(tmp_path, site, command):
    text = GUARD.replace("@hookimpl", "    def describe(self): pass\n@hookimpl")
    (plugin := tmp_path / "mine.py").write_text(text)
    code, printed = command("check", site(plugins=[str(plugin)], guards=[{"kind": "mine"}]))
    assert code == 2 and "guard.mine fails in `describe(results)`" in " ".join(printed.split())
