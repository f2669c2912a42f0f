import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_folder_of_modules_is_a_listed_package():
    tool = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join(["wakegrid", *file.parent.relative_to(ROOT).parts])
        for top in tool["package-dir"].values()
        for file in (ROOT / top).rglob("*.py")
    }
    assert found == set(tool["packages"])
    assert all((ROOT / top / "py.typed").exists() for top in tool["package-dir"].values())
