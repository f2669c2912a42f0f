"""A Modbus TCP server, written from the protocol's specification."""

import socket
import socketserver
import struct
from contextlib import suppress
from threading import Thread


class Refusal(Exception):
    """Its argument is the exception code to reply with."""


class Garbled(Exception):
    """The write was taken, and its echo is wrong."""


class Server(socketserver.ThreadingTCPServer):
    """`units` have `read(function, address, count)` and `write(address, words)`."""

    daemon_threads = allow_reuse_address = True
    cut = False  # nothing reaches the units, as if the controller had died

    def __init__(self, units, lock):
        super().__init__(("127.0.0.1", 0), None)
        self.units, self.lock, self.port = units, lock, self.server_address[1]
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), connection.makefile("rb") as stream:
            while len(head := stream.read(7)) == 7:
                request = stream.read(int.from_bytes(head[4:6]) - 1)
                with self.lock:
                    reply = self._answer(self.units[head[6]], request)
                connection.sendall(head[:4] + struct.pack(">HB", len(reply) + 1, head[6]) + reply)

    def _answer(self, unit, request):
        function, address, count = struct.unpack(">BHH", request[:5])
        try:
            if self.cut:
                raise Refusal(10)
            if function in (3, 4):
                words = unit.read(function, address, count)
                return struct.pack(f">BB{count}H", function, 2 * count, *words)
            words = [count] if function == 6 else struct.unpack(f">{count}H", request[6:])
            unit.write(address, list(words))
        except Refusal as refusal:
            return bytes([function | 0x80, refusal.args[0]])
        except Garbled:
            return struct.pack(">BHH", function, address + 1, count)
        return request[:5]

    def close(self):
        self.shutdown()
        self.server_close()
