"""Sparse LU over 2 × 2 blocks, for a matrix whose pattern stays while its values change.

scipy would analyse the pattern again at every Newton step, which costs a hundred times the
arithmetic. There is no pivoting between blocks: a power-flow Jacobian does not need it.
"""

import heapq
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller import Floats2, Ints
from wakegrid.controller.numerics import Record, Records, inline

if TYPE_CHECKING:
    Index = int
else:
    Index = np.uint32  # unsigned, which spares numba the check for a negative index

Matrix2 = tuple[float, float, float, float]  # by rows


class Pivot(Record):
    node: Index
    first: Index  # its span of `links`
    stop: Index


class Coupling(Record):
    """Between a pivot and a node that is eliminated after it."""

    node: Index
    lower: Index  # the block in that node's row and the pivot's column
    upper: Index


Pivots = Records[Pivot]
Links = Records[Coupling]


class Pattern:
    """Block k is node k's diagonal. Nodes are eliminated fewest neighbours first, `last` last."""

    def __init__(self, count: int, edges: Iterable[tuple[int, int]], last: Collection[int]) -> None:
        neighbours: list[set[int]] = [set() for _ in range(count)]
        for a, b in edges:
            if a != b:
                neighbours[a].add(b)
                neighbours[b].add(a)
        self._places = {(node, node): node for node in range(count)}
        queue = [(node in last, len(near), node) for node, near in enumerate(neighbours)]
        heapq.heapify(queue)
        pivots, links, updates, done = [], list[tuple[int, int, int]](), list[int](), set()
        while queue:
            _, degree, node = heapq.heappop(queue)
            if node in done or degree != len(neighbours[node]):
                continue
            done.add(node)
            later = sorted(neighbours[node])
            pivots.append((node, len(links), len(links) + len(later)))
            links += [(other, self.place(other, node), self.place(node, other)) for other in later]
            updates += [self.place(row, column) for row in later for column in later]
            for other in later:
                neighbours[other].update(later)
                neighbours[other] -= {other, node}
                heapq.heappush(queue, (other in last, len(neighbours[other]), other))
        self.pivots: Pivots = np.array(pivots, Pivot.dtype)
        self.links: Links = np.array(links, Coupling.dtype)
        self.updates: Ints = np.array(updates, np.int64)  # the blocks that elimination changes
        self.size = len(self._places)

    def place(self, row: int, column: int) -> int:
        return self._places.setdefault((row, column), len(self._places))


@inline
def _get(blocks: Floats2, at: int) -> Matrix2:
    a, b, c, d = blocks[at]
    return a, b, c, d


@inline
def add(blocks: Floats2, at: int, block: Matrix2, sign: float) -> None:
    (a, b, c, d), (e, f, g, h) = _get(blocks, at), block
    put(blocks, at, (a + sign * e, b + sign * f, c + sign * g, d + sign * h))


@inline
def put(blocks: Floats2, at: int, block: Matrix2) -> None:
    blocks[at, 0], blocks[at, 1], blocks[at, 2], blocks[at, 3] = block


@inline
def _times(left: Matrix2, right: Matrix2) -> Matrix2:
    (a, b, c, d), (e, f, g, h) = left, right
    return a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h


@inline
def factor(pivots: Pivots, links: Links, updates: Ints, blocks: Floats2) -> None:
    """In place. A diagonal block is left inverted."""
    update = 0
    for pivot in pivots:
        a, b, c, d = _get(blocks, pivot.node)
        scale = 1 / (a * d - b * c)
        inverse = (d * scale, -b * scale, -c * scale, a * scale)
        put(blocks, pivot.node, inverse)
        for row in range(pivot.first, pivot.stop):
            lower = _times(_get(blocks, links[row].lower), inverse)
            put(blocks, links[row].lower, lower)
            for column in range(pivot.first, pivot.stop):
                add(blocks, updates[update], _times(lower, _get(blocks, links[column].upper)), -1.0)
                update += 1


@inline
def substitute(pivots: Pivots, links: Links, blocks: Floats2, x: Floats2) -> None:
    """From a right-hand side, a vector of two for each node, to the solution, in place."""
    for pivot in pivots:
        u, v = x[pivot.node]
        for link in range(pivot.first, pivot.stop):
            (a, b, c, d), node = _get(blocks, links[link].lower), links[link].node
            x[node, 0] -= a * u + b * v
            x[node, 1] -= c * u + d * v
    for place in range(len(pivots) - 1, -1, -1):
        pivot = pivots[place]
        u, v = x[pivot.node]
        for link in range(pivot.first, pivot.stop):
            (a, b, c, d), (s, t) = _get(blocks, links[link].upper), x[links[link].node]
            u -= a * s + b * t
            v -= c * s + d * t
        a, b, c, d = _get(blocks, pivot.node)
        x[pivot.node, 0], x[pivot.node, 1] = a * u + b * v, c * u + d * v
