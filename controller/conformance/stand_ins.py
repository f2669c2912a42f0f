"""Parts that fit any other, for the company that a plugin under test needs."""

import networkx as nx
import numpy as np

from wakegrid.controller.api import Command, Observation, Options, Saved, Setup, Spaces, Step
from wakegrid.controller.api.protocols import Learner, Simulator, Task
from wakegrid.controller.arrays import Floats, Floats2, Ints
from wakegrid.controller.site.site_file import Part


def stand_in(factory: type) -> Part:
    return Part(factory.__name__, factory, Options(), "the kit")


class RandomActions(Saved, Learner):
    actions = "discrete"
    saved = ("rng",)

    def __init__(self, options: Options, setup: Setup) -> None:
        self._task, self.rng = setup.task, setup.rng("kit/learner")

    def act(self, observation: Observation) -> Ints | Floats:
        return self.rng.integers(self._task.spaces.actions, size=len(self._task.agents))


class RandomReadings(Saved, Simulator):
    """Each of the task's signals, anywhere in its plausible range."""

    saved = ("time_s", "rng")

    def __init__(self, options: Options, setup: Setup) -> None:
        task, count = setup.task, len(setup.agents)
        self.signals, self.command = [each.name for each in task.signals], task.command.name
        low, high = np.zeros((2, len(task.signals), count))
        for row, signal in enumerate(task.signals):
            low[row], high[row] = signal.low, signal.high
        self._low = np.where(np.isfinite(low), low, np.minimum(high - 1, 0))
        self._high = np.where(np.isfinite(high), high, self._low + 1)
        self.time_s, self._period_s, self.rng = 0.0, setup.period_s, setup.rng("kit/plant")

    def read(self) -> tuple[float, Floats2]:
        self.time_s += self._period_s
        return self.time_s, self.rng.uniform(self._low, self._high)

    def write(self, command: Floats) -> None:
        pass


def line(
    command: str, count: int, features: tuple[str, ...] = ("noise",), shared: tuple[str, ...] = ()
) -> type:
    """A task that reads nothing, and sends 0 or 1. Its agents are in a line, and see noise."""

    class AgentsInLine(Saved, Task):
        agents, signals = [f"A{number + 1}" for number in range(count)], ()
        spaces = Spaces(features, states=2, actions=2, shared=shared)
        saved = ("rng",)

        def __init__(self, options: Options, setup: Setup) -> None:
            zeros, ones, self.rng = np.zeros(count), np.ones(count), setup.rng("kit/task")
            self.command = Command(command, "", zeros, ones, ones / setup.period_s, zeros)
            self._seen = Observation(count, self.spaces, nx.path_graph(count))

        def observe(self, step: Step) -> Observation:
            seen = self._seen
            seen.raw[:] = self.rng.normal(size=seen.raw.shape)
            for name in shared:
                seen[name][:] = seen[name][0]
            seen.state[:] = self.rng.integers(2, size=count)
            seen.reward[:], seen.valid[:] = self.rng.normal(size=count), True
            seen.action[:] = seen.setpoint[:] = step.previous
            return seen

        def decode(self, actions: Ints, step: Step) -> None:
            step.command[:] = actions

        def safe_law(self, step: Step) -> Floats:
            return self.command.neutral

    return AgentsInLine
