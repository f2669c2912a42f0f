"""What a task tells a learner where set-points have a local optimum on each side of neutral."""

from dataclasses import dataclass
from typing import Protocol

from wakegrid.controller import Bools, Ints, Observation


@dataclass(frozen=True)
class Sides:
    """The states are in the set-point's order. The actions beside `stay` move down and up them."""

    neutral: int  # the state between the two sides
    depth: int  # how many states from there a side shows its worth
    merit: str  # the feature whose sum over the agents is to be raised


class HasSides(Protocol):
    sides: Sides

    def likely_sides(self, observation: Observation, /) -> tuple[Ints, Bools]:
        """By agent: −1, 1, or 0 for neither; and whether the other side is worth a trial.

        This may depend on the context and the shared features alone.
        """
