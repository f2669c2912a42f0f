"""What every mock device has: a watchdog, faults, and a log of what it accepted."""

from .server import Garbled, Refusal

WIRE_FAULTS = ("busy", "refuses_writes", "refuses_reads", "garbles", "reboots", "falls_back")


def signed(word):
    return word - 0x10000 if word & 0x8000 else word


class Device:
    """A subclass has `show`, `store`, `move`, `revert` and `objection`."""

    faults = WIRE_FAULTS
    neutral = 0.0

    def __init__(self, name, watchdog_steps=3):
        self.name, self.watchdog_steps = name, watchdog_steps
        self.fault, self.busy_writes = None, 0
        self.setpoint = None  # in force
        self.unfed_steps = 0
        self.repeat = None  # a value that may come again in this step, as the same command
        self.received, self.objections, self.history = [], [], []

    def read(self, function, address, count):
        if count > 2:  # a poll, and so another cycle
            self.repeat = None
        if self.fault in ("busy", "refuses_reads"):
            raise Refusal(6 if self.fault == "busy" else 4)
        registers = self.show(function)
        try:
            return [registers[at] & 0xFFFF for at in range(address, address + count)]
        except KeyError:
            raise Refusal(2) from None

    def write(self, address, words):
        if self.fault in ("busy", "refuses_writes") or self.busy_writes:
            self.busy_writes = max(self.busy_writes - 1, 0)
            raise Refusal(6)
        self.store(address, words)
        if self.fault == "garbles":
            self.repeat = self.setpoint
            raise Garbled

    def accept(self, value):
        if objection := self.objection(value):
            self.objections.append(f"{self.name} got {value:g} at {self.history}: {objection}")
        if value != self.repeat:
            self.received.append(value)
        self.setpoint = value

    def advance(self):
        self.unfed_steps += 1
        self.history = [*self.history[-8:], (self.fault, self.setpoint and round(self.setpoint, 2))]
        lapsed = self.watchdog_steps and self.unfed_steps > self.watchdog_steps
        if lapsed or self.fault in ("reboots", "falls_back"):
            self.setpoint = None
            self.revert()
        self.move()
