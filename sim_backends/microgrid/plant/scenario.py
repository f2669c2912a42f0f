"""A network's loads, events and sensors, and a playing of them under some set-points."""

import math

import numpy as np

from wakegrid.controller import Floats, Floats2, Setup, State
from wakegrid.sim_backends.microgrid.model.costs import mean_costs
from wakegrid.sim_backends.microgrid.model.meters import meter_places, meter_signals
from wakegrid.sim_backends.microgrid.model.network import (
    AS_SAVED,
    SIGNALS,
    SOURCE,
    Factors,
    SwitchedNetwork,
)
from wakegrid.sim_backends.microgrid.model.tally import EDGE_PU
from wakegrid.sim_backends.microgrid.model.task import meters_of, voltage_task
from wakegrid.sim_backends.microgrid.plant.events import Events, EventsOptions, Situation
from wakegrid.sim_backends.microgrid.plant.profiles import Profiles, ProfilesOptions
from wakegrid.sim_backends.microgrid.plant.sensors import Sensors, SensorsOptions


class ScenarioOptions(SensorsOptions, EventsOptions, ProfilesOptions):
    pass


class Scenario:
    """All that depends on the step alone, which a run and its replays share."""

    def __init__(self, options: ScenarioOptions, setup: Setup) -> None:
        self.options, self.setup, self.task = options, setup, voltage_task(setup)
        self.network = network = self.task.network
        self.profiles, self.events = Profiles(options, network, setup), Events(options, network)
        own, meters = SIGNALS if network.islanded else SIGNALS[:SOURCE], meters_of(self.task)
        self.own_rows, self.signals = len(own), own + meter_signals(meters)
        self.meters = meter_places(meters, self.signals, network)


class Playback:
    """The network as it goes through a scenario. It shares no state with another playback."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, network, setup = scenario, scenario.network, scenario.setup
        self._switching, self.stuck = Situation(AS_SAVED, None)
        self.grid: SwitchedNetwork | None = network.switched()  # None in a blackout
        self.sensors = Sensors(scenario.options, scenario.signals, network.rating_va, setup)
        self.in_force = scenario.task.command.neutral.copy()
        self.truth: Floats2 = np.full((len(scenario.signals), len(network.names)), np.nan)
        self._own = self.truth[: scenario.own_rows]
        self._unknown = np.full(len(network.bus_numbers), np.nan)
        self.bus_voltages, self.losses_w, self.diverged = self._unknown, math.nan, False

    def conditions(self, step: int) -> tuple[SwitchedNetwork, Factors] | None:
        """A step's grid and factors; None in a blackout, or in a gap of a profile."""
        scenario = self.scenario
        switching, self.stuck = scenario.events.at(step * scenario.setup.period_s)
        if switching != self._switching:
            self._switching, before = switching, self.grid
            try:
                self.grid = scenario.network.switched(switching)
            except ValueError:  # what is left has no source, or no solution
                self.grid = None
            if self.grid and before:
                self.grid.take_over(before)
        factors = scenario.profiles.at(step)
        return (self.grid, factors) if self.grid and factors else None

    def solve(self, step: int, setpoints: Floats) -> None:
        """Sets `in_force`, `truth`, `bus_voltages`, `losses_w` and `diverged`."""
        now, meters = self.conditions(step), self.scenario.meters
        if self.stuck is None:
            self.in_force[...] = setpoints
        else:
            np.copyto(self.in_force, setpoints, where=~self.stuck)
        self.losses_w = now[0].solve(self.in_force, now[1], self._own) if now else math.nan
        if now is None or math.isnan(self.losses_w):
            self.truth[:], self.bus_voltages, self.diverged = np.nan, self._unknown, bool(now)
            return
        self.bus_voltages, self.diverged = now[0].bus_voltages(), False
        if len(meters.rows):
            self.truth[meters.rows, meters.agents] = self.bus_voltages[meters.buses]

    def cost(self) -> float:
        """At the last solution: the mean over the DGs, with their meters."""
        return float(mean_costs(self.scenario.task, self.scenario.meters, self.truth[None])[0])

    def all_in_band(self) -> bool:
        """At the last solution, of the energised buses. False where there was none."""
        return bool(np.fmax.reduce(np.abs(self.bus_voltages - 1)) <= EDGE_PU)

    def read(self, step: int) -> Floats2:
        """What the controller gets, once after each `solve`."""
        return self.sensors.read(step, self.truth)

    def state(self) -> State:
        flow = self.grid and self.grid.state
        return {"flow": flow, "in_force": self.in_force, "sensors": self.sensors.state()}

    def restore(self, state: State, step: int) -> None:
        """To the end of `step`. Format 1 has only the compiled solver's first guess."""
        self.conditions(step)
        if self.grid and ("sensors" in state or not self.scenario.network.slow):
            self.grid.state[:] = state["flow"]
        if "sensors" in state:
            self.in_force[:] = state["in_force"]
            self.sensors.restore(state["sensors"])
