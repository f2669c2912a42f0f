"""The `twin` advisor: calibrates, rehearses, and hands the learners a prior."""

from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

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
from wakegrid.controller.arrays import Bools, Floats3, State
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.interface import steering_task
from wakegrid.plugins.wind.learners.adaptive import AdaptiveTable, Prior
from wakegrid.plugins.wind.signals import OFFSET
from wakegrid.plugins.wind.twin import findings, fit
from wakegrid.plugins.wind.twin.evidence import measured_uplift
from wakegrid.plugins.wind.twin.model import DEFLECTION, NORTH, Calibration, Twin, spread_deg
from wakegrid.plugins.wind.twin.samples import SAMPLE_S, Log
from wakegrid.plugins.wind.twin.scada import ScadaOptions, read_scada
from wakegrid.sim_backends.wind.model.gch import unsupported_reason
from wakegrid.sim_backends.wind.search import offset_table
from wakegrid.sim_backends.wind.search.offset_table import DIRECTIONS_DEG

FIRST_REVIEW, GROWTH = 72, 4  # in samples; later reviews come at multiples of it
DAY_SAMPLES = 86_400 / SAMPLE_S
MAX_TURBINE_DAYS = 250_000
AHEAD_DEG = 10  # directions this near to one that the site has met are rehearsed
LAG_SHARE = 0.6  # of the direction's change between samples, which offsets must also allow for


@dataclass(frozen=True)
class Knowledge:
    calibration: Calibration
    offsets_deg: Floats3
    levels: Floats3
    rehearsed: Bools  # by direction
    trust: float = 1.0  # the share of the twin's offsets that is deployed
    since: int = 0  # the first sample under the deployed offsets
    fallbacks: int = 0

    def state(self) -> State:
        return vars(self) | {"calibration": asdict(self.calibration)}

    @classmethod
    def restored(cls, state: State) -> "Knowledge":
        return replace(cls(**state), calibration=Calibration(**state["calibration"]))


