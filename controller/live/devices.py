"""Each device's health in words."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from wakegrid.controller.api import Response
from wakegrid.controller.live.snapshot import Outline, Snapshot

FAULT, GUARDED, DOUBTFUL, WELL = range(4)
RESPONSES = {Response.HOLD: "holds", Response.SAFE: "safe law", Response.OUT: "out, on safe law"}


@dataclass(frozen=True)
class DeviceHealth:
    index: int
    name: str
    rank: int
    health: str
    values: list[float | None]  # the readings, then the command

    @property
    def troubled(self) -> bool:
        return self.rank != WELL


def devices(outline: Outline, now: Snapshot) -> list[DeviceHealth]:
    """The worst first; none before the first step."""
    if now.phase == "starting":
        return []
    values = np.vstack([now.readings, np.where(outline.controlled, now.command, np.nan)]).T
    known = np.isfinite(values)
    missing = (~known[:, :-1] & outline.required).tolist()
    rows, found = np.where(known, values, None).tolist(), []  # type: ignore[call-overload]
    for index, name in enumerate(outline.agents):
        troubles = []
        if index in now.faults:
            troubles.append((FAULT, f"fault: {now.faults[index]}"))
        elif outline.writing and outline.controlled[index] and not now.applied[index]:
            troubles.append((FAULT, "command not confirmed"))
        if response := now.response[index]:
            troubles.append((GUARDED, f"guard ({RESPONSES[response]}): {now.reasons.get(index)}"))
        if any(missing[index]) and index not in now.faults:
            troubles.append(
                (DOUBTFUL, f"no {', '.join(compress(outline.signals, missing[index]))}")
            )
        well = "ok" if outline.controlled[index] else "ok, not controlled here"
        ranks, words = zip(*troubles or [(WELL, well)], strict=True)
        found.append(DeviceHealth(index, name, min(ranks), "; ".join(words), rows[index]))
    return sorted(found, key=lambda device: device.rank)
