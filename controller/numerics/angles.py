"""Angles on a circle, in degrees."""

import numpy as np
from numba.extending import register_jitable


@register_jitable(forceinline=True)
def wrapped[Degrees: (float, np.ndarray)](angle_deg: Degrees) -> Degrees:
    """From −180° to below 180°. For numbers and arrays, in Python and in compiled code."""
    return angle_deg - 360 * np.floor(angle_deg / 360 + 0.5)
