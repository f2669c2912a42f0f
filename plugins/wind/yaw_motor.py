"""When a move counts as a start of the yaw motor."""

from wakegrid.controller.numerics import inline


@inline
def starts_motor(move_deg: float, running_deg: float) -> bool:
    """Any move does, unless it continues the one that was `still_running`."""
    return abs(move_deg) > 0 and not move_deg * running_deg > 0


@inline
def still_running(move_deg: float, reach_deg: float) -> float:
    """The move, if it took the whole period; otherwise the motor has stopped, and this is 0."""
    return move_deg if abs(move_deg) > 0.999 * reach_deg else 0.0
