"""An AC power flow by Newton's method, with droop sources, slack and voltage-holding buses.

At each node, the power that flows into the network must equal what is injected:

    P = P_set + kp · (ω₀ − ω)        Q = Q_set + kq · (V_set − |V|)

kp and kq are zero except at a droop source. The unknowns are each node's angle and |V|; an island's
frequency takes the place of its reference node's angle.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wakegrid.controller.numerics.arrays import Floats, Floats2, Floats3, Ints, Ints2
from wakegrid.controller.numerics.compiled import inline, kernel
from wakegrid.sim_backends.microgrid.model import block_lu

Complexes = Annotated[NDArray[np.complex128], "c16", 1]

# Rows of `inputs` and of `state`. SLIP is ω₀ − ω, kept at an island's reference node.
P_SET, Q_SET, V_SET, G_LOAD, B_LOAD, KP, KQ = range(7)
ANGLE, MAGNITUDE, SLIP, P, Q = range(5)
FREE, REFERENCE, HOLDS_VOLTAGE, SLACK = range(4)  # kinds of node
KIND, FIRST, STOP, OWN_REFERENCE, SLIP_BLOCK = range(5)  # columns of `nodes`
TOLERANCE = 1e-8  # on each mismatch, per unit
ROUNDING = 1e-14  # of a node's own admittance: as close as a mismatch can come to zero
MAX_STEPS = 15
LOWEST_PU = 0.3  # a solution below this is a collapse, not an operating point


@dataclass(frozen=True)
class Circuit:
    """Per unit. Every node is energised."""

    admittance: Any  # a sparse complex matrix, without the loads of G_LOAD and B_LOAD
    inputs: Floats2  # nominal
    start: Floats2  # a first guess of the state; also holds the fixed angles and magnitudes
    kinds: Ints
    reference: Ints  # the node that holds this node's island's frequency


class PowerFlow:
    def __init__(self, circuit: Circuit) -> None:
        matrix, count = sparse.csr_matrix(circuit.admittance, dtype=complex), len(circuit.kinds)
        pairs = list(zip(*(each.tolist() for each in matrix.tocoo().coords), strict=True))
        droops = [
            (node, int(circuit.reference[node]))
            for node in np.flatnonzero(circuit.inputs[KP]).tolist()
        ]
        last = set(np.flatnonzero(circuit.kinds == REFERENCE).tolist())
        self._pattern = pattern = block_lu.Pattern(count, pairs + droops, last)
        slip_blocks = np.arange(count)
        for node, reference in droops:
            slip_blocks[node] = pattern.place(node, reference)
        columns = (
            circuit.kinds,
            matrix.indptr[:-1],
            matrix.indptr[1:],
            circuit.reference,
            slip_blocks,
        )
        self._nodes = np.column_stack(columns).astype(np.int64)
        self._entries = np.array([(column, pattern.place(row, column)) for row, column in pairs])
        self._admittance, self._slack = (
            matrix.data,
            TOLERANCE + ROUNDING * np.abs(matrix.diagonal()),
        )
        self._blocks, self._x = np.zeros((pattern.size, 4)), np.zeros((count, 2))
        self._phasors = np.zeros(count, complex)
        self.inputs, self.state = circuit.inputs.copy(), circuit.start.copy()
        self._nominal = circuit.start
        if not self._newton():
            raise ValueError("the power flow has no solution at nominal load")
        self._nominal, self._good = self.state.copy(), self.state.copy()

    def solve(self) -> bool:
        """From `inputs` to `state`. On failure, `state` goes back to the last solution."""
        self._good[:] = self.state
        if self._newton():
            return True
        self.state[:] = self._nominal
        if self._newton():
            return True
        self.state[:] = self._good
        return False

    def response(self, nodes: Ints, amounts: Floats) -> Floats2:
        """How every |V| moves when each of `nodes` in turn injects its amount more of Q."""
        self._newton()  # leaves the Jacobian at the solution in the blocks
        moves = np.zeros((len(nodes), *self._x.shape))
        moves[np.arange(len(nodes)), nodes, 1] = amounts * (
            self._nodes[nodes, KIND] < HOLDS_VOLTAGE
        )
        pattern = self._pattern
        _solve_each(pattern.pivots, pattern.links, pattern.updates, self._blocks, moves)
        return (moves[:, :, 1] * self.state[MAGNITUDE]).T

    def _newton(self) -> bool:
        pattern = self._pattern
        return _newton(
            self._nodes,
            self._entries,
            self._admittance,
            self._slack,
            self.inputs,
            self.state,
            self._nominal,
            pattern.pivots,
            pattern.links,
            pattern.updates,
            self._blocks,
            self._phasors,
            self._x,
        )


@inline
def _linearise(
    nodes: Ints2,
    entries: Ints2,
    admittance: Complexes,
    inputs: Floats2,
    state: Floats2,
    phasors: Complexes,
    blocks: Floats2,
    mismatch: Floats2,
) -> None:
    """The mismatches, and their derivatives by angle and by the logarithm of |V|."""
    blocks.reshape(-1)[:] = 0.0
    for node in range(len(nodes)):
        angle, size = state[ANGLE, node], state[MAGNITUDE, node]
        phasors[node] = complex(size * math.cos(angle), size * math.sin(angle))
    for node in range(len(nodes)):
        power, size, kind = 0j, state[MAGNITUDE, node], nodes[node, KIND]
        active, reactive = (
            1.0 * (kind != SLACK),
            1.0 * (kind < HOLDS_VOLTAGE),
        )  # equations that count
        for entry in range(nodes[node, FIRST], nodes[node, STOP]):
            other = np.uint64(entries[entry, 0])
            flow = phasors[node] * (admittance[entry] * phasors[other]).conjugate()
            power += flow
            turns = 1.0 * (nodes[other, KIND] != REFERENCE)
            block = (
                active * turns * flow.imag,
                active * flow.real,
                -reactive * turns * flow.real,
                reactive * flow.imag,
            )
            block_lu.put(blocks, entries[entry, 1], block)
        state[P, node], state[Q, node] = power.real, power.imag
        load_p, load_q = inputs[G_LOAD, node] * size * size, -inputs[B_LOAD, node] * size * size
        given_p = inputs[P_SET, node] + inputs[KP, node] * state[SLIP, nodes[node, OWN_REFERENCE]]
        given_q = inputs[Q_SET, node] + inputs[KQ, node] * (inputs[V_SET, node] - size)
        mismatch[node, 0] = active * (power.real + load_p - given_p)
        mismatch[node, 1] = reactive * (power.imag + load_q - given_q)
        turns = 1.0 * (kind != REFERENCE)
        blocks[node, 0] += -turns * power.imag if active else 1.0
        blocks[node, 1] += active * (power.real + 2 * load_p)
        blocks[node, 2] += reactive * turns * power.real
        blocks[node, 3] += power.imag + 2 * load_q + inputs[KQ, node] * size if reactive else 1.0
        blocks[nodes[node, SLIP_BLOCK], 0] -= inputs[KP, node]


@inline
def _wound(nodes: Ints2, entries: Ints2, state: Floats2, nominal: Floats2) -> bool:
    """A meshed network has false solutions, in which the angle turns once round a loop."""
    for node in range(len(nodes)):
        turned = state[ANGLE, node] - nominal[ANGLE, node]
        for entry in range(nodes[node, FIRST], nodes[node, STOP]):
            other = entries[entry, 0]
            if abs(state[ANGLE, other] - nominal[ANGLE, other] - turned) > math.pi / 2:
                return True
    return False


@kernel
def _newton(
    nodes: Ints2,
    entries: Ints2,
    admittance: Complexes,
    slack: Floats,
    inputs: Floats2,
    state: Floats2,
    nominal: Floats2,
    pivots: Ints2,
    links: Ints2,
    updates: Ints,
    blocks: Floats2,
    phasors: Complexes,
    x: Floats2,
) -> bool:
    for _ in range(MAX_STEPS):
        _linearise(nodes, entries, admittance, inputs, state, phasors, blocks, x)
        solved = True
        for node in range(len(nodes)):
            solved &= abs(x[node, 0]) + abs(x[node, 1]) <= slack[node]
        if solved:
            return not _wound(nodes, entries, state, nominal)
        block_lu.factor(pivots, links, updates, blocks)
        block_lu.substitute(pivots, links, blocks, x)
        for node in range(len(nodes)):
            state[SLIP if nodes[node, KIND] == REFERENCE else ANGLE, node] -= x[node, 0]
            state[MAGNITUDE, node] *= 1 - x[node, 1]
            if not state[MAGNITUDE, node] > LOWEST_PU:
                return False
    return False


@kernel
def _solve_each(
    pivots: Ints2, links: Ints2, updates: Ints, blocks: Floats2, sides: Floats3
) -> None:
    block_lu.factor(pivots, links, updates, blocks)
    for side in sides:
        block_lu.substitute(pivots, links, blocks, side)
