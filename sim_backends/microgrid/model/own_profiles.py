"""The profiles that a pandapower network carries, as SimBench lays them out.

`net.profiles` has tables of factors, and each element names its column under `profile`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wakegrid.controller import Floats, Floats2, InputError, Ints

if TYPE_CHECKING:
    from pandapower import pandapowerNet
    from pandas import DataFrame

DAY_S = 86_400
SIMBENCH_SPACING_S = 900.0
SIMBENCH_TIME = "%d.%m.%Y %H:%M"
_TABLES = {
    "load": ("load",),
    "storage": ("storage",),
    "sgen": ("renewables", "powerplants"),
    "gen": ("renewables", "powerplants"),
}


@dataclass(frozen=True)
class Series:
    """Factors for some elements, which share the columns of a table. They repeat when they end."""

    table: Floats2  # by time and column
    columns: Ints  # of each element
    spacing_s: float

    @property
    def duration_s(self) -> float:
        return len(self.table) * self.spacing_s

    def at(self, times_s: Floats) -> Floats2:
        """A row for each time, linear between the table's rows."""
        rows, share = np.divmod(times_s / self.spacing_s, 1)
        before, after = (self.table[(rows.astype(int) + k) % len(self.table)] for k in (0, 1))
        return (before + share[:, None] * (after - before))[:, self.columns]


class OwnProfiles(NamedTuple):
    """A series for each field of `Factors`, in its order."""

    loads: Series
    generation: Series
    reactive_loads: Series
    storage: Series
    plants: Series


def read_profiles(
    net: pandapowerNet,
    loads: DataFrame,
    generators: DataFrame,
    storage: DataFrame,
    plants: dict[str, DataFrame],
    source: object,
) -> OwnProfiles | None:
    """None if no element names a profile, or the network has none. `plants` is by table."""
    import pandas as pd

    stored = net.get("profiles")
    tables = {
        name: table.sort_index()
        for name, table in (stored.items() if isinstance(stored, dict) else ())
        if name in sum(_TABLES.values(), ()) and isinstance(table, pd.DataFrame) and len(table)
    }
    elements = (loads, generators, storage, *plants.values())
    if not tables or not any(name_profiles(each).any() for each in elements):
        return None
    lengths = {len(table) for table in tables.values()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name} has {len(table):,}" for name, table in tables.items())
        raise InputError(f"{source}, profiles: the tables must have as many rows; {sizes}")
    rows, spacing_s = lengths.pop(), _spacing_s(next(iter(tables.values())), source)

    def series(elements: dict[str, DataFrame], suffix: str = "") -> Series:
        wanted = [
            (kind, f"{name}{suffix}") if named else None
            for kind, table in elements.items()
            for name, named in zip(
                table.get("profile", table.index), name_profiles(table), strict=True
            )
        ]
        place = {each: index for index, each in enumerate(dict.fromkeys([None, *wanted]))}
        columns = [_column(tables, *each, source) if each else np.ones(rows) for each in place]
        return Series(
            np.column_stack(columns), np.array([place[e] for e in wanted], int), spacing_s
        )

    return OwnProfiles(
        loads=series({"load": loads}, "_pload"),
        generation=series({"sgen": generators}),
        reactive_loads=series({"load": loads}, "_qload"),
        storage=series({"storage": storage}),
        plants=series(plants),
    )


def name_profiles(elements: DataFrame) -> np.ndarray:
    """Which of them name a profile."""
    if "profile" not in elements:
        return np.zeros(len(elements), bool)
    return (elements.profile.notna() & (elements.profile != "")).to_numpy(bool)


def _column(tables: dict[str, DataFrame], kind: str, name: str, source: object) -> Floats:
    import pandas as pd

    for title in _TABLES[kind]:
        if name in tables.get(title, ()):
            values = pd.to_numeric(tables[title][name], errors="coerce").to_numpy(float)
            for row in np.flatnonzero(~np.isfinite(values))[:1]:
                raise InputError(f"{source}, profiles, {title}, {name}: row {row} has no number")
            return values
    raise InputError(
        f"{source}: a {kind} follows the profile {name}, which is not among the network's "
        f"profiles under {' or '.join(_TABLES[kind])}"
    )


def _spacing_s(table: DataFrame, source: object) -> float:
    """The usual one: SimBench's rows are evenly spaced, but its clock keeps summer time."""
    import pandas as pd

    if "time" not in table or len(table) < 2:
        return SIMBENCH_SPACING_S
    stamps = table.time.head(10).convert_dtypes()
    if pd.api.types.is_numeric_dtype(stamps):  # pandapower saves a date as milliseconds
        times = pd.to_datetime(stamps, unit="ms")
    else:
        times = pd.to_datetime(stamps, format=SIMBENCH_TIME, errors="coerce")
        times = times.fillna(pd.to_datetime(stamps, format="ISO8601", errors="coerce"))
    spacing_s = times.diff().dt.total_seconds().median()
    if not spacing_s >= 1:
        raise InputError(
            f"{source}, profiles, time: these must be rising dates, such as 31.01.2016 00:15"
        )
    return float(spacing_s)
