"""The one place where the core asks a part what it offers. Each hook is looked for once.

A hook that is absent resolves to its default, or to None where the caller has to know.
"""

from collections.abc import Mapping

import numpy as np

from wakegrid.controller.api import Bools, Learner, Options, Plant, Task, hooks

READINGS = "readings"  # the guard of a task that names none


def members(protocol: type) -> list[str]:
    """The names that a protocol asks for."""
    own = (each for each in protocol.__mro__ if each.__module__.startswith("wakegrid."))
    names = (name for each in own for name in (*each.__annotations__, *vars(each)))
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def _nothing(*_: object) -> None:
    pass


class ClassHooks:
    """What is known of a part before it is built."""

    def __init__(self, cls: object) -> None:
        self.options = cls.Options if isinstance(cls, hooks.HasOptions) else Options
        self.learner = cls.default_learner if isinstance(cls, hooks.DefaultLearner) else None
        self.guards = cls.default_guards if isinstance(cls, hooks.DefaultGuards) else (READINGS,)
        self.advisors = cls.default_advisors if isinstance(cls, hooks.DefaultAdvisors) else ()
        self.explain_file = cls.explain_file if isinstance(cls, hooks.ExplainFile) else _nothing
        self.biases_sensors = cls.biases_sensors if isinstance(cls, hooks.BiasesSensors) else None
        self.emulator = cls.emulator if isinstance(cls, hooks.Emulator) else None
        self.on_free_ports = cls.on_free_ports if isinstance(cls, hooks.OnFreePorts) else None
        self.map_check = cls.map_check if isinstance(cls, hooks.MapCheck) else None
        self.calibrates = isinstance(cls, hooks.Calibrate)


class PartHooks:
    def __init__(self, part: object) -> None:
        self.stateful = part if isinstance(part, hooks.Stateful) else None
        self.carry_over = part.carry_over if isinstance(part, hooks.CarryOver) else None
        self.forget_recent = (
            part.forget_recent if isinstance(part, hooks.ForgetRecent) else _nothing
        )
        self.report = part.report if isinstance(part, hooks.Reporting) else _nothing
        self.describe = part.describe if isinstance(part, hooks.Describe) else _nothing
        self.glance = part.glance if isinstance(part, hooks.Glance) else _nothing
        self.review = part.review if isinstance(part, hooks.Review) else None
        self.close = part.close if isinstance(part, hooks.Close) else _nothing


class PlantHooks(PartHooks):
    def __init__(self, plant: Plant, period_s: float) -> None:
        super().__init__(plant)
        self.diagnose = plant.diagnose if isinstance(plant, hooks.Diagnose) else list
        self.reset = plant.reset if isinstance(plant, hooks.Reset) and plant.simulated else None
        self.steps = plant.steps if isinstance(plant, hooks.Steps) else None
        self.connect = plant.connect if isinstance(plant, hooks.Connect) else _nothing
        self.held = plant.held if isinstance(plant, hooks.Held) else None
        self.release = plant.release if isinstance(plant, hooks.Release) else plant.write
        self.takes = plant.takes if isinstance(plant, hooks.Takes) else [plant.command]
        self.await_step = plant.await_step if isinstance(plant, hooks.AwaitStep) else _nothing
        self.is_emulated = plant.is_emulated if isinstance(plant, hooks.IsEmulated) else _nothing
        wall_period_s = plant.wall_period_s if isinstance(plant, hooks.WallPeriod) else period_s
        self.wall_period_s = None if plant.simulated else wall_period_s
        # These change during a run, so they are read from the plant each time.
        self._range = plant if isinstance(plant, hooks.CommandRange) else None
        self._faults = plant if isinstance(plant, hooks.Faults) else None
        self._refusals = plant if isinstance(plant, hooks.Refusals) else None
        self._unanswered = plant if isinstance(plant, hooks.Unanswered) else None

    def command_range(self) -> hooks.Range:
        return (-np.inf, np.inf) if self._range is None else self._range.command_range

    def faults(self) -> Mapping[int, str]:
        return {} if self._faults is None else dict(self._faults.faults)

    def refusals(self) -> Mapping[int, str]:
        return {} if self._refusals is None else dict(self._refusals.refusals)

    def unanswered(self) -> Bools | bool:
        return False if self._unanswered is None else self._unanswered.unanswered


class TaskHooks(PartHooks):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.readback = task.readback if isinstance(task, hooks.Readback) else None
        self.converter = task.converter if isinstance(task, hooks.HasConverter) else _nothing
        self.meanings = task.meanings if isinstance(task, hooks.HasMeanings) else None
        self.places = task.places if isinstance(task, hooks.Places) else ()
        self.fingerprint = task.fingerprint if isinstance(task, hooks.Fingerprint) else dict
        self.tally = task.tally if isinstance(task, hooks.Tally) else _nothing
        self.compared = task.compared if isinstance(task, hooks.Compared) else None
        self.policy_table = task.policy_table if isinstance(task, hooks.PolicyTable) else _nothing
        self.positions = task.positions if isinstance(task, hooks.Positions) else None


class LearnerHooks(PartHooks):
    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.hops = learner.neighbourhood_hops if isinstance(learner, hooks.Neighbourhood) else None
        self.adopt = learner.adopt if isinstance(learner, hooks.Adopt) else None
        self.inherit = learner.inherit if isinstance(learner, hooks.Inherit) else None
        self.fits_the_site = isinstance(learner, hooks.FitsTheSite) and learner.fits_the_site
