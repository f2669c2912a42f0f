"""Angles on a circle, in degrees."""

from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

Degrees = TypeVar("Degrees", float, np.ndarray)


@register_jitable(forceinline=True)
def wrapped(angle_deg: Degrees) -> Degrees:
    """From −180° to below 180°. For numbers and arrays, in Python and in compiled code."""
    return angle_deg - 360 * np.floor(angle_deg / 360 + 0.5)
