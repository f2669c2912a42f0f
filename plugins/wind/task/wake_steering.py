"""The `wake_steering` task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import networkx as nx
import numpy as np

from wakegrid.controller import (
    Block,
    Change,
    Command,
    Limiter,
    Meanings,
    Observation,
    Reporting,
    Saved,
    Setup,
    Spaces,
    Step,
    hooks,
)
from wakegrid.controller.api.protocols import Learner
from wakegrid.controller.api.results import Results
from wakegrid.controller.arrays import Bools, Floats, Ints, State
from wakegrid.controller.numerics import field_rows
from wakegrid.plugins.task_parts import decay
from wakegrid.plugins.task_parts.sides import HasSides, Sides
from wakegrid.plugins.task_parts.window import Window
from wakegrid.plugins.wind import readings as measured
from wakegrid.plugins.wind.interface import (
    FEATURES,
    FREE_DIRECTION,
    FREE_SPEED,
    RELATIVE_POWER,
    OffsetLimit,
    OffsetTable,
    SteeringTask,
)
from wakegrid.plugins.wind.signals import DIRECTION, HEADING, OFFSET, turbine_signals
from wakegrid.plugins.wind.task import headings, kernels, policy, sides
from wakegrid.plugins.wind.task.figures import FarmFigures
from wakegrid.plugins.wind.task.guarded_table import GuardedTable
from wakegrid.plugins.wind.task.offset_limits import OffsetLimits
from wakegrid.plugins.wind.task.options import WakeSteeringOptions
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.model.wake_cone import wake_cones
from wakegrid.sim_backends.wind.model.wakes import Wakes, wakes_for

ASTRAY_DEG = 10.0  # a turbine's own yaw controller has a deadband of up to 8°
SPEED_BINS = 1000  # a context is its direction bin times this, plus its speed bin


@dataclass
class Sector:
    """What depends only on the direction bin."""

    number: int
    unwaked: Ints
    graph: nx.DiGraph


class WakeSteering(
    Saved,
    SteeringTask,
    HasSides,
    hooks.ExplainFile,
    hooks.Readback,
    hooks.Confine,
    hooks.HasConverter,
    hooks.HasMeanings,
    hooks.Fingerprint,
    hooks.Tally,
    hooks.Positions,
    hooks.PolicyTable,
    hooks.GuardPolicy,
    hooks.CarryOver,
    hooks.ForgetRecent,
    hooks.Glance,
    Reporting,
):
    """One yaw offset per turbine, to raise the farm's power."""

    Options = WakeSteeringOptions
    compared = ("gain_pct", "share_of_optimum_pct", "run_gain_pct", "yaw_travel_deg_per_hour")
    default_learner = "adaptive_table"
    default_guards = ("readings", "wind_sensors", "turbine_status", "yaw_duty")
    places = ("layout", "turbines")
    saved = ("relative_powers", "wind", "window", "figures", "returning", "stepping")
    renamed: ClassVar = {"relative_powers": "memory"}

    def __init__(self, options: WakeSteeringOptions, setup: Setup) -> None:
        self.options, self.farm = options, load_farm(options.farm, options.turbine, options.decimal)
        self.agents, count = self.farm.names, len(self.farm.names)
        self.offsets_deg = _offsets_deg(options.max_offset_deg, options.step_deg)  # by state
        self._steps_a_side = len(self.offsets_deg) // 2
        self._step_deg = float(self.offsets_deg[self._steps_a_side + 1])
        self.direction_bins = round(360 / options.direction_bin_deg)
        self.signals = turbine_signals(self.farm.rated_power_w)
        limit, rate = (
            np.full(count, float(each)) for each in (options.max_offset_deg, options.yaw_rate_deg_s)
        )
        self.command = Command("yaw_offset_cmd_deg", "°", -limit, limit, rate, np.zeros(count))
        self._limits = OffsetLimits(self.farm, options.max_offset_deg)
        self._limits.add(options.offset_limits or ())
        self._astray_deg = measured.reachable_gap_deg(ASTRAY_DEG, self.command)
        scales = (options.max_offset_deg / 2, *[math.inf] * 3)  # the context carries the wind
        shared = FEATURES[FREE_DIRECTION], FEATURES[FREE_SPEED]
        self.spaces = Spaces(
            FEATURES, len(self.offsets_deg), 3, kernels.STAY, scales=scales, shared=shared
        )
        depth = min(math.ceil(sides.TRIAL_DEG / self._step_deg), self._steps_a_side)
        self.sides = Sides(self._steps_a_side, depth, FEATURES[RELATIVE_POWER])
        turn_s = self._step_deg / options.yaw_rate_deg_s
        settle_s = turn_s if options.settle_s is None else options.settle_s
        angles = (DIRECTION, HEADING)
        self.window = Window(
            (len(self.signals), count), setup.period_s, settle_s, options.average_s, angles
        )
        self.figures = FarmFigures(self.farm, setup.period_s, options.yaw_rate_deg_s)
        self.decision_s = setup.period_s * self.window.periods
        self._powers = kernels.RelativePower.array(count, last=np.nan, greedy=np.nan)
        self.relative_powers = field_rows(self._powers)
        self.direction_deg, self.speed_ms = 270.0, 0.0
        self._by_change = options.reward == "power_change"
        self._speed_bin_ms = options.speed_bin_ms
        self._sectors: dict[int, Sector] = {}
        self._baselines: dict[int, Floats] = {}
        self._aims = {0: np.zeros(count)}  # by context
        self._aim, self.returning = self._aims[0], np.zeros(count, dtype=np.int64)
        turn_deg = options.yaw_rate_deg_s * setup.period_s * self.window.periods
        self._return_decisions = math.ceil(2 * options.max_offset_deg / turn_deg)
        self.stepping = False  # are there discrete moves, whose results must be recalled?
        self._scratch = np.zeros(count)
        self._unit_at_ms = self._unit_w = math.nan
        self._observation = Observation(count, self.spaces, self.graph)

    @staticmethod
    def explain_file(data: Mapping[str, Any]) -> str | None:
        if "floris_version" not in data:
            return None
        return (
            "this is a FLORIS file, not a site file. "
            "Run `wakegrid init wind DIR`, and name this file under task.farm there"
        )

    @property
    def wind(self) -> list[float]:
        """The free stream, as checkpoints have it."""
        return [self.direction_deg, self.speed_ms]

    @wind.setter
    def wind(self, saved: list[float]) -> None:
        self.direction_deg, self.speed_ms = saved

    @property
    def graph(self) -> nx.DiGraph:
        return self._sector(self.direction_deg).graph

    @cached_property
    def model(self) -> Wakes:
        """The wake model that the controller believes in."""
        return wakes_for(self.farm)

    def observe(self, step: Step) -> Observation | None:
        readings = step.readings if self.window.periods == 1 else self.window.add(step)
        if readings is None:
            return None
        seen = self._observation
        seen.readings = readings
        direction, speed = measured.mean_direction(readings), math.nan
        if direction == direction:  # not NaN
            sector = self._sector(direction)
            speed = measured.free_speed(readings, sector.unwaked, self._scratch)
        if speed == speed:
            self.direction_deg, self.speed_ms = direction, speed
            context = sector.number * SPEED_BINS + int(speed / self._speed_bin_ms + 0.5)
            if context != seen.context:
                self._enter(context)
                seen.graph = sector.graph
        if speed != self._unit_at_ms:
            self._unit_at_ms, self._unit_w = speed, self.unit_power_w(speed)
        if not self._by_change:
            self._powers["greedy"] = self._baseline(seen.context)
        kernels.observe(
            readings,
            step.previous,
            direction,
            speed,
            self._unit_w,
            self._step_deg,
            self._steps_a_side,
            self._astray_deg,
            self._by_change,
            self._powers,
            seen.raw,
            seen.state,
            seen.action,
            seen.reward,
            seen.setpoint,
            seen.valid,
        )
        if self.window.periods > 1:
            seen.valid &= self.window.clean
        return seen

    def _enter(self, context: int) -> None:
        """Offsets that suit one wind can be a poor local optimum in the next, so keep both."""
        if self.stepping and len(self._aims) > 1:
            self._observation.setpoint[:] = np.nan  # the wind changed the power, not the action
            self.returning[:] = self._return_decisions
        if context not in self._aims:
            self._aims[context] = np.zeros(len(self.agents))
        self._observation.context, self._aim = context, self._aims[context]

    def decode(self, actions: Ints, step: Step) -> None:
        self.stepping = self.options.recall_offsets
        kernels.move(
            actions,
            step.previous,
            self._step_deg,
            self._steps_a_side,
            self._aim,
            self.returning,
            self._observation.action,
            self._observation.setpoint,
            step.command,
        )

    def offset_bounds(self, direction_deg: float, speeds_ms: Floats) -> tuple[Floats, Floats]:
        return self._limits.bounds(direction_deg, speeds_ms)

    def add_offset_limits(self, limits: Sequence[OffsetLimit]) -> None:
        self._limits.add(limits)

    def likely_sides(self, observation: Observation) -> tuple[Ints, Bools]:
        direction, speed = observation.raw[[FREE_DIRECTION, FREE_SPEED], 0]
        if math.isnan(direction + speed):
            direction, speed = self._middle_of(observation.context)
        # Above rated, a turbine that is waked may still steer.
        bounds = self.offset_bounds(direction, np.minimum(speed, self.farm.rated_speed_ms))
        return sides.likely_sides(self.farm, direction, *bounds)

    def confine(self, step: Step) -> bool:
        return self._limits.confine(step)

    def safe_law(self, step: Step) -> Floats:
        return self.command.neutral

    def readback(self, step: Step) -> Floats:
        """A parked turbine's angle to the wind is no set-point, nor is one far out of range."""
        offset = step.readings[OFFSET]
        steered = np.abs(offset) <= self.options.max_offset_deg + ASTRAY_DEG
        return np.where(steered & ~measured.stopped(step.readings), offset, np.nan)

    def converter(self, command: str, agents: Bools, setup: Setup) -> headings.Headings | None:
        if command != headings.COMMAND:
            return None
        return headings.Headings(agents, self.options, setup)

    def forget_recent(self) -> None:
        self.window.forget_recent()
        self.relative_powers[:], self.returning[:] = np.nan, 0

    def unit_power_w(self, speed_ms: float) -> float:
        speeds, powers = self._unit_curve
        return float(np.interp(speed_ms, speeds, powers))

    @cached_property
    def _unit_curve(self) -> tuple[Floats, Floats]:
        speeds = np.linspace(0, 30, 301)
        powers = self.farm.free_stream_power_w(speeds).mean(axis=0)
        return speeds, np.maximum(powers, 0.02 * powers.max())

    def _sector(self, direction_deg: float) -> Sector:
        number = int(direction_deg * self.direction_bins / 360 + 0.5) % self.direction_bins
        if number not in self._sectors:
            middle_deg = number * 360 / self.direction_bins
            waked = wake_cones(self.farm, middle_deg, self.options.wake_reach_d).waked
            graph = nx.empty_graph(len(waked), nx.DiGraph)
            graph.add_edges_from(np.argwhere(waked).tolist())
            self._sectors[number] = Sector(number, np.flatnonzero(~waked.any(axis=0)), graph)
        return self._sectors[number]

    def _middle_of(self, context: int) -> tuple[float, float]:
        """The direction and the speed."""
        sector, speed_bin = divmod(context, SPEED_BINS)
        return sector * 360 / self.direction_bins, speed_bin * self._speed_bin_ms

    def _baseline(self, context: int) -> Floats:
        """Greedy power in the model. A constant in each context, so it moves no optimum."""
        if context not in self._baselines:
            direction, speed = self._middle_of(context)
            wind = np.array([[direction, speed, self.farm.turbulence_intensity]])
            power_w = self.model.powers(wind, self.command.neutral[None])[0]
            self._baselines[context] = power_w / self.unit_power_w(speed)
        return self._baselines[context]

    def state(self) -> State:
        seen = self._observation
        own = {"state": seen.state, "action": seen.action, "setpoint": seen.setpoint}
        aims = {"contexts": list(self._aims), "aims": np.array(list(self._aims.values()))}
        return super().state() | own | {"context": seen.context} | aims

    def restore(self, state: State) -> None:
        super().restore(state)
        seen = self._observation
        seen.state[:], seen.action[:] = state["state"], state["action"]
        seen.setpoint[:] = state["setpoint"]
        seen.context, seen.graph = state["context"], self.graph
        aims = state["aims"].astype(float).reshape(-1, len(self.agents))
        self._aims = dict(zip(state["contexts"], aims, strict=True))
        self._aim = self._aims[seen.context]

    def meanings(self, options: Mapping[str, Any]) -> Meanings:
        offsets = _offsets_deg(options["max_offset_deg"], options["step_deg"]).round(9).tolist()
        step_deg = offsets[len(offsets) // 2 + 1]
        bins = options["direction_bin_deg"], options["speed_bin_ms"]
        rest = (step_deg, bins, options["reward"])
        return Meanings(offsets, [-1, 0, 1], [options["max_offset_deg"] / 2, 1, 1, 1], rest)

    def carry_over(self, state: State, change: Change) -> None:
        self.figures.carry_over(state["figures"], change)
        self.wind, self.stepping = state["wind"], state["stepping"]
        if change.keeps_tables:
            aims = change.by_agent(state["aims"].astype(float), 0.0)
            aims = aims.clip(self.offsets_deg[0], self.offsets_deg[-1])
            self._aims = dict(zip(state["contexts"], aims, strict=True))
            self._aim = self._aims[self._observation.context]

    @property
    def decay(self) -> decay.Decay:
        """What a 10° offset does to each turbine's power, in the last wind's direction."""
        moved, direction = decay.sources(len(self.agents)), self.direction_deg
        offsets = np.vstack([np.zeros(len(self.agents)), 10 * np.eye(len(self.agents))[moved]])
        winds = np.tile([direction, 8.0, self.farm.turbulence_intensity], (len(offsets), 1))
        power_w = self.model.powers(winds, offsets)
        effects = (power_w[1:] - power_w[0]).T
        return decay.measure(self.graph, moved, effects, f"a turbine's power at {direction:.0f}°")

    def positions(self) -> tuple[Floats, Floats]:
        return self.farm.x_m, self.farm.y_m

    def fingerprint(self) -> dict[str, Any]:
        """What a policy learned elsewhere must agree on."""
        bins = (self._step_deg, self._steps_a_side, self.direction_bins, self._speed_bin_ms)
        places = np.array([self.farm.x_m - self.farm.x_m[0], self.farm.y_m - self.farm.y_m[0]])
        turbines = np.array([self.farm.diameter_m, self.farm.rated_power_w])
        return {
            "layout": places.round(),
            "turbines": turbines.round(),
            "offsets and wind bins": bins,
        }

    def tally(self, block: Block) -> None:
        self.figures.add(block)

    def report(self, results: Results) -> None:
        self.figures.report(results, self.direction_deg)

    def glance(self, step: Step, results: Results) -> None:
        self.figures.glance(step, results)

    def policy_table(self, learner: Learner) -> hooks.Policy | None:
        columns = ["wind_direction_deg", "wind_speed_ms", *self.agents]
        if hooks.offers(learner, OffsetTable):
            return columns, self._limits.cut(learner.offset_table())
        if not hooks.offers(learner, hooks.Preferences):
            return None
        directions = np.arange(self.direction_bins) * 360 / self.direction_bins
        speeds = np.arange(0, policy.TOP_SPEED_MS + 1e-9, self._speed_bin_ms)
        offsets = np.zeros((len(directions), len(speeds), len(self.agents)))  # where it never blew
        for context in learner.contexts():
            sector, speed_bin = divmod(context, SPEED_BINS)
            if speed_bin < len(speeds):
                states = policy.resting_states(*learner.preferences(context))
                offsets[sector, speed_bin] = self.offsets_deg[states]
        return columns, self._limits.cut(policy.rows_of(directions, speeds, offsets))

    def guard_policy(
        self, limiters: Mapping[str, Limiter], step: Step, setup: Setup
    ) -> GuardedTable:
        return GuardedTable(limiters, step, setup)


def _offsets_deg(max_offset_deg: float, step_deg: float) -> Floats:
    step_deg = float(min(step_deg, max_offset_deg))
    steps_a_side = int(max_offset_deg / step_deg + 1e-9)
    return step_deg * np.arange(-steps_a_side, steps_a_side + 1, dtype=np.float64)
