"""Array types. `compiled.kernel` reads the type code and the number of axes in each."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], "f8", 1]
Floats2 = Annotated[NDArray[np.float64], "f8", 2]
Floats3 = Annotated[NDArray[np.float64], "f8", 3]
Floats4 = Annotated[NDArray[np.float64], "f8", 4]
Ints = Annotated[NDArray[np.int64], "i8", 1]
Ints2 = Annotated[NDArray[np.int64], "i8", 2]
Bools = Annotated[NDArray[np.bool_], "b1", 1]
Streams = Annotated[NDArray[np.uint64], "u8", 1]
State = dict[str, Any]
"""What a checkpoint holds for one component: arrays, JSON values, and nested states."""
