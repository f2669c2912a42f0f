"""How long a guard keeps a DG under the safe law, so that it does not cycle in and out."""

from wakegrid.controller import Bools, Floats
from wakegrid.controller.numerics import Record, in_place, inline
from wakegrid.plugins.guards.following import LONGEST_REST_S

# Ours, in periods.
FIRST_REST, GROWTH, FORGIVEN_AFTER = 15.0, 4.0, 2000.0
DAMPING = 0.25  # the share of a move that is made


class Rest(Record):
    """Checkpoints rely on the order."""

    left: float
    strikes: float  # how often the DG's own commands have been the cause, of late
    free: float  # for how long it has not rested


@inline
def begin(rest: Rest) -> None:
    rest.left, rest.free = max(rest.left, FIRST_REST), 0.0


@inline
def strike(rest: Rest, period_s: float) -> None:
    """Each strike makes the next one's rest longer."""
    longer = FIRST_REST * GROWTH ** min(rest.strikes, 30.0)
    rest.left = max(rest.left, min(longer, LONGEST_REST_S / period_s))
    rest.strikes += 1


@inline
def goes_on(rest: Rest, may_end: bool) -> bool:
    """One period later."""
    if rest.left > 0:
        rest.left = max(rest.left - 1, 0.0 if may_end else 1.0)
        return True
    rest.free += 1
    if rest.free >= FORGIVEN_AFTER:
        rest.strikes, rest.free = max(rest.strikes - 1, 0.0), 0.0
    return False


@in_place
def damp(agents: Bools, neutral: Floats, previous: Floats, command: Floats) -> None:
    """A run that stops asks for neutral, and is not held up."""
    for agent in range(len(command)):
        if agents[agent] and command[agent] != neutral[agent]:
            command[agent] = previous[agent] + DAMPING * (command[agent] - previous[agent])