class TwinAdvisor(Advisor, hooks.Calibrate):
    """Fits a twin to the site's own measurements, off the control loop."""

    class Options(api.Options):
        review_days: float = Field(30, ge=0.5, le=3660)
        """The longest time between two calibrations."""
        memory_days: float = Field(120, ge=1, le=3660)
        """How far back a calibration looks. Shorter follows drifting sensors sooner."""
        scada: ScadaOptions = ScadaOptions()
        """How `wakegrid calibrate` reads a history."""

    def __init__(self, options: Options, setup: Setup) -> None:
        if not isinstance(setup.learner, AdaptiveTable):
            raise ValueError("this advisor is for the learner adaptive_table")
        self._options, self._task, self._setup = options, steering_task(setup), setup
        self._learner = setup.learner
        self._twin, count = Twin(self._task.farm), len(setup.agents)
        if options.memory_days * count > MAX_TURBINE_DAYS:
            raise ValueError(f"memory_days times the turbines is at most {MAX_TURBINE_DAYS:,}")
        self._log = Log(count, round(options.memory_days * DAY_SAMPLES))
        self._prior = Calibration.nominal(count)
        zeros = np.zeros_like(setup.learner.offsets_deg)
        self._known = Knowledge(self._prior, zeros, zeros, np.zeros(len(zeros), dtype=np.bool_))
        self._version, self._reviewed = 0, 0
        self._job: tuple[Future[Knowledge], int] | None = None

    def advise(self, step: Step) -> Advice | None:
        if not self._version and self._learner.twin:
            self._inherit(self._learner.twin)
        if self._setup.only is None:  # one turbine's process sees too little to calibrate
            self._log.add(step.time_s, step.readings)
        self._job = self._job or self._start()
        if not (self._job and self._job[0].done()):
            return None
        (job, self._reviewed), self._job = self._job, None
        return self._hand_over(job.result())

    def _inherit(self, state: State) -> None:
        """What another run found is the prior, with half the usual doubt."""
        self._known = replace(Knowledge.restored(state), since=0)
        found, nominal, self._version = self._known.calibration, self._prior, 1
        self._prior = replace(
            found,
            wake_error=np.maximum(found.wake_error, nominal.wake_error / 2),
            vane_error=np.maximum(found.vane_error, nominal.vane_error / 2),
            yaw_loss_error=max(found.yaw_loss_error, nominal.yaw_loss_error / 2),
        )

    def _start(self) -> tuple[Future[Knowledge], int] | None:
        wait = min((GROWTH - 1) * self._reviewed, self._options.review_days * DAY_SAMPLES)
        if self._log.count >= self._reviewed + max(wait, FIRST_REVIEW):
            work = partial(self._review, self._known, *self._log.copy())
            return self._setup.submit(work), self._log.count
        direction, speed = self._task.direction_deg, self._task.speed_ms
        if speed and not self._known.rehearsed[round(direction / 2) % len(DIRECTIONS_DEG)]:
            near = np.abs(wrapped(DIRECTIONS_DEG - direction)) <= AHEAD_DEG
            work = partial(self._rehearse, self._known, near & ~self._known.rehearsed)
            return self._setup.submit(work), self._reviewed
        return None

    def _hand_over(self, known: Knowledge) -> Advice:
        if known.fallbacks > self._known.fallbacks:
            self._setup.log.warning("steering_measured_worse", share_kept=known.trust)
        self._known, self._version = known, self._version + 1
        vane_deg = known.calibration.vane_deg
        prior = Prior(known.trust * known.offsets_deg, known.levels, vane_deg, known.state())
        return Advice(prior, self._version)

    @threadpool_limits.wrap(1)
    def _review(self, known: Knowledge, numbers: np.ndarray, readings: Floats3) -> Knowledge:
        found, samples = fit.calibrate(
            self._twin, numbers, readings, known.calibration, self._prior
        )
        if found is known.calibration:
            return known
        uplift = measured_uplift(self._twin, found, samples, known.since)
        worse = uplift is not None and uplift[0] < -2 * uplift[1]
        trust = known.trust / 4 if worse else min(2 * known.trust, 1.0)
        known = replace(known, trust=trust, fallbacks=known.fallbacks + worse)
        known = replace(known, calibration=found, since=int(numbers[-1]) + 1)
        return self._rehearse(known, known.rehearsed)

    def _rehearse(self, known: Knowledge, rows: Bools) -> Knowledge:
        twin, found, command = self._twin, known.calibration, self._task.command
        speeds, directions = offset_table.speeds_ms(twin.farm), DIRECTIONS_DEG[rows]
        uncertainty_deg = float(np.hypot(found.wake_error[NORTH], LAG_SHARE * found.change_deg))
        conditions = offset_table.Conditions(
            twin.turbulence(found, speeds), spread_deg(found), uncertainty_deg, found.wake[NORTH]
        )
        limits = (
            np.maximum(command.low + found.vane_deg, command.low),
            np.minimum(command.high + found.vane_deg, command.high),
        )
        twin.tune(found)
        offsets, levels = known.offsets_deg.copy(), known.levels.copy()
        offsets[rows] = offset_table.optimise(twin.wakes, conditions, directions, *limits)
        winds = directions.repeat(len(speeds)), np.tile(speeds, len(directions))
        commands = (offsets[rows] - found.vane_deg).reshape(-1, offsets.shape[2])
        power_w = twin.powers(found, *winds, commands).reshape(-1, *offsets.shape[1:])
        levels[rows] = power_w / [[self._task.unit_power_w(speed)] for speed in speeds]
        return replace(known, offsets_deg=offsets, levels=levels, rehearsed=known.rehearsed | rows)

    def calibrate(self, history: Path) -> Advice:
        """From a farm's history, for every direction."""
        times, readings = read_scada(history, self._task.farm, self._options.scada)
        if np.isnan(readings[:, OFFSET]).all():
            readings[:, OFFSET] = 0.0
        log = Log(len(self._task.agents), len(np.unique(times // SAMPLE_S)))
        for signal, values in zip(self._task.signals, readings.swapaxes(0, 1), strict=True):
            signal.screen(values)
        for time_s, each in zip(times.tolist(), readings, strict=True):
            log.add(time_s, np.ascontiguousarray(each))
        log.close()
        found, logged = self._prior, log.copy()
        for _ in range(2):  # north is fitted before the vanes, and depends on them
            found, samples = fit.calibrate(self._twin, *logged, found, self._prior)
        if not found.samples:
            raise InputError(
                f"{history}: {len(samples)} ten-minute samples have turbines producing below rated "
                f"wind, and a calibration needs {fit.LEAST_SAMPLES}"
            )
        if found.wake[DEFLECTION] < -1:
            raise InputError(
                f"{history}: its wakes move to the wrong side for its offsets, so check their "
                "sign: the offset is the wind direction less the heading"
            )
        known = replace(self._known, calibration=found)
        return self._hand_over(self._rehearse(known, ~known.rehearsed))

    def state(self) -> State:
        own = {"version": self._version, "reviewed": self._reviewed, "prior": asdict(self._prior)}
        return own | {"log": self._log.state()}

    def restore(self, state: State) -> None:
        """The learner, which is restored first, holds the rest."""
        self._version, self._reviewed = state["version"], state["reviewed"]
        self._prior = Calibration(**state["prior"])
        self._log.restore(state["log"])
        if self._learner.twin:
            self._known = Knowledge.restored(self._learner.twin)

    def carry_over(self, state: State, change: Change) -> None:
        """Each turbine keeps its calibration and its samples. The learner came first."""
        learner, nominal = self._learner, Calibration.nominal(len(self._task.agents))
        self._version, self._reviewed = state["version"], state["reviewed"]
        self._prior = Calibration(**state["prior"]).carried(change, nominal)
        self._log.carry_over(state["log"], change)
        self._reviewed = min(self._reviewed, self._log.count)
        if learner.twin:
            known = Knowledge.restored(learner.twin)
            self._known = replace(
                known,
                calibration=known.calibration.carried(change, nominal),
                offsets_deg=change.by_agent(known.offsets_deg, 0.0) * (not change.moved),
                levels=change.by_agent(known.levels, 0.0),
                rehearsed=known.rehearsed & (change.keeps_numbers and not change.moved),
            )
            learner.twin = self._known.state()

    def describe(self, results: Results) -> None:
        if reason := unsupported_reason(self._task.farm):
            results.notes.append(
                f"The twin starts from FLORIS's default wake model, not the farm file's: {reason}."
            )

    def report(self, results: Results) -> None:
        self.describe(results)
        if self._setup.only is not None and not self._known.calibration.samples:
            results.notes.append("Nothing is calibrated under --agents; start with --from.")
        else:
            findings.show(self._known.calibration, self._task.agents, results)
        results.figures["fallbacks"] = self._known.fallbacks
        if self._known.fallbacks:
            results.notes.append(
                f"Steering measured worse than none at {self._known.fallbacks} reviews; "
                f"{self._known.trust:.0%} of the twin's offsets are now in use."
            )
