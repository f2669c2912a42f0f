"""A farm's history from a CSV file: long, with a row per turbine, or wide, with a row per time."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from wakegrid.controller import CsvOptions, Floats, Floats3, InputError, Ints
from wakegrid.controller.errors import suggest
from wakegrid.controller.inputs.csv_cells import column_key, column_keys, no_such_column
from wakegrid.controller.inputs.series import TIME
from wakegrid.controller.inputs.table import Table, read_table
from wakegrid.controller.numerics import wrapped
from wakegrid.plugins.wind.signals import (
    DIRECTION,
    HEADING,
    LIMIT,
    OFFSET,
    POWER,
    SPEED,
    STATUS,
    TURBULENCE,
)
from wakegrid.sim_backends.wind.model import winds
from wakegrid.sim_backends.wind.model.farm import Farm

# A long file's columns, in the order of the task's signals. The first of each is our own name.
LONG = (
    ("power_w", "power_kw", "power_mw", "power", "pow", "active_power", "active_power_kw"),
    ("yaw_offset_deg", "yaw_offset"),
    (*winds.SPEED_COLUMNS, "wind_speed_mps"),
    winds.DIRECTION_COLUMNS,
    ("status", "is_operation_normal"),
    ("power_limit_w", "power_limit_kw", "power_limit_mw", "power_limit"),
    ("heading_deg", "heading", "yaw", "nacelle_position", "nacelle_direction", "nacelle_heading"),
    ("turbulence_intensity", "ti"),
)
SIGNALS = tuple(names[0] for names in LONG)
FLASC = ("pow", None, "ws", "wd", "is_operation_normal", None, "yaw", "ti")
TIMES = (*TIME, "date_and_time", "timestamp_utc")
TURBINES = ("turbine", "turbine_name", "turbine_id", "wind_turbine_name", "wtg", "agent", "name")
UNITS = {"W": 1.0, "kW": 1e3, "MW": 1e6}
CONVERTED = {SPEED: "m/s", TURBULENCE: "fraction", OFFSET: "deg", DIRECTION: "deg", HEADING: "deg"}
LOWEST_PEAK, HIGHEST_PEAK = 0.03, 1.5  # of rated power: where a unit must put the highest powers


class ScadaOptions(CsvOptions):
    columns: dict[str, str] = Field(default_factory=dict)
    """From a signal, `time` or `turbine` to a column, or a pattern with {name} or {index}."""
    turbines: list[str | int] | None = None
    """The file's names for the turbines, in the farm's order. Left out: the farm's own."""
    power_unit: Literal["W", "kW", "MW"] | None = None
    """Left out: told from the farm's rated power."""
    producing: list[str | bool | int] = Field(default=["1", "true", "yes"], min_length=1)
    """The values of the status column that mean normal operation."""

    @field_validator("columns")
    @classmethod
    def _usable(cls, columns: dict[str, str]) -> dict[str, str]:
        known = ("time", "turbine", *SIGNALS)
        for key, pattern in columns.items():
            if key not in known:
                raise ValueError(f"no signal '{key}'; {suggest(key, known)}")
            if re.search("[{}]", re.sub(r"\{(name|(index|number)(:0?\dd?)?)\}", "", pattern)):
                raise ValueError(
                    f"{key}: '{pattern}' is not a pattern; use {{name}}, {{index}} (from 0) or "
                    "{number} (from 1), as in pow_{index:03d}"
                )
        return columns


def read_scada(path: Path, farm: Farm, options: ScadaOptions) -> tuple[Floats, Floats3]:
    """Rising times in seconds, and readings by time, signal and turbine: SI, NaN where missing."""
    names = [str(name) for name in options.turbines or farm.names]
    if len(set(names)) != len(names) or len(names) != len(farm.names):
        raise InputError(f"{path}: the option `turbines` needs {len(farm.names)} different names")
    given = options.columns
    times = [given["time"]] if "time" in given else list(TIMES)
    patterns = _patterns(POWER, given, wide=False) + _patterns(POWER, given, wide=True)
    powers = list(dict.fromkeys(_fill(pattern, names, 0) for pattern in patterns))
    table = read_table(path, [times, powers], decimal=options.decimal, day_first=options.day_first)
    wide = "{" in next(each for each in patterns if table.find(_fill(each, names, 0)))
    columns = _columns(table, names, given, wide=wide)
    read = partial(_values, table, options)
    time = table.find(*times) or ""
    if wide:
        time_s, readings = _wide(table, time, columns, len(names), read)
    else:
        time_s, readings = _long(table, time, columns, names, given, read)

    def where(signal: int) -> str:
        return f"{path}, column {columns[signal][0]}"

    named = {signal: _power_unit(table, columns.get(signal, [])) for signal in (POWER, LIMIT)}
    _to_watts(readings, named, farm.rated_power_w, options.power_unit, where)
    _screen(readings, farm.rated_power_w, where)
    for signal in sorted(columns.keys() & {DIRECTION, HEADING}):
        table.refuse_radians(columns[signal][0], readings[:, signal])
    _complete_angles(readings, where)
    for signal in (POWER, SPEED, DIRECTION):
        if np.isnan(readings[:, signal]).all():
            raise InputError(f"{path}: no row has a value for {SIGNALS[signal]}")
    said = readings[:, STATUS][readings[:, POWER] > 0.05 * farm.rated_power_w]
    if (said == 0).sum() > 4 * (said == 1).sum():
        raise InputError(
            f"{where(STATUS)}: turbines that make power are marked as stopped; list the values "
            "that mean normal operation in the option `producing`"
        )
    return time_s, readings


