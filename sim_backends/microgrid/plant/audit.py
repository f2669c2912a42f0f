"""Tallies what truly happens in a playback, at every bus."""

import math

import numpy as np

from wakegrid.controller import State
from wakegrid.sim_backends.microgrid.model.costs import mean_costs
from wakegrid.sim_backends.microgrid.model.tally import StepFacts, Tally
from wakegrid.sim_backends.microgrid.plant.scenario import Playback, Scenario

BLOCK_VALUES = 100_000  # ours: few enough to stay in a core's cache


class Audit:
    """Steps are copied into a block, and tallied when it is full or `tally` is called."""

    def __init__(self, scenario: Scenario) -> None:
        network, self._scenario = scenario.network, scenario
        self._period_s, self._buses = scenario.setup.period_s, np.array(network.bus_numbers)
        shape = len(scenario.signals), len(network.names)
        steps = max(1, BLOCK_VALUES // (math.prod(shape) + len(self._buses)))
        self._readings = np.zeros((steps, *shape))
        self._voltages = np.zeros((steps, len(self._buses)))
        self._facts, self._count = np.zeros(steps, StepFacts.dtype), 0
        self._tally = Tally(shape[1], self._period_s, missing_is_dead=True)

    def add(self, step: int, playback: Playback) -> None:
        row, grid, nan = self._count, playback.grid, math.nan
        self._readings[row], self._voltages[row] = playback.truth, playback.bus_voltages
        flows = (nan, nan, nan, nan)
        if grid and not math.isnan(playback.losses_w):
            flows = (playback.losses_w, grid.curtailed_w, *grid.loading())
        self._facts[row] = (step, step * self._period_s, *flows, nan)
        self._count = row + 1
        if self._count == len(self._readings):
            self.tally()

    def tally(self) -> Tally:
        """Of all the steps so far."""
        if self._count:
            rows, scenario, self._count = slice(self._count), self._scenario, 0
            facts, readings = self._facts[rows], self._readings[rows]
            facts["cost"] = mean_costs(scenario.task, scenario.meters, readings)
            self._tally.add(facts, readings, self._voltages[rows], self._buses)
        return self._tally

    def state(self) -> State:
        return self.tally().state()

    def restore(self, state: State) -> None:
        self._count = 0
        self._tally.restore(state)
