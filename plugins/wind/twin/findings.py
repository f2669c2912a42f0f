"""A calibration in plain words and tables."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from wakegrid.controller import Grid, Results
from wakegrid.plugins.wind.twin.model import (
    NORTH,
    VANE_WIDTH_DEG,
    WIDTHS,
    YAW_LOSS_WIDTH,
    Calibration,
)

UNDETERMINED = 0.6  # of its prior width: a parameter with a larger error is mostly still the prior
Z_95 = 1.96
FORM_ERROR_DEG = 0.2  # of north: a wake model's own sideways error, which no amount of data removes


def show(found: Calibration, turbines: Sequence[str], results: Results) -> None:
    if not found.samples:
        results.notes.append("The twin is not calibrated: it has too few samples below rated wind.")
        return
    north, north_error = found.wake[NORTH], np.hypot(found.wake_error[NORTH], FORM_ERROR_DEG)
    errors = {
        "north_error_deg": north + found.relative_north_deg,
        "north_uncertainty_deg": Z_95 * np.hypot(north_error, found.relative_north_error),
        "vane_error_deg": found.vane_deg,
        "vane_uncertainty_deg": Z_95 * found.vane_error,
    }
    names, widths = [*WIDTHS, "yaw loss, added exponent"], [*WIDTHS.values(), YAW_LOSS_WIDTH]
    values = np.r_[found.wake, found.yaw_loss]
    spreads = np.r_[found.wake_error, found.yaw_loss_error]
    spreads[NORTH] = north_error
    vague = spreads > UNDETERMINED * np.array(widths)
    vague_vanes = found.vane_error > UNDETERMINED * VANE_WIDTH_DEG
    unknown = [name.partition(",")[0] for name in np.array(names)[vague]]
    if blind := list(compress(turbines, vague_vanes)):
        names_shown = ", ".join(blind[:5]) + (f" and {len(blind) - 5} more" if blind[5:] else "")
        unknown.append(f"the vane error of {names_shown}, for lack of steering")
    results.figures["calibration"] = {
        "samples": found.samples,
        "common_north_error_deg": north,
        "common_north_uncertainty_deg": Z_95 * north_error,
        **{key: dict(zip(turbines, each.round(3), strict=True)) for key, each in errors.items()},
        "undetermined": unknown,
    }
    if not vague[NORTH]:
        results.headlines.append(
            f"From {found.samples:,} ten-minute samples, the north error is "
            f"{north:+.1f}° ± {Z_95 * north_error:.1f}°: the measured direction less the true one."
        )
    if unknown:
        results.notes.append(f"The data cannot determine: {'; '.join(unknown)}.")
    caption = (
        "± is a 95 % interval. Measured direction = true + north error; "
        "true offset = reported + vane error."
    )
    rows = [
        [name, _cell(a, b, vague[NORTH]), _cell(c, d, unsure)]
        for name, a, b, c, d, unsure in zip(turbines, *errors.values(), vague_vanes, strict=True)
    ]
    columns = ["Turbine", "North error, °", "Vane error, °"]
    results.tables.append(Grid(title="Sensors", columns=columns, rows=rows, caption=caption))
    rows = [
        [name, _cell(value, Z_95 * spread, unsure)]
        for name, value, spread, unsure in zip(names, values, spreads, vague, strict=True)
    ]
    results.tables.append(
        Grid(
            title="Twin",
            columns=["Parameter", "Change from the farm file"],
            rows=rows,
            caption="A log factor of 0.1, or a share of 0.1, is about 10 % more.",
        )
    )


def _cell(value: float, interval: float, undetermined: bool) -> str:
    return f"{value:+.2f} ± {interval:.2f}" + (" (undetermined)" if undetermined else "")
