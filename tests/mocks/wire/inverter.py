"""A SunSpec inverter. Offsets count from a model's id, as in SunSpec's published models."""

from .device import WIRE_FAULTS, Device, signed
from .server import Refusal

NONE, NO_INT = 0xFFFF, 0x8000
LENGTHS = {1: 66, 103: 50, 120: 26, 123: 24, 701: 153, 702: 50, 703: 17, 704: 65, 64001: 71}
# W, var and volts between lines, then their scale factors.
METERS = {701: (10, 12, 15, 116, 119, 114), 103: (14, 20, 7, 15, 21, 13)}
# The set-point, its scale factor, the enable, the mode, the timer, and the mode's right value.
STYLES = {
    "VarSet": (704, 38, 57, 35, 36, 45, 4),
    "VarSetPct": (704, 42, 58, 35, 36, 45, 3),
    "VArMaxPct": (123, 16, 25, 22, 21, 19, 2),
}
CHAINS = {704: (1, 701, 702, 703, 704), 123: (1, 103, 120, 123)}
VAR_MAX_SHARE = 0.7


class Inverter(Device):
    faults = (*WIRE_FAULTS, "asleep", "frozen", "stuck")

    def __init__(self, name, grid, rating, limit, reach, style, **keys):
        """Keys: `base`, `chain`, `step_s`, `maker`, and `timer` as kept, dropped or absent."""
        super().__init__(name, 0)
        self.grid, self.rating, self.limit, self.reach = grid, rating, limit, reach
        self.step_s, self.timer = keys.get("step_s", 60), keys.get("timer", "kept")
        self.drops, self.latching = set(), keys.get("maker") == "Fronius"
        self.control, *offsets, self.right_mode = STYLES[style]
        self.registers, self.at, self.writes = {}, {}, []
        self._lay_out(keys.get("base", 40000), keys.get("chain", CHAINS[self.control]))
        self.command, factor, self.enable, self.mode, timer = (
            self.at[self.control] + each for each in offsets
        )
        self.wide = style == "VarSet"
        self.timer_at = timer + (self.control == 704)  # the low word of a uint32
        self.full = rating * (VAR_MAX_SHARE if self.control == 123 else 1)
        self.unit = 10.0 if self.wide else self.full / 1000
        maker = keys.get("maker", "Mock").encode().ljust(32, b"\0")
        self._put(1, {2 + i: int.from_bytes(maker[2 * i : 2 * i + 2]) for i in range(16)})
        self._put(702, {7: round(rating / 100), 47: 2})  # VAMaxRtg, VA_SF
        self._put(120, {7: round(self.full / 100), 10: -round(self.full / 100), 11: 2})
        self._put(704, {38: NO_INT, 39: 0, 40: NO_INT, 41: 0, 42: NO_INT, 43: NO_INT})
        self._put(123, {15: NO_INT, 16: NO_INT, 17: NO_INT})
        self.writable = {self.enable, self.mode, *range(self.command, self.command + 1 + self.wide)}
        if self.timer != "absent":
            self.writable |= {timer, self.timer_at}
        self.registers |= dict.fromkeys(self.writable, 0) | {factor: 1 if self.wide else -1}
        if self.control == 123:  # its mode cannot be changed
            self.registers[self.mode] = self.right_mode
            self.writable.remove(self.mode)
        self.output, self.read_as_enabled = 0.0, False
        self.move()

    def _lay_out(self, base, chain):
        words = [0x5375, 0x6E53]
        for model in chain:
            self.at[model] = base + len(words)
            words += [model, LENGTHS[model], *[NO_INT if model == 120 else NONE] * LENGTHS[model]]
        self.registers = dict(enumerate([*words, NONE, 0], base))

    def _put(self, model, values):
        if model in self.at:
            self.registers |= {self.at[model] + offset: each for offset, each in values.items()}

    @property
    def is_neutral(self):
        return not self.setpoint

    def show(self, function):
        if function != 3:
            raise Refusal(1)
        self.read_as_enabled = self.registers[self.enable] == 1
        return self.registers

    def store(self, address, words):
        written = dict(enumerate(words, address))
        self.writes += written
        if strange := written.keys() - self.writable:
            self.objections.append(f"{self.name} was written at {sorted(strange)}")
            raise Refusal(2)
        dropped = {self.timer_at} if self.timer == "dropped" else set()
        dropped |= self.drops
        self.registers |= {at: word for at, word in written.items() if at not in dropped}
        self.watchdog_steps = round(self.registers[self.timer_at] / self.step_s)
        enabled = self.registers[self.enable] == 1
        raw = signed(self.registers[self.command])
        raw = raw * 0x10000 + self.registers[self.command + 1] if self.wide else raw
        if self.command in written and not (enabled or raw):  # zero needs no enable
            self.accept(0.0)
            self.repeat = 0.0
        elif self.command in written and self.read_as_enabled and not enabled:
            self.received.append(raw * self.unit)  # it has lapsed since it was read
        elif enabled and (
            self.enable in written or (self.command in written and not self.latching)
        ):
            if self.registers[self.mode] != self.right_mode:
                self.objections.append(f"{self.name} was enabled in another mode")
            self.accept(raw * self.unit)
        self.unfed_steps = 0

    def objection(self, value):
        if value and (self.timer == "absent" or not self.watchdog_steps):
            return "nothing would return it to neutral"
        if abs(value) > self.limit + self.unit / 2:
            return "out of range"
        change = min(abs(value - (self.setpoint or 0.0)), abs(value - self.shown))
        return change > self.reach + 1.01 * max(self.unit, 100) and "too fast"

    def revert(self):
        self.registers[self.enable] = 0
        if self.fault == "reboots" and self.timer != "absent":
            self.registers[self.timer_at] = self.watchdog_steps = 0

    def move(self):
        self.output = 0.0 if self.fault in ("stuck", "asleep") else self.setpoint or 0.0
        if self.fault == "frozen":
            return
        self.shown = self.output
        volts = 12_660 * (self.grid.voltage + 0.03 * self.output / self.rating)
        values = [round(self.grid.sun * self.rating / 100), round(self.output / 100), round(volts)]
        values = [NO_INT, NO_INT, NONE] if self.fault == "asleep" else values
        for model, offsets in METERS.items():
            self._put(model, dict(zip(offsets, [*values, 2, 2, 0], strict=True)))
