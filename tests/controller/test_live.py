"""`run --serve`: the page, its metrics and its health, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection, IncompleteRead
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from wakegrid import controller
from wakegrid.controller.api.results import Chart, Line, Map, Results
from wakegrid.controller.live import feed
from wakegrid.controller.reporting.drawing import draw

NASTY = "<img src=x>$a$"
PLUGIN = f"""
import numpy as np
from wakegrid.controller import Command, Options, Response, Signal, Spaces, hookimpl


class Tanks:
    "A plant, its task, a learner and a guard in one, with no positions."
    Options, actions, simulated = Options, "setpoint", False
    agents, wall_period_s = [f"K{{number}}" for number in range(999)] + ["{NASTY}"], 0.05
    spaces, faults = Spaces(("level",), 1, 1), {{999: "no answer"}}

    def __init__(self, options, setup):
        self.signals, self.command, self.log = ["level"], "valve", setup.log
        if setup.task is None:
            self.signals = [Signal("level", "m")]
            self.command = Command("valve", "", *np.outer([0, 1, 1, 0], np.ones(1000)))

    def read(self): return 0.0, np.full((1, 1000), 2.5)
    def write(self, command): pass
    def observe(self, step): pass
    def decode(self, actions, step): pass
    def act(self, observation): pass
    def safe_law(self, step): return self.command.neutral
    def glance(self, step, results): raise ValueError("this costs only the glance")

    def inspect(self, step, trip):
        trip(np.arange(1000) == 500, Response.HOLD, "<b>too full</b>")
        if step.index and __import__("os").environ.get("TANKS_FAIL"):
            raise ValueError("burst")


for role in ("plants", "tasks", "learners", "guards"):
    globals()[f"register_{{role}}"] = hookimpl(lambda register: register("tanks", Tanks))
