"""Each node's surplus of power, and its derivatives by angle and by the logarithm of |V|."""

import math

import numpy as np

from wakegrid.controller.numerics import inline
from wakegrid.sim_backends.microgrid.model import droop
from wakegrid.sim_backends.microgrid.model.block_lu import Index
from wakegrid.sim_backends.microgrid.model.flow_arrays import FREE, REFERENCE, SLACK, Work
from wakegrid.sim_backends.microgrid.model.matrix2 import put, subtract

SPRING = 1.0  # per unit of power per radian; any stiffness gives the same step
RIGID = 1e30  # on the Jacobian's diagonal, it keeps an unknown fixed
_SINE, _COSINE = (
    tuple((-1) ** (power // 2) / math.factorial(power) for power in range(highest, -1, -2))
    for highest in (15, 16)
)


@inline
def _times(a: complex, b: complex) -> complex:
    """numba's own product of complex numbers is a call, which takes several times as long."""
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@inline
def _rectangular(size: float, angle: float) -> tuple[float, float]:
    """By Taylor's series for a quarter of the angle. Unlike `math.sin`, it compiles to SIMD."""
    x = (angle - math.tau * np.rint(angle / math.tau)) / 4
    sine = cosine = 0.0
    for term in _SINE:
        sine = sine * (x * x) + term
    for term in _COSINE:
        cosine = cosine * (x * x) + term
    quarter = complex(cosine, x * sine)
    half = _times(quarter, quarter)
    whole = _times(half, half)
    return size * whole.real, size * whole.imag


@inline
def _flow_in_branches(work: Work) -> None:
    real, imaginary, power, jacobian = work.real, work.imaginary, work.power, work.jacobian
    for i in range(len(real)):
        real[i], imaginary[i] = _rectangular(work.magnitude[i], work.angle[i])
    for i in range(len(power)):
        power[i] = 0
    for at in range(len(real), len(jacobian)):
        put(jacobian, at, (0.0, 0.0, 0.0, 0.0))
    for branch in work.branches:
        a, b = branch.a, branch.b
        across = _times(complex(real[a], imaginary[a]), complex(real[b], -imaginary[b]))
        ab, ba = _times(across, branch.y_ab.conjugate()), _times(across, branch.y_ba).conjugate()
        power[a] += ab
        power[b] += ba
        put(jacobian, branch.block_ab, (ab.imag, ab.real, -ab.real, ab.imag))
        put(jacobian, branch.block_ba, (ba.imag, ba.real, -ba.real, ba.imag))


@inline
def _balance_nodes(work: Work) -> None:
    for i, node in enumerate(work.nodes):
        power, own, square = work.power[i], work.own_admittance[i], work.magnitude[i] ** 2
        own_p, own_q = (own.real + node.g_load) * square, -(own.imag + node.b_load) * square
        p, q = node.p_set - power.real - own_p, node.q_set - power.imag - own_q
        p_by_angle, q_by_size = -power.imag, power.imag + 2 * own_q
        if node.kind != FREE:
            if node.kind == REFERENCE:
                p_by_angle += SPRING
            else:
                q, q_by_size = 0.0, RIGID
            if node.kind == SLACK:
                p, p_by_angle = 0.0, RIGID
        put(work.sides, i, (p, 0.0, q, 0.0))
        put(work.jacobian, i, (p_by_angle, power.real + 2 * own_p, power.real, q_by_size))


@inline
def operating(work: Work, i: int) -> droop.Operating:
    source = work.sources[i]
    return droop.operating(
        source, work.magnitude[Index(len(work.nodes) + i)], work.slip[source.reference]
    )


@inline
def _add_sources(work: Work) -> bool:
    """Returns whether each one's own equation holds."""
    solved = True
    for i, source in enumerate(work.sources):
        at, bus_size = operating(work, i), work.magnitude[source.bus]
        balance = droop.balance(source, at, bus_size)
        solved &= abs(balance.excess) <= work.tolerance[Index(len(work.nodes) + i)]
        own = droop.settled(source, at, balance)
        by_slip = droop.settled(source, at, droop.by_power(source, at, source.kp, 0.0))
        by_bus = droop.settled(source, at, droop.by_bus_size(bus_size))
        bus, step = source.bus, work.source_steps[i]
        subtract(work.sides, bus, (-own.p, -by_slip.p, -own.q, -by_slip.q))
        subtract(work.jacobian, bus, (0.0, by_bus.p, 0.0, by_bus.q))
        step.own, step.by_bus, step.by_slip = own.size, by_bus.size, by_slip.size
    return solved


@inline
def linearise(work: Work) -> bool:
    """The surpluses and the Jacobian. Returns whether every surplus is within its tolerance."""
    _flow_in_branches(work)
    _balance_nodes(work)
    solved = _add_sources(work)
    for i in range(len(work.nodes)):
        if not (solved and abs(work.sides[i].a) + abs(work.sides[i].c) <= work.tolerance[i]):
            return False
    return True
