"""Checkpoints: a nested state as one .npz file, without pickle. The one before is kept too."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wakegrid.controller.api import InputError, State
from wakegrid.controller.store.files import read_arrays, reading, replacing

NAMES = ("checkpoint.npz", "checkpoint.previous.npz")
GUARDS = "checkpoint.guards.npz"  # a field run's guards alone, between two whole checkpoints


def pack(state: State) -> dict[str, np.ndarray]:
    """A copy of `state` as named arrays; the one named `tree` is the JSON that links them."""
    arrays: dict[str, np.ndarray] = {}

    def store(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(
                f"a checkpoint holds arrays and JSON values, not {type(value).__name__}"
            )
        name = f"a{len(arrays)}"
        arrays[name] = value.copy()
        return {"$array": name}

    arrays["tree"] = np.frombuffer(json.dumps(state, default=store).encode(), dtype=np.uint8)
    return arrays


def unpack(arrays: dict[str, np.ndarray]) -> State:
    def fetch(node: dict[str, Any]) -> object:
        return arrays[node["$array"]] if "$array" in node else node

    return json.loads(arrays["tree"].tobytes(), object_hook=fetch)


def save(
    folder: Path, arrays: dict[str, np.ndarray], *, durable: bool = False, compressed: bool = False
) -> None:
    latest, previous = (folder / name for name in NAMES)
    with replacing(latest, durable=durable) as file:
        (np.savez_compressed if compressed else np.savez)(file, allow_pickle=False, **arrays)
        file.flush()
        if latest.exists():
            latest.replace(previous)


def save_guards(folder: Path, arrays: dict[str, np.ndarray]) -> int:
    """Returns the file's size."""
    with replacing(folder / GUARDS, durable=True) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
        return file.tell()


def load_guards(folder: Path, after: int | None) -> State:
    """The guards' states, if they are whole and newer than the checkpoint of step `after`."""
    with suppress(InputError), reading(folder / GUARDS):
        state = unpack(read_arrays(folder / GUARDS))
        if after is not None and state.pop("step") > after:
            return state
    return {}


def load(folder: Path) -> State | None:
    """The newest checkpoint that is whole, or None if the run never made one."""
    damaged: list[str] = []
    for path in (folder / name for name in NAMES):
        if path.exists():
            try:
                with reading(path):
                    return {**unpack(read_arrays(path))}
            except InputError as error:
                damaged += error.problems
    if damaged:
        raise InputError(*damaged)
    return None
