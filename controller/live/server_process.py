"""Owns the port and the server's process. Nothing that the server does can hold up the caller."""

import os
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from threading import Event, Thread
from typing import IO

from wakegrid.controller.api import InputError
from wakegrid.controller.api.setup import Logger

HOST = "127.0.0.1"
NICENESS = 10


class ServerProcess:
    def __init__(self, port: int, log: Logger) -> None:
        """Takes the port at once, so that a run is refused before it leaves anything behind."""
        if os.name != "posix":
            raise InputError("--serve needs Linux or macOS")
        if not 0 <= port <= 65535:
            raise InputError(f"--port must be between 0 and 65535, not {port}")
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise InputError(
                f"--serve: cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}; "
                "choose another --port, or 0 for a free one"
            ) from None
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/"
        self._log, self._closed = log, False
        self._process: subprocess.Popen[bytes] | None = None
        self._newest: deque[bytes] = deque(maxlen=1)
        self._waiting = Event()

    def start(self, first: bytes) -> None:
        """The server ends when its input does, and so with this process, however that dies."""
        with self._socket:
            number = self._socket.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.server", str(number)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[number],
                process_group=0,  # Ctrl-C is for the run; a new session would void the niceness
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        with suppress(OSError):  # from here, because its imports are the server's hardest work
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + NICENESS)
        self._log.info("serving", url=self.url, pid=self._process.pid)
        Thread(target=self._pump, args=(self._process.stdin, first), daemon=True).start()

    def offer(self, message: bytes) -> None:
        """Replaces a message that has not left yet."""
        self._newest.append(message)
        self._waiting.set()

    def _pump(self, pipe: IO[bytes], message: bytes) -> None:
        with suppress(OSError), pipe:
            while not self._closed:
                pipe.write(message)
                pipe.flush()
                self._waiting.wait()
                self._waiting.clear()
                message = self._newest.pop() if self._newest else b""
        if not self._closed:
            self._log.warning("server_lost", url=self.url)

    def close(self) -> None:
        self._closed = True
        self._waiting.set()
        self._socket.close()
        if self._process:
            self._process.kill()
            self._process.wait()
