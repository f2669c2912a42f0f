"""The `microgrid` plant."""

import math

import numpy as np

from wakegrid.controller import Reporting, Results, Saved, Setup, Simulator, hooks
from wakegrid.controller.arrays import Floats, Floats2, State
from wakegrid.sim_backends.microgrid.model.network import Factors, SwitchedNetwork
from wakegrid.sim_backends.microgrid.plant import baselines
from wakegrid.sim_backends.microgrid.plant.scenario import Playback, Scenario, ScenarioOptions

REPLAY_STEPS, REPLAY_VALUES = 4320, 700_000  # the end of a run, kept for the report's baselines


class MicrogridPlant(Saved, Simulator, hooks.Reset, hooks.Steps, Reporting):
    """A steady-state AC power flow of the task's network, islanded or grid-connected."""

    class Options(ScenarioOptions):
        pass

    saved = ("step", "setpoints", "recent", "losses_w", "solved", "diverged")

    def __init__(self, options: Options, setup: Setup) -> None:
        self.scenario = scenario = Scenario(options, setup)
        self._task, self._setup, self._live = scenario.task, setup, Playback(scenario)
        self.signals, self.command = scenario.signals, setup.task.command.name
        self.steps, count = scenario.profiles.steps, len(setup.agents)
        self.setpoints = setup.task.command.neutral.copy()
        self.recent = np.zeros((min(REPLAY_STEPS, REPLAY_VALUES // count), count))
        self.step, self.losses_w, self.solved, self.diverged = 0, 0.0, 0, 0

    def conditions(self, step: int) -> tuple[SwitchedNetwork, Factors] | None:
        return self._live.conditions(step)

    def read(self) -> tuple[float, Floats2]:
        step, live = self.step, self._live
        live.solve(step, self.setpoints)
        self.recent[step % len(self.recent)] = live.in_force
        if live.diverged:
            self.diverged += 1
            self._setup.log.warning("power_flow_diverged", step=step)
        elif not math.isnan(live.losses_w):
            self.losses_w += live.losses_w
            self.solved += 1
        self.step = step + 1
        return step * self._setup.period_s, live.read(step)

    def write(self, command: Floats) -> None:
        self.setpoints[:] = command

    def reset(self) -> None:
        self.setpoints[:] = self._task.command.neutral

    def state(self) -> State:
        return super().state() | self._live.state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._live.restore(state, max(self.step - 1, 0))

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
        baselines.report(
            results, Playback(self.scenario).conditions, steps, self.recent, self._task
        )
