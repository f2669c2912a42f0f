"""Follows a table of offsets through a changing wind."""

import math

import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, Floats2, Floats3, Observation, Options, Saved, Setup
from wakegrid.controller.numerics import inline, kernel, wrapped
from wakegrid.plugins.wind.interface import FREE_DIRECTION, FREE_SPEED, steering_task
from wakegrid.plugins.wind.task import policy

DIRECTION, SPEED = range(2)  # in the filtered `wind`
FLIP_DEG = 10.0  # ours: a change of side at least this large waits for the hysteresis


class FollowerOptions(Options):
    hysteresis_deg: float = Field(2, ge=0, le=20)
    """How far past a change of side the wind must turn before a turbine follows."""
    filter_s: float = Field(60, ge=0, le=604_800)
    """The time constant of the filter on direction and speed."""
    least_move_deg: float = Field(1.5, ge=0)
    """A smaller change of offset is not made."""


class Follower(Saved):
    """`table` is by direction, speed and turbine. Its directions are evenly spaced from north."""

    saved = ("wind", "aim")

    def __init__(
        self, options: FollowerOptions, setup: Setup, speeds_ms: Floats, table: Floats3
    ) -> None:
        self.speeds_ms, self.table = speeds_ms, table
        decision_s = steering_task(setup).decision_s
        share = -math.expm1(-decision_s / options.filter_s) if options.filter_s else 1.0
        self._settings = (share, float(options.hysteresis_deg), float(options.least_move_deg))
        self.wind = np.full(2, np.nan)
        self.aim = np.zeros(table.shape[2])

    def forget_recent(self) -> None:
        self.wind[:], self.aim[:] = np.nan, 0.0

    def follow(self, seen: Observation) -> Floats:
        _follow(seen.raw, *self._settings, self.speeds_ms, self.table, self.wind, self.aim)
        return self.aim

    def rows(self) -> Floats2:
        """The table for export, at every whole wind speed."""
        speeds = np.arange(policy.TOP_SPEED_MS + 1.0)
        shares = [np.interp(speeds, self.speeds_ms, row) for row in np.eye(len(self.speeds_ms))]
        directions = np.linspace(0, 360, len(self.table), endpoint=False)
        return policy.rows_of(directions, speeds, np.transpose(shares) @ self.table)


@inline
def row_of(table: Floats3, direction_deg: float) -> int:
    return math.floor(direction_deg * len(table) / 360 + 0.5) % len(table)


@inline
def column_of(speeds_ms: Floats, speed: float) -> tuple[int, float]:
    """The speed below, and the share of the way to the next."""
    below = 0
    while below < len(speeds_ms) - 2 and speeds_ms[below + 1] < speed:
        below += 1
    share = (speed - speeds_ms[below]) / (speeds_ms[below + 1] - speeds_ms[below])
    return below, min(max(share, 0.0), 1.0)


@inline
def look_up(table: Floats3, direction_deg: float, column: tuple[int, float], turbine: int) -> float:
    """Never between two directions, whose offsets may be on opposite sides."""
    row, (below, share) = row_of(table, direction_deg), column
    return (1 - share) * table[row, below, turbine] + share * table[row, below + 1, turbine]


@kernel
def _follow(
    raw: Floats2,
    share: float,
    hysteresis_deg: float,
    least_move_deg: float,
    speeds_ms: Floats,
    table: Floats3,
    wind: Floats,
    aim: Floats,
) -> None:
    direction, speed = raw[FREE_DIRECTION, 0], raw[FREE_SPEED, 0]
    if math.isnan(direction + speed):
        wind[:] = math.nan  # by the time that it is known again, it may be another wind
        return
    if math.isnan(wind[DIRECTION]):
        wind[DIRECTION], wind[SPEED] = direction, speed
    wind[DIRECTION] = (wind[DIRECTION] + share * wrapped(direction - wind[DIRECTION])) % 360
    wind[SPEED] += share * (speed - wind[SPEED])
    column = column_of(speeds_ms, wind[SPEED])
    for turbine in range(len(aim)):
        now, wanted = aim[turbine], look_up(table, wind[DIRECTION], column, turbine)
        if now * wanted < 0 and min(abs(now), abs(wanted)) > FLIP_DEG / 2:
            for side in (-hysteresis_deg, hysteresis_deg):
                nearby = look_up(table, wind[DIRECTION] + side, column, turbine)
                if nearby * now > 0 and abs(nearby) > FLIP_DEG / 2:
                    wanted = nearby
        if abs(wanted - now) >= least_move_deg or (wanted == 0 and now != 0):
            aim[turbine] = wanted
