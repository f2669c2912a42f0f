"""The emulator's own keys in the `emulator:` block. The other keys are the simulated plant's."""

import math
from typing import Literal, get_args

from pydantic import Field

from wakegrid.controller import InputFile, Options

FaultKind = Literal["dead", "slow", "busy", "sleeping", "frozen", "reboot", "stuck"]
FAULTS: tuple[str, ...] = get_args(FaultKind)  # numbered from 1 in the fault register


class FaultOptions(Options):
    kind: FaultKind
    devices: list[str] | None = None
    """Left out: all."""
    from_s: float = Field(default=0, ge=0)
    until_s: float = Field(default=math.inf, ge=0)
    chance: float | None = Field(default=None, gt=0, le=1)
    """If given, the fault strikes at random, with this chance per device and period."""
    lasts_s: float = Field(default=0, ge=0)
    """How long each random strike lasts; at least one step."""


class ServerTls(Options):
    cert: InputFile
    key: InputFile
    ca: InputFile | None = None
    """If given, clients must show a certificate that it signed."""


class EmulatorOptions(Options):
    faults: list[FaultOptions] = Field(default_factory=list)
    reply_delay_s: float = Field(default=0, ge=0, le=60)
    tls: ServerTls | None = None
    serial_ports: dict[str, str] = Field(default_factory=dict)
    """For each serial port that the controller uses, the port at the other end of its cable."""
    allow_remote: bool = False
    """Listen on addresses other than loopback."""
