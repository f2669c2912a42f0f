"""Arrays of named fields, which compiled code reads as `drives[turbine].travel_deg`.

A kernel takes one as quickly as a plain array. A named tuple costs five times as much to pass from
Python, so those are for use between the steps of a kernel.
"""

from collections.abc import Iterator
from typing import ClassVar, Protocol, Self, cast, get_type_hints, overload

import numpy as np
from numpy.typing import ArrayLike


class Records[R](Protocol):
    """A numpy array of records. A number selects a record, and a name a field of them all."""

    @overload
    def __getitem__(self, index: int, /) -> R: ...
    @overload
    def __getitem__(self, field: str, /) -> np.ndarray: ...
    def __setitem__(self, field: str, values: ArrayLike, /) -> None: ...
    def __iter__(self) -> Iterator[R]: ...
    def __len__(self) -> int: ...


class Record:
    """Subclass with fields of `float`, `int` or `bool`."""

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        fields = [each for each in get_type_hints(cls).items() if each[0] != "dtype"]
        cls.dtype = np.dtype(fields, align=True)

    @classmethod
    def array(cls, count: int, **values: ArrayLike) -> Records[Self]:
        """A field that is left out is zero."""
        records = np.zeros(count, cls.dtype)
        for field, value in values.items():
            records[field] = value
        return cast(Records[Self], records)


def field_rows(records: Records[Record]) -> np.ndarray:
    """A view of records of floats, as fields by agents. Checkpoints rely on the fields' order."""
    return np.asarray(records).view(np.float64).reshape(len(records), -1).T
