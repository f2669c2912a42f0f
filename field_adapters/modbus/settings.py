"""The `plant:` block of a Modbus site."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from wakegrid.controller import InputFile, Options
from wakegrid.controller.api.options import locate, validate
from wakegrid.controller.inputs.yaml_file import read_yaml
from wakegrid.field_adapters.modbus.register_map import RegisterMap

MAX_DEVICES = 5000


class Tls(Options):
    ca: InputFile
    """The certificates to trust. The peer's name or address must be in its certificate."""
    cert: InputFile | None = None
    key: InputFile | None = None
    """Our own certificate and key, for a peer that asks for one."""


class Endpoint(Options):
    """Devices with equal endpoints share one connection, as behind a gateway or on a bus."""

    transport: Literal["tcp", "tls", "rtu_over_tcp", "rtu"] = "tcp"
    host: str | None = Field(default=None, min_length=1)
    port: int | None = Field(default=None, ge=1, le=65535)
    """Left out: 502, or 802 for TLS."""
    serial: str | None = None
    """The serial port, for RTU."""
    baudrate: int = Field(default=19200, ge=300)
    parity: Literal["N", "E", "O"] = "N"
    stopbits: Literal[1, 2] = 1

    @property
    def tcp_port(self) -> int:
        return self.port or (802 if self.transport == "tls" else 502)

    @property
    def silence_s(self) -> float:
        """Between two RTU frames: 3.5 characters of 11 bits, and 1.75 ms above 19,200 baud."""
        return max(3.5 * 11 / self.baudrate, 0.00175) if self.transport.startswith("rtu") else 0.0

    @property
    def label(self) -> str:
        return self.serial or f"{self.host}:{self.tcp_port}"


class DeviceOptions(Endpoint):
    name: str
    """That of an agent, or of one of the task's meters."""
    map: str
    """A key of `maps`, or a built-in map."""
    unit: int = Field(default=1, ge=0, le=255)
    nominal_voltage_v: float | None = Field(default=None, ge=50)  # less would be kV
    """At its terminals, for `per_unit` points. Left out: that of its bus in the network."""
    rating_va: float | None = Field(default=None, gt=0)
    """100 % of reactive power, for a SunSpec device that does not say. Left out: the DG's."""
    steer_without_watchdog: bool = False
    """Command it even if nothing would return it to neutral when the controller dies."""

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if (self.transport == "rtu") != bool(self.serial) or bool(self.host) == bool(self.serial):
            raise ValueError("give `host`, or `transport: rtu` with `serial`")
        if self.transport.startswith("rtu") and not 1 <= self.unit <= 247:
            raise ValueError("an RTU unit is 1 to 247; 0 would command every device on the line")
        return self

    @property
    def endpoint(self) -> Endpoint:
        fields = self.model_dump(include=set(Endpoint.model_fields))
        return Endpoint.model_validate(fields | {"port": self.tcp_port})


class ModbusOptions(Options):
    devices: list[DeviceOptions] = Field(min_length=1, max_length=MAX_DEVICES)
    maps: dict[str, RegisterMap] = Field(default_factory=dict)
    """Register maps by name: each written out, or the path of a YAML file."""
    timeout_s: float = Field(default=1, gt=0, le=60)
    """The wait for one reply."""
    tls: Tls | None = None
    clock: Literal["real", "lockstep"] | Annotated[float, Field(gt=0)] = "real"
    """With `wakegrid emulate` only: `lockstep`, or how many times faster than real time."""

    @field_validator("maps", mode="before")
    @classmethod
    def _read_files(cls, maps: object, info: ValidationInfo) -> object:
        if not isinstance(maps, dict):
            return maps
        return {
            name: read_map(locate(Path(given), info)) if isinstance(given, str) else given
            for name, given in maps.items()
        }

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for what, keys in {
            "the name": [each.name for each in self.devices],
            "the address": [f"{each.label} unit {each.unit}" for each in self.devices],
            "the settings of": [
                each.label for each in {device.endpoint for device in self.devices}
            ],
        }.items():
            key, count = Counter(keys).most_common(1)[0]
            if count > 1:
                raise ValueError(
                    f"{count} devices {'differ on' if 'settings' in what else 'have'} {what} {key}"
                )
        if self.tls is None and any(each.transport == "tls" for each in self.devices):
            raise ValueError("a device uses TLS, so `tls: {ca: FILE}` must say whom to trust")
        return self

    @property
    def speed(self) -> float:
        """Plant seconds per wall second; 0 in lockstep."""
        if isinstance(self.clock, str):
            return 1.0 if self.clock == "real" else 0.0
        return self.clock


def read_map(path: Path) -> RegisterMap:
    document = read_yaml(path)
    return validate(RegisterMap, document.data, document)
