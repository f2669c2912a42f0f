"""Each turbine's Kalman filter.

A turbine has a few dozen parameters with a full covariance, and a few more for each pair that it
receives a wake in. Given the first, the pairs are taken as independent of each other: a pair's
parameters are `pair_base + pair_links @ mean`, give or take `pair_covariance`. So a sample costs
the same however many pairs there are.
"""

from typing import NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics import inline

OUTLIER = 2.0  # standard deviations, beyond which a residual is weighted down


class Beliefs(NamedTuple):
    mean: Floats2  # by turbine and parameter
    covariance: Floats3
    pair_base: Floats2  # by pair and its parameter
    pair_links: Floats3  # and by the receiver's parameter
    pair_covariance: Floats3


@inline
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@inline
def add_scaled(total: Floats, factor: float, values: Floats) -> None:
    for place in range(len(total)):
        total[place] += factor * values[place]


@inline
def variance_along(covariance: Floats2, slopes: Floats, product: Floats) -> float:
    """Also leaves the covariance times the slopes in `product`."""
    for row in range(len(product)):
        product[row] = dot(covariance[row], slopes)
    return dot(product, slopes)


@inline
def tempered(noise: float, doubt: float, residual: float) -> float:
    """The noise's variance, raised for an outlier as Huber's weights would."""
    excess = abs(residual) / (OUTLIER * np.sqrt(noise + doubt))
    return noise if excess <= 1 else (noise + doubt) * excess - doubt


@inline
def correct(
    mean: Floats, covariance: Floats2, product: Floats, residual: float, total: float
) -> None:
    """The update for one residual, whose variance is `total`. `variance_along` gives `product`."""
    add_scaled(mean, residual / total, product)
    root = 1 / np.sqrt(total)
    for row in range(len(mean)):
        product[row] *= root  # so that the covariance stays exactly symmetric
    for row in range(len(mean)):
        add_scaled(covariance[row], -product[row], product)


def loosen(beliefs: Beliefs, receivers: Ints, added: Floats2) -> None:
    """The turbines' parameters take a random step, with `added` variances by turbine and parameter.

    The pairs do not step with them, so their links to those parameters weaken.
    """
    turbines, size = np.flatnonzero(added.any(axis=1)), added.shape[1]
    before = beliefs.covariance[turbines]
    beliefs.covariance[turbines] = after = before + added[turbines, None] * np.eye(size)
    kept = np.linalg.solve(after, before).swapaxes(1, 2)
    firsts, lasts = np.searchsorted(receivers, [turbines, turbines + 1])
    for turbine, first, last, share, lost in zip(
        turbines, firsts, lasts, kept, before - kept @ before, strict=True
    ):
        links = beliefs.pair_links[first:last]
        rows = links.reshape(-1, size)
        weaker, spread = ((rows @ each).reshape(links.shape) for each in (share, lost))
        beliefs.pair_covariance[first:last] += spread @ links.swapaxes(1, 2)
        beliefs.pair_base[first:last] += (links - weaker) @ beliefs.mean[turbine]
        links[:] = weaker


def replace_leading(beliefs: Beliefs, mean: Floats, covariance: Floats2) -> None:
    """Give every turbine this belief in its first parameters. The others follow as they relate."""
    lead = slice(len(mean))
    before = beliefs.covariance[:, lead, lead]
    follows = np.linalg.solve(before, beliefs.covariance[:, lead]).swapaxes(1, 2)
    beliefs.mean[:] += np.einsum("tpl,tl->tp", follows, mean - beliefs.mean[:, lead])
    changed = beliefs.covariance + follows @ (covariance - before) @ follows.swapaxes(1, 2)
    beliefs.covariance[:] = (changed + changed.swapaxes(1, 2)) / 2
