"""Online feedback optimisation: one central controller that reads every DG and meter.

Each step it takes projected gradient steps on the whole site's cost, from the measured voltages
and the network's sensitivities. One step is the usual form. More of them, with Nesterov's momentum,
solve the linear model's problem sooner.
"""

import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, Floats2, Learner, Observation, Setup, api, hooks
from wakegrid.controller.numerics import Records, kernel
from wakegrid.plugins.voltage.cost import CostedTask, costed_task
from wakegrid.plugins.voltage.learners.critics import Term, Terms, term_slope
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, available_var

ITERATIONS = 10
MOST_GENERATORS, MOST_REPLAYED = 2000, 500  # its work and its memory grow with their square


class CentralLaw:
    def __init__(self, task: CostedTask, iterations: int = ITERATIONS) -> None:
        self._task, self._iterations, self._terms = task, iterations, Terms(task)
        self._slopes = np.hstack([slopes for _, slopes in self._terms.slopes()])
        records = self._terms.records
        # Each DG's step is the largest that cannot overshoot when all take theirs.
        self._steps = self._terms.parts / (
            np.abs(self._slopes).T @ (records["curvature"] * records["swing"]) + 1e-9
        )

    def commands(self, readings: Floats2, previous: Floats) -> Floats:
        """A DG without readings keeps its command."""
        task, rating_va = self._task, self._task.network.rating_va
        self._terms.measure(readings)
        given, most = (
            readings[REACTIVE],
            available_var(rating_va, task.network.assured_var, readings[ACTIVE]),
        )
        low = np.nan_to_num((np.maximum(task.command.low, -most) - given) / rating_va)
        high = np.nan_to_num((np.minimum(task.command.high, most) - given) / rating_va)
        move = ahead = np.zeros(len(given))
        for done in range(self._iterations):
            pulls = _pulls(self._terms.records, self._slopes @ ahead)
            last, move = (
                move,
                np.minimum(np.maximum(ahead - self._steps * (pulls @ self._slopes), low), high),
            )
            ahead = move + done / (done + 3) * (move - last)
        return np.where(np.isnan(given + most), previous, given + move * rating_va)


class FeedbackOptimisation(CentralLaw, Learner, hooks.Neighbourhood):
    """A central, model-based controller for a feeder: the strong rival."""

    class Options(api.Options):
        iterations: int = Field(ITERATIONS, ge=1, le=1000)
        """Gradient steps on the model in each period."""

    actions, neighbourhood_hops = "setpoint", None

    def __init__(self, options: Options, setup: Setup) -> None:
        task = costed_task(setup)
        if task.network.islanded:
            raise ValueError("this baseline is for grid-connected voltage control")
        if len(task.agents) > MOST_GENERATORS:
            raise ValueError(f"it takes up to {MOST_GENERATORS:,} DGs, not {len(task.agents):,}")
        super().__init__(task, options.iterations)

    def act(self, observation: Observation) -> Floats:
        return self.commands(observation.readings, observation.setpoint)


@kernel
def _pulls(terms: Records[Term], changes: Floats) -> Floats:
    found = np.empty(len(terms))
    for number, term in enumerate(terms):
        found[number] = term_slope(term, term.value + changes[number])[0]
    return found
