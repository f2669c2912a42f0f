"""The `twin` advisor: pools what the turbines have learned of their farm, and looks for north."""

import math
from pathlib import Path

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Advice,
    Advisor,
    Change,
    InputError,
    Results,
    Setup,
    Step,
    api,
    hooks,
)
from wakegrid.controller.arrays import Floats, Floats3, State
from wakegrid.plugins.wind.interface import steering_task
from wakegrid.plugins.wind.learners.adaptive import MEMORY_DAYS, AdaptiveTable, Prior
from wakegrid.plugins.wind.local import format1, parameters as p
from wakegrid.plugins.wind.local.findings import LEAST_SAMPLES
from wakegrid.plugins.wind.local.jumps import DAY_S
from wakegrid.plugins.wind.signals import OFFSET
from wakegrid.plugins.wind.twin import north
from wakegrid.plugins.wind.twin.history import replay
from wakegrid.plugins.wind.twin.scada import ScadaOptions, read_scada

FIRST_REVIEW_S, GROWTH = 600.0, 0.15  # the wait for the next is this share of the time so far
PROFILES_LAST_S = 2 * DAY_S
NEAR_DEG, SETTLED_NEAR_DEG = 8.0, 14.0  # the turbines find a north that is this near by themselves
SURE = 0.95


class TwinAdvisor(Advisor, hooks.Calibrate, hooks.Stateful, hooks.CarryOver):
    """Pools what the turbines have learned of their farm, and looks for north."""

    class Options(api.Options):
        retired = ("review_days",)

        memory_days: float = Field(MEMORY_DAYS, ge=1, le=3660)
        """How long what is learned holds. Shorter follows drifting sensors sooner."""
        scada: ScadaOptions = ScadaOptions()
        """How `wakegrid calibrate` reads a history."""

    def __init__(self, options: Options, setup: Setup) -> None:
        if not isinstance(setup.learner, AdaptiveTable):
            raise ValueError("this advisor is for the learner adaptive_table")
        self._options, self._task = options, steering_task(setup)
        self._learner, self._critics = setup.learner, setup.learner.critics
        self._expected = north.file_profiles(self._critics)
        self._version, self._without_offsets = 0, False

    def advise(self, step: Step) -> Advice | None:
        return self._review() if self._is_due() else None

    def _is_due(self) -> bool:
        wait_s = min(max(GROWTH * self._learner.pooled_s, FIRST_REVIEW_S), DAY_S)
        return self._learner.age_s - self._learner.pooled_s >= wait_s

    def _review(self) -> Advice:
        learner, critics = self._learner, self._critics
        near_deg = SETTLED_NEAR_DEG if learner.north_is_settled else NEAR_DEG
        verdict = north.search(critics.profiles, self._expected, critics.north_deg, near_deg)
        critics.profiles *= math.exp((learner.pooled_s - learner.age_s) / PROFILES_LAST_S)
        elsewhere = verdict.near < 1 - SURE and verdict.best > SURE
        prior = Prior(
            critics.pooled(),
            self._options.memory_days * DAY_S,
            north_is_near=bool(elsewhere or verdict.near > 0.5),
            new_north_deg=verdict.best_deg if elsewhere else None,
        )
        self._version += 1
        return Advice(prior, self._version)

    def calibrate(self, history: Path) -> Advice:
        """The learner learns from a farm's history as it would have then."""
        times_s, readings = read_scada(history, self._task.farm, self._options.scada)
        if np.isnan(readings[:, OFFSET]).all():
            readings[:, OFFSET], self._without_offsets = 0.0, True
        for signal, values in zip(self._task.signals, readings.swapaxes(0, 1), strict=True):
            signal.screen(values)
        self.learn_from(times_s, readings)
        if (samples := round(self._critics.samples.max())) < LEAST_SAMPLES:
            raise InputError(
                f"{history}: {samples} ten-minute samples have turbines producing below rated "
                f"wind, and a calibration needs {LEAST_SAMPLES}"
            )
        if self._critics.pooled().mean[p.DEFLECTION] < -1:
            raise InputError(
                f"{history}: its wakes move to the wrong side for its offsets, so check their "
                "sign: the offset is the wind direction less the heading"
            )
        return self._review()

    def learn_from(self, times_s: Floats, readings: Floats3) -> None:
        for _ in replay(self._learner, times_s, readings):
            if self._is_due() and isinstance(prior := self._review().prior, Prior):
                self._learner.adopt(prior)

    def report(self, results: Results) -> None:
        if self._without_offsets:
            results.notes.append(
                "The history has no heading or offset, so every turbine is taken to have faced "
                "the wind. If any steered, name that column in the twin's option scada.columns."
            )

    def state(self) -> State:
        return {"version": self._version}

    def restore(self, state: State) -> None:
        """The learner is restored first."""
        self._version = state["version"]
        if "log" in state:
            self.learn_from(*format1.history(state))

    def carry_over(self, state: State, change: Change) -> None:
        self._version = state["version"]
        if "log" in state:
            times_s, readings = format1.history(state)
            self.learn_from(times_s, change.by_agent(readings, np.nan))
