"""How an agent's influence falls off with hops, and the neighbourhood that this suggests."""

from dataclasses import dataclass
from typing import Protocol

import networkx as nx
import numpy as np

from wakegrid.controller import Chart, Floats, Floats2, Ints, Line, Results

MATTERS = 0.2  # our choice: of an agent's influence on itself
MAX_SOURCES = 100  # agents that are moved, which bounds the time


@dataclass(frozen=True)
class Decay:
    by_hop: Floats  # mean influence, as a share of that at 0 hops
    of_what: str

    @property
    def hops(self) -> int:
        """The last hop before the influence first falls below `MATTERS`; at least 1."""
        return max(1, int(np.argmax(np.append(self.by_hop, 0) < MATTERS)) - 1)

    def show(self, results: Results) -> None:
        if "suggested_hops" in results.figures:
            return
        results.figures["suggested_hops"] = self.hops
        shown = sorted({*range(min(4, len(self.by_hop))), min(self.hops + 1, len(self.by_hop) - 1)})
        listed = ", ".join(f"{self.by_hop[hop]:.2f} at {hop}" for hop in shown)
        results.notes.append(
            f"Influence on {self.of_what}, by hops: {listed}. For a linear or tabular critic, "
            f"that suggests hops: {self.hops}."
        )
        line = Line(label="Mean", x=list(range(len(self.by_hop))), y=self.by_hop.tolist())
        results.charts.append(
            Chart(
                title="Influence by hop",
                x_label="Hops",
                y_label="Share of an agent's influence on itself",
                lines=[line],
                caption=f"From the task's model. The suggested hops keep all above {MATTERS}.",
            )
        )


class HasDecay(Protocol):
    decay: Decay  # a task's hook, from which Scalable Actor-Critic takes its default hops


def sources(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, MAX_SOURCES)).astype(np.int64))


def measure(graph: nx.Graph, moved: Ints, effects: Floats2, of_what: str) -> Decay:
    """`effects[i, n]` is what moving agent `moved[n]` does to agent i."""
    sums, counts, plain = np.zeros(len(graph)), np.zeros(len(graph)), graph.to_undirected()
    for source, effect in zip(moved.tolist(), np.abs(effects.T), strict=True):
        agents, hops = np.array(
            list(nx.single_source_shortest_path_length(plain, source).items())
        ).T
        sums += np.bincount(hops, effect[agents], len(sums))
        counts += np.bincount(hops, minlength=len(sums))
    means = sums[counts > 0] / counts[counts > 0]
    return Decay(means / max(means[0], 1e-300), of_what)
