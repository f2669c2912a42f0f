"""The `microgrid` plant."""

import math
from functools import reduce
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from wakegrid.controller import Reporting, Results, Saved, Setup, Simulator, api, hooks
from wakegrid.controller.arrays import Floats, Floats2, State
from wakegrid.controller.errors import suggest
from wakegrid.sim_backends.microgrid.model.network import (
    SIGNALS,
    SOURCE,
    Factors,
    Network,
    SwitchedNetwork,
    Switching,
)
from wakegrid.sim_backends.microgrid.model.task import voltage_task
from wakegrid.sim_backends.microgrid.plant import baselines
from wakegrid.sim_backends.microgrid.plant.profiles import Profiles, ProfilesOptions

REPLAY_STEPS, REPLAY_VALUES = 4320, 700_000  # the end of a run, kept for the report's baselines


class TripOptions(api.Options):
    line: str | None = None
    """By its two buses: "3-8"."""
    dg: str | None = None
    from_s: float = Field(default=0, ge=0)
    until_s: float = Field(default=math.inf, ge=0)

    @model_validator(mode="after")
    def _one_element(self) -> Self:
        if (self.line is None) == (self.dg is None):
            raise ValueError("name either a line or a dg")
        if self.until_s <= self.from_s:
            raise ValueError(
                "until_s is the time at which the trip ends, so it must be after from_s"
            )
        return self


class MicrogridPlant(Saved, Simulator, hooks.Reset, hooks.Steps, Reporting):
    """A steady-state AC power flow of the task's network, islanded or grid-connected."""

    class Options(ProfilesOptions):
        trips: list[TripOptions] = Field(default_factory=list)

    saved = ("step", "setpoints", "recent", "losses_w", "solved", "diverged")

    def __init__(self, options: Options, setup: Setup) -> None:
        self._task = voltage_task(setup)
        network = self._task.network
        self._network, self._setup = network, setup
        self.signals = SIGNALS if network.islanded else SIGNALS[:SOURCE]
        self.command = setup.task.command.name
        self._profiles = Profiles(options, network, setup)
        self.steps = self._profiles.steps
        self._trips = [(trip, _outage(trip, network)) for trip in options.trips]
        if unknown := [
            _unknown(index, trip, network)
            for index, (trip, outage) in enumerate(self._trips)
            if not any(outage)
        ]:
            raise ValueError("\n  ".join(unknown))
        self._outage = Switching()
        self._grid: SwitchedNetwork | None = network.switched()
        count = len(network.names)
        self.setpoints = setup.task.command.neutral.copy()
        self.recent = np.zeros((min(REPLAY_STEPS, REPLAY_VALUES // count), count))
        self._readings = np.zeros((len(self.signals), count))
        self.step, self.losses_w, self.solved, self.diverged = 0, 0.0, 0, 0

    def conditions(self, step: int) -> tuple[SwitchedNetwork, Factors] | None:
        """A step's grid and factors; None in a blackout, or in a gap of a profile."""
        if self._trips:
            time_s = step * self._setup.period_s
            now = (outage for trip, outage in self._trips if trip.from_s <= time_s < trip.until_s)
            self._switch(reduce(Switching.including, now, Switching()))
        factors = self._profiles.at(step)
        return (self._grid, factors) if self._grid and factors else None

    def _switch(self, outage: Switching) -> None:
        if outage != self._outage:
            self._outage = outage
            try:
                self._grid = self._network.switched(outage)
            except ValueError:  # what is left has no source, or no solution
                self._grid = None

    def read(self) -> tuple[float, Floats2]:
        step = self.step
        now = self.conditions(step)
        self.recent[step % len(self.recent)] = self.setpoints
        if now is None:
            self._readings[:] = np.nan
        elif math.isnan(losses_w := now[0].solve(self.setpoints, now[1], self._readings)):
            self.diverged += 1
            self._setup.log.warning("power_flow_diverged", step=step)
        else:
            self.losses_w += losses_w
            self.solved += 1
        self.step = step + 1
        return step * self._setup.period_s, self._readings

    def write(self, command: Floats) -> None:
        self.setpoints[:] = command

    def reset(self) -> None:
        self.setpoints[:] = self._task.command.neutral

    def state(self) -> State:
        return super().state() | {"flow": self._grid and self._grid.state}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.conditions(max(self.step - 1, 0))
        if self._grid:
            self._grid.state[:] = state["flow"]

    def report(self, results: Results) -> None:
        results.figures["mean_losses_w"] = self.losses_w / max(self.solved, 1)
        results.figures["diverged_steps"] = self.diverged
        if self.diverged:
            results.notes.append(
                f"The power flow had no solution in {self.diverged:,} steps, which read as missing."
            )
        if self.steps and self.step > self.steps:
            results.notes.append(f"The profile lasts {self.steps:,} steps, and was repeated.")
        steps = range(max(0, self.step - len(self.recent)), self.step)
        baselines.report(results, self.conditions, steps, self.recent, self._task)


def _outage(trip: TripOptions, network: Network) -> Switching:
    """The lines and DGs that a trip names."""
    names = network.names if trip.dg else network.line_names
    wanted = {trip.dg} if trip.dg else {trip.line, "-".join(str(trip.line).split("-")[::-1])}
    found = frozenset(index for index, name in enumerate(names) if name in wanted)
    return Switching(generators_out=found) if trip.dg else Switching(lines_out=found)


def _unknown(index: int, trip: TripOptions, network: Network) -> str:
    kind, names = ("DG", network.names) if trip.dg else ("line", network.line_names)
    name = str(trip.dg or trip.line)
    return f"trips[{index}]: there is no {kind} {name}; {suggest(name, names)}"
