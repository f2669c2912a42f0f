"""The `wake_steering` task."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import networkx as nx
import numpy as np
from pydantic import Field

from wakegrid.controller.api import options
from wakegrid.controller.api.change import Change, Meanings
from wakegrid.controller.api.options import InputFile
from wakegrid.controller.api.results import Results
from wakegrid.controller.api.saved import Saved
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Block, Command, Observation, Signal, Spaces, Step
from wakegrid.controller.numerics.arrays import Bools, Floats, Floats2, Ints, State
from wakegrid.plugins.task_parts import decay
from wakegrid.plugins.task_parts.window import Window
from wakegrid.plugins.wind.task import headings, kernels, policy
from wakegrid.plugins.wind.task.figures import Figures
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.model.wake_cone import in_wake, wake_graph
from wakegrid.sim_backends.wind.model.wakes import Wakes, wakes_for
from wakegrid.sim_backends.wind.plant.inflow import MAX_SPEED_MS

MAX_OFFSET_DEG = 45
TRY_FIRST_DEG = 3
ASTRAY_DEG = 10.0  # a turbine's own yaw controller has a deadband of up to 8°
SPEED_BINS = 1000  # a context is its direction bin times this, plus its speed bin


@dataclass
class Sector:
    """What depends only on the direction bin."""

    unwaked: Ints
    graph: nx.DiGraph


class WakeSteering(Saved):
    """One yaw offset per turbine, to raise the farm's power."""

    class Options(options.Options):
        farm: InputFile
        """A FLORIS v4 input file, or a CSV layout with x_m, y_m and, if wanted, name."""
        turbine: str | None = None
        """For a CSV layout: a turbine in FLORIS's library, or a turbine file."""
        decimal: Literal[".", ","] | None = None
        max_offset_deg: float = Field(25, ge=0.1, le=MAX_OFFSET_DEG)
        yaw_rate_deg_s: float = Field(0.3, gt=0, le=10)
        """No command changes faster than this."""
        step_deg: float = Field(1, ge=0.1, le=45)
        """What one discrete action moves."""
        reward: Literal["power_change", "power"] = "power_change"
        recall_offsets: bool = True
        """In a new wind bin, go back to the offsets last used there. False is the paper's rule."""
        settle_s: float | None = Field(None, ge=0, le=604_800)
        """The wait after a decision. Left out: the time to turn one step."""
        average_s: float = Field(0, ge=0, le=604_800)
        """The time that readings are averaged over, after that wait; at least one period."""
        direction_bin_deg: float = Field(2, ge=0.5, le=90)
        speed_bin_ms: float = Field(2, ge=0.25, le=50)
        wake_reach_d: float = Field(30, gt=0, le=1000)
        """How far the wake graph's edges reach, in rotor diameters."""
        heading_filter_s: float = Field(120, ge=0, le=3600)
        """For a turbine that takes a heading: the time constant of the filter on its direction."""
        heading_deadband_deg: float = Field(5, ge=0, le=20)
        """How far that direction turns before such a turbine is turned after it."""

    compared = ("gain_pct", "share_of_optimum_pct", "run_gain_pct", "yaw_travel_deg_per_hour")
    default_learner = "adaptive_table"
    default_guards = ("readings", "wind_sensors", "turbine_status", "yaw_duty")
    places = ("layout", "turbines")
    saved = ("memory", "wind", "window", "figures", "returning", "stepping")

    def __init__(self, options: Any, setup: Setup) -> None:
        self.options, self.farm = options, load_farm(options.farm, options.turbine, options.decimal)
        self.agents, count = self.farm.names, len(self.farm.names)
        self.offsets_deg = _offsets_deg(options.max_offset_deg, options.step_deg)  # by state
        self._half = len(self.offsets_deg) // 2
        self._step_deg = float(self.offsets_deg[self._half + 1])
        self._astray_deg = self.reachable_gap_deg(ASTRAY_DEG)
        self.direction_bins = round(360 / options.direction_bin_deg)
        self.signals = _signals(self.farm.rated_power_w)
        limit, rate = (
            np.full(count, float(each)) for each in (options.max_offset_deg, options.yaw_rate_deg_s)
        )
        self.command = Command("yaw_offset_cmd_deg", "°", -limit, limit, rate, np.zeros(count))
        features = ("yaw_offset_deg", "wind_direction_deg", "wind_speed_ms", "relative_power")
        scales = (options.max_offset_deg / 2, *[math.inf] * 3)  # the context carries the wind
        # An aligned row has an optimum on each side, and the wake's rotation favours the positive.
        nearby = np.flatnonzero((self.offsets_deg >= 0) & (self.offsets_deg < TRY_FIRST_DEG))
        upward = tuple((state, kernels.STAY + 1) for state in nearby.tolist())
        self.spaces = Spaces(features, len(self.offsets_deg), 3, kernels.STAY, upward, scales)
        settle_s = (
            self._step_deg / options.yaw_rate_deg_s
            if options.settle_s is None
            else options.settle_s
        )
        angles = (kernels.DIRECTION, kernels.HEADING)
        self.window = Window(
            (len(self.signals), count), setup.period_s, settle_s, options.average_s, angles
        )
        self.figures = Figures(self.farm, setup.period_s, options.yaw_rate_deg_s)
        self.memory = np.full((2, count), np.nan)
        self.wind = [270.0, 0.0]  # the last free-stream direction and speed that were known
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
        self._unit = (math.nan, math.nan)
        self._observation = Observation(count, self.spaces, self._sector(270.0)[1].graph)

    @property
    def graph(self) -> nx.DiGraph:
        return self._sector(self.wind[0])[1].graph

    @cached_property
    def model(self) -> Wakes:
        """The wake model that the controller believes in."""
        return wakes_for(self.farm)

    def observe(self, step: Step) -> Observation | None:
        readings: Floats2 | None = (
            step.readings if self.window.periods == 1 else self.window.add(step)
        )
        if readings is None:
            return None
        seen, wind = self._observation, self.wind
        direction, speed = kernels.mean_direction(readings), math.nan
        if direction == direction:  # not NaN
            number, sector = self._sector(direction)
            speed = kernels.free_speed(readings, sector.unwaked, self._scratch)
        if speed == speed:
            wind[0], wind[1] = direction, speed
            context = number * SPEED_BINS + int(speed / self._speed_bin_ms + 0.5)
            if context != seen.context:
                self._enter(context)
                seen.graph = sector.graph
        if speed != self._unit[0]:
            self._unit = (speed, self.unit_power_w(speed))
        if not self._by_change:
            self.memory[kernels.BASELINE] = self._baseline(seen.context)
        kernels.observe(
            readings,
            step.previous,
            direction,
            speed,
            self._unit[1],
            self._step_deg,
            self._half,
            self._astray_deg,
            self._by_change,
            self.memory,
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
            self._half,
            self._aim,
            self.returning,
            self._observation.action,
            self._observation.setpoint,
            step.command,
        )

    def safe_law(self, step: Step) -> Floats:
        return self.command.neutral

    def readback(self, step: Step) -> Floats:
        """A parked turbine's angle to the wind is no set-point, nor is one far out of range."""
        offset = step.readings[kernels.OFFSET]
        steered = np.abs(offset) <= self.options.max_offset_deg + ASTRAY_DEG
        return np.where(steered & ~kernels.stopped(step.readings), offset, np.nan)

    def reachable_gap_deg(self, gap_deg: float) -> float:
        """A gap from the command, cut to one that a turbine at neutral can show."""
        return min(gap_deg, 0.6 * self.options.max_offset_deg)

    def converter(self, command: str, agents: Bools, setup: Setup) -> headings.Headings | None:
        if command != headings.COMMAND:
            return None
        return headings.Headings(agents, self.options, setup)

    def forget_recent(self) -> None:
        self.window.forget_recent()
        self.memory[:], self.returning[:] = np.nan, 0

    def unit_power_w(self, speed_ms: float) -> float:
        """One turbine's power in the free stream: the unit of reward. Never below 2 % of rated."""
        speeds, powers = self._unit_curve
        return float(np.interp(speed_ms, speeds, powers))

    @cached_property
    def _unit_curve(self) -> tuple[Floats, Floats]:
        speeds = np.linspace(0, 30, 301)
        each = [
            np.interp(speeds, curve["wind_speed"], curve["power"]) for curve in self.farm.curves
        ]
        powers = 1000 * np.mean(each, axis=0)
        return speeds, np.maximum(powers, 0.02 * powers.max())

    def _sector(self, direction_deg: float) -> tuple[int, Sector]:
        number = int(direction_deg * self.direction_bins / 360 + 0.5) % self.direction_bins
        if number not in self._sectors:
            waked = in_wake(
                self.farm, number * 360 / self.direction_bins, self.options.wake_reach_d
            )
            self._sectors[number] = Sector(np.flatnonzero(~waked.any(axis=0)), wake_graph(waked))
        return number, self._sectors[number]

    def wind_of(self, context: int) -> tuple[float, float]:
        """The direction and speed at the middle of a context."""
        direction, speed = divmod(context, SPEED_BINS)
        return direction * 360 / self.direction_bins, speed * self._speed_bin_ms

    def _baseline(self, context: int) -> Floats:
        """Greedy power in the model. A constant in each context, so it moves no optimum."""
        if context not in self._baselines:
            direction, speed = self.wind_of(context)
            wind = np.array([[direction, speed, self.farm.turbulence_intensity]])
            power_w = self.model.powers(wind, self.command.neutral[None])[0]
            self._baselines[context] = power_w / self.unit_power_w(speed)
        return self._baselines[context]

    def state(self) -> State:
        seen = self._observation
        own = {"state": seen.state, "action": seen.action, "setpoint": seen.setpoint}
        return (
            super().state()
            | own
            | {
                "context": seen.context,
                "contexts": list(self._aims),
                "aims": np.array(list(self._aims.values())),
            }
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        seen = self._observation
        seen.state[:], seen.action[:], seen.setpoint[:] = (
            state["state"],
            state["action"],
            state["setpoint"],
        )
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
        moved, direction = decay.sources(len(self.agents)), self.wind[0]
        offsets = np.vstack([np.zeros(len(self.agents)), 10 * np.eye(len(self.agents))[moved]])
        winds = np.tile([direction, 8.0, self.farm.turbulence_intensity], (len(offsets), 1))
        power_w = self.model.powers(winds, offsets)
        effects = (power_w[1:] - power_w[0]).T
        return decay.measure(self.graph, moved, effects, f"a turbine's power at {direction:.0f}°")

    def positions(self) -> tuple[Floats, Floats]:
        return self.farm.x_m, self.farm.y_m

    def fingerprint(self) -> dict[str, Any]:
        """What a policy learned elsewhere must agree on."""
        bins = (self._step_deg, self._half, self.direction_bins, self._speed_bin_ms)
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
        self.figures.report(results, self.wind[0])

    def policy_table(self, learner: Any) -> tuple[list[str], Floats2] | None:
        rows = policy.table(self, learner)
        return (
            None if rows is None else (["wind_direction_deg", "wind_speed_ms", *self.agents], rows)
        )


def _offsets_deg(max_offset_deg: float, step_deg: float) -> Floats:
    step_deg = float(min(step_deg, max_offset_deg))
    half = int(max_offset_deg / step_deg + 1e-9)
    return step_deg * np.arange(-half, half + 1, dtype=np.float64)


def _signals(rated_power_w: Floats) -> tuple[Signal, ...]:
    return (
        Signal("power_w", "W", -0.1 * rated_power_w, 1.5 * rated_power_w),
        Signal("yaw_offset_deg", "°", -180, 180),
        Signal("wind_speed_ms", "m/s", 0, 1.5 * MAX_SPEED_MS),
        Signal("wind_direction_deg", "°", -180, 360),
        Signal("status", "", optional=True),
        Signal("power_limit_w", "W", 0, optional=True),
        Signal("heading_deg", "°", -1080, 1080, optional=True),
        Signal("turbulence_intensity", "", 0, 2, optional=True),
    )
