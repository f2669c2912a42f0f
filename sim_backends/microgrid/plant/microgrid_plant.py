"""The `microgrid` plant."""

import math
from collections.abc import Iterator

import numpy as np

from wakegrid.controller import Reporting, Results, Saved, Setup, Simulator, Step, hooks
from wakegrid.controller.arrays import Floats, Floats2, State
from wakegrid.sim_backends.microgrid.model import tally_report
from wakegrid.sim_backends.microgrid.model.task import CountsBuses
from wakegrid.sim_backends.microgrid.plant import baselines
from wakegrid.sim_backends.microgrid.plant.audit import Audit
from wakegrid.sim_backends.microgrid.plant.scenario import Playback, Scenario, ScenarioOptions
from wakegrid.sim_backends.microgrid.plant.sensors import NoiseOptions

REPLAY_STEPS, REPLAY_VALUES = 4320, 700_000  # the end of a run, kept for the report's baselines


class MicrogridPlant(Saved, Simulator, hooks.Reset, hooks.Steps, hooks.Glance, Reporting):
    """A steady-state AC power flow of the task's network, islanded or grid-connected."""

    class Options(ScenarioOptions):
        pass

    saved = ("step", "setpoints", "recent", "losses_w", "solved", "diverged", "audit", "tap_moves")
    added = ("audit", "tap_moves")

    def __init__(self, options: Options, setup: Setup) -> None:
        self.scenario = scenario = Scenario(options, setup)
        self._task, self._setup, self.live = scenario.task, setup, Playback(scenario)
        self.signals, self.command = scenario.signals, setup.task.command.name
        self.steps, count = scenario.profiles.steps, len(setup.agents)
        self.setpoints = setup.task.command.neutral.copy()
        self.recent = np.zeros((min(REPLAY_STEPS, REPLAY_VALUES // count), count))
        self.step, self.losses_w, self.solved, self.diverged = 0, 0.0, 0, 0
        self.audit, self.tap_moves = Audit(scenario), 0.0
        if hooks.offers(self._task, CountsBuses):
            self._task.leave_buses_to_plant()

    def read(self) -> tuple[float, Floats2]:
        step, live = self.step, self.live
        live.solve(step, self.setpoints)
        self.recent[step % len(self.recent)] = live.in_force
        self.audit.add(step, live)
        if live.diverged:
            self.diverged += 1
            self._setup.log.warning("power_flow_diverged", step=step)
        elif live.grid and not math.isnan(live.losses_w):
            self.tap_moves += live.grid.tap_moves
            self.losses_w += live.losses_w
            self.solved += 1
        self.step = step + 1
        return step * self._setup.period_s, live.read(step)

    def write(self, command: Floats) -> None:
        self.setpoints[:] = command

    def reset(self) -> None:
        self.setpoints[:] = self._task.command.neutral

    def state(self) -> State:
        return super().state() | self.live.state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.live.restore(state, max(self.step - 1, 0))

    def _buses(self) -> str:
        count = len(self.scenario.network.bus_numbers)
        dead = self.audit.tally().totals["partial_s"]
        return f"all the energised buses (of {count:,})" if dead else f"all {count:,} buses"

    def glance(self, step: Step, results: Results) -> None:
        tally_report.glance(self.audit.tally(), results, self._buses(), self.live.bus_voltages)

    def report(self, results: Results) -> None:
        tally_report.report(self.audit.tally(), results, self._buses())
        buses = len(self.scenario.network.bus_numbers)
        results.figures |= {"buses": buses, "known_buses": buses}
        results.figures["mean_losses_w"] = self.losses_w / max(self.solved, 1)
        results.figures["diverged_steps"] = self.diverged
        if self.scenario.network.slow:  # no other network has tap controllers
            results.figures["tap_moves"] = self.tap_moves
        results.notes += self._notes()
        if self.step:
            baselines.report(results, self.scenario, self.recent, self.step)

    def _notes(self) -> Iterator[str]:
        totals, options = self.audit.tally().totals, self.scenario.options
        if self.diverged:
            yield (
                f"The power flow had no solution in {self.diverged:,} steps, which read as missing."
            )
        if totals["blank_s"]:
            yield (
                f"For {tally_report.amount(totals['blank_s'] / 60)} min no voltage was known: a "
                "blackout, a gap in a profile, or no solution. That counts as out of band."
            )
        if totals["partial_s"]:
            yield (
                f"For {tally_report.amount(totals['partial_s'] / 60)} min some buses were cut off "
                "from every source. The figures leave them out for that time."
            )
        if options.delay_steps or options.noise != NoiseOptions():
            yield (
                "The figures by DG, such as cost and in_band_pct, are from the noisy or late "
                "readings. The operators' figures and the baselines are from the true values."
            )
        if self.steps and self.step > self.steps:
            yield f"The profile lasts {self.steps:,} steps, and was repeated."
