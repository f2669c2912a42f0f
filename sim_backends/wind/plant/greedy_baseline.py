"""How a simulated farm did, against greedy control and the optimum in the same wind."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from wakegrid.controller.api.results import Chart, Line, Results
from wakegrid.controller.numerics.arrays import Floats, Floats2, State
from wakegrid.sim_backends.wind.model.scatter import NODES
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.plant.inflow import Wind
from wakegrid.sim_backends.wind.plant.true_wakes import TrueWakes
from wakegrid.sim_backends.wind.search.offset_table import optimise_exact
from wakegrid.sim_backends.wind.search.serial_refine import serial_refine

LAST_STEPS = 200
MAX_SAMPLES = 4096
CURVE_POINTS = 256
ONE_BY_ONE = 100  # turbines; the time of that search grows with their cube
GLANCE_WINDS, GLANCE_STRIDE = (
    256,
    128,
)  # the live page solves so many winds, and one in so many steps

Sample = tuple[float, Wind, float, float]
"""The step, its wind, the farm's power, and greedy's or NaN."""


class GreedyBaseline:
    """Keeps the true wind and power of evenly spaced steps, and of the last ones.

    A realistic plant gives greedy's power with each step. Otherwise it is solved for the report.
    """

    def __init__(self, wakes: Wakes, max_offset_deg: float, vane_bias_deg: Floats) -> None:
        self._wakes, self._max_offset_deg, self._vane_deg = wakes, max_offset_deg, vane_bias_deg
        self._samples: list[Sample] = []
        self._last: deque[Sample] = deque(maxlen=LAST_STEPS)
        self._stride = 1
        self._glanced: dict[Wind, float] = {}  # greedy's power
        self.power_sum_w = self.greedy_sum_w = 0.0

    def add(self, step: int, wind: Wind, power_w: float, greedy_w: float = math.nan) -> None:
        sample = (step, wind, power_w, greedy_w)
        self.power_sum_w += power_w
        self.greedy_sum_w += greedy_w
        self._last.append(sample)
        if step % self._stride == 0:
            self._samples.append(sample)
            if len(self._samples) >= MAX_SAMPLES:
                self._stride *= 2
                self._samples = [each for each in self._samples if each[0] % self._stride == 0]

    def state(self) -> State:
        tables = {"samples": _table(self._samples), "last": _table(self._last)}
        return tables | {"stride": self._stride, "sums_w": [self.power_sum_w, self.greedy_sum_w]}

    def restore(self, state: State) -> None:
        def samples(name: str) -> list[Sample]:
            return [(row[0], tuple(row[1:4]), row[4], row[5]) for row in state[name].tolist()]

        self._samples, self._last = samples("samples"), deque(samples("last"), maxlen=LAST_STEPS)
        self._stride, (self.power_sum_w, self.greedy_sum_w) = state["stride"], state["sums_w"]

    def glance(self, results: Results) -> None:
        """The gain so far, for the live page: no optimum, and few solves."""
        samples, last = self._samples, list(self._last)
        if not samples:
            return
        whole, recent = (self.power_sum_w, self.greedy_sum_w), _sums(last, {})
        doubt = ""
        if math.isnan(self.greedy_sum_w):
            most = min(GLANCE_WINDS, 1 + last[-1][0] // GLANCE_STRIDE)
            if len({each[1] for each in samples}) > most:
                stride = max(GLANCE_STRIDE // self._stride, MAX_SAMPLES // GLANCE_WINDS)
                samples = samples[::stride]
                doubt = f", estimated from {len(samples):,} of its steps"
            known = {each[1]: self._glanced.get(each[1], math.nan) for each in samples}
            if new := [wind for wind, power_w in known.items() if math.isnan(power_w)]:
                known.update(zip(new, self._greedy(np.array(new)).tolist(), strict=True))
            self._glanced, whole, recent = known, _sums(samples, known), _sums(last, known)
        for name, (power_w, greedy_w), span in (
            ("gain_pct", recent, f"Over the last {len(last)} steps"),
            ("run_gain_pct", whole, f"Over the run so far{doubt}"),
        ):
            if greedy_w > 0:  # not NaN
                gain = results.figures[name] = _gain_pct(power_w, greedy_w)
                results.headlines.append(f"{span}: {gain:+.2f} % against greedy.")

    def report(self, results: Results) -> None:
        if not self._samples:
            return
        samples, last = (
            self._affordable(_table(self._samples)),
            self._affordable(_table(self._last)),
        )
        winds, which = np.unique(np.vstack([samples, last])[:, 1:4], axis=0, return_inverse=True)
        base = np.append(samples[:, 5], last[:, 5])
        if np.isnan(base).any():
            base = self._greedy(winds)[which]
        best = base * self._optimum_ratio(winds, which)[which]
        greedy, optimum = (np.split(each, [len(samples)]) for each in (base, best))
        steady = len(winds) == 1
        self._figures(results, last[:, 4], greedy[1], optimum[1], steady=steady)
        if greedy[0].sum() > 0:
            sums = self.power_sum_w, self.greedy_sum_w
            if math.isnan(self.greedy_sum_w):
                sums = samples[:, 4].sum(), greedy[0].sum()
            gain = results.figures["run_gain_pct"] = _gain_pct(*sums)
            sentence = f"Over the whole run, learning included: {gain:+.2f} % against greedy."
            results.headlines.insert(len(results.headlines) if steady else 0, sentence)
        results.charts.insert(0, _chart(samples, greedy[0], optimum[0], steady=steady))

    def _affordable(self, table: Floats2) -> Floats2:
        """Fewer samples, where each distinct wind is slow to solve."""
        if not np.isnan(table[:, 5]).any():
            return table
        pairs = len(self._wakes.farm.names) ** 2
        most = max(20, int((2e8 if self._wakes.engine == "compiled" else 1e6) / pairs))
        distinct = len(np.unique(table[:, 1:4], axis=0))
        return table if distinct <= most else table[:: -(-len(table) // most)]

    def _greedy(self, winds: Floats2) -> Floats:
        return self._wakes.powers(winds, np.tile(self._vane_deg, (len(winds), 1))).sum(axis=1)

    def _optimum_ratio(self, winds: Floats2, which: np.ndarray) -> np.ndarray:
        """Best over greedy, without outages: exact for a few winds, else the mean on a sample."""
        count = len(self._wakes.farm.names)
        most = min(200, int((2e7 if self._wakes.engine == "compiled" else 1e5) / count**3))
        if isinstance(self._wakes, TrueWakes) and self._wakes.spread_deg:
            most //= len(NODES)
        if count > (600 if self._wakes.engine == "compiled" else 100):
            return np.full(len(winds), np.nan)
        exact = len(winds) <= max(most, 1)
        if not exact and most < 20:
            return np.full(len(winds), np.nan)
        chosen = np.arange(len(winds)) if exact else which[:: -(-len(which) // most)]
        search = serial_refine if count <= ONE_BY_ONE else optimise_exact
        offsets = search(self._wakes, winds[chosen], self._max_offset_deg)
        best = self._wakes.powers(winds[chosen], offsets).sum(axis=1)
        greedy = self._greedy(winds[chosen])
        if exact:
            return np.divide(best, greedy, out=np.ones(len(winds)), where=greedy > 0)
        return np.full(len(winds), best.sum() / max(greedy.sum(), 1.0))

    def _figures(
        self,
        results: Results,
        power: np.ndarray,
        greedy: np.ndarray,
        optimum: np.ndarray,
        *,
        steady: bool,
    ) -> None:
        ours, base, best = power.mean(), greedy.mean(), optimum.mean()
        results.figures |= {"final_power_w": ours, "greedy_power_w": base}
        span = f"Over the last {len(self._last)} steps the farm made {ours / 1e6:.3f} MW"
        if base <= 0:
            results.headlines.append(f"{span}: the wind is outside the turbines' range.")
            return
        gain = results.figures["gain_pct"] = _gain_pct(ours, base)
        sentence = f"{span}, {gain:+.2f} % against greedy control"
        if steady and np.isfinite(best):
            possible = 100 * (best / base - 1)
            results.figures |= {"optimum_power_w": best, "optimum_gain_pct": possible}
            if possible > 0.01:
                share = results.figures["share_of_optimum_pct"] = 100 * gain / possible
                sentence += f": {share:.1f} % of the {possible:+.2f} % that Serial-Refine finds"
            else:
                sentence += "; there is no gain to find in this wind"
        results.headlines.append(f"{sentence}.")
        if steady:
            results.notes.append("This is one steady wind; a year's gain is far smaller.")


def _gain_pct(power: float, greedy: float) -> float:
    return round(100 * (power / greedy - 1), 9) + 0.0


def _sums(samples: list[Sample], greedy_w: dict[Wind, float]) -> tuple[float, float]:
    """The farm's power and greedy's, which is looked up by wind where it is known."""
    greedy = sum(greedy_w.get(each[1], each[3]) for each in samples)
    return sum(each[2] for each in samples), greedy


def _table(samples: Iterable[Sample]) -> Floats2:
    rows = [(step, *wind, power, greedy) for step, wind, power, greedy in samples]
    return np.array(rows, dtype=float).reshape(-1, 6)


def _chart(samples: Floats2, greedy: np.ndarray, optimum: np.ndarray, *, steady: bool) -> Chart:
    points = min(len(samples), CURVE_POINTS if steady else CURVE_POINTS // 8)
    spans = np.array_split(np.column_stack([samples[:, 0], samples[:, 4], greedy, optimum]), points)
    steps, power, base, best = np.array([span.mean(axis=0) for span in spans]).T

    def line(label: str, watts: np.ndarray, *, reference: bool = True) -> Line:
        gain = np.divide(100 * (watts - base), base, out=np.full(points, np.nan), where=base > 0)
        return Line(label=label, x=steps.tolist(), y=gain.tolist(), reference=reference)

    lines = [line("This run", power, reference=False), line("Greedy", base)]
    if np.isfinite(best).all():
        lines.append(line("Optimum", best))
    return Chart(
        title="Learning curve",
        x_label="Step",
        y_label="Farm power above greedy, %",
        lines=lines,
        caption="Greedy commands zero offsets. The optimum is Serial-Refine on the true plant; "
        "where the run met many winds, it is the mean gain on a sample of them.",
    )
