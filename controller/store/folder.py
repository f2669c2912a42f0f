"""The run folder: what is in it, and who may write to it."""

import json
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import yaml

from wakegrid.controller.errors import InputError
from wakegrid.controller.store.files import write_json

FORMAT = 1
_LIBRARIES = ("wakegrid", "floris", "numba", "numpy", "pymodbus")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps = path / "steps"
        self.journal = path / "journal"
        self.events = path / "events.jsonl"
        self.summary = path / "summary.json"
        self.results = path / "results.json"
        self.policy = path / "policy.npz"
        self.report = path / "report.html"
        self._manifest = path / "run.json"

    @classmethod
    def create(cls, path: Path, site: dict[str, Any], manifest: dict[str, Any]) -> "RunFolder":
        folder = cls(path)
        refuse_existing(path)
        try:
            text = yaml.safe_dump(site, sort_keys=False, allow_unicode=True)
            versions = {name: version(name) for name in _LIBRARIES}
            versions["python"] = platform.python_version()
            folder.steps.mkdir(parents=True)  # fails if another run got here first
            write_json(folder._manifest, {"format": FORMAT, **manifest, "versions": versions})
            (path / "site.yaml").write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"{path}: cannot create the run folder: {error.strerror}") from None
        return folder

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        folder = cls(Path(path))
        if not folder._manifest.is_file():
            raise InputError(f"{path}: not a run folder: it has no run.json")
        found = folder.manifest().get("format")
        if found != FORMAT:
            raise InputError(
                f"{path}: this run has format {found}, and this Wakegrid reads {FORMAT}; upgrade it"
            )
        return folder

    def manifest(self) -> dict[str, Any]:
        return read_json(self._manifest)

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another process is running in this folder") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot write here: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: damaged: {error}") from None


def is_free(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def refuse_existing(path: Path) -> None:
    if not is_free(path):
        raise InputError(
            f"{path} already exists and is never overwritten; "
            "choose another --out, or continue a run with `run --resume`"
        )


def fresh_path(name: str) -> Path:
    """A new, empty folder under runs/."""
    try:
        Path("runs").mkdir(exist_ok=True)
        prefix = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        path = Path("runs", prefix)
        try:
            path.mkdir()
        except FileExistsError:
            path = Path("runs", Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir="runs")).name)
    except OSError as error:
        raise InputError(f"cannot create runs/ here: {error.strerror}; choose an --out") from None
    return path
