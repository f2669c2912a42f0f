"""What a plant, a guard or a learner may ask of a task on an electrical network."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from wakegrid.controller import Floats, Floats2, Setup, Step, Task, hooks
from wakegrid.sim_backends.microgrid.model.meters import Meter
from wakegrid.sim_backends.microgrid.model.network import Network


class VoltageTask(Task, Protocol):
    network: Network  # as the controller believes it to be
    levels: Floats2  # the set-point of each discrete action, by DG

    def cost(self, voltage: np.ndarray, reactive: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Each DG's cost; the last axis is the DGs."""

    def score(self, readings: np.ndarray) -> dict[str, float]:
        """The mean figures of readings by step, signal and DG."""

    def baseline(self) -> Callable[[Step], Floats]:
        """The fixed law to beat, at its start."""


class Metered(Protocol):
    """A task whose signals end with those of meters."""

    meters: Sequence[Meter]

    def meter_cost(self, voltage: np.ndarray) -> np.ndarray:
        """What each reading of a meter adds to its DG's cost; nothing where it is missing."""


class HasRivals(Protocol):
    def rivals(self) -> dict[str, Callable[[Step], Floats]]:
        """The fixed laws to beat, by name, each at its start. The first is the plainest."""


class CountsBuses(Protocol):
    """A task that reports `all_in_band_pct` and the like, of the buses that it reads."""

    def leave_buses_to_plant(self) -> None:
        """Called by a plant that reports them itself, of every bus. It tells the task no more."""

    def leave_meters_unread(self, names: frozenset[str]) -> None:
        """Called by a plant that does not read these, so that they do not count as out of band."""


def meters_of(task: VoltageTask) -> Sequence[Meter]:
    return task.meters if hooks.offers(task, Metered) else ()


def voltage_task(setup: Setup) -> VoltageTask:
    """For a part's constructor: refuses a site with another kind of task."""
    if not hooks.offers(setup.task, VoltageTask):
        raise ValueError("this is for voltage control, whose task names the network")
    return setup.task
