"""A voltage meter. Offsets count from a model's id, as in SunSpec's published models."""

import struct

from .server import Refusal

NO_INT = 0x8000
PLAIN = {
    "signals": {
        "voltage_pu": {"table": "input", "address": 30, "type": "float32", "per_unit": True}
    }
}


def words(value):
    return list(struct.unpack(">2H", struct.pack(">f", value)))


class Meter:
    """`model` is 203, 213 or "plain". `volts` is between lines, and None is not available."""

    def __init__(self, name, model, volts):
        self.name, self.model, self.volts = name, model, volts
        self.dead, self.reads, self.writes = False, 0, []
        self.register_map = (lambda: PLAIN) if model == "plain" else None

    def _registers(self):
        volts = float("nan") if self.volts is None else self.volts
        if self.model == "plain":
            return dict(enumerate(words(volts), 30))
        if self.model == 203:
            block = [203, 105, *[NO_INT] * 105]
            block[11], block[15] = NO_INT if self.volts is None else round(volts), 0  # PPV, V_SF
        else:
            block = [213, 124, *words(float("nan")) * 62]
            block[18:20] = words(volts)  # PPV
        return dict(enumerate([0x5375, 0x6E53, 1, 65, *[0] * 65, *block, 0xFFFF, 0], 40000))

    def read(self, function, address, count):
        self.reads += 1
        if self.dead:
            raise Refusal(11)
        if function != (4 if self.model == "plain" else 3):
            raise Refusal(1)
        registers = self._registers()
        try:
            return [registers[at] for at in range(address, address + count)]
        except KeyError:
            raise Refusal(2) from None

    def write(self, address, values):
        self.writes.append((address, values))
        raise Refusal(1)
