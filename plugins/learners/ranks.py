"""Ranks for multi-scale learning rates (Bizon Monroc, Bušić, Dubuc and Zhu 2024, hal-04560319).

Rank 0 is the most upstream, and learns slowest. Section 4.2 asks that (A) ranks rise along every
path, and (B) no two ancestors of a node share one.
"""

import networkx as nx
import numpy as np

from wakegrid.controller import Floats, Ints

SLOWEST, FASTEST = 1.0, 0.51  # the paper's range of exponents


def acyclic(graph: nx.Graph) -> nx.DiGraph:
    """`graph` itself if it is a DAG; otherwise with each edge pointing away from a root.

    In each connected part the root is the first agent, and agents are ordered by their distance
    from it in hops, then by their place in the file.
    """
    if isinstance(graph, nx.DiGraph) and nx.is_directed_acyclic_graph(graph):
        return graph
    plain: nx.Graph = nx.Graph(graph)
    roots = [min(part) for part in nx.connected_components(plain)]
    depth = {node: hops for hops, layer in enumerate(nx.bfs_layers(plain, roots)) for node in layer}
    oriented = nx.empty_graph(len(plain), nx.DiGraph)
    oriented.add_edges_from(
        sorted(edge, key=lambda node: (depth[node], node))
        for edge in plain.edges
        if edge[0] != edge[1]
    )
    return oriented


def topological(graph: nx.DiGraph) -> Ints:
    """A rank of its own for every agent."""
    return np.argsort(list(nx.topological_sort(graph)))


def tree(graph: nx.DiGraph) -> Ints:
    """TreeLRs: the longest path from a root. It meets (B) only on tree-like graphs."""
    ranks = np.zeros(len(graph), dtype=np.int64)
    for level, nodes in enumerate(nx.topological_generations(graph)):
        ranks[nodes] = level
    return ranks


def appendix_d(graph: nx.DiGraph) -> Ints:
    """Few ranks that meet (A) and (B) on any DAG.

    Each leaf and its ancestors form a group. A node starts one above its highest parent, and goes
    up while a node that shares a group with it has that rank.
    """
    order = list(nx.topological_sort(graph))
    parents, children = dict(graph.pred.items()), dict(graph.succ.items())
    groups = [0] * len(order)  # a bit for each leaf at or below the node
    for node in reversed(order):
        for child in children[node]:
            groups[node] |= groups[child]
        groups[node] = groups[node] or 1 << node
    ranks, taken = [0] * len(order), [0] * len(order)  # taken: by rank, the groups that have it
    for node in order:
        rank = max((ranks[parent] + 1 for parent in parents[node]), default=0)
        while taken[rank] & groups[node]:
            rank += 1
        ranks[node] = rank
        taken[rank] |= groups[node]
    return np.array(ranks, dtype=np.int64)


RULES = {"topological": topological, "tree": tree, "appendix_d": appendix_d}


def exponents(ranks: Ints) -> Floats:
    """One exponent per agent is spaced evenly from 1 to 0.51; the ranks take the last of them."""
    ladder = np.linspace(FASTEST, SLOWEST, len(ranks))
    return ladder[ranks.max() - ranks]
