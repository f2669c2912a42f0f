"""The one place where the core asks a part what it offers. Each hook is looked for once.

A hook that is absent resolves to its default, or to None where the caller has to know.
"""

from collections.abc import Mapping
from typing import cast

import numpy as np

from wakegrid.controller.api import Bools, Learner, Options, Plant, Task, hooks
from wakegrid.controller.api.hooks import offers

READINGS = "readings"  # the guard of a task that names none


def _nothing(*_: object) -> None:
    pass


class ClassHooks:
    """What is known of a part before it is built."""

    def __init__(self, cls: object) -> None:
        self.options = cls.Options if offers(cls, hooks.HasOptions) else Options
        self.learner = cls.default_learner if offers(cls, hooks.DefaultLearner) else None
        self.guards = cls.default_guards if offers(cls, hooks.DefaultGuards) else (READINGS,)
        self.advisors = cls.default_advisors if offers(cls, hooks.DefaultAdvisors) else ()
        self.explain_file = cls.explain_file if offers(cls, hooks.ExplainFile) else _nothing
        self.biases_sensors = cls.biases_sensors if offers(cls, hooks.BiasesSensors) else None
        self.emulator = cls.emulator if offers(cls, hooks.Emulator) else None
        self.on_free_ports = cls.on_free_ports if offers(cls, hooks.OnFreePorts) else None
        self.map_check = cls.map_check if offers(cls, hooks.MapCheck) else None
        self.calibrates = offers(cls, hooks.Calibrate)


class PartHooks:
    def __init__(self, part: object) -> None:
        self.stateful = part if offers(part, hooks.Stateful) else None
        self.carry_over = part.carry_over if offers(part, hooks.CarryOver) else None
        self.forget_recent = part.forget_recent if offers(part, hooks.ForgetRecent) else _nothing
        self.report = part.report if offers(part, hooks.Reporting) else _nothing
        self.describe = part.describe if offers(part, hooks.Describe) else _nothing
        self.glance = part.glance if offers(part, hooks.Glance) else _nothing
        self.review = part.review if offers(part, hooks.Review) else None
        self.close = part.close if offers(part, hooks.Close) else _nothing
        self.left_out_of_exports = offers(part, hooks.LeftOutOfExports) and part.left_out_of_exports


class PlantHooks(PartHooks):
    def __init__(self, plant: Plant, period_s: float) -> None:
        super().__init__(plant)
        self.diagnose = plant.diagnose if offers(plant, hooks.Diagnose) else list
        self.reset = plant.reset if plant.simulated and offers(plant, hooks.Reset) else None
        self.steps = plant.steps if offers(plant, hooks.Steps) else None
        self.connect = plant.connect if offers(plant, hooks.Connect) else _nothing
        self.held = plant.held if offers(plant, hooks.Held) else None
        self.release = plant.release if offers(plant, hooks.Release) else plant.write
        self.takes = plant.takes if offers(plant, hooks.Takes) else [plant.command]
        self.await_step = plant.await_step if offers(plant, hooks.AwaitStep) else _nothing
        self.is_emulated = plant.is_emulated if offers(plant, hooks.IsEmulated) else _nothing
        self.read_within = plant.read_within if offers(plant, hooks.ReadWithin) else _nothing
        wall_period_s = plant.wall_period_s if offers(plant, hooks.WallPeriod) else period_s
        self.wall_period_s = None if plant.simulated else wall_period_s
        # These change during a run, so they are read from the plant each time.
        self._range = plant if offers(plant, hooks.CommandRange) else None
        self._faults = plant if offers(plant, hooks.Faults) else None
        self._refusals = plant if offers(plant, hooks.Refusals) else None
        self._unanswered = plant if offers(plant, hooks.Unanswered) else None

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
        self.readback = task.readback if offers(task, hooks.Readback) else None
        self.confine = task.confine if offers(task, hooks.Confine) else None
        self.converter = task.converter if offers(task, hooks.HasConverter) else _nothing
        self.meanings = task.meanings if offers(task, hooks.HasMeanings) else None
        self.places = task.places if offers(task, hooks.Places) else ()
        self.fingerprint = task.fingerprint if offers(task, hooks.Fingerprint) else dict
        self.tally = task.tally if offers(task, hooks.Tally) else _nothing
        self.compared = task.compared if offers(task, hooks.Compared) else None
        self.policy_table = task.policy_table if offers(task, hooks.PolicyTable) else _nothing
        self.guard_policy = task.guard_policy if offers(task, hooks.GuardPolicy) else None
        self.positions = task.positions if offers(task, hooks.Positions) else None


class LearnerHooks(PartHooks):
    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.hops = learner.neighbourhood_hops if offers(learner, hooks.Neighbourhood) else None
        self.graph = learner.graph if offers(learner, hooks.Graph) else None
        self.consensus = learner.consensus if offers(learner, hooks.Consensus) else None
        adopting = cast(hooks.Adopt[object], learner)  # the prior's type is its advisor's affair
        self.adopt = adopting.adopt if offers(learner, hooks.Adopt) else None
        self.inherit = learner.inherit if offers(learner, hooks.Inherit) else None
        self.snapshot = learner.snapshot if offers(learner, hooks.Snapshot) else None
        self.fits_any_places = offers(learner, hooks.FitsAnyPlaces) and learner.fits_any_places
        self.fits_the_site = offers(learner, hooks.FitsTheSite) and learner.fits_the_site
