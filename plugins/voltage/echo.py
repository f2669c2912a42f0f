"""Which of its recent commands a DG's readings show. Readings can be some periods late."""

import math
from typing import ClassVar

import numpy as np

from wakegrid.controller import Floats, Floats2, Portable
from wakegrid.controller.numerics import inline

LATEST, FADE = 5, 0.02  # ours: in periods; and of the evidence for each age, per period


class Echoes(Portable):
    """By DG and age: its last commands, and how badly each age has fitted its readings of late."""

    saved = ("sent", "misfit")
    agent_axes: ClassVar = dict.fromkeys(saved, 0)

    def __init__(self, neutral: Floats) -> None:
        self.sent: Floats2 = neutral[:, None].repeat(LATEST + 1, axis=1)
        self.misfit: Floats2 = np.zeros(self.sent.shape)


@inline
def echoed(sent: Floats, misfit: Floats, newest: float, shown: float, tolerance: float) -> float:
    """The command of the age that fits best. Call it once a period, with one DG's rows."""
    command, found, least = newest, newest, math.inf
    for age in range(len(sent)):
        command, sent[age], now = sent[age], command, command
        if not math.isnan(shown):
            miss = min(abs(shown - now) / tolerance, 1.0)
            misfit[age] += FADE * (miss * miss - misfit[age])
        if misfit[age] < least:
            found, least = now, misfit[age]
    return found


@inline
def steadied(shown: float, command: float, tolerance: float) -> float:
    """The command, which has no noise, as far as the reading bears it out."""
    return shown - min(max(shown - command, -tolerance), tolerance)