"""


@pytest.fixture
def tanks(site, tmp_path):
    (tmp_path / "tanks.py").write_text(PLUGIN)
    part = {"kind": "tanks"}
    return site(plugins=["tanks.py"], task=part, plant=part, learner=part, guards=[part])


def until(found):
    deadline = time.monotonic() + 120
    while not (value := found()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def events(out, name):
    path = out / "events.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == name]


def ask(url, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    except ConnectionError, IncompleteRead:  # a server may end in the middle of an answer
        return None, ""
    finally:
        connection.close()


@contextmanager
def served(path, out, **keys):
    """A run on a thread, which stalls while `going` is clear."""
    stop, going = threading.Event(), threading.Event()
    going.set()
    keys |= {"out": out, "serve": 0, "stop": stop, "progress": lambda *_: going.wait()}
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(controller.run, path, **keys)
        try:
            (event,) = until(lambda: events(out, "serving") or (run.done() and run.result()))
            until(lambda: "running" in ask(event["url"], "/health")[1])
            yield SimpleNamespace(**event, run=run, going=going)
        finally:
            stop.set()
            going.set()


def test_metrics_health_and_refusals(tanks, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "AT_LEAST_EVERY_S", 0.3)
    with served(tanks, tmp_path / "run", write=True) as live:
        families = text_string_to_metric_families(ask(live.url, "/metrics")[1])
        got = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
        assert got["wakegrid_reading", "K7", "level"] == 2.5
        assert [got["wakegrid_device_healthy", name] for name in ("K7", "K500", NASTY)] == [1, 0, 0]
        assert got["wakegrid_guard_trips_total", "<b>too full</b>"] == 1
        assert ("wakegrid_overruns_total",) in got
        assert ask(live.url, "/", "HEAD", Host="localhost:9") == (200, "")
        assert ask(live.url, "/", Host="localhost.example")[0] == 403
        assert ask(live.url, "/", "POST")[0] == 405
        assert ask(live.url, "/server.py")[0] == 404
        live.going.clear()
        until(lambda: ask(live.url, "/health")[0] == 503)
        live.going.set()
        until(lambda: ask(live.url, "/health")[0] == 200)
        monkeypatch.setenv("TANKS_FAIL", "1")
        until(lambda: "burst" in ask(live.url, "/health")[1])
        assert ask(live.url, "/health")[0] == 503
    assert isinstance(live.run.exception(), controller.RunError)
    assert events(tmp_path / "run", "glance_dropped")
    assert ask(live.url, "/health")[0] is None


def test_a_stuck_then_dead_server_changes_nothing(site, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "AT_LEAST_EVERY_S", 0)
    path = site(wind={"markov": {"directions_deg": [266, 270], "speeds_ms": [8], "stay": 0.9}})
    sent, out, offer = [], tmp_path / "run", feed.ServerProcess.offer

    def flood(link, message):
        sent.append(message)
        if len(sent) in (1, 5):
            number = signal.SIGSTOP if len(sent) == 1 else signal.SIGKILL
            os.kill(events(out, "serving")[0]["pid"], number)
        offer(link, message * 1000)  # more than a pipe holds

    monkeypatch.setattr(feed.ServerProcess, "offer", flood)
    watched = controller.run(path, steps=2000, out=out, serve=0).summary
    alone = controller.run(path, steps=2000, out=tmp_path / "alone").summary
    assert watched | {"loop_seconds": 0} == alone | {"loop_seconds": 0}
    assert events(out, "server_lost")
    shown = Results.model_validate_json(feed.pickle.loads(sent[-1]).results).figures
    for name in ("gain_pct", "run_gain_pct", "energy_mwh"):
        assert shown[name] == pytest.approx(alone[name])


def test_a_port_in_use_leaves_no_folder(site, command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, said = command("run", site(), "--serve", "--port", port, "--out", "run")
    assert code == 2 and f"cannot listen on 127.0.0.1:{port}" in said
    assert not (tmp_path / "run").exists()


def test_the_server_ends_with_a_killed_run(tanks, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")  # the user's files are not imported
    words = ["-P", "-m", "wakegrid.controller", "run", tanks, "--serve", "--port", "0"]
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path, stdout=subprocess.PIPE) as run:
        try:
            url = run.stdout.readline().decode().removeprefix("Live page: ").strip()
            assert ask(url, "/")[0] == 200
        finally:
            run.kill()
    until(lambda: ask(url, "/health")[0] is None)


def test_in_a_browser(tanks, tmp_path):
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in [
        "headless",
        "no-sandbox",
        "disable-background-networking",
        "disable-component-update",
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:

        def js(code):
            return browser.execute_script(f"return {code}")

        def names():
            return js("[...rows.rows].filter(r => !r.hidden).map(r => r.cells[0].textContent)")

        with served(tanks, tmp_path / "run") as live:
            browser.get(live.url)
            assert until(names)[:3] == [NASTY, "K500", "K0"] and len(names()) == 1000
            assert "<b>too full</b>" in js("summary.innerText")
            assert js("document.querySelectorAll('img, b').length") == 0
            browser.find_element("id", "filter").send_keys("k5")
            js("devices.scrollTop = 300, scrollTo(0, 100), shown.rows = rows.rows[0].id = 'old'")
            until(lambda: js("rows.rows[0].id") != "old")
            assert js("[devices.scrollTop, scrollY]") == [300, 100] and len(names()) == 111
            loaded = js("performance.getEntriesByType('resource').map(each => each.name)")
            assert all(name.startswith(live.url) for name in loaded)
            assert not browser.get_log("browser")
        until(lambda: js("!lost.hidden"))


def test_drawings_invent_no_fractions():
    line = Line(label="a", x=[1, 2, 3], y=[10, 20, 90])
    assert ">1.5" not in draw(Chart(title="", x_label="", y_label="", lines=[line]))
    flat = Map(title="", names=["a"], x=[0], y=[0], values=[0], value_label="Yaw", centre=0)
    assert "Yaw: all 0" in draw(flat) and ">0.100<" not in draw(flat)
