"""A search of the whole circle for the north error, which a filter finds only when it is near.

Each turbine's recent wind by direction, over the other turbines', is set against the farm file's
wakes at every turn of the circle.
"""

from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.evidence import PROFILE_BINS, SUM, WEIGHT
from wakegrid.plugins.wind.local.flow import Wind

TURNS_DEG = np.linspace(0, 360, PROFILE_BINS, endpoint=False)
# A sample's noise, and what terrain adds to each of several neighbouring bins, as shares of the wind.
NOISE, TERRAIN, ALIKE_BINS = 0.04, 0.05, 8
DEPTHS = 0.4, 1.2  # how much of the farm file's wakes a site may show
FAR_CHANCE = 0.1  # before any evidence, that north is not near where it is thought to be
TURBULENCE = 0.09  # usual ashore, and between what farm files state


class Verdict(NamedTuple):
    near: float  # the chance that north is near where it was thought to be
    best_deg: float
    best: float  # the chance that it is near that


def file_profiles(critics: Critics) -> Floats2:
    """By true direction and turbine: the logarithm of its share of the free stream."""
    speed_ms = critics.layout.physics["usual_speed_ms"]
    wind = Wind.array(1, speed_ms=speed_ms, turbulence=TURBULENCE)
    shares = np.zeros((PROFILE_BINS, len(critics.mean)))
    for direction_deg, row in zip(TURNS_DEG, shares, strict=True):
        wind["direction_deg"] = direction_deg
        critics.unsteered(wind, row)
    return np.log(shares)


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
    """By turn. Each direction has a free stream of its own, and the wakes one depth."""
    seen = np.flatnonzero(profiles[WEIGHT].sum(axis=1) > 1e-3)
    sums, counts = profiles[:, seen]
    weights = counts / (NOISE**2 + ALIKE_BINS * TERRAIN**2 * counts)
    shown, total = sums / np.maximum(counts, 1e-12), weights.sum(axis=1, keepdims=True)
    shown -= (weights * shown).sum(axis=1, keepdims=True) / total
    agreement = (weights * shown) @ expected.T  # by measured and true direction
    size = weights @ (expected**2).T - (weights @ expected.T) ** 2 / total
    true = (seen[:, None] - np.arange(PROFILE_BINS)) % PROFILE_BINS
    agreement, size = (np.take_along_axis(each, true, 1).sum(axis=0) for each in (agreement, size))
    depth = np.clip(agreement / np.maximum(size, 1e-12), *DEPTHS)
    return depth * agreement - depth**2 * size / 2
