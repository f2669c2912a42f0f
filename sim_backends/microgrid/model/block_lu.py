"""Sparse LU over 2 × 2 blocks, for a matrix whose pattern stays while its values change.

scipy would analyse the pattern again at every Newton step, which costs a hundred times the
arithmetic. There is no pivoting between blocks: a power-flow Jacobian does not need it.
"""

import heapq
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller.numerics import Record, Records, inline
from wakegrid.sim_backends.microgrid.model.matrix2 import Blocks, get, inverse, put, subtract, times

if TYPE_CHECKING:
    Index = int
else:
    Index = np.uint32  # unsigned, which spares numba the check for a negative index


class Pivot(Record):
    node: Index
    first: Index  # of its links
    degree: Index  # how many links it has
    first_update: Index  # it has degree² of them


class Coupling(Record):
    """Between a pivot and a node that is eliminated after it."""

    pivot: Index
    later: Index


class Update(Record):
    block: Index  # one that elimination changes


Pivots = Records[Pivot]
Links = Records[Coupling]
Updates = Records[Update]


class Pattern:
    """Block k is node k's diagonal. Each link's lower block follows, then each one's upper."""

    def __init__(self, count: int, edges: Iterable[tuple[int, int]]) -> None:
        order = _elimination_order(count, edges)
        pairs = [(node, other) for node, later in order.items() for other in later]
        blocks = [(node, node) for node in range(count)] + [(b, a) for a, b in pairs] + pairs
        self.places = places = {pair: place for place, pair in enumerate(blocks)}
        sizes = np.array([len(later) for later in order.values()])
        self.pivots = Pivot.array(count, node=list(order), degree=sizes)
        self.pivots["first"] = np.cumsum(sizes) - sizes
        self.pivots["first_update"] = np.cumsum(sizes**2) - sizes**2
        self.links: Links = np.array(pairs, Coupling.dtype)
        changed = [places[a, b] for later in order.values() for b in later for a in later]
        self.updates = Update.array(len(changed), block=changed)


def _elimination_order(count: int, edges: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    """Each node with its neighbours that come later. Those with the fewest go first.

    A pivot's depth is the longest chain of pivots that it must wait for. The processor overlaps
    pivots of equal depth, so depths are kept low, and equal ones come together.
    """
    neighbours: list[set[int]] = [set() for _ in range(count)]
    for a, b in edges:
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)
    queue = [(len(near), 0, node) for node, near in enumerate(neighbours)]
    heapq.heapify(queue)
    found, depth = dict[int, list[int]](), [0] * count
    while queue:
        degree, waits, node = heapq.heappop(queue)
        if node in found or (degree, waits) != (len(neighbours[node]), depth[node]):
            continue
        later = found[node] = sorted(neighbours[node])
        for other in later:
            neighbours[other].update(later)
            neighbours[other] -= {other, node}
            depth[other] = max(depth[other], depth[node] + 1)
            heapq.heappush(queue, (len(neighbours[other]), depth[other], other))
    return dict(sorted(found.items(), key=lambda each: depth[each[0]]))


@inline
def _eliminate(
    pivot: Pivot,
    degree: int,
    links: Links,
    updates: Updates,
    blocks: Blocks,
    sides: Blocks,
    fresh: bool,
) -> None:
    node, first, first_update = pivot.node, pivot.first, pivot.first_update
    lowers, uppers = len(sides) + first, len(sides) + len(links) + first
    scale = get(blocks, node)
    if fresh:
        scale = inverse(scale)
        put(blocks, node, scale)
        for column in range(degree):
            upper = times(scale, get(blocks, uppers + column))
            put(blocks, uppers + column, upper)
            for row in range(degree):
                changed = updates[first_update + column * degree + row].block
                subtract(blocks, changed, times(get(blocks, lowers + row), upper))
    side = times(scale, get(sides, node))
    put(sides, node, side)
    for row in range(degree):
        subtract(sides, links[first + row].later, times(get(blocks, lowers + row), side))


@inline
def solve(
    pivots: Pivots, links: Links, updates: Updates, blocks: Blocks, sides: Blocks, fresh: bool
) -> None:
    """From two right-hand sides, the columns of `sides`, to their solutions, in place.

    `fresh` blocks are factored on the way, to L·U with ones on U's diagonal, and L's is left
    inverted. Otherwise they hold those factors already.
    """
    for pivot in pivots:
        # Nearly every pivot has one link or two. With that number as a constant, no loop is left.
        if pivot.degree == 1:
            _eliminate(pivot, 1, links, updates, blocks, sides, fresh)
        elif pivot.degree == 2:
            _eliminate(pivot, 2, links, updates, blocks, sides, fresh)
        else:
            _eliminate(pivot, int(pivot.degree), links, updates, blocks, sides, fresh)
    for place in range(len(links) - 1, -1, -1):
        link, upper = links[Index(place)], get(blocks, len(sides) + len(links) + place)
        subtract(sides, link.pivot, times(upper, get(sides, link.later)))
