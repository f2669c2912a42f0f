"""A droop-controlled source E behind an impedance r + jx, as its bus sees it. All is per unit.

    P = kp · (ω₀ − ω)        Q = kq · (V_set − |E|)

With I² = (P² + Q²) / |E|², the bus gets P − r·I² and Q − x·I², and the branch-flow equation holds:

    |E|² − 2 (r·P + x·Q) + (r² + x²)·I² − |V|² = 0

That has no angle in it. So |E| is a source's only unknown, and it is eliminated on the spot.
"""

from typing import NamedTuple

from wakegrid.controller.numerics import Record, inline
from wakegrid.sim_backends.microgrid.model.block_lu import Index


class Source(Record):
    bus: Index
    reference: Index  # the node that holds its island's frequency
    v_set: float
    kp: float
    kq: float
    r: float
    x: float


class Operating(NamedTuple):
    """A source at some |E| and slip."""

    size: float
    per_size: float
    p: float
    q: float
    current_squared: float


class Balance(NamedTuple):
    """The left side of the branch-flow equation and what the bus gets; or a change in them."""

    excess: float
    p: float
    q: float


class Settled(NamedTuple):
    """The move of |E| that takes up a `Balance`'s excess, and what the bus then gets."""

    size: float
    p: float
    q: float


@inline
def operating(source: Source, size: float, slip: float) -> Operating:
    p, q, per_size = source.kp * slip, source.kq * (source.v_set - size), 1 / size
    return Operating(size, per_size, p, q, (p * p + q * q) * per_size * per_size)


@inline
def in_step(source: Source, at: Operating) -> bool:
    """Is E within a right angle of V? The equation has false roots beyond."""
    return source.r * at.p + source.x * at.q < at.size**2


@inline
def _balance(source: Source, squares: float, p: float, q: float, current_squared: float) -> Balance:
    """`squares` is |E|² − |V|². This is linear, so it serves for changes too."""
    r, x = source.r, source.x
    excess = squares - 2 * (r * p + x * q) + (r * r + x * x) * current_squared
    return Balance(excess, p - r * current_squared, q - x * current_squared)


@inline
def balance(source: Source, at: Operating, bus_size: float) -> Balance:
    return _balance(source, at.size**2 - bus_size**2, at.p, at.q, at.current_squared)


@inline
def by_bus_size(bus_size: float) -> Balance:
    """By the logarithm of |V|."""
    return Balance(-2 * bus_size * bus_size, 0.0, 0.0)


@inline
def by_power(source: Source, at: Operating, p: float, q: float) -> Balance:
    """For a little more P and Q at the source."""
    return _balance(source, 0.0, p, q, 2 * (at.p * p + at.q * q) * at.per_size * at.per_size)


@inline
def settled(source: Source, at: Operating, change: Balance) -> Settled:
    more_current = -2 * at.per_size * (at.q * source.kq * at.per_size + at.current_squared)
    by_size = _balance(source, 2 * at.size, 0.0, -source.kq, more_current)
    size = -change.excess * (1 / by_size.excess)
    return Settled(size, change.p + by_size.p * size, change.q + by_size.q * size)
