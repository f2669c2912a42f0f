"""The run folder: what is in it, and who may write to it."""

import json
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import filelock
import yaml
from pydantic import BaseModel, Field

from wakegrid.controller.api import InputError
from wakegrid.controller.store.files import MAX_JSON_BYTES, reading, replacing, write_json

FORMAT = 1


class _Manifest(BaseModel, strict=True):
    """What `--resume` and `--from` rely on in run.json."""

    identity: dict[str, Any]
    fingerprint: dict[str, str] = Field(default_factory=dict)
    seed: int = Field(default=0, ge=0)
    steps: int | None = Field(default=None, ge=1)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.site = path / "site.yaml"
        self.steps = path / "steps"
        self.edits = path / "edits"
        self.journal = path / "journal"
        self.events = path / "events.jsonl"
        self.summary = path / "summary.json"
        self.results = path / "results.json"
        self.policy = path / "policy.npz"
        self.report = path / "report.html"
        self._manifest = path / "run.json"

    @classmethod
    def create(cls, path: Path, site: dict[str, Any], manifest: dict[str, Any]) -> RunFolder:
        folder = cls(path)
        refuse_existing(path)
        try:
            text = _as_yaml(site)
            folder.steps.mkdir(parents=True)  # fails if another run got here first
            try:
                folder.site.write_bytes(text)
                write_json(
                    folder._manifest, {"format": FORMAT, **manifest, "versions": _versions()}
                )
            except OSError:
                with suppress(OSError):  # half a folder could be neither resumed nor used anew
                    folder.steps.rmdir()
                    folder.site.unlink()
                raise
        except OSError as error:
            raise InputError(f"{path}: cannot create the run folder: {error.strerror}") from None
        return folder

    @classmethod
    def open(cls, path: str | Path) -> RunFolder:
        folder = cls(Path(path))
        if not folder._manifest.is_file():
            raise InputError(f"{path}: not a run folder: it has no run.json")
        manifest = folder.manifest()
        with reading(folder._manifest):
            found = int(manifest["format"])
        if found != FORMAT:
            raise InputError(
                f"{path}: this run has format {found}, and this Wakegrid reads {FORMAT}; upgrade it"
            )
        with reading(folder._manifest):
            _Manifest.model_validate(manifest)
        return folder

    def manifest(self) -> dict[str, Any]:
        return read_json(self._manifest)

    def update(self, site: dict[str, Any], manifest: dict[str, Any]) -> None:
        """Describe the site as it has been edited."""
        with replacing(self.site, durable=True) as file:
            file.write(_as_yaml(site))
        write_json(self._manifest, self.manifest() | manifest, durable=True)

    @contextmanager
    def discarded_if_refused(self) -> Iterator[None]:
        """For a new folder, which must not stand in the way of the corrected command."""
        try:
            yield
        except InputError:
            if not any((*self.steps.iterdir(), *self.journal.glob("*"))):
                for path in (self._manifest, self.site, self.events, self.path / ".lock"):
                    path.unlink(missing_ok=True)
                for folder in (self.steps, self.journal, self.path):
                    with suppress(OSError):
                        folder.rmdir()
            raise

    @contextmanager
    def locked(self) -> Iterator[None]:
        for path in (self.path / ".lock", self.events, *self.journal.glob("*"), self.edits):
            if path.is_symlink():  # these are written in place
                raise InputError(f"{path}: a run does not write through a link; remove it")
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


@cache
def _versions() -> dict[str, str]:
    """Of Python, Wakegrid and the libraries that it requires."""
    required = (each for each in requires("wakegrid") or () if "extra ==" not in each)
    names = ["wakegrid", *(re.split(r"[^\w.-]", each)[0] for each in required)]
    return {name: version(name) for name in names} | {"python": platform.python_version()}


def _as_yaml(site: dict[str, Any]) -> bytes:
    return yaml.safe_dump(site, sort_keys=False, allow_unicode=True, encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_JSON_BYTES >> 20} MB")
        return {**json.loads(path.read_bytes())}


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
