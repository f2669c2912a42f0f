"""Each DG's critic: how its own cost would change with the commands of the DGs near it.

A cost is a sum of terms, each flat between two limits and a parabola beyond them: the DG's voltage,
its reactive power, each of its meters, and its weak bus. A term's present value is measured, and
its slope by each command comes from the network's model. So nothing needs to be explored.
"""

import math
from collections.abc import Iterator

import networkx as nx
import numpy as np
from scipy import sparse

from wakegrid.controller import Floats2, Ints, within_hops
from wakegrid.controller.api.neighbourhoods import Neighbourhoods
from wakegrid.controller.numerics import Record, Records, in_place, inline
from wakegrid.plugins.voltage.cost import CostedTask
from wakegrid.plugins.voltage.learners.weak_buses import WeakBus, estimate, weak_buses
from wakegrid.plugins.voltage.sensitivities import in_batches
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, SOURCE

ROUNDED_PU = 0.002  # the width over which the corner of PowerNet's |1 − v| is a parabola
# A weak bus counts only near the band's edge, and no further out than its estimate is worth.
WEAK_LOW_PU, WEAK_CURVATURE, WEAK_STEEPEST = 0.955, 5000.0, 50.0
LEAST_PART = 1e-9  # of a DG whose bus is held
RIM_DISCOUNT = 0.97  # so that DGs which only follow each other fade to nothing


Span = tuple[int, int]  # of one DG's links


class Term(Record):
    agent: int  # whose cost it is part of
    row: int  # of its reading
    scale: float  # on that reading
    low: float
    high: float
    curvature: float
    steepest: float  # the most that its slope can be
    rise: float  # of its value, when every DG's set-point rises by its part
    swing: float  # the same, with each DG moving the way that raises it
    value: float


class Link(Record):
    to: int  # a term, or a DG at the rim
    slope: float  # of the term's value by this DG's set-point, or of its own vars by the other's


class Terms:
    """In order: every DG's voltage, every DG's reactive power, the meters, and the weak buses.

    When the DGs move together, each does its part. On a feeder that is how far it moves the
    voltages, as at the least cost. In an island all parts are 1.
    """

    def __init__(self, task: CostedTask) -> None:
        self._task, self.weak = task, weak_buses(task)
        network, weights, count = task.network, task.weights, len(task.agents)
        signals, agents = [each.name for each in task.signals], np.arange(count)
        metered = network.bus_rows([each.bus for each in task.meters])
        self.parts = np.ones(count)
        self._buses = np.r_[metered, self.weak["bus"]]
        if weights.powernet:
            deadband, curvature, steepest, effort = 0.0, 1 / ROUNDED_PU, 1.0, 0.0
        else:
            deadband, curvature = weights.deadband_pu, 2 / weights.voltage_scale_pu**2
            steepest, effort = math.inf, 2 * weights.effort_weight
        voltage = {"low": 1 - deadband, "high": 1 + deadband, "scale": 1.0}
        voltage |= {"curvature": curvature, "steepest": steepest}
        reactive = {"curvature": effort, "steepest": math.inf}
        weak = {"low": WEAK_LOW_PU, "high": math.inf, "curvature": WEAK_CURVATURE}
        rows = [signals.index(each.signal) for each in task.meters]
        kinds = (
            Term.array(count, agent=agents, row=task.controlled, **voltage),
            Term.array(count, agent=agents, row=REACTIVE, scale=1 / network.rating_va, **reactive),
            Term.array(len(rows), agent=[each.agent for each in task.meters], row=rows, **voltage),
            Term.array(len(self.weak), agent=self.weak["agent"], steepest=WEAK_STEEPEST, **weak),
        )
        self.records: Records[Term] = np.concatenate([np.asarray(each) for each in kinds])

    def slopes(self) -> Iterator[tuple[Ints, Floats2]]:
        """Some DGs at a time, and every term's slope by each. Finds `parts`, `rise` and `swing`."""
        task = self._task
        self.records["rise"] = self.records["swing"] = 0.0
        for moved, slopes in in_batches(task.network):
            voltage = slopes.source if task.controlled == SOURCE else slopes.voltage
            reactive = slopes.reactive / task.network.rating_va[:, None]
            found = np.vstack([voltage, reactive, slopes.buses[self._buses]]) * task.unit[moved]
            if not task.network.islanded:
                self.parts[moved] = np.abs(found[: len(self.parts)]).sum(axis=0) + LEAST_PART
            self.records["rise"] += found @ self.parts[moved]
            self.records["swing"] += np.abs(found) @ self.parts[moved]
            yield moved, found

    def measure(self, readings: Floats2) -> None:
        _measure(readings, self.weak, self.records)


