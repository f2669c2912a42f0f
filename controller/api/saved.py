"""Checkpoint state by naming attributes."""

from typing import ClassVar

import numpy as np

from wakegrid.controller.numerics.arrays import State


class Saved:
    """Implements `Stateful` for the attributes named in `saved`.

    Each may be an array, a JSON value, a numpy generator or another stateful object. An array is
    restored in place, so views of it stay valid. It keeps its shape unless `growing` names it.
    One in `added` is newer than some checkpoints, and stays as it is where they lack it.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    growing: ClassVar[tuple[str, ...]] = ()
    added: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        state: State = {}
        for name in self.saved:
            value = getattr(self, name)
            if isinstance(value, np.random.Generator):
                value = value.bit_generator.state
            state[name] = value.state() if hasattr(value, "restore") else value
        return state

    def restore(self, state: State) -> None:
        for name in self.saved:
            if name in self.added and name not in state:
                continue
            current, value = getattr(self, name), state[name]
            if isinstance(current, np.random.Generator):
                current.bit_generator.state = value
            elif hasattr(current, "restore"):
                current.restore(value)
            elif isinstance(current, np.ndarray) and name not in self.growing:
                if current.shape != value.shape:
                    raise ValueError(f"{name} has the shape {value.shape}, not {current.shape}")
                current[...] = value
            else:
                setattr(self, name, value)


def require_indices(name: str, values: np.ndarray, stop: int) -> None:
    """Compiled code checks no bounds, so indices from a checkpoint are checked here."""
    if not np.all((values >= 0) & (values < stop)):
        raise ValueError(f"{name} is out of range")
