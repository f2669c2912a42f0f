"""Stops and curtailment, scheduled or at random."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from wakegrid.controller import Floats, Options, Saved, Setup
from wakegrid.controller.errors import suggest
from wakegrid.sim_backends.wind.plant.sensors import MONTH_S


class OutageOptions(Options):
    turbines: list[str] | None = Field(default=None, min_length=1)
    """Left out: all."""
    from_s: float = Field(default=0, ge=0)
    until_s: float | None = None
    """Left out: for ever."""
    limit_w: float = Field(default=0, ge=0)
    """The most that each turbine may make; 0 is a stop."""
    per_month: float | None = Field(default=None, gt=0)
    """If given, it strikes each turbine at random, this often in 30 days on average."""
    lasts_s: float | None = Field(default=None, gt=0)
    """How long each random strike lasts; at least one step."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.until_s is not None and self.until_s <= self.from_s:
            raise ValueError("until_s must be after from_s")
        if (self.per_month is None) != (self.lasts_s is None):
            raise ValueError("a random outage needs both per_month and lasts_s")
        return self


class Outages(Saved):
    saved = ("_struck_until", "_rng")

    def __init__(self, outages: list[OutageOptions], setup: Setup) -> None:
        names = setup.agents
        for name in (name for outage in outages for name in outage.turbines or ()):
            if name not in names:
                raise ValueError(f"outages: no turbine '{name}'; {suggest(name, names)}")
        self._outages = [(each, np.isin(names, each.turbines or names)) for each in outages]
        self._struck_until = np.zeros((len(outages), len(names)))
        self._months, self._rng = setup.period_s / MONTH_S, setup.rng("outages")

    def limits_w(self, time_s: float) -> Floats:
        """Each turbine's lowest limit, infinite for none. Called once for each step, in order."""
        limit_w = np.full(self._struck_until.shape[1], np.inf)
        for (outage, chosen), until in zip(self._outages, self._struck_until, strict=True):
            if not outage.from_s <= time_s < (outage.until_s or math.inf):
                continue
            on = chosen
            if outage.per_month and outage.lasts_s:
                chance = -math.expm1(-outage.per_month * self._months)
                until[chosen & (self._rng.random(len(chosen)) < chance)] = time_s + outage.lasts_s
                on = until > time_s
            np.minimum(limit_w, outage.limit_w, out=limit_w, where=on)
        return limit_w
