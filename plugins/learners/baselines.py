"""Fixed laws to compare the learners with."""

from typing import Literal

from wakegrid.controller.arrays import Floats
from wakegrid.controller.options import Options
from wakegrid.controller.setup import Setup
from wakegrid.controller.step import Observation


class Hold:
    """Always the neutral set-point: greedy control, for a wind farm."""

    actions: Literal["setpoint"] = "setpoint"

    def __init__(self, options: Options, setup: Setup) -> None:
        self._neutral = setup.task.command.neutral

    def act(self, observation: Observation) -> Floats:
        return self._neutral
