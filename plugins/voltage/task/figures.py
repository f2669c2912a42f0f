"""What a voltage-control run measured, and its picture."""

from typing import ClassVar

import numpy as np

from wakegrid.controller import (
    Block,
    Chart,
    Floats,
    Floats2,
    Floats3,
    Line,
    Map,
    Portable,
    Results,
    Step,
)
from wakegrid.controller.numerics import kernel
from wakegrid.plugins.task_parts.curve import Curve
from wakegrid.plugins.voltage import VoltageTask
from wakegrid.plugins.voltage.task.known_buses import KnownBuses
from wakegrid.sim_backends.microgrid.model.costs import mean_costs, source_row
from wakegrid.sim_backends.microgrid.model.meters import meter_places
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, VOLTAGE
from wakegrid.sim_backends.microgrid.model.tally import BAND_PU
from wakegrid.sim_backends.microgrid.model.tally_report import share
from wakegrid.sim_backends.microgrid.model.task import meters_of

MEANS = ("cost", "in_band_pct", "mean_deviation_pu", "reactive_sharing_error")
# The curve's rows: `MEANS`, and then the DGs' bus voltages.
COST, IN_BAND, DEVIATION, SHARING, MINUS_LOWEST, MEAN_VOLTAGE, HIGHEST = range(7)
COMPARED = ("all_in_band_pct", "jumps", "cost", *(f"final_{name}" for name in MEANS))


class VoltageFigures(Portable):
    saved = ("curve", "last_pu", "known")
    added = ("known",)
    agent_axes: ClassVar = {"last_pu": -1}

    def __init__(self, task: VoltageTask, controlled: int, period_s: float) -> None:
        """`controlled` is the row of the voltage that is held at 1."""
        self._task, self._controlled = task, controlled
        self._signals = tuple(signal.name for signal in task.signals)
        self._meters = meter_places(meters_of(task), self._signals, task.network)
        self.curve, self.known = Curve(HIGHEST + 1), KnownBuses(task, period_s)
        self.last_pu = np.full(len(task.agents), np.nan)
        self.counts_buses = True  # until a plant that knows them all takes that over

    def _by_step(self, readings: Floats3) -> Floats2:
        """The curve's rows."""
        task, readings = self._task, np.ascontiguousarray(readings, float)
        found = _summarise(readings, task.network.rating_va, self._controlled, source_row(task))
        found[COST] = mean_costs(task, self._meters, readings)
        return found

    def _in_order(self, signals: tuple[str, ...], readings: Floats3) -> Floats3:
        """With the task's signals as the first rows, and NaN for those that the plant lacks."""
        if signals[: len(self._signals)] == self._signals:
            return readings
        found = np.full((len(readings), len(self._signals), readings.shape[2]), np.nan)
        for row, name in enumerate(self._signals):
            if name in signals:
                found[:, row] = readings[:, signals.index(name)]
        return found

    def score(self, readings: np.ndarray) -> dict[str, float]:
        """Readings without the meters' rows are scored without their cost."""
        readings = self._in_order(self._signals[: readings.shape[1]], readings)
        rows = np.ma.masked_invalid(self._by_step(readings)[: len(MEANS)])
        return dict(zip(MEANS, rows.mean(axis=1).filled(np.nan).tolist(), strict=True))

    def add(self, block: Block) -> None:
        readings = np.ascontiguousarray(self._in_order(block.signals, block.readings))
        values = self._by_step(readings)
        self.curve.add(block.first, values)
        if self.counts_buses:
            self.known.add(block, readings, values[COST])
        for voltage in block["voltage_pu"][-2:]:  # a field run's very last step may have none
            np.copyto(self.last_pu, voltage, where=~np.isnan(voltage))

    def report(self, results: Results) -> None:
        lowest, highest = self.curve.highest()[[MINUS_LOWEST, HIGHEST]] * [[-1], [1]]
        low, high = np.fmin.reduce(lowest, initial=np.nan), np.fmax.reduce(highest, initial=np.nan)
        worst = low if 1 - low > high - 1 else high
        results.figures |= dict(zip(MEANS, self.curve.mean().round(10), strict=False))
        results.figures |= dict(
            zip((f"final_{name}" for name in MEANS), self.curve.mean(0.1).round(10), strict=False)
        )
        results.figures["worst_voltage_pu"] = worst  # a tally of buses replaces it
        results.headlines.append(_by_readings("Over the whole run", self.curve.mean()))
        steps, means = (each.tolist() for each in self.curve.points())
        cost = [Line(label="This run", x=steps, y=means[COST])]
        results.charts.append(
            Chart(title="Learning curve", x_label="Step", y_label="Mean cost per DG", lines=cost)
        )
        levels = {
            "Lowest": lowest.tolist(),
            "Mean": means[MEAN_VOLTAGE],
            "Highest": highest.tolist(),
        }
        lines = [Line(label=label, x=steps, y=y) for label, y in levels.items()]
        lines += [
            Line(label=f"{edge:g} pu", x=steps, y=[edge] * len(steps), reference=True)
            for edge in (1 - BAND_PU, 1 + BAND_PU)
        ]
        caption = "As read at the DGs, and at no other bus. Each point covers a span of steps."
        results.charts.append(
            Chart(title="Bus voltages", x_label="Step", y_label="pu", lines=lines, caption=caption)
        )
        results.maps.append(self._map(self.last_pu))
        if self.counts_buses:
            self.known.report(results)

    def glance(self, step: Step, results: Results) -> None:
        if self.counts_buses:
            self.known.glance(step.readings[None], results)
        now = self.score(step.readings[None])
        results.figures |= now
        if not np.isnan(now["cost"]):
            results.headlines.append(_by_readings("Now", np.array(list(now.values()))))
        if self.curve.counts.any():
            means = self.curve.mean()
            results.figures |= {"run_cost": means[COST], "run_in_band_pct": means[IN_BAND]}
            results.headlines.append(_by_readings("So far", means))
        results.maps.append(self._map(step["voltage_pu"]))

    def _map(self, voltage_pu: np.ndarray) -> Map:
        network, (x, y) = self._task.network, self._task.network.generator_places
        return Map(
            title="The network and its last voltages",
            names=list(network.names),
            x=x.tolist(),
            y=y.tolist(),
            values=voltage_pu.tolist(),
            value_label="Bus voltage, pu",
            centre=1,
            wires=[
                (*network.drawn_places[a], *network.drawn_places[b]) for a, b in network.buses.edges
            ],
        )


