"""Newton's method for the power flow.

An island's slip would put a full column in the Jacobian. That column is solved for as a second
right-hand side instead, with a spring from the reference's angle to the ground. Each step then gets
the change of slip that leaves the spring at rest.
"""

import math
from typing import Any

from wakegrid.controller import Floats, Floats2, Ints
from wakegrid.controller.numerics import inline, jit_in_place
from wakegrid.sim_backends.microgrid.model import block_lu, droop
from wakegrid.sim_backends.microgrid.model.block_lu import Index
from wakegrid.sim_backends.microgrid.model.flow_arrays import (
    FREE,
    HOLDS_VOLTAGE,
    REFERENCE,
    States,
    Work,
)
from wakegrid.sim_backends.microgrid.model.jacobian import linearise, operating
from wakegrid.sim_backends.microgrid.model.matrix2 import Blocks, get, put

MAX_STEPS = 25  # ours: an island's steps are limited, so it may need more than pandapower's 10
LOWEST_PU = 0.3  # ours: a solution below this is a collapse, not an operating point
MOST_TURN, MOST_STRETCH = 0.05, 0.04  # ours: of an island's line in radians, and |V|, in one step


@inline
def _start_at(states: States, work: Work) -> None:
    count = len(work.nodes)
    for i in range(count):
        work.angle[i], work.magnitude[i] = states[i].angle, states[i].magnitude
    for i, source in enumerate(work.sources):
        state = states[count + i]
        # A stiff source keeps its Q, not its |E|, far more nearly when its set-point moves.
        work.magnitude[count + i] = source.v_set - state.q / source.kq
        work.slip[source.reference] = state.slip


@inline
def _find_step(work: Work, fresh: bool) -> None:
    """From `sides` to `turn`, `stretch` and `slip_step`."""
    sides, count = work.sides, len(work.nodes)
    block_lu.solve(work.pivots, work.links, work.updates, work.jacobian, sides, fresh)
    for i in work.references:
        work.slip_step[i] = -sides[i].a / sides[i].b
    for i, node in enumerate(work.nodes):
        side, slip = sides[i], work.slip_step[node.reference]
        turn, stretch = side.a + slip * side.b, side.c + slip * side.d
        if node.kind != FREE:
            turn = turn if node.kind == HOLDS_VOLTAGE else 0.0
            stretch = stretch if node.kind == REFERENCE else 0.0
        work.turn[i], work.stretch[i] = turn, stretch
    for i, source in enumerate(work.sources):
        step, slip = work.source_steps[i], work.slip_step[source.reference]
        work.stretch[Index(count + i)] = (
            step.own + step.by_bus * work.stretch[source.bus] + step.by_slip * slip
        )
    for i in range(count):
        work.stretch[i] *= work.magnitude[i]


@inline
def _limit_step(work: Work) -> None:
    """In a long island a full step overshoots, as a little more flow along it loses much power.

    A shorter step for all would creep. So only the lines that would turn too far are held back.
    Turning back towards no flow does not count.
    """
    for twig in work.tree:
        turn = work.turn[twig.node] - work.turn[twig.parent]
        to_rest = work.angle[twig.parent] - work.angle[twig.node]
        excess = turn - min(max(turn, min(to_rest, 0.0) - MOST_TURN), max(to_rest, 0.0) + MOST_TURN)
        work.cut[twig.node] = work.cut[twig.parent] + excess
    for i in range(len(work.turn)):
        work.turn[i] -= work.cut[i]
    for i in range(len(work.stretch)):
        work.stretch[i] = min(max(work.stretch[i], -MOST_STRETCH), MOST_STRETCH)


@inline
def _take_step(work: Work) -> bool:
    """Returns False after a collapse."""
    standing = True
    for i in work.references:
        work.slip[i] += work.slip_step[i]
    for i in range(len(work.angle)):
        work.angle[i] += work.turn[i]
    for i in range(len(work.magnitude)):
        work.magnitude[i] += work.stretch[i]
        standing &= work.magnitude[i] > LOWEST_PU
    return standing


@inline
def _circulates(work: Work, nominal: States) -> bool:
    """A meshed network has false solutions, in which the angle turns once round a loop."""
    for branch in work.branches:
        usual = nominal[branch.a].angle - nominal[branch.b].angle
        if abs(work.angle[branch.a] - work.angle[branch.b] - usual) > math.pi / 2:
            return True
    return False


@inline
def _out_of_step(work: Work) -> bool:
    for i, source in enumerate(work.sources):
        if not droop.in_step(source, operating(work, i)):
            return True
    return False


@inline
def _keep(work: Work, solution: States) -> None:
    count = len(work.nodes)
    for i in range(count):
        state, power, own, size = (
            solution[i],
            work.power[i],
            work.own_admittance[i],
            work.magnitude[i],
        )
        state.angle, state.magnitude = work.angle[i], size
        state.p, state.q = power.real + own.real * size**2, power.imag - own.imag * size**2
    for i, source in enumerate(work.sources):
        state, bus, at = solution[count + i], solution[source.bus], operating(work, i)
        state.magnitude, state.slip = at.size, work.slip[source.reference]
        state.p, state.q = at.p, at.q
        delivered = droop.balance(source, at, bus.magnitude)
        bus.p -= delivered.p
        bus.q -= delivered.q


@inline
def _inject_alone(work: Work, sides: Blocks, node: int, amount: float) -> None:
    """Make so much Q, at a node or a source, the only surplus in a copy of `sides`."""
    count = len(work.nodes)
    for i in range(count):
        put(work.sides, i, (0.0, sides[i].b, 0.0, sides[i].d))
    for step in work.source_steps:
        step.own = 0.0
    if node >= count:
        source, at = work.sources[node - count], operating(work, node - count)
        own = droop.settled(source, at, droop.by_power(source, at, 0.0, amount))
        work.sides[source.bus].a, work.sides[source.bus].c = own.p, own.q
        work.source_steps[node - count].own = own.size
    elif work.nodes[node].kind < HOLDS_VOLTAGE:
        work.sides[node].c = amount


@jit_in_place
def newton(arrays: tuple[Any, ...], start: States, nominal: States, solution: States) -> bool:
    """`solution` is written only if one is found."""
    work = Work(*arrays)
    _start_at(start, work)
    for _ in range(MAX_STEPS):
        if linearise(work):
            if _circulates(work, nominal) or _out_of_step(work):
                return False
            _keep(work, solution)
            return True
        _find_step(work, True)
        if len(work.sources):
            _limit_step(work)
        if not _take_step(work):
            return False
    return False


@jit_in_place
def respond(
    arrays: tuple[Any, ...],
    solution: States,
    nodes: Ints,
    amounts: Floats,
    sides: Blocks,
    moves: Floats2,
) -> None:
    work = Work(*arrays)
    _start_at(solution, work)
    linearise(work)
    for i in range(len(sides)):
        put(sides, i, get(work.sides, i))
    _find_step(work, True)
    for case, node in enumerate(nodes):
        _inject_alone(work, sides, node, amounts[case])
        _find_step(work, False)
        for i, stretch in enumerate(work.stretch):
            moves[case, i] = stretch
