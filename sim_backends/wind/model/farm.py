"""A wind farm, read from a FLORIS v4 input file, a windIO file or a CSV layout, and checked."""

import copy
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import Any

import floris
import numpy as np
from floris.core import Core
from scipy.spatial import KDTree

from wakegrid.controller import Floats, Floats2, InputError
from wakegrid.controller.api.options import DecimalMark
from wakegrid.controller.api.setup import numbered
from wakegrid.controller.errors import suggest
from wakegrid.controller.inputs.table import read_table
from wakegrid.controller.inputs.text_file import input_path
from wakegrid.controller.inputs.yaml_file import Document, read_yaml
from wakegrid.sim_backends.wind.model.windio_file import is_windio, read_windio

MAX_TURBINES = 2000
MAX_GRID_POINTS = 10
MAX_TURBULENCE = 1.0
LEAST_W_M2, MOST_W_M2 = 10, 5000  # rated power per swept area; real turbines have 150 to 600
_LIBRARY = Path(floris.__file__).parent / "turbine_library"
_QUIET = {output: {"enable": False, "level": "ERROR"} for output in ("console", "file")}
_X = ("x_m", "x", "layout_x", "easting", "easting_m", "utm_x", "longitude", "lon")
_Y = ("y_m", "y", "layout_y", "northing", "northing_m", "utm_y", "latitude", "lat")


@dataclass(frozen=True)
class Farm:
    path: Path
    names: tuple[str, ...]
    config: dict[str, Any]  # a FLORIS input, for one wind
    core: Core  # FLORIS's reading of it
    turbulence_intensity: float  # the file's own

    @property
    def x_m(self) -> Floats:
        return self.core.farm.layout_x

    @property
    def y_m(self) -> Floats:
        return self.core.farm.layout_y

    @cached_property
    def diameter_m(self) -> Floats:
        return np.array([turbine.rotor_diameter for turbine in self.core.farm.turbine_map], float)

    @cached_property
    def curves(self) -> list[dict[str, Any]]:
        """Each turbine's power and thrust table; the first of several, where it has several."""
        tables = (turbine.power_thrust_table for turbine in self.core.farm.turbine_map)
        return [table if "power" in table else next(iter(table.values())) for table in tables]

    @cached_property
    def rated_power_w(self) -> Floats:
        return np.array([1000.0 * np.max(curve["power"]) for curve in self.curves])

    @cached_property
    def rated_speed_ms(self) -> Floats:
        """The lowest tabulated speed with 99 % of the highest power."""
        rated = (
            np.argmax(np.asarray(each["power"]) >= 0.99 * np.max(each["power"]))
            for each in self.curves
        )
        return np.array(
            [each["wind_speed"][row] for each, row in zip(self.curves, rated, strict=True)], float
        )

    def free_stream_power_w(self, speeds_ms: Floats) -> Floats2:
        """Turbines by speeds, from their power curves."""
        powers = [np.interp(speeds_ms, each["wind_speed"], each["power"]) for each in self.curves]
        return 1000 * np.array(powers)

    def rotated(self, direction_deg: float | Floats) -> tuple[Floats, Floats]:
        """Downwind and crosswind coordinates; an array of directions gives a row for each.

        The order of operations is FLORIS's, so that side-by-side turbines tie as they do there.
        """
        angle = np.radians((np.asarray(direction_deg, float) - 270) % 360)[..., None]
        east, north, centre_x, centre_y = self._centred
        cos, sin = np.cos(angle), np.sin(angle)
        return east * cos - north * sin + centre_x, east * sin + north * cos + centre_y

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, float, float]:
        centre_x, centre_y = ((axis.min() + axis.max()) / 2 for axis in (self.x_m, self.y_m))
        return self.x_m - centre_x, self.y_m - centre_y, centre_x, centre_y


def load_farm(path: Path, turbine: str | None = None, decimal: DecimalMark = None) -> Farm:
    """`turbine` is the type in a CSV layout: a name in FLORIS's library, or a turbine file."""
    if path.suffix.lower() in (".yaml", ".yml"):
        if turbine:
            raise InputError(f"{path}: this file names its own turbines; leave `turbine` out")
        document = read_yaml(path, includes=True)
        if is_windio(document.data):
            x, y, turbines, names = read_windio(document)
            config = _default_physics(x, y, turbines)
        else:
            config, names = _floris_input(document), None
    else:
        config, names = _csv_layout(path, turbine, decimal)
    turbulence = _prepare(path, config)
    try:
        core = floris.FlorisModel(copy.deepcopy(config)).core
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:400]
        if "assign hub heights" in cause:
            cause = "with mixed hub heights, set flow_field.reference_wind_height in metres, not -1"
        raise InputError(f"{path}: FLORIS cannot use this farm: {cause}") from None
    farm = Farm(path, tuple(names or numbered("T", core.farm.n_turbines)), config, core, turbulence)
    _check_turbines(farm)
    _check_spacing(farm)
    return farm


