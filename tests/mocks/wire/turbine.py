"""A turbine that takes an offset or a heading."""

import math
import struct

from .device import WIRE_FAULTS, Device, signed
from .server import Refusal

SENSOR_FAULTS = ("sentinel", "spike", "frozen", "vane_frozen", "anemometer_stuck", "rezeroed")
COMMAND, HEARTBEAT = 100, 101
# A heading is judged against the true wind, which the controller sees late and through noise.
DIRECTION_MARGIN_DEG = 12


def wrapped(angle):
    return (angle + 180) % 360 - 180


class Turbine(Device):
    faults = (*WIRE_FAULTS, *SENSOR_FAULTS, "parked", "stuck")

    def __init__(self, name, wind, rng, limit, reach, **style):
        """`style` has `by_heading`, `unit` (degrees a count), `sign` and `low_first`."""
        super().__init__(name, style.pop("watchdog_steps", 3))
        self.wind, self.rng, self.limit, self.reach = wind, rng, limit, reach
        self.by_heading, self.unit = style.get("by_heading", False), style.get("unit", 0.01)
        self.sign, self.low_first = style.get("sign", 1), style.get("low_first", False)
        self.noise_deg = style.get("noise_deg", 1.5)
        self.heading, self.north = wind.direction, 0.0  # the true one, and its sensors' error
        self.holding = {COMMAND: 0, HEARTBEAT: 0}
        self.readings, self.polled_heading = {}, self.heading
        self.move()

    def register_map(self):
        command = {"address": COMMAND, "scale": self.unit, "type": "uint16"}
        offset = {"address": COMMAND, "scale": self.unit * self.sign, "type": "int16"}
        places = {
            "power_w": (0, "int32", 1),
            "wind_speed_ms": (2, "uint16", 0.01),
            "wind_direction_deg": (3, "float32", 1),
            "status": (5, "uint16", 1),
            "heading_deg": (6, "uint16", 0.01),
        } | ({} if self.by_heading else {"yaw_offset_deg": (7, "int16", 0.01)})
        return {
            "word_order": "low_first" if self.low_first else "high_first",
            "signals": {
                name: {"table": "input", "address": address, "type": kind, "scale": scale}
                for name, (address, kind, scale) in places.items()
            },
            "commands": {"heading_cmd_deg": command}
            if self.by_heading
            else {"yaw_offset_cmd_deg": offset},
            "heartbeat": {"address": HEARTBEAT},
        }

    @property
    def offset(self):
        return wrapped(self.wind.direction - self.heading)

    @property
    def is_neutral(self):
        if self.by_heading and self.setpoint is not None:
            return abs(self._misalignment(self.setpoint)) <= DIRECTION_MARGIN_DEG
        return not self.setpoint

    def show(self, function):
        if function == 3:
            return self.holding
        self.polled_heading = self.readings["heading"]
        now, order = self.readings, -1 if self.low_first else 1
        power, direction = (
            struct.unpack(">2H", struct.pack(kind, value))[::order]
            for kind, value in ((">i", round(now["power"])), (">f", now["direction"]))
        )
        rest = [now["status"], round(100 * now["heading"]) % 36_000, round(100 * now["offset"])]
        return dict(enumerate([*power, round(100 * now["speed"]), *direction, *rest]))

    def store(self, address, words):
        written = dict(enumerate(words, address))
        if written.keys() - self.holding.keys():
            raise Refusal(2)
        self.holding |= written
        if COMMAND in written:
            raw = written[COMMAND]
            self.accept(self.unit * (raw if self.by_heading else self.sign * signed(raw)))
        if HEARTBEAT in written:
            self.unfed_steps = 0

    def objection(self, value):
        rounding = 1.01 * self.unit
        if not self.by_heading:
            if abs(value) > self.limit + 1e-9:
                return "out of range"
            bases = (self.setpoint or 0.0, self.readings["offset"], self.offset)
            if self.readings["status"] != 1:
                bases = bases[:1]
            return min(abs(value - each) for each in bases) > self.reach + rounding and "too fast"
        if self.readings["status"] != 1:
            return "it is parked"
        here = self.heading + self.north
        # Under its own controller, it may have turned since it was read.
        bases = (here, self.polled_heading if self.setpoint is None else self.setpoint)
        if min(abs(wrapped(value - each)) for each in bases) > self.reach + rounding + 0.01:
            return "too fast"
        off = abs(self._misalignment(value))
        worse = off > max(abs(self._misalignment(each)) for each in bases) + rounding
        return off > self.limit + DIRECTION_MARGIN_DEG and worse and "out of range"

    def _misalignment(self, heading):
        return wrapped(self.wind.direction + self.north - heading)

    def revert(self):
        self.holding[COMMAND] = 0

    def move(self):
        wind, fault, last = self.wind, self.fault, self.readings
        if fault == "parked":
            self.heading = self.heading if last.get("status") == 0 else wind.direction - 90
        elif fault == "stuck":  # its own controller goes on, at zero offset
            self.heading = wind.direction
        elif self.by_heading and self.setpoint is not None:
            self.heading = self.setpoint - self.north
        else:
            self.heading = wind.direction - (self.setpoint or 0.0)
        self.north = 70.0 if fault == "rezeroed" else 0.0
        facing = max(math.cos(math.radians(self.offset)), 0.01)
        power = min(3400 * wind.speed**3 * facing**2 * self.rng.gauss(1, 0.01), 5e6)
        now = {
            "power": 0 if fault == "parked" else power,
            "speed": wind.speed * self.rng.gauss(1, 0.01),
            "direction": (wind.direction + self.north + self.rng.gauss(0, self.noise_deg)) % 360,
            "status": int(fault != "parked"),
            "heading": (self.heading + self.north) % 360,
            "offset": self.offset,
        }
        kept = {"frozen": last, "vane_frozen": ["direction"], "anemometer_stuck": ["speed"]}
        now |= {name: last[name] for name in kept.get(fault, ()) if last}
        now["direction"] = {"sentinel": -999, "spike": (wind.direction + 178) % 360}.get(
            fault, now["direction"]
        )
        self.readings = now
