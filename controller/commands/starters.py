"""`init` and `demo`: sites that run as they are."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wakegrid.controller.api import InputError
from wakegrid.controller.site.registry import Registry
from wakegrid.controller.store.folder import fresh_path

if TYPE_CHECKING:
    from wakegrid.controller.commands.run import Run

EMULATED_STEPS = 3000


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


def demo(kind: str = "wind", *, out: str | Path | None = None, **arguments: Any) -> Run:  # noqa: ANN401
    """Run a starter site. `arguments` go to `run`."""
    from wakegrid.controller.commands.emulate import emulator_process
    from wakegrid.controller.commands.run import run
    from wakegrid.controller.site.site_file import load_site

    path, out = _starter(kind) / "site.yaml", out or fresh_path(f"demo-{kind}")
    site = load_site(path)
    if site.settings.emulator is None:
        return run(path, out=out, **arguments)
    on_free_ports = site.plant.hooks.on_free_ports
    changes = on_free_ports(site.settings.plant) if on_free_ports else {}
    moved = {f"plant.{key}": value for key, value in changes.items()}
    arguments["steps"] = arguments.get("steps") or EMULATED_STEPS
    with emulator_process(path, overrides=moved) as truth:
        done = run(path, out=out, write=True, overrides=moved, **arguments)
    done.results.headlines += [f"The emulator's account: {line}" for line in truth.headlines]
    return done


def _starter(kind: str) -> Path:
    try:
        return Registry().path("starter", kind)
    except LookupError as error:
        raise InputError(error.args[0]) from None
