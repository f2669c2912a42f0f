"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class InputError(Exception):
    """Bad input. Each problem names the file, the place and the cause; commands exit with 2."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class RunError(Exception):
    """A run that had to stop. The plant was left safe; commands exit with 1."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or all of them."""
    names = sorted(valid)
    lowered = {name.lower(): name for name in names}
    if nearest := get_close_matches(word.lower(), lowered, n=1):
        return f"did you mean '{lowered[nearest[0]]}'?"
    shown = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return f"choose from {shown}" if names else "none are defined"


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f'this needs {module}. In the Wakegrid folder: pip install ".[{extra}]"'
        ) from None
