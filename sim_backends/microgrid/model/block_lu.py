"""Sparse LU over 2 × 2 blocks, for a matrix whose pattern stays while its values change.

scipy would analyse the pattern again at every Newton step, which costs a hundred times the
arithmetic. There is no pivoting between blocks: a power-flow Jacobian does not need it.
"""

import heapq
from collections.abc import Collection, Iterable

import numpy as np

from wakegrid.controller.numerics.arrays import Floats2, Ints, Ints2
from wakegrid.controller.numerics.compiled import inline

Matrix2 = tuple[float, float, float, float]  # by rows


class Pattern:
    """Matrix2 k is node k's diagonal. Nodes are eliminated fewest neighbours first, `last` last."""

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
        self.pivots: Ints2 = np.array(pivots)  # node, and its span of `links`
        self.links: Ints2 = np.array(links, dtype=np.int64).reshape(-1, 3)  # node, lower, upper
        self.updates: Ints = np.array(updates, dtype=np.int64)
        self.size = len(self._places)

    def place(self, row: int, column: int) -> int:
        return self._places.setdefault((row, column), len(self._places))


@inline
def _get(blocks: Floats2, place: int) -> Matrix2:
    at = np.uint64(place)  # unsigned, which spares the check for a negative index
    return blocks[at, 0], blocks[at, 1], blocks[at, 2], blocks[at, 3]


@inline
def put(blocks: Floats2, place: int, block: Matrix2) -> None:
    at = np.uint64(place)
    blocks[at, 0], blocks[at, 1], blocks[at, 2], blocks[at, 3] = block


@inline
def _times(x: Matrix2, y: Matrix2) -> Matrix2:
    return (
        x[0] * y[0] + x[1] * y[2],
        x[0] * y[1] + x[1] * y[3],
        x[2] * y[0] + x[3] * y[2],
        x[2] * y[1] + x[3] * y[3],
    )


@inline
def factor(pivots: Ints2, links: Ints2, updates: Ints, blocks: Floats2) -> None:
    """In place. A diagonal block is left inverted."""
    update = 0
    for pivot in range(len(pivots)):
        node, first, stop = pivots[pivot, 0], pivots[pivot, 1], pivots[pivot, 2]
        a, b, c, d = _get(blocks, node)
        scale = 1 / (a * d - b * c)
        inverse = (d * scale, -b * scale, -c * scale, a * scale)
        put(blocks, node, inverse)
        for row in range(first, stop):
            lower = _times(_get(blocks, links[row, 1]), inverse)
            put(blocks, links[row, 1], lower)
            for column in range(first, stop):
                old, less = (
                    _get(blocks, updates[update]),
                    _times(lower, _get(blocks, links[column, 2])),
                )
                put(
                    blocks,
                    updates[update],
                    (old[0] - less[0], old[1] - less[1], old[2] - less[2], old[3] - less[3]),
                )
                update += 1


@inline
def substitute(pivots: Ints2, links: Ints2, blocks: Floats2, x: Floats2) -> None:
    """From a right-hand side, two values for each node, to the solution, in place."""
    for pivot in range(len(pivots)):
        u, v = x[pivots[pivot, 0], 0], x[pivots[pivot, 0], 1]
        for link in range(pivots[pivot, 1], pivots[pivot, 2]):
            a, b, c, d = _get(blocks, links[link, 1])
            x[links[link, 0], 0] -= a * u + b * v
            x[links[link, 0], 1] -= c * u + d * v
    for pivot in range(len(pivots) - 1, -1, -1):
        node = pivots[pivot, 0]
        u, v = x[node, 0], x[node, 1]
        for link in range(pivots[pivot, 1], pivots[pivot, 2]):
            a, b, c, d = _get(blocks, links[link, 2])
            u -= a * x[links[link, 0], 0] + b * x[links[link, 0], 1]
            v -= c * x[links[link, 0], 0] + d * x[links[link, 0], 1]
        a, b, c, d = _get(blocks, node)
        x[node, 0], x[node, 1] = a * u + b * v, c * u + d * v
