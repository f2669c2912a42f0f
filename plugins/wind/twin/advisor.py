"""The `twin` advisor: pools what the turbines have learned of their farm, and looks for north."""

import math
from pathlib import Path

import numpy as np
from pydantic import Field

from wakegrid.controller import Advice, Advisor, Results, Saved, Setup, Step, api, hooks
from wakegrid.plugins.wind.interface import steering_task
from wakegrid.plugins.wind.learners.adaptive import AdaptiveTable, Prior
from wakegrid.plugins.wind.local import parameters as p
from wakegrid.plugins.wind.local.jumps import DAY_S
from wakegrid.plugins.wind.twin import north
from wakegrid.plugins.wind.twin.scada import ScadaOptions

FIRST_REVIEW_S, GROWTH = 600.0, 0.15  # the wait for the next is this share of the time so far
PROFILES_LAST_S = 2 * DAY_S
# How far from the turbines' north the search's may be: at first, and once they have a week's samples.
NEAR_DEG, SETTLED_NEAR_DEG, SETTLED_SAMPLES = 8.0, 14.0, 700
SURE = 0.95


class TwinAdvisor(Advisor):
    class Options(api.Options):
        memory_days: float = Field(120, ge=1, le=3660)
        """How long what is learned holds. Shorter follows drifting sensors sooner."""
        scada: ScadaOptions = ScadaOptions()
        """How `wakegrid calibrate` reads a history."""

    def __init__(self, options: Options, setup: Setup) -> None:
        if not isinstance(setup.learner, AdaptiveTable):
            raise ValueError("this advisor is for the learner adaptive_table")
        self._options, self._task, self._setup = options, steering_task(setup), setup
        self._learner, self._critics = setup.learner, setup.learner.critics
        self._expected = north.file_profiles(self._critics)
        self.version = 0

    def advise(self, step: Step) -> Advice | None:
        learner = self._learner
        if learner.age_s - learner.pooled_s < min(max(GROWTH * learner.pooled_s, FIRST_REVIEW_S), DAY_S):
            return None
        self.version += 1
        return Advice(self._review(), self.version)

    def _review(self) -> Prior:
        learner, critics = self._learner, self._critics
        shared, settled = critics.pooled(), critics.samples.mean() > SETTLED_SAMPLES
        thought_deg = shared.mean[p.NORTH] + critics.mean[:, p.OWN_NORTH].mean()
        near_deg = SETTLED_NEAR_DEG if settled else NEAR_DEG
        verdict = north.search(critics.profiles, self._expected, thought_deg, near_deg)
        critics.profiles *= math.exp((learner.pooled_s - learner.age_s) / PROFILES_LAST_S)
        memory_s = self._options.memory_days * DAY_S
        if verdict.near < 1 - SURE and verdict.best > SURE:
            print("RESTART", learner.age_s / DAY_S, thought_deg, verdict)
            return Prior(shared, memory_s, True, verdict.best_deg)
        return Prior(shared, memory_s, bool(verdict.near > 0.5))
