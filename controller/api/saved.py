"""Checkpoint state by naming attributes."""

from typing import ClassVar

import numpy as np

from wakegrid.controller.api.change import Change
from wakegrid.controller.api.hooks import Stateful, offers
from wakegrid.controller.arrays import State


class Saved:
    """Implements `Stateful` for the attributes named in `saved`.

    Each may be an array, a JSON value, a numpy generator or another stateful object. An array is
    restored in place, so views of it stay valid. It keeps its shape unless `growing` names it.
    One in `added` is newer than some checkpoints, and stays as it is where they lack it.
    `renamed` gives an attribute's former name, under which an older checkpoint has it.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    growing: ClassVar[tuple[str, ...]] = ()
    added: ClassVar[tuple[str, ...]] = ()
    renamed: ClassVar[dict[str, str]] = {}

    def state(self) -> State:
        state: State = {}
        for name in self.saved:
            value = getattr(self, name)
            if isinstance(value, np.random.Generator):
                value = value.bit_generator.state
            state[name] = value.state() if offers(value, Stateful) else value
        return state

    def restore(self, state: State) -> None:
        state = self._under_present_names(state)
        for name in self.saved:
            if name in self.added and name not in state:
                continue
            current, value = getattr(self, name), state[name]
            if isinstance(current, np.random.Generator):
                current.bit_generator.state = value
            elif offers(current, Stateful):
                current.restore(value)
            elif isinstance(current, np.ndarray) and name not in self.growing:
                if current.shape != value.shape:
                    raise ValueError(f"{name} has the shape {value.shape}, not {current.shape}")
                current[...] = value
            else:
                setattr(self, name, value)

    def _under_present_names(self, state: State) -> State:
        return {now: state[old] for now, old in self.renamed.items() if old in state} | state


class Portable(Saved):
    """Also carries its state over an edit. `agent_axes` names the arrays that are by agent."""

    agent_axes: ClassVar[dict[str, int]] = {}

    def carry_over(self, state: State, change: Change) -> None:
        self.restore(self.carried(state, change))

    def carried(self, state: State, change: Change) -> State:
        """`state`, as today's site would have saved it."""
        found = self._under_present_names(state)
        for name in found.keys() & self.saved:
            current = getattr(self, name)
            if name in self.agent_axes:
                found[name] = change.by_agent(found[name], current, self.agent_axes[name])
            elif isinstance(current, Portable):
                found[name] = current.carried(found[name], change)
        return found


def require_indices(name: str, values: np.ndarray, stop: int) -> None:
    """Compiled code checks no bounds, so indices from a checkpoint are checked here."""
    if not np.all((values >= 0) & (values < stop)):
        raise ValueError(f"{name} is out of range")
