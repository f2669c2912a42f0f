"""An AC power flow by Newton's method, with droop sources, slack and voltage-holding buses.

At each node, the power that flows into the network and the loads must equal what is injected. The
unknowns are each node's angle and the logarithm of its |V|; an island's slip, ω₀ − ω, takes the
place of its reference node's angle.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.controller.numerics import Records, field_rows
from wakegrid.sim_backends.microgrid.model import block_lu
from wakegrid.sim_backends.microgrid.model.droop import Source
from wakegrid.sim_backends.microgrid.model.flow_arrays import (
    FREE,
    HOLDS_VOLTAGE,
    REFERENCE,
    SLACK,
    Branch,
    BusNode,
    Nodes,
    NodeState,
    SourceStep,
    States,
    Twig,
    Work,
)
from wakegrid.sim_backends.microgrid.model.matrix2 import Block
from wakegrid.sim_backends.microgrid.model.newton import newton, respond

__all__ = [
    "FREE",
    "HOLDS_VOLTAGE",
    "REFERENCE",
    "SLACK",
    "BusNode",
    "NodeState",
    "Nodes",
    "PowerFlow",
    "States",
]

TOLERANCE = 1e-8  # on a node's mismatch, per unit; pandapower's default is the same number
ROUNDING = 1e-14  # ours: of a node's own admittance, as close as a mismatch can come to zero


class PowerFlow:
    """`start` is a first guess, and also holds the fixed angles and magnitudes."""

    def __init__(
        self,
        admittance: sparse.spmatrix,
        nodes: Nodes,
        start: States,
        sources: Records[Source] | None = None,
    ) -> None:
        sources = Source.array(0) if sources is None else sources
        matrix, count = sparse.csr_array(admittance, dtype=complex), len(nodes)
        strength = sparse.triu(abs(matrix) + abs(matrix.T), 1)
        a, b = strength.coords
        pairs = list(zip(a.tolist(), b.tolist(), strict=True))
        pattern = block_lu.Pattern(count, pairs)
        branches = Branch.array(len(pairs), a=a, b=b)
        if pairs:
            branches["y_ab"], branches["y_ba"] = matrix[a, b], matrix[b, a]
        branches["block_ab"] = [pattern.places[pair] for pair in pairs]
        branches["block_ba"] = [pattern.places[pair[::-1]] for pair in pairs]
        references = np.flatnonzero(nodes["kind"] == REFERENCE)
        # A source's excess is its mismatch of power times twice its impedance.
        tolerance = np.r_[
            TOLERANCE + ROUNDING * np.abs(matrix.diagonal()),
            2 * (TOLERANCE * np.hypot(sources["r"], sources["x"]) + ROUNDING),
        ]
        self.nodes, self.solution, self.state = nodes, start, field_rows(start)
        self._nominal = NodeState.array(len(start), angle=start["angle"])
        work = Work(
            nodes=nodes,
            sources=sources,
            branches=branches,
            tree=_spanning_trees(strength, references),
            references=references,
            own_admittance=matrix.diagonal(),
            tolerance=tolerance,
            pivots=pattern.pivots,
            links=pattern.links,
            updates=pattern.updates,
            angle=np.zeros(count),
            slip=np.zeros(count),
            slip_step=np.zeros(count),
            real=np.zeros(count),
            imaginary=np.zeros(count),
            turn=np.zeros(count),
            cut=np.zeros(count),
            magnitude=np.zeros(len(start)),
            stretch=np.zeros(len(start)),
            power=np.zeros(count, complex),
            source_steps=SourceStep.array(len(sources)),
            sides=Block.array(count),
            jacobian=Block.array(len(pattern.places)),
        )
        self._work = tuple(work)  # far quicker to pass to a kernel
        if not newton(self._work, start, self._nominal, start):
            raise ValueError("the power flow has no solution at nominal load")
        field_rows(self._nominal)[:] = self.state

    def solve(self) -> bool:
        """From `nodes` to `solution`, which a failure leaves as it was. `state` is a view of it."""
        work, nominal, last = self._work, self._nominal, self.solution
        return newton(work, last, nominal, last) or newton(work, nominal, nominal, last)

    def response(self, nodes: Ints, amounts: Floats) -> Floats2:
        """How every |V| moves when each of `nodes` in turn injects its amount more of Q.

        The sources are numbered after the nodes.
        """
        moves, sides = np.empty((len(nodes), len(self.solution))), Block.array(len(self.nodes))
        respond(self._work, self.solution, nodes.astype(int), amounts.astype(float), sides, moves)
        return moves.T


def _spanning_trees(strength: sparse.spmatrix, references: Ints) -> Records[Twig]:
    """Of the strongest lines. Each node comes after its parent."""
    forest, twigs = csgraph.minimum_spanning_tree(-strength), list[tuple[int, int]]()
    for reference in references:
        order, parents = csgraph.breadth_first_order(forest, reference, directed=False)
        twigs += zip(order[1:], parents[order[1:]], strict=True)
    return np.array(twigs, Twig.dtype)
