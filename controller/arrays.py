"""Array types. The text in each is its numba type, which `compiled.kernel` reads."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], "f8[::1]"]
Floats2 = Annotated[NDArray[np.float64], "f8[:, ::1]"]
Floats3 = Annotated[NDArray[np.float64], "f8[:, :, ::1]"]
Floats4 = Annotated[NDArray[np.float64], "f8[:, :, :, ::1]"]
Ints = Annotated[NDArray[np.int64], "i8[::1]"]
Ints2 = Annotated[NDArray[np.int64], "i8[:, ::1]"]
Bools = Annotated[NDArray[np.bool_], "b1[::1]"]
Streams = Annotated[NDArray[np.uint64], "u8[::1]"]
State = dict[str, Any]
"""What a checkpoint holds for one component: arrays, JSON values, and nested states."""
