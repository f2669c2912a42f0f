"""A toggle test's part of the report."""

from collections.abc import Sequence

import numpy as np

from wakegrid.controller import Chart, Floats, Grid, Ints, Line, Results
from wakegrid.plugins.wind.toggle import uplift
from wakegrid.plugins.wind.toggle.uplift import COUNTED, OFF, ON, SAMPLES, STARTS, TRAVEL, Uplift

SECTOR_DEG = 15
UNREAD_SHARE = 0.1  # a turbine without a power reading for longer than this gets a note
_WEAR = {"yaw_travel_deg_per_hour": TRAVEL, "motor_starts_per_hour": STARTS}
_COLUMNS = ["Uplift, %", "Hours, on / off", "Yaw travel, °/h", "Motor starts per hour"]


class ToggleReport:
    def __init__(
        self,
        sums: uplift.Sums,
        widths: tuple[float, float],
        period_s: float,
        block_s: float,
        names: Sequence[str],
    ) -> None:
        """`widths` are those of a direction bin and a speed bin."""
        self._bins, self._sums = sums.dense()
        self._widths, self._period_h, self._names = widths, period_s / 3600, names
        self._block_s, self._total = block_s, self._sums.sum(axis=(0, 1))
        self._hours = self._total[:, SAMPLES] * self._period_h

    def headline(self, results: Results) -> Uplift | None:
        found = uplift.estimate(self._sums)
        results.headlines.append(_headline(found, self._hours, self._block_s))
        results.figures |= {
            "uplift_pct": found and found.pct,
            "uplift_low_pct": found and found.low_pct,
            "uplift_high_pct": found and found.high_pct,
        }
        return found

    def report(self, results: Results, settle_s: float, headings: bool, unread: Ints) -> None:
        found, total, hours = self.headline(results), self._total, self._hours
        for label, state in (("on", ON), ("off", OFF)):
            results.figures[f"toggle_hours_{label}"] = float(hours[state])
            for name, column in _WEAR.items():
                rate = float(self._rates(total, column)[state])
                results.figures[f"{name}_{label}"] = rate if hours[state] else None
        if not hours.all():
            return
        left_out = 100 * (1 - total[:, COUNTED] / total[:, SAMPLES] / len(self._names))
        source = "measured headings" if headings else "commands, without the turbines' own yawing"
        caption = (
            f"Blocks last {self._block_s:g} s, and the first {settle_s:g} s of each are dropped. "
            f"Yaw figures are per turbine, on / off, from {source}. Stopped, curtailed or unread "
            f"turbines are left out: {left_out[ON]:.1f} % on, {left_out[OFF]:.1f} % off."
        )
        if found:
            caption += f" Wind bins seen both on and off hold {found.matched:.0%} of the energy."
        rows = [self._row("All", found, self._sums)]
        results.tables.append(
            Grid(title="Toggle test", columns=["Wind", *_COLUMNS], rows=rows, caption=caption)
        )
        if found:
            self._split(results, 0, max(1, round(SECTOR_DEG / self._widths[0])), "direction", "°")
            self._split(results, 1, 1, "speed", "m/s")
        if len(blind := np.flatnonzero(unread > UNREAD_SHARE * total[:, SAMPLES].sum())):
            results.notes.append(
                f"Power is often missing from {len(blind)} of the turbines "
                f"({', '.join(self._names[each] for each in blind[:10])}), so the uplift omits "
                "part of what they gain or lose."
            )

    def _split(self, results: Results, axis: int, merged: int, name: str, unit: str) -> None:
        """A table and a chart along one axis, with `merged` bins to a row."""
        numbers, width = self._bins[:, axis] // merged, merged * self._widths[axis]
        rows, points = [], []
        for number in np.unique(numbers).tolist():
            sums = self._sums[numbers == number]
            found, low, high = uplift.estimate(sums), number * width, min((number + 1) * width, 360)
            rows.append(self._row(f"{low:.4g} to {high:.4g}", found, sums))
            if found:
                margin = max(found.high_pct - found.pct, found.pct - found.low_pct)
                points.append(((low + high) / 2, found.pct, margin))
        title, label = f"Uplift by wind {name}", f"Wind {name}, {unit}"
        caption = (
            "Each bar is the longer side of a 95 % interval. About one in twenty misses by chance."
        )
        results.tables.append(Grid(title=title, columns=[label, *_COLUMNS], rows=rows))
        if points:
            x, y, spread = np.array(points).T.tolist()
            line = Line(label="Uplift", x=x, y=y, spread=spread, points=True)
            results.charts.append(
                Chart(title=title, x_label=label, y_label="%", lines=[line], caption=caption)
            )

    def _row(self, label: str, found: Uplift | None, sums: np.ndarray) -> list[str]:
        total = sums.sum(axis=(0, 1))
        pairs = [
            total[:, SAMPLES] * self._period_h,
            *(self._rates(total, c) for c in _WEAR.values()),
        ]
        shown = "too little data"
        if found:
            shown = f"{found.pct:+.2f} ({found.low_pct:+.2f} to {found.high_pct:+.2f})"
        both = (f"{pair[ON]:.1f} / {pair[OFF]:.1f}".replace("nan", "–") for pair in pairs)
        return [label, shown, *both]

    def _rates(self, total: np.ndarray, column: int) -> Floats:
        """Per turbine and hour, off and on."""
        hours = total[:, SAMPLES] * self._period_h * len(self._names)
        return total[:, column] / np.where(hours > 0, hours, np.nan)


def _headline(found: Uplift | None, hours: Floats, block_s: float) -> str:
    spent = f"{hours[ON]:,.0f} h on and {hours[OFF]:,.0f} h off"
    if found is None:
        return (
            f"The toggle test has too little data for an uplift: {spent}. It needs "
            f"{uplift.MIN_PAIRS} pairs of blocks ({uplift.MIN_PAIRS * block_s / 1800:.3g} h) with "
            "power, and half of the energy in winds seen both on and off."
        )
    low, high = found.low_pct, found.high_pct
    doubt = " The interval includes zero, so no change is shown." if low <= 0 <= high else ""
    return (
        f"In the toggle test, steering changed energy by {found.pct:+.2f} % "
        f"(95 % interval {low:+.2f} to {high:+.2f} %), over {spent}.{doubt}"
    )
