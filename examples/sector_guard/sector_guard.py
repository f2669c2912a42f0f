"""A guard that limits yaw offsets by wind sector and time of day, as a noise permit might."""

import numpy as np
from pydantic import Field

from wakegrid.controller import (
    Bools,
    Floats,
    Options,
    Register,
    Results,
    Saved,
    Setup,
    Step,
    hookimpl,
)


class Rule(Options):
    from_deg: float = Field(default=0, ge=0, le=360)
    to_deg: float = Field(default=360, ge=0, le=360)
    """The sector runs clockwise, and may cross north."""
    from_hour: float = Field(default=0, ge=0, le=24)
    to_hour: float = Field(default=24, ge=0, le=24)
    """The hours may cross midnight."""
    max_offset_deg: float = Field(ge=0)
    turbines: list[str] | None = None
    """Left out: all."""


class SectorOptions(Options):
    rules: list[Rule] = Field(min_length=1)
    utc_offset_h: float = Field(default=0, ge=-12, le=14)
    """Devices keep UTC. A simulation in steady wind starts at midnight."""


def between(value: Floats | float, start: float, end: float) -> Bools:
    after, before = np.greater_equal(value, start), np.less(value, end)
    return after & before if start <= end else after | before


class SectorGuard(Saved):
    """Limits offsets by wind sector and time of day. Where rules overlap, the tightest holds."""

    Options = SectorOptions
    saved = ("limited",)

    def __init__(self, options: SectorOptions, setup: Setup) -> None:
        if setup.task.command.name != "yaw_offset_cmd_deg":
            raise ValueError("this guard is for wake steering")
        named = {name for rule in options.rules for name in rule.turbines or ()}
        if unknown := named - set(setup.agents):
            raise ValueError(f"there is no turbine {', '.join(sorted(unknown))}")
        self.options = options
        self.masks = [
            np.isin(setup.agents, each.turbines or setup.agents) for each in options.rules
        ]
        self.limited = 0

    def limit(self, step: Step) -> None:
        hour = (step.time_s / 3600 + self.options.utc_offset_h) % 24
        direction = step["wind_direction_deg"] % 360
        most = np.full(len(step.agents), np.inf)
        for rule, turbines in zip(self.options.rules, self.masks, strict=True):
            if between(hour, rule.from_hour, rule.to_hour):
                # A turbine without a direction may be in the sector.
                inside = between(direction, rule.from_deg, rule.to_deg) | np.isnan(direction)
                np.minimum(most, rule.max_offset_deg, out=most, where=inside & turbines)
        self.limited += int((np.abs(step.command) > most).sum())
        np.clip(step.command, -most, most, out=step.command)

    def report(self, results: Results) -> None:
        results.figures["commands_limited_by_sector"] = self.limited
        results.notes.append(f"The sector rules limited {self.limited:,} commands.")


@hookimpl
def register_guards(register: Register) -> None:
    register("sector", SectorGuard)
