"""Each turbine's own errors, found in ways that hardly depend on the wake model."""

from dataclasses import replace

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.plugins.wind.readings import robust_direction
from wakegrid.plugins.wind.twin.model import Calibration, Twin
from wakegrid.plugins.wind.twin.samples import Samples

GAIN_WIDTH = 0.1  # of a turbine's power, for the wind that its anemometer reads
LEAST_NOISE, LEAST_VANE_ERROR_DEG = 0.02, 0.1


def relative_north(directions_deg: Floats2) -> tuple[Floats, Floats, Floats]:
    """Each turbine's mean difference from the rest, its error, and the site's direction."""
    phasors = np.nan_to_num(np.exp(1j * np.radians(directions_deg)))
    bias, count = np.zeros(phasors.shape[1]), np.count_nonzero(phasors, axis=0)
    for _ in range(3):
        common = (phasors * np.exp(-1j * bias)).sum(axis=1)
        apart = phasors * np.exp(-1j * np.angle(common))[:, None]
        bias = np.angle(apart.sum(axis=0))
        middle = robust_direction(np.where(count, np.degrees(bias), np.nan))  # as the task's is
        bias = np.angle(np.exp(1j * (bias - np.radians(np.nan_to_num(middle))))) * (count > 0)
    scatter = np.sum(np.angle(apart * np.exp(-1j * bias)) ** 2, axis=0, where=phasors != 0)
    error = np.where(count > 1, np.sqrt(scatter) / np.maximum(count, 1), np.pi)
    direction = np.where(phasors.any(axis=1), np.degrees(np.angle(common)) % 360, np.nan)
    return np.degrees(bias), np.degrees(error), direction


def fit_vanes(twin: Twin, samples: Samples, found: Calibration, prior: Calibration) -> Calibration:
    """For its own anemometer's wind, a turbine makes most power at zero true offset.

    The unknowns are each turbine's gain and vane error, then one exponent of the yaw loss.
    """
    count = len(found.vane_deg)
    widths = np.r_[np.full(count, GAIN_WIDTH), prior.vane_error, prior.yaw_loss_error]
    for _ in range(2):
        excess, slopes = _excess(twin, samples, found)
        scatter = 1.48 * np.median(np.abs(excess[slopes[0] > 0])) if slopes[0].any() else 1.0
        noise = max(scatter, LEAST_NOISE)
        weight = 1 / noise**2 / (1 + (excess / (4 * noise)) ** 2)
        own = np.arange(count)
        places = np.array([own, count + own, np.full(count, 2 * count)])
        now = np.r_[
            np.zeros(count), found.vane_deg - prior.vane_deg, found.yaw_loss - prior.yaw_loss
        ]
        normal, pull = np.diag(widths**-2), -now / widths**2
        np.add.at(
            normal, (places[:, None], places), np.einsum("atn,btn->abn", slopes * weight, slopes)
        )
        np.add.at(pull, places, (slopes * weight * excess).sum(axis=1))
        covariance = np.linalg.inv(normal)
        move, error = covariance @ pull, np.sqrt(covariance.diagonal())
        found = replace(
            found,
            vane_deg=(found.vane_deg + move[count:-1]).clip(-20, 20),
            vane_error=np.maximum(error[count:-1], LEAST_VANE_ERROR_DEG),
            yaw_loss=float(np.clip(found.yaw_loss + move[-1], -1.0, 2.0)),
            yaw_loss_error=float(error[-1]),
        )
    return found


def _excess(twin: Twin, samples: Samples, found: Calibration) -> tuple[Floats2, np.ndarray]:
    """Relative power that neither twin nor anemometer explains, and its slopes in the unknowns."""
    rotor_ms, farm = np.empty(samples.power_w.shape), twin.farm
    power_w = twin.powers(
        found, samples.direction_deg, samples.speed_ms, samples.offset_deg, rotor_ms
    )
    yaw, exponent = np.radians(samples.offset_deg + found.vane_deg), twin.yaw_loss + found.yaw_loss
    effective_ms = rotor_ms * np.cos(yaw) ** (exponent / 3)
    lower, upper = (
        np.transpose(
            [
                np.interp(wind * share, curve["wind_speed"], curve["power"])
                for wind, curve in zip(effective_ms.T, farm.curves, strict=True)
            ]
        )
        for share in (0.97, 1.03)
    )
    with np.errstate(all="ignore"):
        steepness = np.log(upper / lower) / 0.06
        # The anemometer's departure is taken as a level, so that a wrong wake depth cancels whole.
        excess = samples.power_w / power_w / (samples.rotor_ms / rotor_ms) ** steepness - 1
    share = effective_ms / farm.rated_speed_ms
    good = np.isfinite(excess) & (share > 0.44) & (rotor_ms < 0.93 * farm.rated_speed_ms)
    steepness = np.where(good, steepness, 0.0)
    by_vane = -steepness * exponent / 3 * np.tan(yaw) * np.pi / 180
    slopes = np.array([np.ones(yaw.shape), by_vane, steepness / 3 * np.log(np.cos(yaw))])
    return np.where(good, excess, 0.0), np.where(good, slopes, 0.0)
