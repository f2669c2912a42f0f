"""`plugins new`: a plugin package that installs and passes its tests as it is."""

import re
import unicodedata
from pathlib import Path
from string import Template

from wakegrid.controller.commands.starters import copy_new

TEMPLATES = Path(__file__).parent / "template"
PLACES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "hooks.py": "src/$package/__init__.py",
    "guard.py": "src/$package/guard.py",
    "test_guard.py": "tests/test_guard.py",
}
MAX_NAME = 40


def new_plugin(folder: str | Path) -> Path:
    """Write the package into `folder`, and name it after that. Overwrites nothing."""
    folder = Path(folder)
    name = _identifier(folder.resolve().name)
    # The affixes keep a folder called `json` or `readings` from taking a name that is in use.
    words = {"package": f"wakegrid_{name}", "kind": f"{name}_deadband"}
    words["project"] = words["package"].replace("_", "-")

    def filled(text: str) -> str:
        return Template(text).substitute(words)

    texts = {place: (TEMPLATES / f"{file}.in").read_text("utf-8") for file, place in PLACES.items()}
    copy_new({filled(place): filled(text) for place, text in texts.items()}, folder)
    return folder


def _identifier(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    name = "_".join(re.findall("[a-z0-9]+", plain)).removeprefix("wakegrid")
    return name[:MAX_NAME].strip("_") or "plugin"
