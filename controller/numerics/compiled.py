"""numba, with the project's settings.

This uses two private parts of numba, its cache and `_nrt`, so pyproject.toml bounds its version.
"""

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core.caching import FunctionCache

from wakegrid.controller.numerics.records import Records

# Reordering and fused multiply-add, but not "no NaNs": NaN is how a missing reading is written.
_MATH = {"contract", "reassoc", "arcp", "nsz"}


class _Cache(FunctionCache):
    """A full disk or a torn cache file costs a compilation, and no more."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(sig, data)


def jit[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile on first call, caching on disk wherever numba finds a writable folder."""
    dispatcher: Any = numba.njit(
        function, fastmath=_MATH, error_model="numpy", nogil=True, **options
    )
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A named step of a kernel, compiled into its caller. It counts no references.

    So it makes no array, and returns a view only to another step or to an `in_place` kernel. Left
    to inherit `_nrt` from whichever caller comes first, it would round by what was cached.
    """
    options = {"fastmath": _MATH, "error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(F, numba.njit(function, **options))


def kernel[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile now, for the annotated types, so that no control cycle waits for the compiler."""
    hints = get_type_hints(function, include_extras=True)
    hints.pop("return", None)
    dispatcher: Any = jit(function, **options)
    dispatcher.compile(tuple(map(_numba_type, hints.values())))
    return cast(F, dispatcher)


def in_place[F: Callable[..., Any]](function: F) -> F:
    """A kernel that makes no array, so that it and its steps need not count references.

    Where steps pass arrays to each other, the counting takes several times the arithmetic.
    """
    return kernel(function, _nrt=False)


def jit_in_place[F: Callable[..., Any]](function: F) -> F:
    """As `in_place`, but compiled on first call, for a tuple whose length is then known."""
    return jit(function, _nrt=False)


def _numba_type(hint: type) -> object:
    if get_origin(hint) is Records:
        return numba.from_dtype(get_args(hint)[0].dtype)[::1]
    if get_origin(hint) is Annotated:
        _, kind, axes = get_args(hint)
        return numba.typeof(np.zeros((1,) * axes, kind))
    return numba.typeof(hint())
