"""What the turbines have learned, in plain words and tables."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from wakegrid.controller import Grid, Results
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.local import parameters as p
from wakegrid.plugins.wind.local.alarms import COMPASS, VANE
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.jumps import estimates

LEAST_SAMPLES = 36
UNDETERMINED = 0.6  # of its prior width: a parameter with a larger error is mostly still the prior
Z_95 = 1.96
FORM_ERROR_DEG = 0.3  # of north and vanes: a wake model's own error, which no data removes
TURN_PER_OFFSET = 0.2  # of a wake at 5 D, in FLORIS's default model


def show(critics: Critics, turbines: Sequence[str], results: Results) -> None:
    samples = round(critics.samples.max())
    if samples < LEAST_SAMPLES:
        results.notes.append(
            f"Nothing is calibrated yet: that takes {LEAST_SAMPLES} ten-minute samples with "
            "learning on, and two turbines or more producing below rated wind."
        )
        return
    shared, (values, spreads) = critics.pooled(), estimates(critics)
    errors = np.sqrt(shared.covariance.diagonal())
    north = shared.mean[p.NORTH] = wrapped(shared.mean[p.NORTH] + _mean_shift_deg(critics))
    north_error = errors[p.NORTH] = np.hypot(errors[p.NORTH], FORM_ERROR_DEG)
    sensors = {
        "north_error_deg": wrapped(north + values[:, COMPASS]),
        "north_uncertainty_deg": Z_95 * np.hypot(north_error, spreads[:, COMPASS]),
        "vane_error_deg": values[:, VANE],
        "vane_uncertainty_deg": Z_95 * np.hypot(spreads[:, VANE], FORM_ERROR_DEG),
    }
    vague = errors > UNDETERMINED * np.sqrt(p.variances(p.SHARED))
    vague_vanes = spreads[:, VANE] > UNDETERMINED * p.PARAMETERS[p.VANE].width
    unknown = [p.SHARED[each].label.partition(",")[0] for each in p.NOTABLE if vague[each]]
    unread, vague_norths = critics.samples < 1, vague[p.NORTH] | (spreads[:, COMPASS] > 5)
    if blind := list(compress(turbines, vague_vanes & ~unread)):
        unknown.append(f"the vane error of {_listed(blind)}, for lack of steering")
    if unread.any():
        unknown.append(
            f"anything of {_listed(list(compress(turbines, unread)))}, for lack of readings"
        )
    results.figures["calibration"] = {
        "samples": samples,
        "common_north_error_deg": north,
        "common_north_uncertainty_deg": Z_95 * north_error,
        **{key: dict(zip(turbines, each.round(3), strict=True)) for key, each in sensors.items()},
        "undetermined": unknown,
    }
    if not vague[p.NORTH]:
        results.headlines.append(
            f"From {samples:,} ten-minute samples, the north error is "
            f"{north:+.1f}° ± {Z_95 * north_error:.1f}°: the measured direction less the true one."
        )
    if unknown:
        results.notes.append(f"The data cannot determine: {'; '.join(unknown)}.")
    caption = (
        "± is a 95 % interval. Measured direction = true + north error; "
        "true offset = reported + vane error."
    )
    cells = zip(turbines, *sensors.values(), vague_norths, vague_vanes, strict=True)
    rows = [
        [name, _cell(a, b, lost), _cell(c, d, unsure)] for name, a, b, c, d, lost, unsure in cells
    ]
    columns = ["Turbine", "North error, °", "Vane error, °"]
    results.tables.append(Grid(title="Sensors", columns=columns, rows=rows, caption=caption))
    rows = [
        [parameter.label, _cell(value, Z_95 * error, unsure)]
        for parameter, value, error, unsure in zip(
            p.SHARED, shared.mean, errors, vague, strict=True
        )
    ]
    results.tables.append(
        Grid(
            title="What the turbines share",
            columns=["Parameter", "Change from the farm file"],
            rows=rows,
            caption="A log factor of 0.1, or a share of 0.1, is about 10 % more.",
        )
    )


def _mean_shift_deg(critics: Critics) -> float:
    """Of the wakes that have been seen, beyond the shared north: what they have in common."""
    mean = critics.mean[critics.layout.pairs["receiver"]]
    shifts = critics.pair_base[:, p.PAIR_SHIFT] + mean[:, p.OWN_NORTH]
    shifts += np.sum(critics.pair_links[:, p.PAIR_SHIFT] * mean, axis=1)
    sources = critics.layout.pairs["source"]  # a vane error turns a wake too, and is no north error
    shifts += TURN_PER_OFFSET * (1 + mean[:, p.DEFLECTION]) * critics.mean[sources, p.VANE]
    left = (
        critics.pair_covariance[:, p.PAIR_SHIFT, p.PAIR_SHIFT]
        / p.variances(p.OF_A_PAIR)[p.PAIR_SHIFT]
    )
    seen = np.maximum(1 - left, 0.0)
    return float(seen @ shifts / max(seen.sum(), 1.0))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def _cell(value: float, interval: float, undetermined: bool) -> str:
    return f"{value:+.2f} ± {interval:.2f}" + (" (undetermined)" if undetermined else "")
