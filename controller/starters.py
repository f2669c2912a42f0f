"""`init` and `demo`: sites that run as they are."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wakegrid.controller.errors import InputError
from wakegrid.controller.registry import Registry
from wakegrid.controller.store.folder import fresh_path

if TYPE_CHECKING:
    from wakegrid.controller.runner import Run


def init(kind: str, folder: str | Path) -> Path:
    """Copy a commented site into `folder`, and return the path of its site file."""
    files = {file.name: file.read_text("utf-8") for file in _starter(kind).glob("*.*")}
    copy_new(files, Path(folder))
    return Path(folder, "site.yaml")


def copy_new(files: dict[str, str], folder: Path) -> None:
    """Write text files into `folder`, unless any of them exists."""
    if taken := [folder / name for name in files if (folder / name).exists()]:
        raise InputError(*(f"{path} already exists and is not overwritten" for path in taken))
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder}: cannot write: {error.strerror}") from None


def demo(kind: str = "wind", *, out: str | Path | None = None, **arguments: Any) -> "Run":
    """Run a starter site. `arguments` go to `run`."""
    from wakegrid.controller.runner import run

    site = _starter(kind) / "site.yaml"
    return run(site, out=out or fresh_path(f"demo-{kind}"), **arguments)


def _starter(kind: str) -> Path:
    try:
        return Registry().resolve("starter", kind)
    except LookupError as error:
        raise InputError(error.args[0]) from None
