"""The `voltage_control` task."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from wakegrid.controller import (
    Block,
    Change,
    Command,
    Learner,
    Meanings,
    Observation,
    Reporting,
    Saved,
    Setup,
    Signal,
    Step,
    api,
    hooks,
)
from wakegrid.controller.api.options import locate
from wakegrid.controller.api.results import Results
from wakegrid.controller.arrays import Floats, Floats2, Ints, State
from wakegrid.plugins.learners.actor_critic.options import ActorCriticOptions, HasStableForm
from wakegrid.plugins.task_parts import decay
from wakegrid.plugins.task_parts.window import Window
from wakegrid.plugins.voltage import laws, sensitivities
from wakegrid.plugins.voltage.cost import CostedTask, CostWeights
from wakegrid.plugins.voltage.learners import feedback_optimisation
from wakegrid.plugins.voltage.learners.stable import StableActorCritic
from wakegrid.plugins.voltage.task import figures, kernels
from wakegrid.sim_backends.microgrid.model.feeder import AddedGenerator, Feeder
from wakegrid.sim_backends.microgrid.model.island import Island
from wakegrid.sim_backends.microgrid.model.meters import MeterOptions, meter_signals, place_meters
from wakegrid.sim_backends.microgrid.model.network import (
    ASSURED_SHARE,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    Network,
    droop_setpoint,
)
from wakegrid.sim_backends.microgrid.model.pandapower_file import SIMBENCH_CODE
from wakegrid.sim_backends.microgrid.model.task import CountsBuses, HasRivals

ISLAND_STEPS = (490 / 480, 535 / 480, 10)  # per unit: PowerNet's 490 to 535 V on 480 V
FEEDER_STEPS = (-0.6, 0.6, 25)  # ours: of each DG's rating, a little past volt-var's 0.44


class VoltageControl(
    Saved,
    CostedTask,
    CountsBuses,
    HasRivals,
    HasStableForm,
    hooks.PolicyTable,
    hooks.Readback,
    hooks.HasMeanings,
    hooks.Fingerprint,
    hooks.Tally,
    hooks.Positions,
    hooks.CarryOver,
    hooks.ForgetRecent,
    hooks.Glance,
    hooks.Describe,
    Reporting,
):
    """One set-point per distributed generator, to hold the voltage."""

    class Options(api.Options):
        former_defaults: ClassVar = {"rate_per_s": 1.0}

        network: Path | str
        """An island's YAML file, a pandapower JSON file or network by name, or a SimBench code."""
        generators: list[AddedGenerator] = Field(default_factory=list)
        """DGs to add to a pandapower network."""
        rating_per_p: float | None = Field(None, gt=0, le=1e6)
        """On a feeder: each DG's rating is this times its p_mw, in place of its sn_mva."""
        reactive_priority: float = Field(ASSURED_SHARE, ge=0, le=1)
        """On a feeder: the share of its rating that a DG gives as vars, even if it must curtail."""
        enforce_q_lims: bool | None = None
        """On a feeder: hold generators to their reactive limits. Left out: as the manual says."""
        assume_tap_changers: bool = False
        """On a feeder: apply a tap_pos that has no tap_changer_type, which pandapower ignores."""
        meters: list[MeterOptions] = Field(default_factory=list)
        """Voltage meters at other buses, which the nearest DGs learn from."""
        reward: Literal["default", "powernet"] = "default"
        deadband_pu: float = Field(0.03, ge=0, le=1)
        voltage_scale_pu: float = Field(0.02, gt=0)
        effort_weight: float = Field(1, ge=0, le=1e6)
        setpoints: tuple[float, float, Annotated[int, Field(ge=2, le=201)]] | None = None
        """Lowest, highest and how many: per unit in an island, shares of rating on a feeder."""
        rate_per_s: float | None = Field(None, gt=0, le=1e6)
        """The fastest change of a command, in the unit of `setpoints`. Left out: by the network."""
        volt_var_curve: laws.VoltVarCurve = laws.IEEE_1547_CURVE
        """The safe law on a feeder: points of voltage in pu, and vars as a share of rating."""
        settle_s: float = Field(0, ge=0, le=604_800)
        average_s: float = Field(0, ge=0, le=604_800)

        @field_validator("network", mode="before")
        @classmethod
        def _file_or_name(cls, value: object, info: ValidationInfo) -> object:
            if isinstance(value, str) and Path(value).suffix and not SIMBENCH_CODE.fullmatch(value):
                return locate(Path(value), info)
            return value

    default_learner = "scalable_actor_critic"
    default_guards = ("readings", "generator_status", "voltage", "hunting", "rating")
    places = ("network",)
    compared = figures.COMPARED
    saved = ("window", "figures")

    def __init__(self, options: Options, setup: Setup) -> None:
        self.network = network = _network(options)
        self.agents, self.graph, count = network.names, network.graph, len(network.names)
        low, high, steps = _setpoints(options.setpoints, network)
        self.unit = unit = np.ones(count) if network.islanded else network.rating_va
        self.bus_rise = sensitivities.bus_rise(network, unit)
        if options.rating_per_p is None:  # which has no unit to slip, and may be ample on purpose
            sensitivities.refuse_oversized(network, self.bus_rise)
        self.volt_var_curve = options.volt_var_curve
        neutral = 1.0 if network.islanded else 0.0
        self.levels = unit[:, None] * np.linspace(low, high, steps)  # by agent and action
        name = ("voltage_cmd_pu", "pu") if network.islanded else ("reactive_power_cmd_var", "var")
        self._period_s, moves = setup.period_s, sensitivities.largest_moves(network, self.bus_rise)
        rate_per_s = options.rate_per_s or moves / setup.period_s
        limits = (min(low, neutral), max(high, neutral), rate_per_s, neutral)
        self.command = Command(*name, *(unit * each for each in limits))
        self.meters = place_meters(options.meters, network)
        metered = (Signal(name, "pu", 0.1, 2, optional=True) for name in meter_signals(self.meters))
        self.signals = (*_signals(network), *metered)
        self.by_source = options.reward == "powernet" and network.islanded
        self.spaces = kernels.spaces(steps)
        weights = options.model_dump(include={"deadband_pu", "voltage_scale_pu", "effort_weight"})
        self._weights = CostWeights.array(count, powernet=options.reward == "powernet", **weights)
        self.weights = np.rec.array(np.asarray(self._weights))[0]
        self.controlled = SOURCE if self.by_source else VOLTAGE
        self.window = Window(
            (len(self.signals), count), setup.period_s, options.settle_s, options.average_s
        )
        self.figures = figures.VoltageFigures(self, self.controlled, setup.period_s)
        self._observation = Observation(count, self.spaces, self.graph)
        self._agents = np.arange(count)

    def observe(self, step: Step) -> Observation | None:
        readings = step.readings if self.window.periods == 1 else self.window.add(step)
        if readings is None:
            return None
        seen = self._observation
        seen.readings = readings
        kernels.observe(
            readings,
            self.controlled,
            step.previous,
            self.levels,
            self.network.rating_va,
            self._weights,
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

    def decode(self, actions: Ints, step: Step) -> None:
        step.command[:] = self.levels[self._agents, actions]

    def safe_law(self, step: Step) -> Floats:
        voltage = step.readings[self.controlled]
        if self.network.islanded:
            moved = laws.integrate(voltage, step.previous, laws.INTEGRATOR_GAIN, self.levels)
            return np.where(np.isnan(voltage), step.previous, moved)
        return laws.volt_var(voltage, step.previous, self.network.rating_va, self.volt_var_curve)

    def baseline(self) -> Callable[[Step], Floats]:
        """The law to beat: the safe law, and in an island on the learners' set-point steps."""
        if not self.network.islanded:
            return self.safe_law
        integrator = laws.SteppedIntegrator(self)
        return lambda step: integrator.setpoints(step.readings[self.controlled])

    def rivals(self) -> dict[str, Callable[[Step], Floats]]:
        if self.network.islanded:
            return {"integrator": self.baseline()}
        found: dict[str, Callable[[Step], Floats]] = {"volt_var": self.baseline()}
        if len(self.agents) <= feedback_optimisation.MOST_REPLAYED:
            law = feedback_optimisation.CentralLaw(self)
            found["feedback_optimisation"] = lambda step: law.commands(step.readings, step.previous)
        return found

    def stable_form(self, options: ActorCriticOptions, setup: Setup) -> Learner:
        return StableActorCritic(options, setup)

    def policy_table(self, learner: Learner) -> hooks.Policy | None:
        return learner.table() if isinstance(learner, StableActorCritic) else None

    def readback(self, step: Step) -> Floats:
        """An island's DG shows its set-point through its droop."""
        reactive = step.readings[REACTIVE]
        if not self.network.islanded:
            return reactive
        return droop_setpoint(step.readings[SOURCE], self.network.droop_pu_per_var, reactive)

    def forget_recent(self) -> None:
        self.window.forget_recent()

    def meanings(self, options: Mapping[str, Any]) -> Meanings:
        low, high, steps = _setpoints(options["setpoints"], self.network)
        levels = np.linspace(low, high, steps).round(9).tolist()
        units = [high - low if name == "setpoint_share" else 1 for name in self.spaces.features]
        states = list(product(range(kernels.VOLTAGE_BINS), levels))
        return Meanings(states, levels, units, options["reward"])

    def carry_over(self, state: State, change: Change) -> None:
        self.figures.carry_over(state["figures"], change)

    def cost(self, voltage: np.ndarray, reactive: np.ndarray, source: np.ndarray) -> np.ndarray:
        terms = source if self.by_source else voltage, reactive / self.network.rating_va
        rows = (np.ascontiguousarray(each).reshape(-1, len(self.agents)) for each in terms)
        return kernels.costs(next(rows), next(rows), self._weights).reshape(reactive.shape)

    def meter_cost(self, voltage: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(voltage).reshape(-1, 1)
        found = kernels.costs(rows, np.zeros(rows.shape), np.asarray(self._weights)[:1])
        return np.nan_to_num(found).reshape(voltage.shape)

    def score(self, readings: np.ndarray) -> dict[str, float]:
        return self.figures.score(readings)

    @cached_property
    def decay(self) -> decay.Decay:
        moved = decay.sources(len(self.agents))
        slopes = self.network.nominal.sensitivity(moved)
        spans = np.ptp(self.levels, axis=1)[moved]
        effects = (slopes.source if self.by_source else slopes.voltage) * spans
        return decay.measure(self.graph, moved, effects, "a DG's voltage")

    def positions(self) -> Floats2:
        return self.network.generator_places

    def fingerprint(self) -> dict[str, Any]:
        edges = sorted(map(sorted, self.graph.edges))
        return {
            "network": [edges, self.network.rating_va.round()],
            "set-points": self.levels.round(6),
            "reward": self.by_source,
        }

    def leave_buses_to_plant(self) -> None:
        self.figures.counts_buses = False

    def leave_meters_unread(self, names: frozenset[str]) -> None:
        self.figures.known.unread = names

    def tally(self, block: Block) -> None:
        self.figures.add(block)

    def glance(self, step: Step, results: Results) -> None:
        self.figures.glance(step, results)

    def describe(self, results: Results) -> None:
        results.figures["solver"] = self.network.solver
        results.notes.extend(note for note in self.network.notes if note not in results.notes)
        results.notes.append(self._rate_limit())
        if not self.bus_rise.any():
            results.notes.append("No DG can move any voltage: each is at a bus that is held.")
        self.decay.show(results)

    def _rate_limit(self) -> str:
        limits = self.command
        reach = limits.rate_per_s * self._period_s
        if (reach >= limits.high - limits.low).all():
            return "The rate limit lets a command cross its whole range in one step."
        least = np.min(reach / self.unit)
        size = f"{least:.2g} pu" if self.network.islanded else f"{least:.2g} of its DG's rating"
        furthest = np.maximum(limits.high - limits.neutral, limits.neutral - limits.low)
        stop_s = np.ceil(furthest / reach).max() * self._period_s
        return (
            f"The rate limit lets a command move by {size} a step. On devices, the return to "
            f"neutral at a stop takes up to {stop_s:,g} s."
        )

    def report(self, results: Results) -> None:
        self.figures.report(results)
        self.describe(results)


def _setpoints(
    given: tuple[float, float, int] | None, network: Network
) -> tuple[float, float, int]:
    low, high, steps = given or (ISLAND_STEPS if network.islanded else FEEDER_STEPS)
    if network.islanded and not 0.8 <= low < high <= 1.2:
        raise ValueError("setpoints must rise; in an island they are voltages, 0.8 to 1.2 pu")
    if not network.islanded and not -1 <= low < high <= 1:
        raise ValueError("setpoints must rise; on a feeder they are shares of the rating, −1 to 1")
    return low, high, steps


def _network(options: VoltageControl.Options) -> Network:
    source = options.network
    if not (isinstance(source, Path) and source.suffix.lower() in (".yaml", ".yml")):
        return Feeder(
            source,
            options.generators,
            options.rating_per_p,
            options.reactive_priority,
            enforce_q_lims=options.enforce_q_lims,
            assume_tap_changers=options.assume_tap_changers,
        )
    if options.generators or options.rating_per_p:
        raise ValueError("generators and rating_per_p are for pandapower networks")
    if options.enforce_q_lims or options.assume_tap_changers:
        raise ValueError("enforce_q_lims and assume_tap_changers are for pandapower networks")
    if (options.volt_var_curve, options.reactive_priority) != (laws.IEEE_1547_CURVE, ASSURED_SHARE):
        raise ValueError("volt_var_curve and reactive_priority are for pandapower networks")
    return Island(source)


def _signals(network: Network) -> tuple[Signal, ...]:
    most = 10 * network.rating_va  # an overload is a valid reading
    signals = (
        Signal("voltage_pu", "pu", 0.1, 2),
        Signal("active_power_w", "W", -most, most),
        Signal("reactive_power_var", "var", -most, most),
    )
    islanded = (Signal("source_voltage_pu", "pu", 0.1, 2), Signal("frequency_hz", "Hz", 10, 500))
    return signals + islanded if network.islanded else signals
