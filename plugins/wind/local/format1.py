"""What Wakegrid 0.1 kept for `adaptive_table` and `twin`: one fit of the farm, and its samples."""

from collections.abc import Callable

import numpy as np

from wakegrid.controller import Floats, Floats3, State
from wakegrid.plugins.wind import signals
from wakegrid.plugins.wind.local import evidence, parameters as p
from wakegrid.plugins.wind.local.compass import RELATIVE_NORTH
from wakegrid.plugins.wind.local.consensus import SAMPLE_S
from wakegrid.plugins.wind.local.critics import Critics

NORTH, TURBULENCE, GROWTH, DEFLECTION = 0, 1, 4, 7  # in its calibration's `wake`
LEAST_NORTH_ERROR_DEG = 1.5  # it knew nothing of terrain
ByTurbine = Callable[[np.ndarray], np.ndarray]  # puts an array's last axis in today's order


def is_learner(state: State) -> bool:
    return "follower" in state


def start_critics(critics: Critics, state: State, by_turbine: ByTurbine) -> None:
    """The fit is where the critics start. It trusted anemometers, so its vanes stay in doubt."""
    found = state["twin"].get("calibration")
    if not (found and found["samples"]):
        return
    wake, mean = found["wake"], critics.mean
    critics.start_afresh(wake[NORTH], max(found["wake_error"][NORTH], LEAST_NORTH_ERROR_DEG))
    mean[:, p.DEPTH] = evidence.DEPTH_PER_TURBULENCE * (wake[TURBULENCE] + wake[GROWTH])
    mean[:, p.WIDTH] = evidence.WIDTH_PER_TURBULENCE * (wake[TURBULENCE] + wake[GROWTH])
    mean[:, p.DEFLECTION], mean[:, p.YAW_LOSS] = wake[DEFLECTION], found["yaw_loss"]
    mean[:, p.VANE] = by_turbine(found["vane_deg"])
    critics.pooled_mean[:] = mean[0, : len(p.SHARED)]
    critics.compass_mean[:, RELATIVE_NORTH] = by_turbine(found["relative_north_deg"])


def history(advisor: State) -> tuple[Floats, Floats3]:
    """Its ten-minute samples, oldest first: times, and readings by time, signal and turbine."""
    log = advisor["log"]
    order = np.roll(np.arange(len(log["numbers"])), -log["count"])
    kept = log["readings"][order]  # the first few signals
    readings = np.full((len(kept), signals.TURBULENCE + 1, kept.shape[2]), np.nan)
    readings[:, : kept.shape[1]] = kept
    return SAMPLE_S * log["numbers"][order], readings