def _by_readings(span: str, means: Floats) -> str:
    if np.isnan(means[COST]):
        return f"{span}, no DG was read."
    return (
        f"{span}, the mean cost per DG, as read, is {means[COST]:.3g}, and "
        f"{share(means[IN_BAND])} % of the readings at the DGs' own buses are within ±5 %."
    )


@kernel
def _summarise(readings: Floats3, rating_va: Floats, controlled: int, source: int) -> Floats2:
    """All the curve's rows but the cost. The means are over the DGs that were read."""
    found, shares = np.full((HIGHEST + 1, len(readings)), np.nan), np.empty(len(rating_va))
    for row, now in enumerate(readings):
        count = in_band = 0
        deviation = voltages = loads = spread = 0.0
        for agent in range(len(shares)):
            voltage, reactive = now[VOLTAGE, agent], now[REACTIVE, agent]
            known = not np.isnan(voltage + reactive + now[source, agent])
            load = reactive / rating_va[agent]
            shares[agent] = load if known else np.nan
            count += known
            in_band += known & (abs(voltage - 1) <= BAND_PU)
            deviation += abs(now[controlled, agent] - 1) if known else 0.0
            voltages += voltage if known else 0.0
            loads += load if known else 0.0
        mean_load, lowest, highest = loads / count, np.inf, -np.inf
        for load in shares:
            spread += 0.0 if np.isnan(load) else abs(load - mean_load)
        for voltage in now[VOLTAGE]:
            lowest = voltage if voltage < lowest else lowest
            highest = voltage if voltage > highest else highest
        found[IN_BAND, row], found[DEVIATION, row] = 100 * in_band / count, deviation / count
        found[SHARING, row], found[MEAN_VOLTAGE, row] = spread / count, voltages / count
        if lowest <= highest:
            found[MINUS_LOWEST, row], found[HIGHEST, row] = -lowest, highest
    return found
