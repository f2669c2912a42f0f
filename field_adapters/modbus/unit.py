"""The registers of one unit: reading and writing them, and what they are known to hold."""

import math
from contextlib import suppress

from wakegrid.field_adapters.modbus import emulator_clock
from wakegrid.field_adapters.modbus.link import Fault, Illegal, Link, NoReply
from wakegrid.field_adapters.modbus.register_map import RegisterMap
from wakegrid.field_adapters.modbus.wire_map import Registers, Span, Write, joined, span_of

MAX_WRITE = 123  # registers in one request, by the Modbus specification


class Unit:
    """Reads and writes are made within a turn of the link."""

    def __init__(self, link: Link, number: int, settings: RegisterMap, speed: float | None) -> None:
        """`speed` is the emulator's that the site expects, or None for a real device."""
        self.link, self.number, self._settings, self.speed = link, number, settings, speed
        self.known: Registers = {}
        self.write_only: set[Span] = set()
        self.not_the_emulator = False  # it answers, but not as the emulator that the site expects
        self.identified: int | None = None  # the link's epoch in which it showed what it is
        self._marked: int | None = None  # and that in which it showed the emulator's mark

    @property
    def answering(self) -> bool:
        return self.link.answering.get(self.number, False)

    @property
    def reply_s(self) -> float:
        return self.link.reply_s.get(self.number, 0.0)

    def is_current(self, epoch: int | None) -> bool:
        return epoch == self.link.epoch and self.link.connected

    async def read(self, span: Span, deadline: float = math.inf) -> list[int]:
        return await self.link.read(self.number, span, self._settings.pause_s, deadline)

    async def read_back(self, span: Span, deadline: float) -> bool:
        """Note what these registers hold. False if they can only be written."""
        if span not in self.write_only:
            try:
                self.known |= span.holding(await self.read(span, deadline))
            except Illegal:
                self.write_only.add(span)
        return span not in self.write_only

    def holds(self, write: Write) -> bool | None:
        """None where that is not known."""
        held = [self.known.get(place) for place in span_of(write).places()]
        return None if None in held else held == write[1]

    def forget(self, span: Span) -> None:
        for place in span.places():
            self.known.pop(place, None)

    def requests(self, writes: list[Write]) -> list[Write]:
        most = min(self._settings.max_registers, MAX_WRITE)
        return joined(writes, 1 if self._settings.write_function == 6 else most)

    async def write(self, write: Write, deadline: float) -> None:
        """Only to the peer that showed what it is. Without a reply, it is read back."""
        span, (address, words), settings = span_of(write), write, self._settings
        await self.verify(deadline)
        epoch = self.identified if self.speed is None and settings.discover else self._marked
        self.forget(span)
        try:
            function, pause_s = settings.write_function, settings.pause_s
            await self.link.write(self.number, function, address, words, pause_s, deadline, epoch)
        except NoReply as unknown:
            try:
                held = await self.read(span, deadline)
            except Fault:
                raise unknown from None
            if held != words:
                raise Fault(f"{unknown}, and the value did not arrive") from None
        self.known |= span.holding(words)

    async def write_to_stay(self, writes: list[Write], deadline: float) -> str:
        """Each only once the one before has stayed, as devices acknowledge values that they drop.

        Returns which was dropped, in words.
        """
        for write in writes:
            await self.write(write, deadline)
            if await self.read_back(span_of(write), deadline) and not self.holds(write):
                return f"it acknowledges register {write[0]}, and does not keep the value"
        return ""

    async def verify(self, deadline: float) -> None:
        """A real device may have taken the emulator's address since it last showed its mark."""
        if self.speed is not None and not self.is_current(self._marked):
            await self._read_mark(deadline)

    async def _read_mark(self, deadline: float) -> int:
        assert self.speed is not None
        try:
            tick = emulator_clock.tick_of(
                await self.read(emulator_clock.SPAN, deadline), self.speed
            )
        except Illegal:
            tick = None
        self.not_the_emulator = tick is None
        self._marked = None if self.not_the_emulator else self.link.epoch
        if tick is None:
            raise Fault("it is not a Wakegrid emulator with the site's `clock`")
        return tick

    async def tick(self) -> int:
        async with self.link.turn(self.number):
            return await self._read_mark(math.inf)

    async def is_emulated(self) -> bool:
        async with self.link.turn(self.number):
            with suppress(Illegal):
                return emulator_clock.is_mark(await self.read(emulator_clock.SPAN))
        return False

    async def skip_step(self) -> None:
        """Tell a lockstep emulator that this device gets no command in this step."""
        async with self.link.turn(self.number):
            await self.write((emulator_clock.SKIP_REGISTER, [1]), math.inf)
