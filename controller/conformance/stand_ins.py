"""Parts that fit any other, for the company that a plugin under test needs."""

import networkx as nx
import numpy as np

from wakegrid.controller.api.options import Options
from wakegrid.controller.api.saved import Saved
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Command, Observation, Spaces, Step
from wakegrid.controller.numerics.arrays import Floats, Floats2, Ints
from wakegrid.controller.site.site_file import Part


def stand_in(factory: type) -> Part:
    return Part(factory.__name__, factory, Options(), "the kit")


class RandomActions(Saved):
    actions = "discrete"
    saved = ("rng",)

    def __init__(self, options: Options, setup: Setup) -> None:
        self._task, self.rng = setup.task, setup.rng("kit/learner")

    def act(self, observation: Observation) -> Ints | Floats:
        return self.rng.integers(self._task.spaces.actions, size=len(self._task.agents))


class RandomReadings(Saved):
    """Each of the task's signals, anywhere in its plausible range."""

    simulated = True
    saved = ("time_s", "rng")

    def __init__(self, options: Options, setup: Setup) -> None:
        task, count = setup.task, len(setup.agents)
        self.signals, self.command = [each.name for each in task.signals], task.command.name
        low = np.array([np.full(count, each.low, float) for each in task.signals])
        high = np.array([np.full(count, each.high, float) for each in task.signals])
        self._low = np.where(np.isfinite(low), low, np.minimum(high - 1, 0))
        self._high = np.where(np.isfinite(high), high, self._low + 1)
        self.time_s, self._period_s, self.rng = 0.0, setup.period_s, setup.rng("kit/plant")

    def read(self) -> tuple[float, Floats2]:
        self.time_s += self._period_s
        return self.time_s, self.rng.uniform(self._low, self._high)

    def write(self, command: Floats) -> None:
        pass


def switching(name: str) -> type:
    """A task that reads nothing, and sends 0 or 1 as the command `name` to four agents."""

    class Switching:
        agents, signals = ("A1", "A2", "A3", "A4"), ()
        spaces = Spaces(features=(), states=1, actions=2)

        def __init__(self, options: Options, setup: Setup) -> None:
            zeros, ones = np.zeros(len(self.agents)), np.ones(len(self.agents))
            self.command = Command(name, "", zeros, ones, ones / setup.period_s, zeros)
            self._seen = Observation(len(ones), self.spaces, nx.path_graph(len(ones)))

        def observe(self, step: Step) -> Observation:
            return self._seen

        def decode(self, actions: Ints, step: Step) -> None:
            step.command[:] = actions

        def safe_law(self, step: Step) -> Floats:
            return self.command.neutral

    return Switching
