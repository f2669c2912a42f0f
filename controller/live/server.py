"""The live page's own process. It reads snapshots from its input, and ends when that does."""

import json
import os
import pickle
import socket
import sys
from contextlib import suppress
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST

from wakegrid.controller.live.metrics import Metrics
from wakegrid.controller.live.snapshot import Outline, Snapshot
from wakegrid.controller.live.view import View

HOSTS = ("127.0.0.1", "localhost", "[::1]")  # with any port, which a tunnel may change
TEXT, JSON = "text/plain; charset=utf-8", "application/json"
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
}


class Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, outline: Outline, now: Snapshot) -> None:
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.outline, self.now, self.view = listener, outline, now, View(outline)

    @cached_property
    def script(self) -> str:
        return Path(__file__).with_name("live.js").read_text("utf-8")

    def answer(self, path: str) -> tuple[int, str, str]:
        now = self.now
        match path:
            case "/":
                return 200, "text/html; charset=utf-8", self.view.page()
            case "/live.js":
                return 200, "text/javascript; charset=utf-8", self.script
            case "/parts":
                return 200, JSON, json.dumps(self.view.parts(now))
            case "/metrics":
                return 200, CONTENT_TYPE_LATEST, Metrics(self.outline, now).text().decode()
            case "/health":
                state, problem = now.health()
                told = {"status": state, "problem": problem, "step": now.step, "age_s": now.age_s}
                return 503 if problem else 200, JSON, json.dumps(told)
        return 404, TEXT, "There are /, /metrics and /health.\n"


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        host = self.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in HOSTS:  # as after DNS rebinding
            self._reply(403, TEXT, "Ask for 127.0.0.1 or localhost.\n")
        elif self.command not in ("GET", "HEAD"):
            self._reply(405, TEXT, "This page is read-only.\n")
        else:
            return True
        return False

    def do_GET(self) -> None:
        try:
            answer = self.server.answer(self.path.partition("?")[0])
        except Exception as error:
            answer = 500, TEXT, f"{type(error).__name__}: {error}\n"
        self._reply(*answer)

    do_HEAD = do_GET

    def _reply(self, status: int, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        own = {"Content-Type": kind, "Content-Length": str(len(body)), "Allow": "GET, HEAD"}
        for name, value in (HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """The terminal is the run's."""


def main() -> None:
    pipe, listener = sys.stdin.buffer, socket.socket(fileno=int(sys.argv[1]))
    with suppress(EOFError, pickle.UnpicklingError):
        server = Server(listener, pickle.load(pipe), pickle.load(pipe))
        Thread(target=server.serve_forever, daemon=True).start()
        while True:
            server.view.note(server.now)
            server.now = pickle.load(pipe)
    os._exit(0)  # without waiting for a drawing


if __name__ == "__main__":
    main()
