"""A site's input files: noted as the client reads them, and laid out again on a worker."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wakegrid.controller.inputs.text_file import FINDER, HOMES

Names = dict[str, str]
"""Each path as it was written, from its folder on, and the file or folder that it leads to."""
Bundle = dict[str, bytes | None]
"""Compressed contents by real path; None for a folder."""


@contextmanager
def noting() -> Iterator[Names]:
    names: Names = {}

    def find(path: Path) -> Path:
        found = path.resolve()
        if found.is_file() or found.is_dir():
            names[str(path.absolute())] = str(found)
        return found

    def expand(path: Path) -> Path:
        if path.expanduser() == path:
            return path
        names[str(path)] = str(found := path.expanduser().resolve())
        return found

    with _finding(find, expand):
        yield names


def checksum(path: str) -> str:
    if Path(path).is_dir():
        return ""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pack(paths: Iterable[str]) -> Bundle:
    return {
        path: None if Path(path).is_dir() else zlib.compress(Path(path).read_bytes(), 1)
        for path in set(paths)
    }


@contextmanager
def unpacked(bundle: Bundle, names: Names, parent: str | None) -> Iterator[Path]:
    """A temporary folder that stands for the client's root; readers find `names` in it."""
    with TemporaryDirectory(prefix="wakegrid-", dir=parent) as folder:
        root = Path(folder).resolve()
        # Also under the written name, for code that opens a link without asking `input_path`.
        for name, real in ({real: real for real in names.values()} | names).items():
            copy, content = below(root, name).resolve(), bundle[real]
            if name[0] != "~" and copy.is_relative_to(root) and not copy.exists():
                (copy if content is None else copy.parent).mkdir(parents=True, exist_ok=True)
                if content is not None:
                    copy.write_bytes(zlib.decompress(content))

        def find(path: Path) -> Path:
            real = names.get(str(path).removeprefix(str(root)))
            return below(root, real) if real else path.resolve()

        with _finding(
            find, lambda path: path if path.is_absolute() else Path(names.get(str(path), path))
        ):
            yield root


def below(root: Path, path: str) -> Path:
    return root.joinpath(*Path(path).parts[1:])


@contextmanager
def _finding(find: Callable[[Path], Path], expand: Callable[[Path], Path]) -> Iterator[None]:
    finder, homes = FINDER.set(find), HOMES.set(expand)
    try:
        yield
    finally:
        FINDER.reset(finder)
        HOMES.reset(homes)
