"""The benchmarks' networks and their site files."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.cases import write_yaml
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import Parts

BUSES, WARM_UP_STEPS = 20, 100
TIES = ((18, 21, 0.23, 0.1), (20, 23, 0.35, 0.58))  # to the next copy: buses, R and X


def island(folder: Path, copies: int) -> Path:
    """A site on a chain of PowerNet's 20-DG island, with PowerNet's task and loads."""
    one = yaml.safe_load((Path(__file__).parent / "data" / "microgrid20.yaml").read_text("utf-8"))
    ties = [dict(zip(("from_bus", "to_bus", "r_ohm", "x_ohm"), tie, strict=True)) for tie in TIES]

    def repeated(items: list[dict], times: int) -> list[dict]:
        return [
            {key: value + BUSES * copy * key.endswith("bus") for key, value in item.items()}
            for copy in range(times)
            for item in items
        ]

    network = one | {key: repeated(one[key], copies) for key in ("generators", "lines", "loads")}
    network["lines"] += repeated(ties, copies - 1)
    path = write_yaml(folder / f"island{copies}.yaml", network)
    site = {
        "task": {"kind": "voltage_control", "network": path.name, "reward": "powernet"},
        "plant": {"kind": "microgrid", "loads": {"spread": 0.2, "walk": 0.05, "redraw_every": 20}},
        "learner": {"kind": "scalable_actor_critic", "hops": 1},
        "period_s": 0.05,
    }
    return write_yaml(folder / f"site_island{copies}.yaml", site)


def random_island(folder: Path, count: int) -> Path:
    """A site on a random tree with a few loops, a DG on each bus and a load on every other."""
    rng = np.random.default_rng(count)
    droop = {"mp_rad_s_per_w": 1e-4, "nq_v_per_var": 0.001, "rating_va": 1e5}
    ends = [(bus, int(rng.integers(bus // 3, bus // 2 + 1))) for bus in range(1, count)]
    ends += [(bus, bus - 11) for bus in range(30, count, 50)]
    ohms = [0.2 * (bus / count) ** 0.5 for bus, _ in ends]  # stronger towards the root
    lines = zip(ends, ohms, strict=True)
    network = {
        "nominal_voltage_v": 480,
        "nominal_frequency_hz": 60,
        "generators": [{"bus": bus, "r_ohm": 0.03, "x_ohm": 0.13, **droop} for bus in range(count)],
        "lines": [{"from_bus": a, "to_bus": b, "r_ohm": r, "x_ohm": r} for (a, b), r in lines],
        "loads": [{"bus": bus, "r_ohm": 3.0, "x_ohm": 1.0} for bus in range(0, count, 2)],
    }
    path = write_yaml(folder / "network.yaml", network)
    plant = {"kind": "microgrid", "loads": {"spread": 0.2, "walk": 0.02}}
    site = {"task": {"kind": "voltage_control", "network": path.name}, "plant": plant}
    return write_yaml(folder / "site.yaml", site | {"period_s": 1})


def oberrhein(folder: Path) -> Path:
    site = {
        "task": {"kind": "voltage_control", "network": "mv_oberrhein", "rating_per_p": 2.75},
        "plant": {
            "kind": "microgrid",
            "loads": {"daily": "demand"},
            "generation": {"daily": "solar", "scale": 2.5},
        },
        "period_s": 60,
    }
    return write_yaml(folder / "site_oberrhein.yaml", site)


def replay(parts: Parts, steps: range) -> np.ndarray:
    """Readings by step, signal and DG from the closed loop, started just before `steps`."""
    found = []
    loop = Loop(parts, lambda _, readings: found.append(readings.copy()))
    parts.plant.step = max(steps.start - WARM_UP_STEPS, 0)
    while parts.plant.step < steps.stop:
        loop.cycle()
    return np.array(found[-len(steps) :])


def signal(run: Path, name: str, steps: range) -> np.ndarray:
    wanted = [("step", ">=", steps.start), ("step", "<", steps.stop)]
    return pd.read_parquet(run / "steps", columns=[name], filters=wanted)[name].to_numpy()
