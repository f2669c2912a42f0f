"""The arrays that describe a power flow, and those that its kernels work on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wakegrid.controller import Floats, Ints
from wakegrid.controller.numerics import Record, Records
from wakegrid.sim_backends.microgrid.model import block_lu
from wakegrid.sim_backends.microgrid.model.block_lu import Index
from wakegrid.sim_backends.microgrid.model.droop import Source
from wakegrid.sim_backends.microgrid.model.matrix2 import Blocks

FREE, REFERENCE, HOLDS_VOLTAGE, SLACK = range(4)  # kinds of node


class BusNode(Record):
    """Per unit. Every node is energised."""

    kind: Index
    reference: Index  # the node that holds this node's island's frequency
    p_set: float
    q_set: float
    g_load: float  # the admittance of its loads, which is not in the matrix
    b_load: float


class NodeState(Record):
    """One for each node, and then one for each source."""

    angle: float  # not of a source
    magnitude: float
    slip: float  # ω₀ − ω, of a source
    p: float  # into the lines, and the sources' impedances
    q: float


class Branch(Record):
    """The admittance matrix's two entries between two nodes, and their blocks of the Jacobian."""

    y_ab: complex
    y_ba: complex
    a: Index
    b: Index
    block_ab: Index
    block_ba: Index


class Twig(Record):
    """A line of a tree that spans an island from its reference."""

    node: Index
    parent: Index


class SourceStep(Record):
    """How a source's |E| moves: at once, with its bus's log |V|, and with the slip."""

    own: float
    by_bus: float
    by_slip: float


Nodes = Records[BusNode]
States = Records[NodeState]
Complexes = NDArray[np.complex128]


class Work(NamedTuple):
    """From `angle` on, nothing is carried from one solve to the next."""

    nodes: Nodes
    sources: Records[Source]
    branches: Records[Branch]
    tree: Records[Twig]
    references: Ints
    own_admittance: Complexes
    tolerance: Floats  # of the nodes, and then of the sources
    pivots: block_lu.Pivots
    links: block_lu.Links
    updates: block_lu.Updates
    angle: Floats
    slip: Floats  # at each reference, as is the next
    slip_step: Floats
    real: Floats  # V
    imaginary: Floats
    turn: Floats  # the step of the angle
    cut: Floats  # how much of that is too much
    magnitude: Floats  # of the nodes, and then of the sources, as is the next
    stretch: Floats  # the step of the magnitude
    power: Complexes  # to the other nodes, without the own admittance's share
    source_steps: Records[SourceStep]
    sides: Blocks  # rows P and Q; columns for the surplus, and for its derivative by the slip
    jacobian: Blocks
