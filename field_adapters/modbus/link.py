"""One connection, with pymodbus's retries and reconnects off and every reply checked."""

import asyncio
import logging
import math
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from pymodbus import FramerType, ModbusException
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient, AsyncModbusTlsClient

from wakegrid.field_adapters.modbus.layout import Span
from wakegrid.field_adapters.modbus.settings import Endpoint

REDIAL_S = 1.0  # after a peer refused or dropped the connection
PATIENCE = 3  # times its last reply time: the least that a unit on a shared link is given
_EXCEPTIONS = {
    1: "illegal function; check write_function and table",
    2: "illegal address; check addresses, address_base and max_gap",
    3: "illegal value",
    4: "device failure",
    6: "busy",
    10: "no gateway path",
    11: "no reply behind the gateway",
}

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # each fault is logged once, by device


class Fault(Exception):
    """A request that failed, in words for the operator."""


class NoReply(Fault):
    """The outcome is unknown."""


class Illegal(Fault):
    """The device has no such function or register."""


class Late(Fault):
    """Not sent, because its time had passed."""


class Link:
    """Reads and writes are made within a `turn`."""

    def __init__(
        self, endpoint: Endpoint, timeout_s: float, tls: ssl.SSLContext | None, *, shared: bool
    ) -> None:
        self.endpoint, self.timeout_s, self._tls, self.shared = endpoint, timeout_s, tls, shared
        self.reply_s: dict[int, float] = {}  # by unit: how long its last reply took
        self.epoch = 0  # changes whenever another peer may have taken this one's place
        self._waiting = 0
        self._rationed_until = 0.0
        self._owed_until: dict[int, float] = {}  # by unit: a late RTU reply may still come
        self._client: Any = None
        self._lock = asyncio.Lock()  # ours, so that a command's age is checked after the queue
        self._quiet_until = self._redial_at = 0.0
        self._refusal = ""

    @asynccontextmanager
    async def turn(self, unit: int) -> AsyncIterator[None]:
        """The link for one unit's requests, so that a slow unit cannot come between them."""
        if (wait_s := self._owed_until.pop(unit, 0.0) - time.monotonic()) > 0:
            await asyncio.sleep(wait_s)
        self._waiting += 1
        async with self._lock:
            self._waiting -= 1
            yield

    @property
    def connected(self) -> bool:
        """pymodbus still says so if the peer hung up while it was connecting."""
        transport = self._client and self._client.ctx.transport
        return bool(transport and not transport.is_closing())

    async def read(
        self, unit: int, span: Span, pause_s: float = 0, deadline: float = math.inf
    ) -> list[int]:
        def send(client: Any) -> Awaitable[Any]:
            read = (
                client.read_input_registers
                if span.table == "input"
                else client.read_holding_registers
            )
            return read(span.address, count=span.count, device_id=unit)

        what = f"reading {span.count} {span.table} registers at {span.address}"
        reply = await self._exchange(unit, send, what, pause_s, deadline)
        if len(reply.registers) != span.count:
            raise Fault(f"{what} gave {len(reply.registers)}")
        return reply.registers

    async def write(
        self,
        unit: int,
        function: int,
        address: int,
        words: list[int],
        pause_s: float,
        deadline: float,
        epoch: int | None = None,
    ) -> None:
        """With `epoch`, only to the peer that was there in that epoch."""

        def send(client: Any) -> Awaitable[Any]:
            if epoch not in (None, self.epoch):
                raise Fault("the connection was lost before the command went out")
            if function == 6:
                return client.write_register(address, words[0], device_id=unit)
            return client.write_registers(address, words, device_id=unit)

        what = f"writing {len(words)} registers at {address}"
        reply = await self._exchange(unit, send, what, pause_s, deadline)
        echoed = reply.registers == words if function == 6 else reply.count == len(words)
        if reply.address != address or not echoed:
            raise Fault(f"{what}: the echo differs from the request")

    async def _exchange(
        self,
        unit: int,
        send: Callable[[Any], Awaitable[Any]],
        what: str,
        pause_s: float,
        deadline: float,
    ) -> Any:
        """Never cancelled: on Python 3.11 a cancelled request can still go out, late."""
        if (wait_s := self._quiet_until - time.monotonic()) > 0:
            await asyncio.sleep(wait_s)
        if time.monotonic() < deadline and not self.connected:
            await self._dial()
        if (sent := time.monotonic()) >= deadline:
            raise Late(f"no time was left in the cycle for {what}")
        wait_s = self._wait_s(unit, sent, deadline)
        self._client.ctx.comm_params.timeout_connect = wait_s  # also its wait for a reply
        try:
            reply = await send(self._client)
        except (ModbusException, OSError):
            self._resynchronise(unit, wait_s)
            raise NoReply(f"no reply within {wait_s:.3g} s to {what}") from None
        finally:
            now = time.monotonic()
            if now - sent > (deadline - sent) / (self._waiting + 2) or now - sent >= wait_s:
                self._rationed_until = deadline if math.isfinite(deadline) else 0.0
        self.reply_s[unit], self._quiet_until, self._redial_at = now - sent, now + pause_s, 0.0
        if reply.isError():
            code = reply.exception_code
            kind = Illegal if code in (1, 2) else Fault
            raise kind(f"{what}: exception {code}, {_EXCEPTIONS.get(code, 'see its manual')}")
        return reply

    def _wait_s(self, unit: int, now: float, deadline: float) -> float:
        """Once a unit has overrun its share of a shared link, the rest split the time left."""
        if not self.shared:
            return self.timeout_s
        shares = self._waiting + 2 if now < self._rationed_until else 2 if self._waiting else 1
        if self.endpoint.serial:  # a timeout is followed by as long a silence
            shares *= 2
        least_s = PATIENCE * self.reply_s.get(unit, 0.0)
        return min(self.timeout_s, max((deadline - now) / shares, least_s))

    async def _dial(self) -> None:
        if time.monotonic() < self._redial_at:
            raise Fault(self._refusal)
        self.close()
        self._client = self._new_client()
        self.epoch += 1
        self._redial_at = time.monotonic() + REDIAL_S
        self._refusal = f"{self.endpoint.label} closed the connection"
        if not await self._client.connect():
            hint = ", or its certificate is not trusted" if self.endpoint.transport == "tls" else ""
            self._refusal = f"cannot connect to {self.endpoint.label}{hint}"
            self._redial_at = time.monotonic() + REDIAL_S
            raise Fault(self._refusal)

    def _resynchronise(self, unit: int, waited_s: float) -> None:
        """A late reply would answer the next request: drop the connection, or wait out the bus."""
        self.epoch += 1
        if framer_of(self.endpoint) == FramerType.RTU:
            self._owed_until[unit] = time.monotonic() + 2 * self.timeout_s - waited_s
        if self.endpoint.serial:
            self._quiet_until = time.monotonic() + waited_s
        elif self.connected:
            self.close()
            self._redial_at = 0.0  # the peer did not hang up, and its other units are waiting

    def _new_client(self) -> Any:
        end = self.endpoint
        common: dict[str, Any] = {"timeout": self.timeout_s, "retries": 0, "reconnect_delay": 0}
        if end.serial:
            return AsyncModbusSerialClient(
                end.serial,
                baudrate=end.baudrate,
                parity=end.parity,
                stopbits=end.stopbits,
                **common,
            )
        assert end.host
        if end.transport == "tls":
            assert self._tls
            return AsyncModbusTlsClient(end.host, port=end.tcp_port, sslctx=self._tls, **common)
        return AsyncModbusTcpClient(end.host, port=end.tcp_port, framer=framer_of(end), **common)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


def framer_of(endpoint: Endpoint) -> FramerType:
    return FramerType.RTU if endpoint.transport.startswith("rtu") else FramerType.SOCKET
