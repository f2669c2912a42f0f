"""A search of the whole circle for the north error, which a filter finds only when it is near.

Each turbine's recent wind by direction, over the other turbines', is set against the farm file's
wakes at every turn of the circle.
"""

from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.evidence import PROFILE_BINS
from wakegrid.plugins.wind.local.flow import Wind

TURNS_DEG = np.linspace(0, 360, PROFILE_BINS, endpoint=False)
# A sample's noise, and the model's error in each of several alike bins, as shares of the wind.
NOISE, MODEL_ERROR, ALIKE_BINS = 0.04, 0.04, 5
_ANGLES = np.radians(TURNS_DEG)
# The shapes that terrain gives a turbine's wind, by direction, and how large each may be.
SHAPES = np.array(
    [np.ones(PROFILE_BINS), *(f(n * _ANGLES) for n in (1, 2) for f in (np.cos, np.sin))]
)
SHAPE_WIDTHS = np.array([0.15, 0.07, 0.07, 0.08, 0.08])
DEPTHS = 0.4, 1.2  # how much of the farm file's wakes a site may show
FAR_CHANCE = 0.1  # before any evidence, that north is not near where it is thought to be
TURBULENCE = 0.09  # usual ashore, and between what farm files state


class Verdict(NamedTuple):
    near: float  # the chance that north is near where it was thought to be
    best_deg: float
    best: float  # the chance that it is near that


def file_profiles(critics: Critics) -> Floats2:
    """By true direction and turbine: the logarithm of its wind, over the farm's mean."""
    speed_ms = critics.layout.physics["usual_speed_ms"]
    wind = Wind.array(1, speed_ms=speed_ms, turbulence=TURBULENCE)
    shares = np.zeros((PROFILE_BINS, len(critics.mean)))
    for direction_deg, row in zip(TURNS_DEG, shares, strict=True):
        wind["direction_deg"] = direction_deg
        critics.unsteered(wind, np.full(len(row), speed_ms), row)
    return np.log(shares) - np.log(shares).mean(axis=1, keepdims=True)


def search(profiles: Floats3, expected: Floats2, thought_deg: float, near_deg: float) -> Verdict:
    apart = np.abs(wrapped(TURNS_DEG - thought_deg))
    prior = np.exp(-0.5 * (2 * apart / near_deg) ** 2)
    prior = (1 - FAR_CHANCE) * prior / prior.sum() + FAR_CHANCE / PROFILE_BINS
    evidence = _log_likelihoods(profiles, expected)
    chances = prior * np.exp(evidence - evidence.max())
    chances /= chances.sum()
    best_deg = float(wrapped(TURNS_DEG[chances.argmax()]))
    around = np.abs(wrapped(TURNS_DEG - best_deg)) <= near_deg
    return Verdict(chances[apart <= near_deg].sum(), best_deg, chances[around].sum())


def _log_likelihoods(profiles: Floats3, expected: Floats2) -> Floats:
    """By turn, with each turbine's speed-up integrated out, and one depth for all wakes."""
    sums, counts = profiles.swapaxes(1, 2)
    weights = counts / (NOISE**2 + ALIKE_BINS * MODEL_ERROR**2 * counts)
    shown, weighted = sums / np.maximum(counts, 1e-12), weights[:, None] * SHAPES
    covariance = np.linalg.inv(weighted @ SHAPES.T + np.diag(SHAPE_WIDTHS**-2))
    shown -= (covariance @ (weighted @ shown[..., None]))[..., 0] @ SHAPES
    shown -= (weights * shown).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
    agreement = _by_turn(weights * shown, expected.T).sum(axis=0)
    like_terrain = _by_turn(weighted, expected.T[:, None])
    size = _by_turn(weights, expected.T**2).sum(axis=0)
    size -= (like_terrain * (covariance @ like_terrain)).sum(axis=(0, 1))
    depth = np.clip(agreement / np.maximum(size, 1e-12), *DEPTHS)
    return depth * agreement - depth**2 * size / 2


def _by_turn(measured: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The sum of their product along the last axis, for each turn of `true`."""
    return np.fft.irfft(np.fft.rfft(measured) * np.fft.rfft(true).conj())
