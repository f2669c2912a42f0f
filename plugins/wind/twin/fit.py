"""Calibrates a twin: the most probable parameters, given priors and the measured powers."""

from dataclasses import replace

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.signals import DIRECTION
from wakegrid.plugins.wind.twin import sensors
from wakegrid.plugins.wind.twin.model import NORTH, Calibration, Twin
from wakegrid.plugins.wind.twin.samples import Samples, usable

LEAST_SAMPLES = 20
MOST_READINGS, FEWEST_KEPT = 28_000, 1000  # in one fit: samples times turbines, and samples
NORTH_SEARCH_DEG = np.arange(-30.0, 30.1, 3.0)
SPEED_WIDTH = 0.06  # of the first estimate of each sample's free stream
PER_DIRECTION = 20  # the most that one degree's samples count for: they share the model's errors
CORRELATED = 4.0  # readings to one independent reading
MOST_STEPS, SETTLED = 6, 0.3  # a step of less than this many prior widths ends the search


def calibrate(
    twin: Twin, numbers: np.ndarray, readings: Floats3, start: Calibration, prior: Calibration
) -> tuple[Calibration, Samples]:
    """`start` is the last calibration. With too few samples it is returned as it is."""
    bias, error, direction = sensors.relative_north(readings[:, DIRECTION])
    samples = usable(twin.farm, numbers, readings, direction)
    if len(samples) < LEAST_SAMPLES:
        return start, samples
    turned = np.abs(wrapped(np.diff(direction)))
    turned = turned[
        (np.diff(numbers) == 1) & np.isin(numbers[1:], samples.number) & ~np.isnan(turned)
    ]
    found = replace(
        start,
        relative_north_deg=bias,
        relative_north_error=error,
        change_deg=1.48 * float(np.median(turned)) if len(turned) else start.change_deg,
        samples=len(samples),
    )
    few = samples.thinned(max(MOST_READINGS // len(bias), FEWEST_KEPT))
    found = _fit_wakes(twin, few, _best_north(twin, few.thinned(200), found, prior), prior)
    return sensors.fit_vanes(twin, samples, found, prior), samples


class _Misfit:
    """Weighted residuals, with each sample's free-stream speed fitted away."""

    def __init__(self, twin: Twin, samples: Samples, found: Calibration) -> None:
        self._twin, self._samples, self._speed_ms = twin, samples, samples.speed_ms
        for _ in range(2):
            power_w = self._powers(found)
            scale = 0.06 * power_w + 0.03 * power_w.max(axis=1, keepdims=True) + 1.0
            self._weight = np.where(np.isnan(samples.power_w), 0.0, 1 / scale)
            self._by_speed = self._weight * (self._powers(found, 1.01) - power_w) / 0.01
            self._information = np.sum(self._by_speed**2, axis=1) + SPEED_WIDTH**-2
            moved = np.log(self._speed_ms / samples.speed_ms) / SPEED_WIDTH**2
            pull = np.sum(self._by_speed * self._raw(power_w), axis=1) - moved
            self._speed_ms = self._speed_ms * np.exp((pull / self._information).clip(-0.2, 0.2))

    def _powers(self, found: Calibration, factor: float = 1.0) -> Floats2:
        samples = self._samples
        return self._twin.powers(
            found, samples.direction_deg, factor * self._speed_ms, samples.offset_deg
        )

    def _raw(self, power_w: Floats2) -> Floats2:
        return self._weight * np.nan_to_num(self._samples.power_w - power_w)

    def __call__(self, found: Calibration) -> Floats2:
        raw = self._raw(self._powers(found))
        return (
            raw
            - self._by_speed * (np.sum(self._by_speed * raw, axis=1) / self._information)[:, None]
        )


def _loss(residuals: Floats2) -> Floats2:
    """Cauchy's, so that a turbine with an unreported fault does not pull the fit."""
    return 9 * np.log1p(residuals**2 / 9)


def _best_north(
    twin: Twin, samples: Samples, found: Calibration, prior: Calibration
) -> Calibration:
    """Wakes are narrow, so a descent finds north only from nearby."""
    misfit, count = _Misfit(twin, samples, found), _counts(samples)

    def cost(trial: Calibration) -> float:
        away = (trial.wake[NORTH] - prior.wake[NORTH]) / prior.wake_error[NORTH]
        return float(np.sum(count * _loss(misfit(trial))) + _loss(away))

    norths = prior.wake[NORTH] + NORTH_SEARCH_DEG
    return min(
        [found, *(_moved(found, NORTH, each - found.wake[NORTH]) for each in norths)], key=cost
    )


def _counts(samples: Samples) -> Floats2:
    _, which, count = np.unique(samples.direction_deg, return_inverse=True, return_counts=True)
    return np.minimum(PER_DIRECTION / count, 1.0)[which, None] / CORRELATED


def _moved(found: Calibration, index: int, amount: float) -> Calibration:
    return replace(found, wake=found.wake + amount * (np.arange(len(found.wake)) == index))


def _fit_wakes(twin: Twin, samples: Samples, found: Calibration, prior: Calibration) -> Calibration:
    """Gauss-Newton, in units of the prior's widths."""
    widths, count = prior.wake_error, _counts(samples)
    for _ in range(MOST_STEPS):
        misfit = _Misfit(twin, samples, found)
        residuals = misfit(found)
        slopes = np.array(
            [
                (residuals - misfit(_moved(found, index, 0.1 * width))) / 0.1
                for index, width in enumerate(widths)
            ]
        )
        variance = max(float(np.mean(_loss(residuals)[~np.isnan(samples.power_w)])), 0.02)
        weighted = slopes * (count / variance / (1 + residuals**2 / 9))
        normal = np.tensordot(weighted, slopes, ((1, 2), (1, 2))) + np.eye(len(widths))
        pulls = np.sum(weighted * residuals, axis=2)
        step = np.linalg.solve(normal, pulls.sum(axis=1) - (found.wake - prior.wake) / widths)
        step /= max(np.abs(step).max() / 1.5, 1.0)

        def cost(trial: Calibration, given: Floats2, variance: float = variance) -> float:
            return float(
                np.sum(count * _loss(given)) / variance
                + np.sum(((trial.wake - prior.wake) / widths) ** 2)
            )

        trials = (
            replace(found, wake=found.wake + share * step * widths) for share in (1, 0.4, 0.1)
        )
        before = cost(found, residuals)
        better = next((each for each in trials if cost(each, misfit(each)) < before), None)
        found = better or found
        if better is None or np.abs(step).max() < SETTLED:
            break
    return replace(found, wake_error=widths * _errors(normal, pulls, samples.direction_deg))


def _errors(normal: Floats2, pulls: Floats2, direction_deg: Floats) -> Floats:
    """The posterior's, or the scatter between sectors where that shows the model to be wrong."""
    covariance, sectors = np.linalg.inv(normal), (direction_deg // 15).astype(int)
    moves = covariance @ np.array([np.bincount(sectors, each) for each in pulls])
    return np.sqrt(np.maximum(covariance.diagonal(), np.sum(moves**2, axis=1))).clip(0, 1)