def _floris_input(document: Document) -> dict[str, Any]:
    path = document.path
    config: dict[str, Any] = {"name": "", "description": ""} | copy.deepcopy(document.data)
    for section in ("farm", "flow_field", "wake", "solver"):
        if not isinstance(config.get(section), dict):
            raise InputError(f"{path}: not a FLORIS v4 input file: it has no `{section}` block")
        _refuse_text_numbers(document, config[section], section)
    if "wind_speeds" in config["flow_field"] and "turbulence_intensity" in config["flow_field"]:
        raise InputError(f"{path}: a FLORIS v3 file; convert it with FLORIS's own converter")
    if library := config["farm"].get("turbine_library_path"):
        library = input_path(path.parent / str(library))
        config["farm"]["turbine_library_path"] = str(library)
        _note_library_files(library, config["farm"].get("turbine_type"))
    return config


def _note_library_files(library: Path, types: object) -> None:
    """FLORIS opens these by itself, so a sweep would not know to send them to its workers."""
    listed = types if isinstance(types, list) else []
    blocks = [each for each in listed if isinstance(each, dict)]
    for name in {each for each in listed if isinstance(each, str)}:
        with suppress(InputError, ValueError):  # one of FLORIS's own, or FLORIS will complain
            blocks.append(read_yaml((library / name).with_suffix(".yaml"), includes=True).data)
    while blocks:
        for key, value in blocks.pop().items():
            if isinstance(value, dict):
                blocks.append(value)
            elif key.endswith("_data_file") and isinstance(value, str):
                input_path(library / value)


