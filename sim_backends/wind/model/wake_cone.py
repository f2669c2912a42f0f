"""Which turbine stands in whose wake."""

import networkx as nx
import numpy as np

from wakegrid.sim_backends.wind.model.farm import Farm

SPREAD = 0.1  # of the cone's half-width, per metre downwind: room for growth and for steering


def in_wake(farm: Farm, direction_deg: float, reach_d: float) -> np.ndarray:
    """`[i, j]` is true if j's rotor meets the cone behind i, within `reach_d` diameters."""
    x, y = farm.rotated(direction_deg)
    downwind, across = x - x[:, None], np.abs(y - y[:, None])
    diameter = farm.diameter_m[:, None]
    near = across < (diameter + farm.diameter_m) / 2 + SPREAD * downwind
    return near & (downwind > 0.1) & (downwind <= reach_d * diameter)


def wake_graph(waked: np.ndarray) -> nx.DiGraph:
    graph = nx.empty_graph(len(waked), nx.DiGraph)
    graph.add_edges_from(np.argwhere(waked).tolist())
    return graph
