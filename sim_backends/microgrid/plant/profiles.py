"""Factors on loads and generation. Each is a function of the step alone, so it can be replayed."""

import math
import zlib
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.signal import lfilter

from wakegrid.controller import (
    CsvOptions,
    Floats,
    Floats2,
    InputError,
    InputFile,
    Ints,
    Options,
    Setup,
)
from wakegrid.controller.errors import suggest
from wakegrid.controller.inputs.csv_cells import column_key, column_keys
from wakegrid.controller.inputs.series import TIME, Timeline
from wakegrid.controller.inputs.table import read_table
from wakegrid.sim_backends.microgrid.model.network import Factors, Network
from wakegrid.sim_backends.microgrid.model.own_profiles import DAY_S, OwnProfiles, Series

CHUNK_STEPS = 200
KNOTS = 288  # a day's weather is drawn every five minutes
LEAST_FACTOR = 1e-6
HIGHEST_IN_FILE = 20
LOWEST_IN_FILE = -0.05  # ours: an inverter draws a little at night, and a meter has an offset


class ProfileOptions(CsvOptions):
    spread: float = Field(default=0, ge=0, lt=1)
    """A factor from U(1 − spread, 1 + spread) is drawn every `redraw_every` steps."""
    walk: float = Field(default=0, ge=0, lt=1)
    """In between, it moves by U(−walk, walk) each step."""
    redraw_every: int = Field(default=20, ge=1, le=10_000)
    daily: Literal["demand", "solar"] | None = None
    """Seeded days: households' demand, or sunshine under passing clouds. Both peak at 1."""
    profile: InputFile | None = None
    """A CSV of factors on power: time_s, and `factor` or a column for each load or DG."""
    scale: float = Field(default=1, ge=0, le=1000)
    """Multiplies the power."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.spread or self.walk) + bool(self.daily) + bool(self.profile) > 1:
            raise ValueError("give one form only: spread and walk, or daily, or profile")
        return self

    @property
    def has_form(self) -> bool:
        return bool(self.spread or self.walk or self.daily or self.profile)


class GenerationOptions(ProfileOptions):
    keep_scaling: bool = False
    """Also multiply by each DG's saved `scaling`, as is done when `generation` is left out."""


class ProfilesOptions(Options):
    loads: ProfileOptions = ProfileOptions()
    generation: GenerationOptions = GenerationOptions(keep_scaling=True)
    """Factors on each DG's p_mw, on a feeder."""
    storage: ProfileOptions = ProfileOptions()
    """Factors on each storage unit's p_mw, on a feeder. Those in a CSV may be negative."""
    own_profiles: bool = True
    """Run the profiles that the network carries, as a SimBench grid does."""
    start_day: float = Field(default=0, ge=0, le=36_600)
    """How many days into the network's own profiles the run starts."""


class Profiles:
    """All of a network's factors. A form in the options replaces the network's own profile."""

    def __init__(self, options: ProfilesOptions, network: Network, setup: Setup) -> None:
        own = network.own_profiles if options.own_profiles else None
        _refuse_unused(options, network, own)
        self._period_s, self._start_s = setup.period_s, options.start_day * DAY_S
        loads, generation, storage = options.loads, options.generation, options.storage
        scaling = network.generator_scaling if generation.keep_scaling else 1.0
        self._loads: Chunks = Profile(
            loads, network.load_names, "loads", setup, impedance=network.islanded
        )
        self._generation: Chunks = Profile(
            generation, network.names, "generation", setup, scaling=scaling
        )
        self._storage: Chunks | None = None
        self._reactive_loads: Chunks | None = None
        self._plants: Chunks | None = None
        if storage != ProfileOptions():
            names = network.storage_names
            self._storage = Profile(storage, names, "storage", setup, lowest=-HIGHEST_IN_FILE)
        given = (self._loads, self._generation, self._storage)
        self._files = [each for each in given if each and each.steps]
        if own and not loads.has_form:
            self._loads = self._following(own.loads, loads.scale)
            self._reactive_loads = self._following(own.reactive_loads, loads.scale)
        if own and not generation.has_form:
            self._generation = self._following(own.generation, generation.scale * scaling)
        if own and network.storage_names and not storage.has_form:
            self._storage = self._following(own.storage, storage.scale)
        if own and len(own.plants.columns):
            self._plants = self._following(own.plants, 1.0)
        used = (self._loads, self._generation, self._storage, self._plants)
        self.steps = min((each.steps for each in used if each and each.steps), default=None)

    def _following(self, series: Series, scale: float | Floats) -> Chunks:
        chunks = Chunks(lambda steps: series.at(self._start_s + steps * self._period_s) * scale)
        chunks.steps = math.ceil(series.duration_s / self._period_s - 1e-9)
        return chunks

    def at(self, step: int) -> Factors | None:
        """None in a gap of a file."""
        for each in self._files:
            if math.isnan(each.at(step).sum()):
                return None
        return Factors(
            self._loads.at(step),
            self._generation.at(step),
            self._reactive_loads.at(step) if self._reactive_loads else None,
            self._storage.at(step) if self._storage else None,
            self._plants.at(step) if self._plants else None,
        )


def _refuse_unused(options: ProfilesOptions, network: Network, own: OwnProfiles | None) -> None:
    if network.islanded and (options.generation.has_form or options.generation.scale != 1):
        raise ValueError("in an island, droop shares out the load; leave `generation` out")
    if options.storage != ProfileOptions() and not network.storage_names:
        raise ValueError("the network has no storage in service; leave `storage` out")
    if options.start_day and not own:
        raise ValueError("start_day is for a network that runs its own profiles, as SimBench's do")
    if own and options.start_day >= (days := own.loads.duration_s / DAY_S):
        raise ValueError(f"start_day must be less than the {days:g} days that the profiles last")


