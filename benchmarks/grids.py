"""The benchmarks' networks and their site files."""

from pathlib import Path

import numpy as np
import yaml

from benchmarks.cases import write_yaml
from wakegrid import controller
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble

BUSES = 20
# The form of the actor-critic that explores, as published: no guard or limit is in its way.
PUBLISHED = {
    "learner.kind": "scalable_actor_critic",
    "learner.critic": "linear",
    "task.rate_per_s": 1,
    "guards": [{"kind": "hunting", "swing_pu": 1}],
}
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


def _feeder(folder: Path, name: str, task: dict, plant: dict, period_s: int) -> Path:
    blocks = {"task": {"kind": "voltage_control"} | task, "plant": {"kind": "microgrid"} | plant}
    return write_yaml(folder / f"site_{name}.yaml", blocks | {"period_s": period_s})


def feeder33(folder: Path) -> Path:
    """Six large solar plants on case33bw."""
    plants = [{"bus": bus, "p_mw": 1.45, "sn_mva": 1.75} for bus in (12, 17, 21, 24, 28, 32)]
    days = {"loads": {"daily": "demand"}, "generation": {"daily": "solar"}}
    return _feeder(folder, "feeder33", {"network": "case33bw", "generators": plants}, days, 60)


def oberrhein(folder: Path) -> Path:
    days = {"loads": {"daily": "demand"}, "generation": {"daily": "solar", "scale": 2.5}}
    return _feeder(folder, "oberrhein", {"network": "mv_oberrhein", "rating_per_p": 2.75}, days, 60)


def simbench(folder: Path, code: str) -> Path:
    return _feeder(folder, code, {"network": code}, {}, 900)


class ClosedLoop:
    """A run with its guards and no folder. `costs` has each step's true cost."""

    def __init__(self, site: Path, seed: int, overrides: dict, steps: int, policy=None) -> None:
        loaded = controller.load_site(site, overrides)
        self.parts = parts = assemble(loaded, controller.Setup(loaded.settings.period_s, seed))
        if policy:
            parts.learner.inherit(policy)
        loop, live = Loop(parts, lambda *_: None), parts.plant.live
        self.costs, self.deviations = np.zeros((2, steps))
        for step in range(steps):
            loop.cycle()
            self.costs[step] = live.cost()
            self.deviations[step] = np.abs(live.truth[parts.task.controlled] - 1).mean()
        if loop.failure:
            raise loop.failure
        self.days = parts.plant.audit.tally().by_day()
        self.hunts = sum(n for why, n in loop.interlock.trips().items() if "hunting" in why)
