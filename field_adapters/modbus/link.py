"""One connection, with pymodbus's retries and reconnects off and every reply checked."""

import asyncio
import logging
import math
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pymodbus import FramerType, ModbusException
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient, AsyncModbusTlsClient

from wakegrid.field_adapters.modbus.layout import Span
from wakegrid.field_adapters.modbus.settings import Endpoint

REDIAL_S = 1.0  # after a peer refused or dropped the connection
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
    def __init__(self, endpoint: Endpoint, timeout_s: float, tls: ssl.SSLContext | None) -> None:
        self.endpoint, self.timeout_s, self._tls = endpoint, timeout_s, tls
        self._client: Any = None
        self._lock = asyncio.Lock()  # ours, so that a command's age is checked after the queue
        self._quiet_until = self._redial_at = 0.0
        self._refusal = ""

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
        reply = await self._exchange(send, what, pause_s, deadline)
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
    ) -> None:
        def send(client: Any) -> Awaitable[Any]:
            if function == 6:
                return client.write_register(address, words[0], device_id=unit)
            return client.write_registers(address, words, device_id=unit)

        what = f"writing {len(words)} registers at {address}"
        reply = await self._exchange(send, what, pause_s, deadline)
        echoed = reply.registers == words if function == 6 else reply.count == len(words)
        if reply.address != address or not echoed:
            raise Fault(f"{what}: the echo differs from the request")

    async def _exchange(
        self, send: Callable[[Any], Awaitable[Any]], what: str, pause_s: float, deadline: float
    ) -> Any:
        """Never cancelled: on Python 3.11 a cancelled request can still go out, late."""
        async with self._lock:
            if (wait_s := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(wait_s)
            if time.monotonic() < deadline and not (self._client and self._client.connected):
                await self._dial()
            if time.monotonic() >= deadline:
                raise Late(f"no time was left in the cycle for {what}")
            try:
                reply = await send(self._client)
            except (ModbusException, OSError):
                self._resynchronise()
                raise NoReply(f"no reply within {self.timeout_s:g} s to {what}") from None
            self._quiet_until = time.monotonic() + pause_s
        if reply.isError():
            code = reply.exception_code
            kind = Illegal if code in (1, 2) else Fault
            raise kind(f"{what}: exception {code}, {_EXCEPTIONS.get(code, 'see its manual')}")
        return reply

    async def _dial(self) -> None:
        if time.monotonic() < self._redial_at:
            raise Fault(self._refusal)
        self.close()
        self._client = self._new_client()
        self._redial_at = time.monotonic() + REDIAL_S
        self._refusal = f"{self.endpoint.label} closed the connection"
        if not await self._client.connect():
            hint = ", or its certificate is not trusted" if self.endpoint.transport == "tls" else ""
            self._refusal = f"cannot connect to {self.endpoint.label}{hint}"
            raise Fault(self._refusal)

    def _resynchronise(self) -> None:
        """A late reply would answer the next request: drop the connection, or wait out the bus."""
        if self.endpoint.serial:
            self._quiet_until = time.monotonic() + self.timeout_s
        elif self._client.connected:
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