class Chunks:
    """Rows by step, which are made `length` at a time."""

    steps: int | None = None  # after which the rows repeat, if they do

    def __init__(self, make: Callable[[Ints], Floats2], length: int = CHUNK_STEPS) -> None:
        self._make, self._length = make, length
        self._first, self._chunk = -1, np.ones((0, 0))

    def at(self, step: int) -> Floats:
        first = step - step % self._length
        if first != self._first:
            rows = self._make(first + np.arange(self._length))
            self._first, self._chunk = first, np.ascontiguousarray(rows)
        return self._chunk[step - first]


class Profile(Chunks):
    """Factors on power, or, with `impedance`, on impedance. NaN in a gap of a file."""

    def __init__(
        self,
        options: ProfileOptions,
        names: Sequence[str],
        purpose: str,
        setup: Setup,
        *,
        impedance: bool = False,
        scaling: float | Floats = 1.0,
        lowest: float = LOWEST_IN_FILE,
    ) -> None:
        self._options, self._count, self._impedance = options, len(names), impedance
        self._key, self._period_s = [setup.seed, zlib.crc32(purpose.encode())], setup.period_s
        self._scale = np.full(self._count, options.scale) * scaling
        length = options.redraw_every * max(1, CHUNK_STEPS // options.redraw_every)
        super().__init__(self._factors, length)
        self._day = lru_cache(2)(partial(_day, options.daily, self._key, self._count))
        self._timeline = _read(options, names, setup.period_s, lowest) if options.profile else None
        self.steps = self._timeline.steps if self._timeline else None
        self._form: Callable[[np.ndarray], Floats2] = (
            self._timeline.at if self._timeline else self._daily if options.daily else self._random
        )

    def _factors(self, steps: Ints) -> Floats2:
        factors = self._form(steps) * self._scale
        return 1 / np.maximum(factors, LEAST_FACTOR) if self._impedance else factors

    def _random(self, steps: np.ndarray) -> Floats2:
        options, rng = self._options, np.random.default_rng([*self._key, int(steps[0])])
        moves = rng.uniform(
            -1, 1, (len(steps) // options.redraw_every, options.redraw_every, self._count)
        )
        moves[:, 0] *= options.spread
        moves[:, 1:] *= options.walk
        factors = np.maximum(1 + moves.cumsum(axis=1), 0.05).reshape(len(steps), self._count)
        return 1 / factors if self._impedance else factors  # an island's are drawn for R and X

    def _daily(self, steps: np.ndarray) -> Floats2:
        days, knots = np.divmod(steps * self._period_s * KNOTS / DAY_S, KNOTS)
        factors = np.zeros((len(steps), self._count))
        for day in np.unique(days):
            table, today = self._day(int(day)), days == day
            before, share = knots[today].astype(int), knots[today, None] % 1
            factors[today] = table[before] * (1 - share) + table[before + 1] * share
        return factors


def _day(kind: str | None, key: list[int], count: int, day: int) -> Floats2:
    rng, hours = np.random.default_rng([*key, day]), np.linspace(0, 24, KNOTS + 1)[:, None]

    def noise(columns: int, memory: float) -> Floats2:
        draws = rng.standard_normal((KNOTS + 61, columns))
        return lfilter([(1 - memory**2) ** 0.5], [1, -memory], draws, axis=0)[60:]

    if kind == "solar":
        sun = np.maximum(np.sin(np.pi * (hours - 6) / 12), 0) ** 1.3
        cloud = rng.normal(-0.6, 1.0) + 0.8 * noise(1, 0.85) + 0.4 * noise(count, 0.7)
        return sun * (1 - 0.8 * cloud.clip(0, 1))
    shape = (
        0.4
        + 0.35 * np.exp(-(((hours - 8.5) / 2.5) ** 2))
        + 0.2 * np.exp(-(((hours - 13) / 3) ** 2))
    )
    shape += 0.55 * np.exp(-(((hours - 19) / 2.5) ** 2))
    return (shape * (1 + 0.05 * noise(1, 0.95) + 0.1 * noise(count, 0.9))).clip(0.05, 1)


def _read(
    options: ProfileOptions, names: Sequence[str], period_s: float, lowest: float
) -> Timeline:
    assert options.profile
    if not names:
        raise InputError(f"{options.profile}: the network has nothing in service for it to scale")
    wanted = [TIME, ("factor", *names[:1])]
    table = read_table(
        options.profile, wanted, decimal=options.decimal, day_first=options.day_first
    )
    found = [table.find(name) or table.find("factor") for name in names]
    if None in found:
        raise InputError(
            f"{table.path}: no column for {names[found.index(None)]}, and no `factor` for the rest"
        )
    known = {column_key(name) for name in names}
    for name in table.columns:
        if not column_keys(name) & known and get_close_matches(name, names, n=1):
            raise InputError(
                f"{table.path}: the column {name} matches nothing; {suggest(name, names)}"
            )
    hint = "these are factors on the network's own power, not watts or per cent"
    columns = {
        name: table.numbers(
            str(name), unit="fraction", low=lowest, high=HIGHEST_IN_FILE, missing=True, hint=hint
        )
        for name in set(found)
    }
    chosen = found if len(columns) > 1 else found[:1]
    return Timeline(table, [columns[name] for name in chosen], period_s)
