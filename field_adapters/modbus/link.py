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
from pymodbus.client import (
    AsyncModbusSerialClient,
    AsyncModbusTcpClient,
    AsyncModbusTlsClient,
    ModbusBaseClient,
)
from pymodbus.pdu import ModbusPdu, PDUexception

from wakegrid.field_adapters.modbus.settings import Endpoint
from wakegrid.field_adapters.modbus.wire_map import Span

# Ours; the specification sets no times. tests/field_adapters/test_modbus_faults.py has the cases.
REDIAL_S = 1.0  # after a peer refused or dropped the connection
WAKE_S = 5.0  # for which a device may ignore a new connection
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


class Unconfirmed(Fault):
    """The outcome is unknown."""


class NoReply(Unconfirmed):
    """Nothing came back in time."""


class Illegal(Fault):
    """The device has no such function or register."""


class Late(Fault):
    """Not sent, because its time had passed."""


class Link:
    """Reads and writes are made within a `turn`."""

    def __init__(
        self,
        endpoint: Endpoint,
        timeout_s: float,
        tls: ssl.SSLContext | None,
        *,
        shared: bool,
        wake_s: float = WAKE_S,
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
        self.answering: dict[int, bool] = {}  # by unit: did it reply itself to its last request?
        self.wake_s = 0.0 if endpoint.serial else wake_s
        self._dialled_at = self._heard_at = -math.inf
        self._ignored: set[int] = set()  # the units with unanswered requests on this connection
        self._slow_to_wake = False  # has this peer answered only after it ignored a request?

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

    @property
    def waking(self) -> bool:
        """Is this a young connection, on which the peer may yet begin to answer?"""
        now = time.monotonic()
        # Behind a gateway, a silence while others answer is a dead unit's.
        suspected = self._heard_at < (now - 2 * self.wake_s if self.shared else self._dialled_at)
        young = self.connected and now < self._dialled_at + self.wake_s
        return young and (suspected or self._slow_to_wake)

    async def read(
        self, unit: int, span: Span, pause_s: float = 0, deadline: float = math.inf
    ) -> list[int]:
        def send(client: ModbusBaseClient) -> Awaitable[ModbusPdu]:
            is_input = span.table == "input"
            read = client.read_input_registers if is_input else client.read_holding_registers
            return read(span.address, count=span.count, device_id=unit)

        what = f"reading {span.count} {span.table} registers at {span.address}"
        while True:
            try:
                reply = await self._exchange(unit, send, what, pause_s, deadline)
                break
            except NoReply:
                alone = not self.shared or self._slow_to_wake or math.isinf(deadline)
                if not (alone and self.waking and time.monotonic() + self.timeout_s < deadline):
                    raise
        if len(reply.registers) != span.count:
            raise Fault(f"{what} gave {len(reply.registers)}")
        return list(reply.registers)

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

        def send(client: ModbusBaseClient) -> Awaitable[ModbusPdu]:
            if epoch not in (None, self.epoch):
                raise Fault("the connection was lost before the command went out")
            if function == 6:
                return client.write_register(address, words[0], device_id=unit)
            return client.write_registers(address, words, device_id=unit)

        what = f"writing {len(words)} registers at {address}"
        reply = await self._exchange(unit, send, what, pause_s, deadline)
        echoed = reply.registers == words if function == 6 else reply.count == len(words)
        if reply.address != address or not echoed:
            raise Unconfirmed(f"{what}: the echo differs from the request")

    async def _exchange(
        self,
        unit: int,
        send: Callable[[ModbusBaseClient], Awaitable[ModbusPdu]],
        what: str,
        pause_s: float,
        deadline: float,
    ) -> ModbusPdu:
        """Not cancelled at a deadline: its request may be out, and the reply must be heard."""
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
        except ModbusException, OSError:
            self.answering[unit] = False
            self._resynchronise(unit, wait_s)
            raise NoReply(f"no reply within {wait_s:.3g} s to {what}") from None
        finally:
            now = time.monotonic()
            if now - sent > (deadline - sent) / (self._waiting + 2) or now - sent >= wait_s:
                self._rationed_until = deadline if math.isfinite(deadline) else 0.0
        self.reply_s[unit], self._redial_at = now - sent, 0.0
        code = reply.exception_code if isinstance(reply, PDUexception) else None
        self.answering[unit] = code not in (10, 11)
        self._quiet_until = now + max(pause_s, self.endpoint.silence_s)
        self._heard(unit, reply, what)
        if code is not None:
            kind = {1: Illegal, 2: Illegal, 11: Unconfirmed}.get(code, Fault)
            raise kind(f"{what}: exception {code}, {_EXCEPTIONS.get(code, 'see its manual')}")
        return reply

    def _heard(self, unit: int, reply: ModbusPdu, what: str) -> None:
        """Without a transaction id, the first reply after a silence may be to an old request."""
        ignored = unit in self._ignored
        self._slow_to_wake |= ignored and self._heard_at < self._dialled_at
        self._heard_at = time.monotonic()
        self._ignored.discard(unit)
        if ignored and (framer_of(self.endpoint) == FramerType.RTU or not reply.transaction_id):
            self._quiet_until = self._heard_at + self.timeout_s
            raise NoReply(f"the reply to {what} may be to an earlier request")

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
        self._client.ctx.set_max_no_responses(2**31)  # we decide when to hang up
        self.epoch += 1
        self._dialled_at, self._ignored = time.monotonic(), set()
        self._redial_at = time.monotonic() + REDIAL_S
        self._refusal = f"{self.endpoint.label} closed the connection"
        if not await self._client.connect():
            hint = ", or its certificate is not trusted" if self.endpoint.transport == "tls" else ""
            self._refusal = f"cannot connect to {self.endpoint.label}{hint}"
            self._redial_at = time.monotonic() + REDIAL_S
            raise Fault(self._refusal)

    def _resynchronise(self, unit: int, waited_s: float) -> None:
        """A late reply would answer the next request: drop the connection, or wait out the bus.

        A peer that ignores the start of each connection would never be reached that way.
        """
        heard = self._slow_to_wake and time.monotonic() < self._heard_at + self.wake_s
        if self.waking or (heard and self.connected):
            self._ignored.add(unit)
            return
        self.epoch += 1
        if framer_of(self.endpoint) == FramerType.RTU:
            self._owed_until[unit] = time.monotonic() + 2 * self.timeout_s - waited_s
        if self.endpoint.serial:
            self._quiet_until = time.monotonic() + waited_s
        elif self.connected:
            self.close()
            self._redial_at = 0.0  # the peer did not hang up, and its other units are waiting

    def _new_client(self) -> ModbusBaseClient:
        end = self.endpoint
        common: dict[str, Any] = {"timeout": self.timeout_s, "retries": 0, "reconnect_delay": 0}
        if end.serial:
            line = end.model_dump(include={"baudrate", "parity", "stopbits"})
            return AsyncModbusSerialClient(end.serial, **line, **common)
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
