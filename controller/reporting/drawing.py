"""Charts and maps as inline SVG. The report and the live page both draw with these."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wakegrid.controller.api import Chart, Map

MAX_NAMED_AGENTS = 40
MAX_ARROWS = 600
_STYLE: dict = {
    "svg.fonttype": "none",  # text stays text, escaped by the SVG writer
    "svg.hashsalt": "wakegrid",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
}


def draw(item: Chart | Map) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph ")  # the browser's fonts draw the text
        figure = Figure(figsize=(9, 3.8 if isinstance(item, Chart) else 5.5), layout="constrained")
        if isinstance(item, Chart):
            _chart(figure.subplots(), item)
        else:
            _map(figure, figure.subplots(), item)
        text = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    return "<svg" + text.getvalue().partition("<svg")[2]


def _chart(axes: Axes, chart: Chart) -> None:
    for line in chart.lines:
        x, y = np.array(line.x, dtype=float), np.array(line.y, dtype=float)
        spread = None if line.spread is None else np.array(line.spread, dtype=float)
        if line.points:
            axes.errorbar(x, y, spread, fmt="o", capsize=3, label=line.label)
            continue
        style = "--" if line.reference else "-"
        marker = "o" if len(x) < 20 and not line.reference else ""
        (drawn,) = axes.plot(x, y, style, marker=marker, linewidth=1.4, label=line.label)
        if spread is not None:
            axes.fill_between(x, y - spread, y + spread, color=drawn.get_color(), alpha=0.2, lw=0)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, yscale="log" if chart.log_y else "linear")
    if all(x % 1 == 0 for line in chart.lines for x in line.x if x is not None):
        whole = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        axes.xaxis.set_major_locator(whole)
    if chart.log_y:
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    axes.grid(alpha=0.25)
    if chart.lines:
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _map(figure: Figure, axes: Axes, drawn: Map) -> None:
    places = np.column_stack([drawn.x, drawn.y])
    axes.add_collection(PolyCollection(drawn.shades, facecolor="#3b82c4", alpha=0.13, linewidth=0))
    for segments, colour, width in ((drawn.wires, "#9aa5b1", 1), (drawn.bars, "#1f2933", 2)):
        lines = list(np.reshape(segments, (-1, 2, 2)))
        axes.add_collection(LineCollection(lines, color=colour, linewidth=width))
    ends = places[np.array(drawn.edges, dtype=int).reshape(-1, 2)]
    if drawn.directed and 0 < len(ends) <= MAX_ARROWS:
        along = ends[:, 1] - ends[:, 0]
        axes.quiver(
            *(ends[:, 0] + 0.1 * along).T,
            *(0.8 * along).T,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.002,
            headwidth=6,
            color="#7b8794",
        )
    else:
        axes.add_collection(LineCollection(list(ends), color="#9aa5b1", linewidth=0.6))
    two_sided, values = drawn.centre is not None, np.array(drawn.values, dtype=float)
    known = values[np.isfinite(values)]
    level = known[0] if len(known) and not two_sided else drawn.centre or 0
    flat = bool(np.all(known == level))  # a colour scale would have to invent its range
    size = np.clip(4000 / len(places), 10, 28 if drawn.bars else 70)
    dots = axes.scatter(
        drawn.x,
        drawn.y,
        c=values,
        s=size,
        cmap=matplotlib.colormaps["coolwarm" if two_sided else "viridis"].with_extremes(bad="k"),
        norm=CenteredNorm(level, 1 if flat else None) if two_sided or flat else None,
        plotnonfinite=True,
        edgecolor="#1f2933",
        linewidth=0.4,
        zorder=3,
    )
    if flat:
        shown = f"all {level:g}" if len(known) else "unknown"
        axes.set_title(f"{drawn.value_label}: {shown}", loc="right", fontsize=10)
    else:
        figure.colorbar(dots, label=drawn.value_label, shrink=0.8)
    if drawn.marked:
        x, y = places[drawn.marked].T
        axes.scatter(x, y, s=4 * size, facecolor="none", edgecolor="#b42318", zorder=4)
    if len(places) <= MAX_NAMED_AGENTS:
        for name, place, value in zip(drawn.names, places, drawn.values, strict=True):
            label = name if value is None or np.isnan(value) else f"{name}: {value:.3g}"
            axes.annotate(label, place, (4, 7), textcoords="offset points", fontsize=8)
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")
    if drawn.axis_unit:
        axes.set(xlabel=f"East, {drawn.axis_unit}", ylabel=f"North, {drawn.axis_unit}")
    else:
        axes.set_axis_off()
