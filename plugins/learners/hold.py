"""Fixed laws to compare the learners with."""

from typing import Literal

from wakegrid.controller.api.options import Options
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation
from wakegrid.controller.numerics.arrays import Floats


class Hold:
    """Always the neutral set-point: greedy control, for a wind farm."""

    actions: Literal["setpoint"] = "setpoint"

    def __init__(self, options: Options, setup: Setup) -> None:
        self._neutral = setup.task.command.neutral

    def act(self, observation: Observation) -> Floats:
        return self._neutral