def _refuse_text_numbers(document: Document, value: object, *keys: str | int) -> None:
    """FLORIS takes text for some numbers, and fails only when it calculates."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "turbine_type" or not isinstance(item, str):  # a name may be a number
                _refuse_text_numbers(document, item, *keys, key)
    elif isinstance(value, str) and re.fullmatch(r"-?\d+([.,]\d+)? ?%?", value):
        raise InputError(
            f"{document.where(*keys)}: '{value}' is text; write a number, with a decimal point "
            "and without quotes or a unit"
        )


def _csv_layout(
    path: Path, turbine: str | None, decimal: DecimalMark
) -> tuple[dict[str, Any], list[str] | None]:
    table = read_table(path, [_X, _Y], decimal=decimal)
    if column := table.find("turbine_type", "type", "model"):
        types = table.text(column)
    elif turbine:
        types = [turbine] * len(table)
    else:
        raise InputError(
            f"{path}: a CSV layout needs a turbine: set `turbine` (for example nrel_5MW) beside "
            "`farm`, or add a turbine_type column"
        )
    definitions = {name: _turbine(path, name) for name in set(types)}
    names = None
    if column := table.find("name", "turbine_name", "turbine_id", "id", "turbine", "label"):
        names = table.text(column)
        counts = Counter(names)
        for row, name in enumerate(names):
            if not name or counts[name] > 1:
                cause = f"'{name}' is used twice" if name else "the name is empty"
                raise InputError(f"{table.where(row, column)}: {cause}")
    x, y = (table.numbers(table.find(*axis) or "", unit="m").tolist() for axis in (_X, _Y))
    return _default_physics(x, y, [definitions[name] for name in types]), names


def _default_physics(
    x: list[float], y: list[float], turbines: list[dict[str, Any]]
) -> dict[str, Any]:
    config = floris.FlorisModel.get_defaults()
    config["farm"] = {"layout_x": x, "layout_y": y, "turbine_type": turbines}
    heights = [turbine.get("hub_height", 0) for turbine in turbines]
    config["flow_field"]["reference_wind_height"] = mode(heights or [0])
    return config


def _turbine(layout: Path, name: str) -> dict[str, Any]:
    library = {file.stem.lower(): file for file in _LIBRARY.glob("*.yaml")}
    file = library.get(name.lower(), layout.parent / name)
    if not input_path(file).is_file():
        known = (each.stem for each in library.values())
        raise InputError(f"{layout}: no turbine type or file '{name}'; {suggest(name, known)}")
    return read_yaml(file).data


def _prepare(path: Path, config: dict[str, Any]) -> float:
    """Cut the input down to one wind and silence its logging. Returns its turbulence."""
    flow, farm = config["flow_field"], config["farm"]
    try:
        layout = np.array([farm["layout_x"], farm["layout_y"]], dtype=float)
        turbulences = np.array(flow.get("turbulence_intensities") or [0.06], dtype=float).ravel()
        points = int(config["solver"].get("turbine_grid_points", 3))
    except KeyError, TypeError, ValueError:
        raise InputError(
            f"{path}: farm.layout_x and layout_y must be lists of numbers of one length, and "
            "turbulence_intensities and turbine_grid_points must be numbers"
        ) from None
    if layout.ndim != 2 or not 1 <= layout.shape[1] <= MAX_TURBINES:
        raise InputError(
            f"{path}: a farm has 1 to {MAX_TURBINES:,} turbines, not {layout[0].size:,}"
        )
    if not np.isfinite(layout).all():
        raise InputError(f"{path}: farm.layout_x and layout_y must be finite numbers")
    if not 1 <= points <= MAX_GRID_POINTS:
        raise InputError(f"{path}: solver.turbine_grid_points must be 1 to {MAX_GRID_POINTS}")
    if not np.all((turbulences >= 0) & (turbulences < MAX_TURBULENCE)):
        raise InputError(
            f"{path}: flow_field.turbulence_intensities has {turbulences.max():g}; "
            "it is a fraction, so 6 % is 0.06"
        )
    for key, low, high, hint in (
        ("air_density", 0.5, 2, "it is in kg/m³"),
        ("wind_shear", -1, 1, "it is an exponent, such as 0.12"),
    ):
        if isinstance(value := flow.get(key), int | float) and not low <= value <= high:
            raise InputError(f"{path}: flow_field.{key} of {value:g} is not possible; {hint}")
    if varying := flow.get("heterogeneous_inflow_config"):
        rows = np.atleast_2d(np.array(varying.get("speed_multipliers", [1]), dtype=float))
        if np.ptp(rows, axis=0).any():
            raise InputError(
                f"{path}: heterogeneous_inflow_config has different speed_multipliers for each of "
                "the file's winds, and Wakegrid sets the wind itself; keep one row"
            )
        varying["speed_multipliers"] = rows[:1].tolist()
    flow.update(wind_directions=[270.0], wind_speeds=[8.0], turbulence_intensities=[0.06])
    config["logging"] = _QUIET
    return float(turbulences[0])


def _check_turbines(farm: Farm) -> None:
    for turbine, curve in zip(farm.core.farm.turbine_map, farm.curves, strict=True):
        subject = f"{farm.path}: turbine type {turbine.turbine_type}"
        speeds, power, thrust = (
            curve[key] for key in ("wind_speed", "power", "thrust_coefficient")
        )
        if not 0 < turbine.rotor_diameter / 2 < turbine.hub_height:
            raise InputError(f"{subject}: hub_height must exceed half of a positive rotor_diameter")
        if not len(speeds) == len(power) == len(thrust) or np.any(np.diff(speeds) < 0):
            raise InputError(f"{subject}: its table needs equally long columns and rising speeds")
        if not LEAST_W_M2 <= 1000 * np.max(power) / turbine.rotor_area <= MOST_W_M2:
            raise InputError(
                f"{subject}: a power of {np.max(power):g} kW is not possible for a rotor of "
                f"{turbine.rotor_diameter:g} m; it is in kW for FLORIS, and in W for windIO"
            )
        if np.max(thrust) > 10:
            raise InputError(
                f"{subject}: a thrust coefficient of {np.max(thrust):g} is not possible; "
                "it is a fraction, so 80 % is 0.8"
            )


def _check_spacing(farm: Farm) -> None:
    if len(farm.names) < 2:
        return
    places = np.column_stack([farm.x_m, farm.y_m])
    span = np.ptp(places, axis=0).max()
    if 0 < span < farm.diameter_m.min() and (len(places) > 2 or np.abs(places).max() <= 360):
        raise InputError(
            f"{farm.path}: the whole layout spans {span:.3g} m, so these look like latitudes and "
            "longitudes, or kilometres, or rotor diameters; give positions in metres, such as UTM"
        )
    distance, nearest = KDTree(places).query(places, k=2)
    for index in np.argsort(distance[:, 1])[:1]:
        other = next(each for each in nearest[index] if each != index)
        if distance[index, 1] < (farm.diameter_m[index] + farm.diameter_m[other]) / 4:
            raise InputError(
                f"{farm.path}: {farm.names[index]} and {farm.names[other]} are "
                f"{distance[index, 1]:.3g} m apart, so they collide; is a position repeated, "
                "or not in metres?"
            )
