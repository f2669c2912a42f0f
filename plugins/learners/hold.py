"""The `hold` baseline."""

from wakegrid.controller import Floats, Learner, Observation, Options, Setup, hooks


class Hold(Learner, hooks.Neighbourhood):
    """Always the neutral set-point: greedy control, for a wind farm."""

    actions, neighbourhood_hops = "setpoint", 0

    def __init__(self, options: Options, setup: Setup) -> None:
        self._neutral = setup.task.command.neutral

    def act(self, observation: Observation) -> Floats:
        return self._neutral