class Critics:
    """What each DG hears: the terms of the DGs within `hops`, and who stands at the rim."""

    def __init__(self, task: CostedTask, hops: int) -> None:
        self.terms, graph = Terms(task), task.network.graph
        terms, near = self.terms.records, _mask(within_hops(graph, hops))
        batches = [
            sparse.csr_array(slopes.T * near[moved].toarray()[:, terms["agent"]])
            for moved, slopes in self.terms.slopes()
        ]
        heard = sparse.vstack(batches, "csr")
        self.starts, self.links = _listed(heard * (terms["curvature"] > 0))
        self.rim_starts, self.rim = _listed(_rim(graph, hops, near, heard[:, : len(graph)]))


def _mask(groups: Neighbourhoods) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(groups.members)), groups.members, groups.starts))


def _rim(
    graph: nx.Graph, hops: int, near: sparse.csr_array, voltage: sparse.csr_array
) -> sparse.sparray:
    """By DG, for each that it hears and that has a neighbour which it does not: a share of vars.

    At the least cost, every DG's vars are in proportion to how far it moves the voltage that is too
    high. For a voltage beyond the rim, that proportion is at least the one at the rim.
    """
    adjacent = _mask(within_hops(graph, 1))
    unheard = near * adjacent.sum(axis=1) - (near @ adjacent) * near
    own = np.where(voltage.diagonal() > 0, voltage.diagonal(), np.inf)
    return voltage * (unheard > 0) * (RIM_DISCOUNT * (hops > 0) / own)


def _listed(matrix: sparse.sparray) -> tuple[Ints, Records[Link]]:
    """Row i is the span of the links from `starts[i]` to `starts[i + 1]`."""
    rows = sparse.csr_array(matrix)
    rows.eliminate_zeros()
    return rows.indptr.astype(np.int64), Link.array(rows.nnz, to=rows.indices, slope=rows.data)


@in_place
def _measure(readings: Floats2, weak: Records[WeakBus], terms: Records[Term]) -> None:
    read = len(terms) - len(weak)
    for number in range(read):
        term = terms[number]
        term.value = readings[term.row, term.agent] * term.scale
    for number, bus in enumerate(weak):
        terms[read + number].value = estimate(bus, readings)


@inline
def term_slope(term: Term, value: float) -> tuple[float, float]:
    """The cost's slope by the value, and that over the excess. Both are 0 for a missing value."""
    if value > term.high:
        excess = value - term.high
    elif value <= term.low:
        excess = value - term.low
    else:
        return 0.0, 0.0
    slope = term.curvature * excess
    if abs(slope) <= term.steepest:
        return slope, term.curvature
    return math.copysign(term.steepest, excess), term.steepest / abs(excess)


@inline
def cost_slope(
    links: Records[Link], span: Span, terms: Records[Term], move: float
) -> tuple[float, float]:
    """Of what one DG hears, by its own set-point, after every DG has moved by `move` parts.

    Also returns how quickly that slope can grow with the move.
    """
    slope = curvature = 0.0
    for place in range(*span):
        link = links[place]
        term = terms[link.to]
        pull, stiffness = term_slope(term, term.value + term.rise * move)
        slope += link.slope * pull
        curvature += abs(link.slope) * stiffness * term.swing
    return slope, curvature
