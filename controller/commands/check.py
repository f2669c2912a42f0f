"""`check`: everything that can be known about a site without commanding it."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from wakegrid.controller.api import Grid, InputError, Results, Setup
from wakegrid.controller.site.assembly import Parts, assemble
from wakegrid.controller.site.site_file import load_site


def check(site: str | Path, overrides: Mapping[str, Any] | None = None) -> Results:
    """Build every part and read the plant once. Never writes.

    Problems with the files raise InputError. Problems with the readings are returned in
    `figures["problems"]`, beside the table that shows them.
    """
    loaded = load_site(site, overrides)
    with closing(assemble(loaded, Setup(loaded.settings.period_s))) as parts:
        guards = ", ".join(["range", "rate", *(guard.kind for guard in loaded.guards)])
        results = Results(title=str(site), notes=loaded.notes())
        results.headlines.append(
            f"{len(parts.task.agents)} agents run {loaded.learner.kind} on {loaded.task.kind} "
            f"against {loaded.plant.kind}, every {loaded.settings.period_s:g} s. Guards: {guards}."
        )
        try:
            _read_once(parts, results)
        except OSError as error:
            raise InputError(f"{loaded.plant.where}: cannot read the plant: {error}") from None
        for name, hooks in parts.hooks.items():
            try:
                hooks.describe(results)
            except TypeError as error:  # as from a hook with another signature
                raise InputError(f"{site}: {name} fails in `describe(results)`: {error}") from error
    return results


def _read_once(parts: Parts, results: Results) -> None:
    _, readings = parts.plant.read()
    known = {signal.name: signal for signal in parts.task.signals}
    agents, problems = parts.task.agents, []
    cells = [[agent] for agent in agents]
    why = parts.plant_hooks.faults()
    required = np.array(
        [name in known and not known[name].optional for name in parts.plant.signals]
    )
    # An agent's optional signals may come from other devices, such as meters.
    silent = np.asarray(np.isnan(readings[required] if required.any() else readings).all(axis=0))
    suspect = "its type, scale and word order"
    if parts.plant.simulated:
        suspect = "the ratings and units in the site's files"
    for name, values in zip(parts.plant.signals, readings, strict=True):
        signal = known.get(name)
        for agent, value in enumerate(values):
            unit = signal.unit if signal else ""
            absent = "none" if signal is None or signal.optional else "missing"
            cells[agent].append(absent if np.isnan(value) else f"{value:,.7g} {unit}".strip())
            if signal is None or silent[agent]:
                continue
            low, high = (
                np.broadcast_to(end, len(agents))[agent] for end in (signal.low, signal.high)
            )
            if 0 < abs(value) < 1e-20:
                problems.append(f"{agents[agent]}: {name} reads {value:.3g}; check its word order")
            elif value < low or value > high:
                problems.append(
                    f"{agents[agent]}: {name} reads {value:.7g} {unit}, outside {low:.7g} to "
                    f"{high:.7g}; check {suspect}"
                )
            elif np.isnan(value) and not signal.optional:
                problems.append(f"{agents[agent]}: {name} is missing")
    problems += [
        f"{agents[i]}: {why.get(i, 'no reading')}" for i in np.flatnonzero(silent).tolist()
    ]
    results.tables.append(
        Grid(title="Readings", columns=["agent", *parts.plant.signals], rows=cells)
    )
    results.figures["problems"] = problems + parts.plant_hooks.diagnose()
