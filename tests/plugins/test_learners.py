import math
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from wakegrid.controller import Observation, Setup, Spaces, run
from wakegrid.plugins.learners import ranks
from wakegrid.plugins.learners.q_learning import LocalQ


def learner_of(kind, graph, spaces, **options):
    task = SimpleNamespace(agents=[f"T{node}" for node in graph], spaces=spaces)
    seen = Observation(len(graph), spaces, graph)
    seen.valid[:] = True
    return kind(kind.Options(**options), Setup(60, task=task)), seen


def test_q_update_matches_a_hand_calculation():
    options = {"discount": 0.5, "gain": 0.5, "temperature": 1, "floor": 0, "exponent": 0.8}
    learner, seen = learner_of(LocalQ, nx.empty_graph(1, nx.DiGraph), Spaces((), 2, 2), **options)
    for state, reward in [(0, 0), (1, 1), (0, 2), (1, 3)]:  # always action 0
        seen.state[:], seen.reward[:] = state, reward
        learner.act(seen)
    # A first visit has rate 1, so Q(0, 0) = 1 at time 2. Its second visit is at time 4.
    q1 = 2 + 0.5 * math.e / (math.e + 1)
    target = 3 + 0.5 * q1 * math.exp(q1) / (math.exp(q1) + 1)
    rate = 0.5 * (1 / 2 + math.log(4 / 2) / (4 - 2)) ** 0.8
    expected = [[1 + rate * (target - 1), 0], [q1, 0]]
    np.testing.assert_allclose(learner.preferences(0)[0][0], expected, rtol=1e-12)


@pytest.mark.parametrize("rule", ranks.RULES)
def test_ranks_meet_conditions_a_and_b(rule):
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 20, 100):
        order, graph = rng.permutation(size), nx.empty_graph(int(size), nx.DiGraph)
        edges = np.argwhere(np.triu(rng.random((size, size)) < rng.random() / 2, 1))
        graph.add_edges_from(order[edges].tolist())
        ranked = ranks.RULES[rule](graph)
        assert all(ranked[tail] < ranked[head] for tail, head in graph.edges)
        if rule != "tree":  # which promises (B) only on tree-like graphs
            for ancestors in (nx.ancestors(graph, node) for node in graph):
                assert len({ranked[each] for each in ancestors}) == len(ancestors)


def test_network_mql_nears_the_optimum_on_a_row_of_three(site, tmp_path):
    runs = [run(site(), steps=5000, seed=seed, out=tmp_path / str(seed)) for seed in range(5)]
    assert {each.summary["engine"] for each in runs} == {"compiled"}
    assert np.mean([each.summary["share_of_optimum_pct"] for each in runs]) >= 95
    assert np.mean([each.summary["gain_pct"] for each in runs]) > 20