def _patterns(signal: int, given: dict[str, str], *, wide: bool) -> list[str]:
    own = SIGNALS[signal]
    if own in given:
        return [given[own]]
    if not wide:
        return list(LONG[signal])
    flasc = [f"{FLASC[signal]}_{{index:03d}}"] if FLASC[signal] else []
    return [*flasc, f"{own}_{{name}}", f"{{name}}_{own}"]


def _fill(pattern: str, names: list[str], index: int) -> str:
    return pattern.format(name=names[index], index=index, number=index + 1)


def _columns(
    table: Table, names: list[str], given: dict[str, str], *, wide: bool
) -> dict[int, list[str]]:
    """For each signal in the file, its column, or in a wide file its column for each turbine."""
    found, indices = {}, range(len(names) if wide else 1)
    mapped = {key for pattern in given.values() for key in column_keys(_fill(pattern, names, 0))}
    for signal, own in enumerate(SIGNALS):
        patterns = _patterns(signal, given, wide=wide)
        if not wide and "{" in patterns[0]:
            raise InputError(f"{table.path}: columns.{own} is a pattern, but power_w is one column")
        for pattern in patterns:
            columns = [_fill(pattern, names, index) for index in indices]
            if own not in given and (column_key(columns[0]) in mapped or not table.find(*columns)):
                continue
            for name, column in zip(names, columns, strict=False):
                if not table.find(column):
                    whose = f" of {name}" if wide else ""
                    others = [each for each in table.columns if each not in columns]
                    cause = no_such_column([column], others)
                    raise InputError(f"{table.path}: for {own}{whose} there is {cause}")
            beyond = _fill(pattern, [*names, names[0]], len(names))
            if wide and beyond not in columns and table.find(beyond):
                raise InputError(
                    f"{table.path}, column {beyond}: the farm has only {len(names)} turbines"
                )
            found[signal] = columns
            break
    for signal in (SPEED,) if {OFFSET, HEADING} <= found.keys() else (SPEED, DIRECTION):
        if signal not in found:
            usual = _fill(_patterns(signal, given, wide=wide)[0], names, 0)
            raise InputError(
                f"{table.path}: no column '{usual}'; if it has another name, give that in the "
                f"option columns.{SIGNALS[signal]}"
            )
    return found


def _values(table: Table, options: ScadaOptions, signal: int, column: str) -> Floats:
    if signal != STATUS:
        return table.numbers(column, unit=CONVERTED.get(signal), missing=True)

    def plain(value: object) -> str:
        return re.sub(r"[.,]0+$", "", str(value).casefold())

    meaning = dict.fromkeys(("", "na", "n/a", "nan", "#n/a", "#na", "<na>", "null", "none"), np.nan)
    meaning |= {plain(value): 1.0 for value in options.producing}
    return np.fromiter(
        map(cache(lambda cell: meaning.get(plain(cell), 0.0)), table.text(column)), float
    )


def _wide(
    table: Table,
    time: str,
    columns: dict[int, list[str]],
    count: int,
    read: Callable[[int, str], Floats],
) -> tuple[Floats, Floats3]:
    rows, time_s = table.time_order(time)
    readings = np.full((len(rows), len(SIGNALS), count), np.nan)
    for signal, each in columns.items():
        for turbine, column in enumerate(each):
            readings[:, signal, turbine] = read(signal, column)[rows]
    return time_s, readings


def _long(
    table: Table,
    time: str,
    columns: dict[int, list[str]],
    names: list[str],
    given: dict[str, str],
    read: Callable[[int, str], Floats],
) -> tuple[Floats, Floats3]:
    turbines = _turbines(table, names, given)
    rows, times = table.time_order(time, within=turbines.tolist())
    time_s, slots = np.unique(times, return_inverse=True)
    if len(rows) < len(time_s) * max(0.1 * len(names), min(1.2, len(names))):
        raise InputError(
            f"{table.path}, column {time}: the turbines do not share their times "
            f"({len(time_s):,} times in {len(rows):,} rows); average them onto common periods"
        )
    readings = np.full((len(time_s), len(SIGNALS), len(names)), np.nan)
    for signal, (column,) in columns.items():
        readings[slots, signal, turbines[rows]] = read(signal, column)[rows]
    return time_s, readings


