"""Register maps: where a device keeps each value, and how it wants to be spoken to."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wakegrid.controller import Options

Order = Literal["high_first", "low_first"]
Table = Literal["input", "holding"]
Type = Literal["int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
Address = Annotated[int, Field(ge=0)]
MAX_READ = 125  # registers in one request, by the Modbus specification


class Point(Options):
    """value = raw × scale × 10^(scale factor) + offset."""

    address: Address
    table: Table = "holding"
    type: Type = "uint16"
    scale: float = 1
    offset: float = 0
    scale_factor: Address | None = None
    """The address of an int16 power of ten, read in the same request."""
    min: float | None = None
    max: float | None = None
    """A reading outside these is missing, and no command goes outside them."""
    word_order: Order | None = None
    byte_order: Order | None = None

    @property
    def words(self) -> int:
        return int(self.type[-2:]) // 16

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class SignalPoint(Point):
    missing: list[int | float] = Field(default_factory=list)
    """Raw values that mean no reading, beside the type's usual one."""
    per_unit: bool = False
    """The register holds volts, to be divided by the device's nominal voltage."""
    frozen_after_s: float | None = Field(default=None, gt=0)
    """This value alone counts as missing once it has not changed for so long."""


class CommandPoint(Point):
    table: Literal["holding"] = "holding"
    type: Type = "int16"
    scale_below_zero: float | None = Field(default=None, gt=0)
    """For a per cent of two ratings, one each way: in place of `scale`, for negative values."""


class Constant(Options):
    address: Address
    value: int = Field(default=1, ge=0, le=2**32 - 1)
    type: Literal["uint16", "uint32"] = "uint16"
    setting: bool = False
    """Such as a reversion timer: it must read back right before any command is sent."""
    latches: bool = False
    """The device takes up a changed set-point only when this is written again."""
    strobe: bool = False
    """It clears itself, so it is written after every command, and is not read back."""


class Heartbeat(Options):
    address: Address


class Preset(Options):
    """Registers that only the emulator needs, such as a SunSpec header."""

    address: Address
    values: list[Annotated[int, Field(ge=-32768, le=65535)]] = Field(default_factory=list)
    fill: int = Field(default=0, ge=0, le=65535)
    """This many registers of 0xFFFF follow the values."""
    zeros: int = Field(default=0, ge=0, le=65535)


class RegisterMap(Options):
    signals: dict[str, SignalPoint] = Field(min_length=1, max_length=200)
    commands: dict[str, CommandPoint] = Field(default_factory=dict, max_length=1)
    """A meter needs none."""
    enable: list[Constant] | Constant = Field(default_factory=list)
    """What puts the command in force. Each is read back, and written when it differs."""
    heartbeat: Heartbeat | None = None
    """Gets a new count after every command."""
    word_order: Order = "high_first"
    byte_order: Order = "high_first"
    address_base: Address = 0
    """Taken off every address to give the wire address: 1, or 40001, say."""
    input_address_base: Address | None = None
    """The same for input registers, where it differs: 30001, say."""
    max_gap: int = Field(default=0, ge=0, le=MAX_READ)
    """Unmapped registers that one request may read across."""
    max_registers: int = Field(default=MAX_READ, ge=1, le=MAX_READ)
    pause_s: float = Field(default=0, ge=0, le=10)
    """The silence that the device needs between requests."""
    write_function: Literal[6, 16] = 16
    flash: bool = False
    """The set-point is stored in flash, so an unchanged value is never written again."""
    revert_after_s: float | None = Field(default=None, gt=0)
    """The device's own watchdog or reversion timer. Commands are refreshed at half of it."""
    frozen_after_s: float = Field(default=900, gt=0)
    """If a producing device's signals all stand for so long, and 3 periods, they are missing."""
    presets: list[Preset] = Field(default_factory=list)
    discover: Literal["sunspec"] | None = None
    """Find the points on each device. The addresses given here then serve only the emulator."""

    @property
    def command(self) -> tuple[str, CommandPoint]:
        return next(iter(self.commands.items()))

    @property
    def enables(self) -> list[Constant]:
        return self.enable if isinstance(self.enable, list) else [self.enable]

    def at_voltage(self, nominal_v: float | None) -> RegisterMap:
        """This map for one device, with `per_unit` points scaled."""
        signals = dict(self.signals)
        for name, point in self.signals.items():
            if point.per_unit:
                if not nominal_v:
                    raise ValueError(f"{name} is per_unit, so its device needs nominal_voltage_v")
                signals[name] = point.model_copy(update={"scale": point.scale / nominal_v})
        return self.model_copy(update={"signals": signals})

    def wire(self, address: int, table: Table = "holding") -> int:
        own = table == "input" and self.input_address_base is not None
        return address - (self.input_address_base or 0 if own else self.address_base)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        others: dict[str, Point] = {
            f"enable[{index}]": Point(address=each.address, type=each.type)
            for index, each in enumerate(self.enables)
        }
        if self.heartbeat:
            others["heartbeat"] = Point(address=self.heartbeat.address)
        taken: dict[tuple[bool, Table, int], str] = {}
        for written, points in ((False, self.signals), (True, self.commands), (True, others)):
            for name, point in points.items():
                self._check(name, point, written=written)
                for address in range(point.address, point.address + point.words):
                    other = taken.setdefault((written, point.table, address), name)
                    if other != name:
                        raise ValueError(f"{name} and {other} share the register {address}")
        if (
            self.discover
            and self.commands
            and not (self.revert_after_s and self.revert_after_s >= 1)
        ):
            raise ValueError("discover needs revert_after_s, the time that devices are set to")
        if self.flash and self.revert_after_s and not self.heartbeat:
            raise ValueError("a set-point in flash cannot be refreshed; it needs a heartbeat")
        return self

    def _check(self, name: str, point: Point, *, written: bool) -> None:
        ends = [point.address, point.address + point.words - 1]
        ends += [] if point.scale_factor is None else [point.scale_factor]
        if not all(0 <= self.wire(end, point.table) <= 0xFFFF for end in ends):
            raise ValueError(f"{name}: its address, less the address base, is outside 0 to 65535")
        if not written and max(ends) - min(ends) >= self.max_registers:
            raise ValueError(f"{name}: it and its scale factor do not fit in one request")
        if written and self.write_function == 6 and point.words > 1:
            raise ValueError(f"{name}: function 6 would write a {point.type} in pieces; use 16")
