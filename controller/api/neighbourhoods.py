"""Who influences whom."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.controller.arrays import Floats, Ints

if TYPE_CHECKING:
    from networkx import Graph


@dataclass(frozen=True)
class Neighbourhoods:
    """Agent i's neighbourhood is `members[starts[i]:starts[i + 1]]`, itself included."""

    starts: Ints
    members: Ints

    @classmethod
    def of(cls, groups: Iterable[Iterable[int]]) -> Neighbourhoods:
        lists = [sorted(group) for group in groups]
        starts = np.array([0, *accumulate(map(len, lists))], dtype=np.int64)
        return cls(starts, np.fromiter(chain.from_iterable(lists), dtype=np.int64))

    def __getitem__(self, agent: int) -> Ints:
        return self.members[self.starts[agent] : self.starts[agent + 1]]


def within_hops(graph: Graph, hops: int) -> Neighbourhoods:
    """Everyone at most `hops` edges away, whichever way the edges point."""
    import networkx as nx

    if hops == 1:  # the usual case, and needed anew for every context
        return Neighbourhoods.of(
            {agent, *nx.all_neighbors(graph, agent)} for agent in range(len(graph))
        )
    undirected = graph.to_undirected(as_view=True) if graph.is_directed() else graph
    return Neighbourhoods.of(
        nx.single_source_shortest_path_length(undirected, agent, hops)
        for agent in range(len(graph))
    )


class Rewards:
    """Sums local rewards over each agent's neighbourhood, in whichever graph is current."""

    def __init__(self, hops: int) -> None:
        self.hops = hops
        self._near: dict[Graph, Neighbourhoods] = {}

    def neighbourhoods(self, graph: Graph) -> Neighbourhoods:
        if graph not in self._near:
            self._near[graph] = within_hops(graph, self.hops)
        return self._near[graph]

    def of(self, local: Floats, graph: Graph) -> Floats:
        near = self.neighbourhoods(graph)
        return np.add.reduceat(local[near.members], near.starts[:-1])
