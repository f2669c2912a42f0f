"""An AC power flow by Newton's method, with droop sources, slack and voltage-holding buses.

At each node, the power that flows into the network must equal what is injected:

    P = P_set + kp · (ω₀ − ω)        Q = Q_set + kq · (V_set − |V|)

kp and kq are zero except at a droop source. The unknowns are each node's angle and |V|; an island's
frequency takes the place of its reference node's angle.
"""

import math

import numpy as np
from scipy import sparse

from wakegrid.controller import Floats, Floats2, Floats3, Ints
from wakegrid.controller.numerics import Record, Records, field_rows, in_place, inline
from wakegrid.sim_backends.microgrid.model import block_lu
from wakegrid.sim_backends.microgrid.model.block_lu import Index, Links, Pivots

FREE, REFERENCE, HOLDS_VOLTAGE, SLACK = range(4)  # kinds of node
# A node's two equations, for P and Q; then its two unknowns, the angle and the logarithm of |V|.
ACTIVE, REACTIVE = ANGLE, LOG_MAGNITUDE = range(2)
TOLERANCE = 1e-8  # on a node's mismatch, per unit; pandapower's default is the same number
ROUNDING = 1e-14  # ours: of a node's own admittance, as close as a mismatch can come to zero
MAX_STEPS = 15  # ours: half as many again as pandapower allows by default
LOWEST_PU = 0.3  # ours: a solution below this is a collapse, not an operating point


class BusNode(Record):
    """Per unit. Every node is energised."""

    kind: int
    reference: Index  # the node that holds this node's island's frequency
    p_set: float
    q_set: float
    v_set: float
    g_load: float  # the admittance of its loads, which is not in the matrix
    b_load: float
    kp: float
    kq: float
    # `PowerFlow` fills in the rest.
    first: Index  # its span of the admittance matrix's entries
    stop: Index
    slip_block: Index  # where the Jacobian has its power's derivative by the slip
    tolerance: float
    phasor: complex


class NodeState(Record):
    angle: float
    magnitude: float
    slip: float  # ω₀ − ω, kept at an island's reference node
    p: float  # into the network
    q: float


class MatrixEntry(Record):
    admittance: complex
    column: Index
    block: Index  # of the Jacobian


Nodes = Records[BusNode]
States = Records[NodeState]
Entries = Records[MatrixEntry]


class PowerFlow:
    """`start` is a first guess, and also holds the fixed angles and magnitudes."""

    def __init__(self, admittance: sparse.spmatrix, nodes: Nodes, start: States) -> None:
        matrix, count = sparse.csr_matrix(admittance, dtype=complex), len(nodes)
        pairs = list(zip(*(each.tolist() for each in matrix.tocoo().coords), strict=True))
        sources = np.flatnonzero(nodes["kp"]).tolist()
        droops = list(zip(sources, nodes["reference"][sources].tolist(), strict=True))
        last = set(np.flatnonzero(nodes["kind"] == REFERENCE).tolist())
        pattern = block_lu.Pattern(count, pairs + droops, last)
        nodes["slip_block"] = np.arange(count)
        nodes["slip_block"][sources] = [pattern.place(*pair) for pair in droops]
        nodes["first"], nodes["stop"] = matrix.indptr[:-1], matrix.indptr[1:]
        nodes["tolerance"] = TOLERANCE + ROUNDING * np.abs(matrix.diagonal())
        entries = MatrixEntry.array(len(pairs), admittance=matrix.data, column=matrix.indices)
        entries["block"] = [pattern.place(*pair) for pair in pairs]
        self.nodes, self.solution, self.state = nodes, start, field_rows(start)
        nominal = NodeState.array(count, angle=start["angle"])
        self._nominal, self._good = field_rows(nominal), np.empty_like(self.state)
        self._lu = (pattern.pivots, pattern.links, pattern.updates, np.zeros((pattern.size, 4)))
        self._arrays = (nodes, entries, start, nominal, *self._lu, np.zeros((count, 2)))
        if not _newton(*self._arrays):
            raise ValueError("the power flow has no solution at nominal load")
        self._nominal[:] = self.state

    def solve(self) -> bool:
        """From `nodes` to `solution`, which a failure leaves as it was. `state` is a view of it."""
        self._good[:] = self.state
        if _newton(*self._arrays):
            return True
        self.state[:] = self._nominal
        if _newton(*self._arrays):
            return True
        self.state[:] = self._good
        return False

    def response(self, nodes: Ints, amounts: Floats) -> Floats2:
        """How every |V| moves when each of `nodes` in turn injects its amount more of Q."""
        _newton(*self._arrays)  # leaves the Jacobian at the solution in the blocks
        moves, free = np.zeros((len(nodes), len(self.nodes), 2)), self.nodes["kind"] < HOLDS_VOLTAGE
        moves[np.arange(len(nodes)), nodes, REACTIVE] = amounts * free[nodes]
        _solve_each(*self._lu, moves)
        return (moves[:, :, LOG_MAGNITUDE] * self.solution["magnitude"]).T


