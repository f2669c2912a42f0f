"""The shape of a run's record."""

from dataclasses import dataclass
from typing import Any

from wakegrid.controller.site.assembly import Parts


@dataclass(frozen=True)
class Columns:
    agents: tuple[str, ...]
    signals: tuple[str, ...]
    commands: tuple[str, ...]  # the task's, then the one that some devices take in its place

    @classmethod
    def of(cls, parts: Parts) -> "Columns":
        converted = (parts.converter.name,) if parts.converter else ()
        commands = (parts.command.name, *converted)
        return cls(tuple(parts.task.agents), tuple(parts.plant.signals), commands)

    @classmethod
    def of_folder(cls, manifest: dict[str, Any], parts: Parts) -> "Columns":
        """As at the run's last start. Wakegrid 0.1 recorded the task's command alone."""
        commands = manifest.get("commands", [parts.command.name])
        signals = manifest["identity"]["the signals"]
        return cls(tuple(manifest["agents"]), tuple(signals), tuple(commands))
