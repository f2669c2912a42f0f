"""How a simulated farm did, against greedy control and the optimum in the same wind."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Chart, Floats, Floats2, Ints, Line, Results, State
from wakegrid.sim_backends.wind.model.scatter import NODES
from wakegrid.sim_backends.wind.model.wakes import Wakes
from wakegrid.sim_backends.wind.plant.inflow import Wind
from wakegrid.sim_backends.wind.plant.true_wakes import TrueWakes
from wakegrid.sim_backends.wind.search.offset_table import optimise_exact
from wakegrid.sim_backends.wind.search.serial_refine import serial_refine

# All of these are our own choices, to bound the memory and the time that a report takes.
LAST_STEPS = 200  # over which the final gain is taken
MAX_SAMPLES = 4096
CURVE_POINTS, UNSTEADY_CURVE_POINTS = 256, 32  # in changing wind, each point needs more samples
GLANCE_WINDS, GLANCE_STRIDE = 256, 128  # the live page solves so many winds, one per so many steps
FEWEST_WINDS, MOST_SEARCHES = 20, 200  # in a sample of winds
SERIAL_REFINE_TURBINES = 100  # the most for that search, whose time grows with their cube
# By engine. A solve's time grows with the square of the turbines.
SOLVE_BUDGET = {"compiled": 2e8, "floris": 1e6, "pywake": 1e6}  # winds · turbines²
SEARCH_BUDGET = {"compiled": 2e7, "floris": 1e5, "pywake": 1e5}  # winds · turbines³
MOST_SEARCHED_TURBINES = {"compiled": 600, "floris": 100, "pywake": 100}
LEAST_GAIN_PCT = 0.01  # the report's last digit


class TrueStep(NamedTuple):
    step: float
    wind: Wind
    power_w: float
    greedy_w: float  # NaN where the plant does not give it


class GreedyBaseline:
    """Keeps the true wind and power of evenly spaced steps, and of the last ones.

    A realistic plant gives greedy's power with each step. Otherwise it is solved for the report.
    """

    def __init__(self, wakes: Wakes, max_offset_deg: float, vane_bias_deg: Floats) -> None:
        self._wakes, self._max_offset_deg, self._vane_deg = wakes, max_offset_deg, vane_bias_deg
        self._samples: list[TrueStep] = []
        # The fields of a TrueStep, which is too slow to make at every step.
        self._last: deque[tuple[float, Wind, float, float]] = deque(maxlen=LAST_STEPS)
        self._stride = 1
        self._glanced: dict[Wind, float] = {}  # greedy's power
        self.power_sum_w = self.greedy_sum_w = 0.0

    def add(self, step: int, wind: Wind, power_w: float, greedy_w: float = math.nan) -> None:
        sample = (step, wind, power_w, greedy_w)
        self.power_sum_w += power_w
        self.greedy_sum_w += greedy_w
        self._last.append(sample)
        if step % self._stride == 0:
            self._samples.append(TrueStep(*sample))
            if len(self._samples) >= MAX_SAMPLES:
                self._stride *= 2
                self._samples = [each for each in self._samples if each.step % self._stride == 0]

    def state(self) -> State:
        tables = {"samples": _table(self._samples), "last": _table(self._recent())}
        return tables | {"stride": self._stride, "sums_w": [self.power_sum_w, self.greedy_sum_w]}

    def restore(self, state: State) -> None:
        self._samples = _steps(state["samples"])
        self._last = deque(_steps(state["last"]), maxlen=LAST_STEPS)
        self._stride, (self.power_sum_w, self.greedy_sum_w) = state["stride"], state["sums_w"]

    def glance(self, results: Results) -> None:
        """The gain so far, for the live page: no optimum, and few solves."""
        samples, last = self._samples, self._recent()
        if not samples:
            return
        whole, recent = (self.power_sum_w, self.greedy_sum_w), _sums(last, {})
        caveat = ""
        if math.isnan(self.greedy_sum_w):
            most = min(GLANCE_WINDS, 1 + last[-1].step // GLANCE_STRIDE)
            if len({each.wind for each in samples}) > most:
                stride = max(GLANCE_STRIDE // self._stride, MAX_SAMPLES // GLANCE_WINDS)
                samples = samples[::stride]
                caveat = f", estimated from {len(samples):,} of its steps"
            known = {each.wind: self._glanced.get(each.wind, math.nan) for each in samples}
            if new := [wind for wind, power_w in known.items() if math.isnan(power_w)]:
                known.update(zip(new, self._greedy(np.array(new)).tolist(), strict=True))
            self._glanced, whole, recent = known, _sums(samples, known), _sums(last, known)
        for name, (power_w, greedy_w), span in (
            ("gain_pct", recent, f"Over the last {len(last)} steps"),
            ("run_gain_pct", whole, f"Over the run so far{caveat}"),
        ):
            if greedy_w > 0:  # not NaN
                gain = results.figures[name] = _gain_pct(power_w, greedy_w)
                results.headlines.append(f"{span}: {gain:+.2f} % against greedy.")

    def report(self, results: Results) -> None:
        if not self._samples:
            return
        samples, last = self._thinned(self._samples), self._thinned(self._recent())
        both, run, end = samples + last, slice(len(samples)), slice(len(samples), None)
        winds, which = np.unique([each.wind for each in both], axis=0, return_inverse=True)
        power = np.array([each.power_w for each in both])
        greedy = np.array([each.greedy_w for each in both])
        if np.isnan(greedy).any():
            greedy = self._greedy(winds)[which]
        optimum, steady = greedy * self._optimum_ratio(winds, which)[which], len(winds) == 1
        self._figures(results, power[end], greedy[end], optimum[end], steady=steady)
        if greedy[run].sum() > 0:
            sums = self.power_sum_w, self.greedy_sum_w
            if math.isnan(self.greedy_sum_w):
                sums = power[run].sum(), greedy[run].sum()
            gain = results.figures["run_gain_pct"] = _gain_pct(*sums)
            sentence = f"Over the whole run, learning included: {gain:+.2f} % against greedy."
            results.headlines.insert(len(results.headlines) if steady else 0, sentence)
        results.charts.insert(0, _chart(samples, greedy[run], optimum[run], steady=steady))

    def _recent(self) -> list[TrueStep]:
        return [TrueStep(*each) for each in self._last]

    def _thinned(self, samples: list[TrueStep]) -> list[TrueStep]:
        """Fewer samples, where greedy's power would take too long to solve for each wind."""
        if not any(math.isnan(each.greedy_w) for each in samples):
            return samples
        pairs = len(self._wakes.farm.names) ** 2
        most = max(FEWEST_WINDS, int(SOLVE_BUDGET[self._wakes.engine] / pairs))
        distinct = len({each.wind for each in samples})
        return samples if distinct <= most else samples[:: math.ceil(len(samples) / most)]

    def _greedy(self, winds: Floats2) -> Floats:
        return self._wakes.powers(winds, np.tile(self._vane_deg, (len(winds), 1))).sum(axis=1)

    def _optimum_ratio(self, winds: Floats2, which: Ints) -> Floats:
        """Best over greedy, without outages: exact for a few winds, else the mean on a sample."""
        count, engine = len(self._wakes.farm.names), self._wakes.engine
        most = min(MOST_SEARCHES, int(SEARCH_BUDGET[engine] / count**3))
        if isinstance(self._wakes, TrueWakes) and self._wakes.spread_deg:
            most //= len(NODES)
        exact = len(winds) <= max(most, 1)
        if count > MOST_SEARCHED_TURBINES[engine] or (not exact and most < FEWEST_WINDS):
            return np.full(len(winds), np.nan)
        chosen = np.arange(len(winds)) if exact else which[:: math.ceil(len(which) / most)]
        search = serial_refine if count <= SERIAL_REFINE_TURBINES else optimise_exact
        offsets = search(self._wakes, winds[chosen], self._max_offset_deg)
        best = self._wakes.powers(winds[chosen], offsets).sum(axis=1)
        greedy = self._greedy(winds[chosen])
        if exact:
            return np.divide(best, greedy, out=np.ones(len(winds)), where=greedy > 0)
        return np.full(len(winds), best.sum() / max(greedy.sum(), 1.0))

    def _figures(
        self, results: Results, power: Floats, greedy: Floats, optimum: Floats, *, steady: bool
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
            if possible > LEAST_GAIN_PCT:
                share = results.figures["share_of_optimum_pct"] = 100 * gain / possible
                sentence += f": {share:.1f} % of the {possible:+.2f} % that Serial-Refine finds"
            else:
                sentence += "; there is no gain to find in this wind"
        results.headlines.append(f"{sentence}.")
        if steady:
            results.notes.append("This is one steady wind; a year's gain is far smaller.")


def _gain_pct(power: float, greedy: float) -> float:
    return round(100 * (power / greedy - 1), 9) + 0.0  # no rounding noise, and no −0.0


def _sums(samples: list[TrueStep], greedy_w: dict[Wind, float]) -> tuple[float, float]:
    """The farm's power and greedy's, which is looked up by wind where it is known."""
    greedy = sum(greedy_w.get(each.wind, each.greedy_w) for each in samples)
    return sum(each.power_w for each in samples), greedy


def _table(samples: list[TrueStep]) -> Floats2:
    """For a checkpoint, from which `_steps` reads it back."""
    rows = [(step, *wind, power, greedy) for step, wind, power, greedy in samples]
    return np.array(rows, dtype=float).reshape(-1, 6)


def _steps(table: Floats2) -> list[TrueStep]:
    rows = table.tolist()
    return [TrueStep(step, tuple(wind), power, greedy) for step, *wind, power, greedy in rows]


def _chart(samples: list[TrueStep], greedy: Floats, optimum: Floats, *, steady: bool) -> Chart:
    points = min(len(samples), CURVE_POINTS if steady else UNSTEADY_CURVE_POINTS)
    ours = [(each.step, each.power_w) for each in samples]
    spans = np.array_split(np.column_stack([ours, greedy, optimum]), points)
    steps, power, base, best = np.array([span.mean(axis=0) for span in spans]).T

    def line(label: str, watts: Floats, *, reference: bool = True) -> Line:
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
