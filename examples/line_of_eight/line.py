"""A plant and a task from another field: the line of eight of Qu, Wierman and Li.

Each node is 0 or 1. The first earns 1 while it is 1, and takes the second's previous state. The
last becomes its action. A middle node falls to 0 under action 0; under action 1 it becomes 1 if the
next node is 1, and otherwise with chance 0.8. So a reward takes seven hops to arrive.
"""

from typing import Any

import networkx as nx
import numpy as np

from wakegrid.controller import (
    Command,
    Observation,
    Options,
    Saved,
    Setup,
    Signal,
    Spaces,
    Step,
    hookimpl,
)


class Line(Saved):
    """The nodes."""

    signals = ("on",)
    command = "push"
    simulated = True
    saved = ("on", "time_s", "rng")

    def __init__(self, options: Options, setup: Setup) -> None:
        self.on = np.ones((1, len(setup.agents)))
        self.time_s, self.period_s, self.rng = 0.0, setup.period_s, setup.rng("line")

    def read(self) -> tuple[float, np.ndarray]:
        self.time_s += self.period_s
        return self.time_s, self.on

    def write(self, command: np.ndarray) -> None:
        on = self.on[0]
        lucky = self.rng.random(len(on) - 2) < 0.8
        on[0], on[1:-1], on[-1] = on[1], command[1:-1] * np.maximum(on[2:], lucky), command[-1]

    def reset(self) -> None:
        self.on[:] = 1


class KeepFirstOn(Saved):
    """Only the first node is paid."""

    class Options(Options):
        nodes: int = 8

    saved = ("earned",)
    signals = (Signal("on", "", 0, 1),)
    spaces = Spaces(features=("on",), states=2, actions=2)

    def __init__(self, options: Any, setup: Setup) -> None:
        count = options.nodes
        self.agents = [f"N{number + 1}" for number in range(count)]
        zeros, ones = np.zeros(count), np.ones(count)
        self.command = Command(
            "push", "", low=zeros, high=ones, rate_per_s=ones / setup.period_s, neutral=zeros
        )
        self.seen = Observation(count, self.spaces, nx.path_graph(count))
        self.earned = 0.0  # in the state that the last action was taken in

    def observe(self, step: Step) -> Observation:
        seen, on = self.seen, step["on"]
        seen.raw[0], seen.state[:] = on, np.nan_to_num(on)
        seen.action[:] = seen.setpoint[:] = step.previous
        seen.reward[:] = 0
        seen.reward[0], self.earned = self.earned, float(on[0])
        seen.valid[:] = ~np.isnan(on)
        return seen

    def decode(self, actions: np.ndarray, step: Step) -> None:
        step.command[:] = actions

    def safe_law(self, step: Step) -> np.ndarray:
        return self.command.neutral


@hookimpl
def register_plants(register: Any) -> None:
    register("line", Line)


@hookimpl
def register_tasks(register: Any) -> None:
    register("keep_first_on", KeepFirstOn)
