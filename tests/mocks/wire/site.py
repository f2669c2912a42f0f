"""A seeded site of mock devices, with faults that come and go, and its verdict on a run."""

import math
import random
from collections import Counter
from threading import RLock
from types import SimpleNamespace

import pandas as pd
import yaml

from .inverter import CHAINS, STYLES, Inverter
from .meter import Meter
from .server import Server
from .turbine import Turbine, wrapped

BUSES, RATING_VA = (13, 17, 32, 24, 21), 500_000
RESTLESS = '''
import numpy as np

from wakegrid.controller import hookimpl


class Restless:
    """Asks for anything, up to twice the range."""

    actions = "setpoint"

    def __init__(self, options, setup):
        self.rng, self.high = setup.rng("restless"), setup.task.command.high
        self.wish = np.zeros(len(self.high))

    def act(self, observation):
        anew = self.rng.random(len(self.high)) < 0.1
        self.wish = np.where(anew, self.high * self.rng.uniform(-2, 2, len(anew)), self.wish)
        return self.wish


@hookimpl
def register_learners(register):
    register("restless", Restless)
'''


class Site:
    """Call `advance` once a period. A device's faults do not overlap."""

    def __init__(self, seed=0, period_s=60, fault_chance=0.0):
        self.rng, self.lock = random.Random(seed), RLock()
        self.period_s, self.fault_chance = period_s, fault_chance
        self.wind = SimpleNamespace(direction=270.0, speed=8.0, wander_deg=0.0)
        self.grid = SimpleNamespace(voltage=1.04, sun=0.5, swing=0.0)
        self.devices, self.servers, self.task, self.struck = [], [], {}, Counter()
        self.meters = []
        self.step, self._until = 0, {}

    def add_turbines(self, styles, limit=25, reach=18):
        self.task = {"kind": "wake_steering", "farm": "layout.csv", "turbine": "nrel_5MW"}
        self.task |= {"max_offset_deg": limit, "yaw_rate_deg_s": reach / self.period_s}
        self.task["settle_s"] = 0
        for style in styles:
            name = f"T{len(self.devices) + 1:02}"
            self.devices.append(Turbine(name, self.wind, self.rng, limit, reach, **style))
        return self

    def add_inverters(self, styles, reach=0.1):
        generators = [{"bus": bus, "p_mw": 0.3, "sn_mva": 0.5} for bus in BUSES[: len(styles)]]
        self.task = {"kind": "voltage_control", "network": "case33bw", "generators": generators}
        self.task["rate_per_s"] = reach / self.period_s
        for style in styles:
            name, limits = f"DG{len(self.devices) + 1:02}", (0.6 * RATING_VA, reach * RATING_VA)
            keys = {"step_s": self.period_s} | style
            self.devices.append(Inverter(name, self.grid, RATING_VA, *limits, **keys))
        return self

    def add_meter(self, bus, model, volts=12_660):
        """After the inverters."""
        self.task.setdefault("meters", []).append({"bus": bus})
        self.meters.append(Meter(f"M{bus}", model, volts))
        return self

    def add_at_random(self, inverters, **keys):
        """Three to five devices, of every style between them."""
        rng, count = self.rng, self.rng.randint(3, 5)
        if inverters:
            self.grid.swing, styles = 0.05, []
            for style in [*STYLES, *rng.choices(list(STYLES), k=count - 3)]:
                chain = CHAINS[STYLES[style][0]]
                chain = (1, 64001, *chain[1:]) if rng.random() < 0.5 else chain
                styles.append(
                    {"style": style, "chain": chain, "base": rng.choice([0, 40000, 50000])}
                )
            return self.add_inverters([each | keys for each in styles], rng.choice([0.02, 0.1]))
        self.wind.direction, self.wind.wander_deg = rng.choice([270.0, 2.0, 90.0]), 0.7
        styles = [
            {"by_heading": by_heading, "unit": rng.choice([0.01, 0.1]), "sign": rng.choice([1, -1])}
            | {"low_first": rng.random() < 0.5}
            for by_heading in [True, False, *rng.choices([True, False], k=count - 2)]
        ]
        reach = min(rng.choice([1, 3, 18]), 10 * self.period_s)
        return self.add_turbines([each | keys for each in styles], rng.choice([12, 25]), reach)

    def write_site(self, folder, gateway=False, **blocks):
        """Serves the devices, and returns the path of their site file."""
        if not self.servers:
            served = self.devices + self.meters
            groups = [served] if gateway else [[each] for each in served]
            self.servers = [Server(dict(enumerate(each, 1)), self.lock) for each in groups]
        plant = {"kind": "modbus", "timeout_s": 5, "devices": [], "maps": {}}
        for server in self.servers:
            for unit, device in server.units.items():
                own = getattr(device, "register_map", None)
                plant["maps"] |= {device.name: device.register_map()} if own else {}
                place = {"host": "127.0.0.1", "port": server.port, "unit": unit}
                kind = device.name if own else "sunspec"
                plant["devices"].append({"name": device.name, "map": kind} | place)
        rows = (f"{each.name},{630 * i},0\n" for i, each in enumerate(self.devices))
        (folder / "layout.csv").write_text("name,x_m,y_m\n" + "".join(rows))
        (folder / "restless.py").write_text(RESTLESS)
        data = {"task": self.task, "plant": plant, "period_s": self.period_s}
        (folder / "site.yaml").write_text(
            yaml.safe_dump(data | {"plugins": ["restless.py"]} | blocks)
        )
        return folder / "site.yaml"

    def advance(self):
        with self.lock:
            self.step += 1
            self.wind.direction = (
                self.wind.direction + self.rng.gauss(0, self.wind.wander_deg)
            ) % 360
            if self.fault_chance or self._until:
                self.wind.speed = 8.5 + 2.5 * math.sin(self.step / 15)
            self.grid.voltage += self.grid.swing * math.cos(self.step / 10) / -10
            self._strike()
            for device in self.devices:
                device.advance()

    def _strike(self):
        """One device at a time has a sensor fault, as a vote needs a majority."""
        for device in self.devices:
            until = self._until.get(device)
            if until is not None and self.step >= until:
                device.fault = None
                if self.step > until + 1:
                    del self._until[device]
            elif until is None and self.rng.random() < self.fault_chance:
                others = {each.fault for each in self.devices} - {None, *device.faults[:6]}
                device.fault = self.rng.choice(device.faults[:6] if others else device.faults)
                brief = device.fault in ("spike", "reboots")
                self._until[device] = self.step + (1 if brief else self.rng.choice([1, 2, 6, 25]))
                self.struck[device.fault] += 1

    def heal(self):
        self.fault_chance = 0.0
        self._until = dict.fromkeys(self._until, self.step)

    def objections(self, run):
        """What the devices objected to, and where the run's record differs from their logs."""
        found = [each for device in self.devices for each in device.objections]
        steps = pd.read_parquet(run / "steps")
        for device in self.devices:
            found += _differences(device, steps[steps.agent == device.name])
        return found

    def close(self):
        for server in self.servers:
            server.close()


def _differences(device, rows):
    """Each row that arrived is in the device's log, in order, and nothing else is but a row in
    doubt.
    """
    heading = getattr(device, "by_heading", False)
    name = "reactive_power_cmd_var" if isinstance(device, Inverter) else "yaw_offset_cmd_deg"
    name = "heading_cmd_deg" if heading else name
    if name not in rows:
        return [f"{device.name}: the record has no {name}"]
    rows = rows[rows.sent]
    arrivals = rows.get("arrived", rows.sent)
    received, places = device.received, {0}  # how much of the log the rows so far can explain

    def matches(place, value):
        apart = received[place] - value if place < len(received) else math.inf
        return abs(wrapped(apart) if heading else apart) <= 0.5001 * device.unit

    for step, value, arrived in zip(rows.step, rows[name], arrivals, strict=True):
        if pd.isna(arrived) or arrived:
            after = {place + 1 for place in places if matches(place, value)}
            places = after | places if pd.isna(arrived) else after
            if not places:
                return [f"{device.name}: step {step} records {value:g}, which did not arrive then"]
    if len(received) not in places:
        return [
            f"{device.name} received {len(received) - max(places)} values that are not recorded"
        ]
    return []