@inline
def _linearise(
    nodes: Nodes, entries: Entries, states: States, blocks: Floats2, mismatch: Floats2
) -> None:
    """The mismatches, and their derivatives by angle and by the logarithm of |V|."""
    blocks.reshape(-1)[:] = 0.0
    for i, state in enumerate(states):
        angle, size = state.angle, state.magnitude
        nodes[i].phasor = complex(size * math.cos(angle), size * math.sin(angle))
    for i, node in enumerate(nodes):
        power, size, phasor = 0j, states[i].magnitude, node.phasor
        # 1 where the equation counts, and 0 where the unknown is fixed instead.
        active, reactive = 1.0 * (node.kind != SLACK), 1.0 * (node.kind < HOLDS_VOLTAGE)
        for at in range(node.first, node.stop):
            entry, other = entries[at], nodes[entries[at].column]
            flow = phasor * (entry.admittance * other.phasor).conjugate()
            power += flow
            turns = 1.0 * (other.kind != REFERENCE)
            p_by_angle, p_by_size = active * turns * flow.imag, active * flow.real
            q_by_angle, q_by_size = -reactive * turns * flow.real, reactive * flow.imag
            block_lu.put(blocks, entry.block, (p_by_angle, p_by_size, q_by_angle, q_by_size))
        states[i].p, states[i].q = power.real, power.imag
        load_p, load_q = node.g_load * size * size, -node.b_load * size * size
        given_p = node.p_set + node.kp * states[node.reference].slip
        given_q = node.q_set + node.kq * (node.v_set - size)
        mismatch[i, ACTIVE] = active * (power.real + load_p - given_p)
        mismatch[i, REACTIVE] = reactive * (power.imag + load_q - given_q)
        turns = 1.0 * (node.kind != REFERENCE)
        p_by_angle = -turns * power.imag if active else 1.0
        p_by_size, q_by_angle = active * (power.real + 2 * load_p), reactive * turns * power.real
        q_by_size = power.imag + 2 * load_q + node.kq * size if reactive else 1.0
        block_lu.add(blocks, i, (p_by_angle, p_by_size, q_by_angle, q_by_size), 1.0)
        block_lu.add(blocks, node.slip_block, (node.kp, 0.0, 0.0, 0.0), -1.0)


@inline
def _circulates(nodes: Nodes, entries: Entries, states: States, nominal: States) -> bool:
    """A meshed network has false solutions, in which the angle turns once round a loop."""
    for i, node in enumerate(nodes):
        turned = states[i].angle - nominal[i].angle
        for at in range(node.first, node.stop):
            other = entries[at].column
            if abs(states[other].angle - nominal[other].angle - turned) > math.pi / 2:
                return True
    return False


@in_place
def _newton(
    nodes: Nodes,
    entries: Entries,
    states: States,
    nominal: States,
    pivots: Pivots,
    links: Links,
    updates: Ints,
    blocks: Floats2,
    x: Floats2,
) -> bool:
    for _ in range(MAX_STEPS):
        _linearise(nodes, entries, states, blocks, x)
        solved = True
        for i, node in enumerate(nodes):
            solved &= abs(x[i, ACTIVE]) + abs(x[i, REACTIVE]) <= node.tolerance
        if solved:
            return not _circulates(nodes, entries, states, nominal)
        block_lu.factor(pivots, links, updates, blocks)
        block_lu.substitute(pivots, links, blocks, x)
        for i, state in enumerate(states):
            if nodes[i].kind == REFERENCE:
                state.slip -= x[i, ANGLE]
            else:
                state.angle -= x[i, ANGLE]
            state.magnitude *= 1 - x[i, LOG_MAGNITUDE]
            if not state.magnitude > LOWEST_PU:
                return False
    return False


@in_place
def _solve_each(
    pivots: Pivots, links: Links, updates: Ints, blocks: Floats2, sides: Floats3
) -> None:
    block_lu.factor(pivots, links, updates, blocks)
    for side in sides:
        block_lu.substitute(pivots, links, blocks, side)
