"""The free-stream wind: steady, a Markov chain, or a series from a file."""

from itertools import product
from typing import Annotated, Protocol, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from wakegrid.controller import CsvOptions, InputError, InputFile, Options, Saved, Setup
from wakegrid.controller.inputs.series import TIME, Timeline
from wakegrid.controller.inputs.table import read_table
from wakegrid.sim_backends.wind.model.farm import MAX_TURBULENCE
from wakegrid.sim_backends.wind.model.winds import (
    DIRECTION,
    DIRECTION_COLUMNS,
    MAX_SPEED_MS,
    SPEED_COLUMNS,
    TURBULENCE,
)

_CHUNK = 1024

Wind = tuple[float, float, float]
"""Direction in degrees, speed in m/s and turbulence intensity. NaN in a gap."""


def _fraction(value: float) -> float:
    if not 0 <= value < MAX_TURBULENCE:
        raise ValueError(f"{value:g} is not possible: this is a fraction, so 6 % is 0.06")
    return value


Speed = Annotated[float, Field(ge=0, le=MAX_SPEED_MS)]
Direction = Annotated[float, Field(ge=-360, le=720)]


class MarkovOptions(Options):
    directions_deg: list[Direction] = Field(min_length=1, max_length=720)
    speeds_ms: list[Speed] = Field(min_length=1, max_length=100)
    """The chain's states are all pairs of a direction and a speed, speeds varying fastest."""
    stay: float = Field(0.99, ge=0, le=1)
    """The chance of no change in a step; otherwise the next direction or speed in its list."""
    transitions: list[list[Annotated[float, Field(ge=0)]]] | None = None
    """A full matrix of chances, a row per state, in place of `stay`."""

    @model_validator(mode="after")
    def _stochastic(self) -> Self:
        states = len(self.directions_deg) * len(self.speeds_ms)
        rows = self.transitions
        if rows is not None and (
            len(rows) != states
            or any(len(row) != states or abs(sum(row) - 1) > 1e-6 for row in rows)
        ):
            raise ValueError(f"transitions needs {states} rows of {states} chances that sum to 1")
        return self


class WindOptions(CsvOptions):
    speed_ms: Speed | None = None
    direction_deg: Direction | None = None
    """Where a steady wind comes from, clockwise from north."""
    markov: MarkovOptions | None = None
    series: InputFile | None = None
    """A CSV with time_s, wind_speed_ms, wind_direction_deg and, if known, turbulence_intensity."""
    turbulence_intensity: Annotated[float, AfterValidator(_fraction)] | None = None
    """A fraction. Left out: the series' own, or else the farm file's."""
    direction_spread_deg: float = Field(0, ge=0, le=20)
    """The direction's standard deviation within a period, while the headings stay put."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        steady = [self.speed_ms is not None, self.direction_deg is not None]
        if any(steady) + bool(self.markov) + bool(self.series) != 1 or any(steady) != all(steady):
            raise ValueError(
                "give one form only: speed_ms with direction_deg, or markov, or series"
            )
        return self


class Inflow(Protocol):
    steps: int | None  # how long it lasts before it repeats

    def at(self, step: int) -> Wind:
        """Called once for each step, in order."""


def inflow_for(options: WindOptions, turbulence: float, setup: Setup) -> Inflow:
    """`turbulence` is the farm file's."""
    if options.turbulence_intensity is not None:
        turbulence = options.turbulence_intensity
    if options.series:
        return Series(options, turbulence, setup.period_s)
    if options.markov:
        return Markov(options.markov, turbulence, setup.rng("wind"))
    assert options.direction_deg is not None and options.speed_ms is not None
    return Steady((options.direction_deg % 360, options.speed_ms, turbulence))


class Steady(Saved):
    steps: int | None = None

    def __init__(self, wind: Wind) -> None:
        self._wind = wind

    def at(self, step: int) -> Wind:
        return self._wind


class Markov(Saved):
    saved = ("current", "rng")
    steps: int | None = None

    def __init__(self, options: MarkovOptions, turbulence: float, rng: np.random.Generator) -> None:
        pairs = product(options.directions_deg, options.speeds_ms)
        self._winds = [(direction % 360, speed, turbulence) for direction, speed in pairs]
        self._options, self.rng, self.current = options, rng, 0
        self._cumulative = np.cumsum(options.transitions, axis=1) if options.transitions else None

    def at(self, step: int) -> Wind:
        wind, draw = self._winds[self.current], self.rng.random()
        if self._cumulative is not None:
            row = self._cumulative[self.current]
            self.current = int(row.searchsorted(draw * row[-1], side="right"))
        elif draw >= self._options.stay:
            speeds = len(self._options.speeds_ms)
            moves = [move for move in (-1, 1) if 0 <= self.current % speeds + move < speeds]
            moves += [
                move for move in (-speeds, speeds) if 0 <= self.current + move < len(self._winds)
            ]
            self.current += moves[int(self.rng.random() * len(moves))] if moves else 0
        return wind


class Series(Saved):
    """Linear between rows, the short way round for directions. It repeats when it ends."""

    def __init__(self, options: WindOptions, turbulence: float, period_s: float) -> None:
        assert options.series
        table = read_table(
            options.series,
            [TIME, SPEED_COLUMNS, DIRECTION_COLUMNS],
            decimal=options.decimal,
            day_first=options.day_first,
        )
        direction, speed = (
            table.find(*names) or "" for names in (DIRECTION_COLUMNS, SPEED_COLUMNS)
        )
        columns = [
            table.numbers(direction, unit="deg", low=-360, high=720, missing=True),
            table.numbers(speed, unit="m/s", low=0, high=MAX_SPEED_MS, missing=True),
            np.full(len(table), turbulence),
        ]
        table.refuse_radians(direction, columns[DIRECTION])
        column = table.find("turbulence_intensity", "ti")
        if column and options.turbulence_intensity is None:
            columns[TURBULENCE] = table.numbers(column, unit="fraction", low=0, missing=True)
            # Single rows pass 1 in a calm; a column in per cent is past it throughout.
            if (columns[TURBULENCE] >= MAX_TURBULENCE).sum() > (
                columns[TURBULENCE] < MAX_TURBULENCE
            ).sum():
                place = table.where(int(np.argmax(columns[TURBULENCE] >= MAX_TURBULENCE)), column)
                raise InputError(f"{place}: turbulence intensity is a fraction, so 6 % is 0.06")
            columns[TURBULENCE] = np.where(
                np.isnan(columns[TURBULENCE]), turbulence, columns[TURBULENCE]
            )
        self._timeline = Timeline(table, columns, period_s)
        self._timeline.values[:, DIRECTION] = np.unwrap(
            self._timeline.values[:, DIRECTION], period=360
        )
        self.steps: int | None = self._timeline.steps
        self._chunk: list[Wind] = []
        self._first = -1

    def at(self, step: int) -> Wind:
        first = step - step % _CHUNK
        if first != self._first:
            columns = self.winds(np.arange(first, first + _CHUNK)).T.tolist()
            self._first, self._chunk = first, list(zip(*columns, strict=True))
        return self._chunk[step - first]

    def winds(self, steps: np.ndarray) -> np.ndarray:
        """A row of (direction, speed, turbulence) for each step."""
        winds = self._timeline.at(steps)
        winds[:, DIRECTION] %= 360
        return winds