def _turbines(table: Table, names: list[str], given: dict[str, str]) -> Ints:
    """Each row's turbine. Names match regardless of case, spaces and punctuation."""
    column = given.get("turbine") or table.find(*TURBINES)
    if column is None and len(names) == 1:
        return np.zeros(len(table), np.int64)
    if column is None:
        raise InputError(
            f"{table.path}: no column 'turbine'; if it has another name, give that in the option "
            "columns.turbine"
        )
    cells = table.text(column)
    indices = {column_key(name): index for index, name in enumerate(names)}
    known = {cell: indices.get(column_key(cell), -1) for cell in set(cells)}
    known |= {name: index for index, name in enumerate(names)}
    turbines = np.fromiter(map(known.__getitem__, cells), np.int64)
    if turbines.min() < 0:
        row = int(turbines.argmin())
        raise InputError(
            f"{table.where(row, column)}: the farm has no turbine '{cells[row][:60]}'; "
            f"{suggest(cells[row][:60], names)} (the option `turbines` sets the file's own names)"
        )
    if absent := [names[i] for i in np.flatnonzero(np.bincount(turbines, None, len(names)) == 0)]:
        more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
        raise InputError(
            f"{table.path}, column {column}: there are no rows for {', '.join(absent[:5])}{more}"
        )
    return turbines


def _power_unit(table: Table, columns: list[str]) -> str | None:
    """The unit that the file gives these columns, or else a word of the first one's name."""
    sizes = {table.unit_size(column, "W") for column in columns}
    units = [unit for unit, size in UNITS.items() if size in sizes]
    if len(units) > 1:
        raise InputError(
            f"{table.path}, column {columns[0]}: the turbines' columns mix "
            f"{' and '.join(units)}; give them one unit"
        )
    words = re.split(r"[\W_]+", "".join(columns[:1]).casefold())
    return next(iter(units or [unit for unit in UNITS if unit.casefold() in words]), None)


def _to_watts(
    readings: Floats3,
    named: dict[int, str | None],
    rated_w: Floats,
    unit: str | None,
    where: Callable[[int], str],
) -> None:
    shares = readings[:, POWER] / rated_w
    shares = shares[shares > 0]
    if not len(shares):
        raise InputError(f"{where(POWER)}: no turbine ever makes power")
    peak = np.quantile(shares, 0.9, method="lower")  # below a logger's 99999
    if unit is None:
        fits = {each for each in UNITS if LOWEST_PEAK <= peak * UNITS[each] <= HIGHEST_PEAK}
        fits |= {named[POWER] or ""} - {""}
        if len(fits) != 1:
            raise InputError(
                f"{where(POWER)}: cannot tell the unit of values near {peak * rated_w.mean():.4g} "
                f"from a rated power of {rated_w.mean() / 1e3:.0f} kW; set the option "
                "`power_unit` to W, kW or MW"
            )
        unit = fits.pop()
    if peak * UNITS[unit] > HIGHEST_PEAK:
        raise InputError(
            f"{where(POWER)}: {peak * rated_w.mean():.4g} {unit} is far above the rated power of "
            f"{rated_w.mean() / 1e3:.0f} kW; check the option `power_unit` and the turbine type"
        )
    readings[:, POWER] *= UNITS[unit]
    readings[:, LIMIT] *= UNITS[unit if named[LIMIT] == named[POWER] else named[LIMIT] or unit]


def _screen(readings: Floats3, rated_w: Floats, where: Callable[[int], str]) -> None:
    """Impossible values, such as a logger's -999, are missing; a column of them is refused."""
    turbulence = readings[:, TURBULENCE]
    if (turbulence > 1).sum() > ((turbulence > 0) & (turbulence <= 1)).sum():  # per cent
        turbulence /= 100
    ranges: dict[int, tuple[Floats | float, Floats | float]] = {
        POWER: (-0.1 * rated_w, HIGHEST_PEAK * rated_w),
        OFFSET: (-180, 360),
        SPEED: (0, winds.MAX_SPEED_MS),
        DIRECTION: (-360, 720),
        LIMIT: (0, np.inf),
        HEADING: (-900, 900),
        TURBULENCE: (0, 2),
    }
    for signal, (low, high) in ranges.items():
        values = readings[:, signal]
        wrong = (values < low) | (values > high)
        if 2 * wrong.sum() > np.isfinite(values).sum():
            raise InputError(
                f"{where(signal)}: most values, such as {values[wrong][0]:g}, are not possible "
                f"for {SIGNALS[signal]}"
            )
        values[wrong] = np.nan


def _complete_angles(readings: Floats3, where: Callable[[int], str]) -> None:
    """Heading = direction − offset, so a heading gives whichever of those two is missing."""
    offset, direction, heading = (readings[:, row] for row in (OFFSET, DIRECTION, HEADING))
    implied = wrapped(direction - heading)
    used = np.abs(implied[np.isnan(offset) & (readings[:, POWER] > 0)])
    if (used > 45).sum() > (used <= 45).sum():
        raise InputError(
            f"{where(HEADING)}: these headings are mostly over 45° from the wind; if they are "
            "offsets, give the column in the option columns.yaw_offset_deg"
        )
    offset[:] = np.where(np.isnan(offset), implied, wrapped(offset))
    direction[:] = np.where(np.isnan(direction), heading + offset, direction) % 360
    heading %= 360
