"""The benchmarks' farms, wind and site files, written into a folder.

Horns Rev 1 and the year of wind are example data of DTU's PyWake (MIT licence).
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import yaml
from floris import FlorisModel

Physics = Literal["gch", "narrow_wakes", "empirical"]
SPEED_MS, DIRECTION_DEG, TURBULENCE, PERIOD_S = 8.0, 270.0, 0.06, 60
DIAMETER_M = 126.0  # of the NREL 5 MW turbine


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="wakegrid-benchmark-") as name:
        yield Path(name)


def row3(folder: Path, *, physics: Physics = "gch") -> Path:
    """Three turbines in line, 4 D apart."""
    return farm(folder, "row3", [(4 * DIAMETER_M * i, 0) for i in range(3)], physics)


def rows16(folder: Path, *, physics: Physics = "gch") -> Path:
    """Five rows 1,426 m apart, of two, four, four, four and two turbines 9.5 D apart."""
    places = [(i, j) for i, j in product(range(4), range(5)) if i >= 2 or 1 <= j <= 3]
    return farm(folder, "rows16", [(9.5 * DIAMETER_M * i, 1426 * j) for i, j in places], physics)


def grid16(folder: Path, *, physics: Physics = "gch") -> Path:
    """Four by four, 5 D by 4 D."""
    points = [(5 * DIAMETER_M * i, 4 * DIAMETER_M * j) for i, j in product(range(4), repeat=2)]
    return farm(folder, "grid16", points, physics)


def scattered12(folder: Path, *, physics: Physics = "gch") -> Path:
    """Twelve turbines in three staggered rows, about 5 D apart, each up to 1 D out of place."""
    rows = np.array([(5 * i + 2.5 * (j % 2), 4.5 * j) for i, j in product(range(4), range(3))])
    points = DIAMETER_M * (rows + np.random.default_rng(0).uniform(-1, 1, rows.shape))
    return farm(folder, "scattered12", points.round().tolist(), physics)


def scattered(folder: Path, count: int) -> Path:
    """Turbines on a skewed lattice, 6 D by 5 D, each up to 1 D out of place."""
    column, row = np.divmod(np.arange(count), max(int(count**0.5), 1))
    lattice = np.column_stack([6 * column + 0.7 * row, 5 * row + 0.7 * column])
    points = DIAMETER_M * (lattice + np.random.default_rng(count).uniform(-1, 1, lattice.shape))
    return farm(folder, f"scattered{count}", points.round().tolist(), "gch")


def horns_rev_1(folder: Path, *, physics: Physics = "gch") -> Path:
    """Eighty V80 turbines, in UTM coordinates."""
    x, y, power, thrust = _literals(
        py_wake_data("hornsrev1.py"), "wt_x", "wt_y", "power_curve", "ct_curve"
    )
    speeds = [0.0, *(speed for speed, _ in power), 25.1, 50.0]
    powers, thrusts = ([0.0, *(value for _, value in each), 0.0, 0.0] for each in (power, thrust))
    v80 = turbine("V80", 70.0, 80.0, speeds, powers, thrusts)
    return farm(folder, "horns_rev_1", list(zip(x, y, strict=True)), physics, v80)


def turbine(
    name: str, hub_m: float, diameter_m: float, speeds_ms: list, powers_kw: list, thrusts: list
) -> dict[str, Any]:
    return {
        "turbine_type": name,
        "hub_height": hub_m,
        "rotor_diameter": diameter_m,
        "TSR": 8.0,
        "operation_model": "cosine-loss",
        "power_thrust_table": {
            "ref_air_density": 1.225,
            "ref_tilt": 5.0,
            "cosine_loss_exponent_yaw": 1.88,
            "cosine_loss_exponent_tilt": 1.88,
            "wind_speed": list(map(float, speeds_ms)),
            "power": list(map(float, powers_kw)),
            "thrust_coefficient": list(map(float, thrusts)),
        },
    }


def wind_year(folder: Path) -> Path:
    """A year of measured ten-minute means."""
    with np.load(py_wake_data("time_series.npz")) as data:
        speed, direction, deviation = data["ws"], data["wd"], data["ws_std"]
    return series(folder / "wind_year.csv", speed, direction, deviation / speed, period_s=600)


def series(
    path: Path,
    speed_ms: np.ndarray | float,
    direction_deg: np.ndarray,
    turbulence: np.ndarray | float = TURBULENCE,
    *,
    period_s: float = PERIOD_S,
) -> Path:
    """A wind CSV with a row for each period."""
    times = period_s * np.arange(len(direction_deg))
    np.savetxt(
        path,
        np.column_stack(np.broadcast_arrays(times, speed_ms, direction_deg, turbulence)),
        fmt="%.10g",
        delimiter=",",
        header="time_s,wind_speed_ms,wind_direction_deg,turbulence_intensity",
        comments="",
    )
    return path


def site(farm: Path, wind: float | Path = DIRECTION_DEG, **blocks: Any) -> Path:
    """A site file beside `farm`. `wind` is a steady direction or a CSV series.

    `blocks` replace the site file's top-level keys.
    """
    inflow: dict[str, Any]
    if isinstance(wind, Path):
        label, inflow = wind.stem, {"series": str(wind)}
    else:
        label, inflow = f"{wind:g}", {"speed_ms": SPEED_MS, "direction_deg": wind}
    document = {
        "task": {"kind": "wake_steering", "farm": farm.name, "max_offset_deg": 25},
        "plant": {"kind": "floris", "wind": inflow},
        "learner": {"kind": "network_mql"},
        "period_s": PERIOD_S,
    }
    return write_yaml(farm.with_name(f"site_{farm.stem}_{label}.yaml"), document | blocks)


def farm(
    folder: Path,
    name: str,
    points: Iterable[Sequence[float]],
    physics: Physics,
    turbine: str | dict[str, Any] = "nrel_5MW",
) -> Path:
    farm = deepcopy(FlorisModel.get_defaults())
    x, y = np.array(list(points), float).T.tolist()
    farm["name"] = farm["description"] = name
    farm["farm"] |= {"layout_x": x, "layout_y": y, "turbine_type": [turbine]}
    farm["flow_field"] |= {
        "wind_directions": [DIRECTION_DEG],
        "wind_speeds": [SPEED_MS],
        "turbulence_intensities": [TURBULENCE],
    }
    wake = farm["wake"]
    if physics == "narrow_wakes":
        wake["wake_deflection_parameters"]["gauss"] |= {"dm": 0.7, "ka": 0.28}
        wake["wake_velocity_parameters"]["gauss"] |= {"ka": 0.28}
    elif physics == "empirical":
        wake["model_strings"] |= {
            "deflection_model": "empirical_gauss",
            "turbulence_model": "wake_induced_mixing",
            "velocity_model": "empirical_gauss",
        }
        wake |= {"enable_secondary_steering": False, "enable_transverse_velocities": False}
    return write_yaml(
        folder / (f"{name}.yaml" if physics == "gch" else f"{name}_{physics}.yaml"), farm
    )


def write_yaml(path: Path, document: dict[str, Any]) -> Path:
    path.write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    return path


def py_wake_data(name: str) -> Path:
    spec = find_spec("py_wake")
    if not spec or not spec.origin:
        raise SystemExit("This benchmark reads PyWake's data: pip install '.[pywake]'")
    return Path(spec.origin).parent / "examples" / "data" / name


def _literals(module: Path, *names: str) -> list[Any]:
    """The list assigned to each name. Importing the module would need PyWake's dependencies."""
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in ast.parse(module.read_text(encoding="utf-8")).body
        if isinstance(node, ast.Assign)
    }

    def first_list(node: ast.AST) -> Any:
        if isinstance(node, ast.BinOp):  # a change of units
            return first_list(node.left)
        return first_list(node.args[0]) if isinstance(node, ast.Call) else ast.literal_eval(node)

    return [first_list(assigned[name]) for name in names]
