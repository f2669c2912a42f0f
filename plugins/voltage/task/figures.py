"""What a voltage-control run measured, and its picture."""

from typing import ClassVar

import numpy as np

from wakegrid.controller import Block, Chart, Line, Map, Portable, Results, Step
from wakegrid.plugins.task_parts.curve import Curve
from wakegrid.plugins.voltage import VoltageTask
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, SIGNALS, SOURCE, VOLTAGE

BAND_PU = 0.05  # ANSI C84.1's range A
MEANS = ("cost", "in_band_pct", "mean_deviation_pu", "reactive_sharing_error")
MINUS_LOWEST, MEAN_VOLTAGE, HIGHEST = range(len(MEANS), len(MEANS) + 3)  # the curve's other rows


class VoltageFigures(Portable):
    saved = ("curve", "last_pu")
    agent_axes: ClassVar = {"last_pu": -1}

    def __init__(self, task: VoltageTask, controlled: int) -> None:
        """`controlled` is the row of the voltage that is held at 1."""
        self._task, self._controlled = task, controlled
        self.curve = Curve(HIGHEST + 1)
        self.last_pu = np.full(len(task.agents), np.nan)

    def _by_step(self, readings: np.ndarray) -> np.ndarray:
        """`MEANS`, then minus the lowest, the mean and the highest bus voltage, for each step."""
        task, voltage, reactive = self._task, readings[:, VOLTAGE], readings[:, REACTIVE]
        source = readings[:, SOURCE] if task.network.islanded else voltage
        known = ~np.isnan(voltage + reactive + source)
        count = np.where(known.any(axis=1), known.sum(axis=1), np.nan)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.where(known, values, 0).sum(axis=1) / count

        share = reactive / task.network.rating_va
        return np.array(
            [
                mean(task.cost(voltage, reactive, source)),
                100 * mean(np.abs(voltage - 1) <= BAND_PU),
                mean(np.abs(readings[:, self._controlled] - 1)),
                mean(np.abs(share - mean(share)[:, None])),
                -np.fmin.reduce(voltage, axis=1),
                mean(voltage),
                np.fmax.reduce(voltage, axis=1),
            ]
        )

    def score(self, readings: np.ndarray) -> dict[str, float]:
        rows = np.ma.masked_invalid(self._by_step(readings)[: len(MEANS)])
        return dict(zip(MEANS, rows.mean(axis=1).filled(np.nan).tolist(), strict=True))

    def add(self, block: Block) -> None:
        rows = [block.signals.index(name) for name in SIGNALS if name in block.signals]
        values = self._by_step(block.readings[:, rows])
        self.curve.add(block.first, values)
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
        results.figures["worst_voltage_pu"] = worst
        results.headlines.append(
            "Over the whole run, bus voltages were within ±5 % for "
            f"{results.figures['in_band_pct']:.2f} % of the time; the worst was {worst:.3f} pu."
        )
        steps, means = (each.tolist() for each in self.curve.points())
        cost = [Line(label="This run", x=steps, y=means[MEANS.index("cost")])]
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
        caption = "Each point covers all buses over a span of steps."
        results.charts.append(
            Chart(title="Bus voltages", x_label="Step", y_label="pu", lines=lines, caption=caption)
        )
        results.maps.append(self._map(self.last_pu))

    def glance(self, step: Step, results: Results) -> None:
        now = self.score(step.readings[None])
        results.figures |= now
        if not np.isnan(now["cost"]):
            results.headlines.append(
                f"The mean cost per DG is {now['cost']:.3g}, and {now['in_band_pct']:.0f} % of "
                "the buses are within ±5 %."
            )
        if self.curve.counts.any():
            cost, in_band_pct = self.curve.mean()[:2]
            results.figures |= {"run_cost": cost, "run_in_band_pct": in_band_pct}
            results.headlines.append(
                f"Over the run so far: a cost of {cost:.3g}, and {in_band_pct:.2f} % within ±5 %."
            )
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
