"""What a plant or a guard may ask of a task on a wind farm."""

from typing import Protocol

from wakegrid.controller import Setup, Task, hooks
from wakegrid.sim_backends.wind.model.farm import Farm


class WindTask(Task, Protocol):
    farm: Farm  # as the controller believes it to be


def wind_task(setup: Setup) -> WindTask:
    """For a part's constructor: refuses a site with another kind of task."""
    if not hooks.offers(setup.task, WindTask):
        raise ValueError("this is for wake steering")
    return setup.task
