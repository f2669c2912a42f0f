"""`emulate`: serve a site's simulated plant as the devices that its `plant:` block names."""

import gc
import json
import os
import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from wakegrid.controller.api import InputError, Results, RunError
from wakegrid.controller.runtime.shutdown import stopping_on_signals
from wakegrid.controller.site.site_file import load_site


def emulate(
    site: str | Path,
    *,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    stop: Event | None = None,
    ready: Callable[[str], None] = lambda _: None,
) -> Results:
    """Serve until `stop` is set or a signal arrives, and return the plant's own results."""
    loaded, stop = load_site(site, overrides), stop or Event()
    serve = loaded.plant.hooks.emulator
    if serve is None or loaded.settings.emulator is None:
        raise InputError(
            f"{site}: emulate needs a `modbus` plant, and a simulated one under `emulator`"
        )

    def serving(banner: str) -> None:
        gc.freeze()  # a full collection over a thousand devices' registers takes seconds
        ready(banner)

    try:
        with stopping_on_signals(stop):
            return pkgutil.resolve_name(serve)(loaded, seed, stop, serving)
    finally:
        gc.unfreeze()


@contextmanager
def emulator_process(
    site: str | Path, *, seed: int = 0, overrides: Mapping[str, Any] | None = None
) -> Iterator[Results]:
    """Run `emulate` in a process that ends with this one. The results are filled in on leaving."""
    request = json.dumps([str(site), seed, dict(overrides or {})], default=str)
    command, results = [sys.executable, "-P", "-m", __name__], Results()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        assert child.stdin and child.stdout
        print(request, file=child.stdin, flush=True)
        if problems := json.loads(child.stdout.readline() or '["the emulator failed to start"]'):
            raise InputError(*problems)
        try:
            yield results
        finally:
            found, _ = child.communicate()
    if child.returncode or not found:
        raise RunError(f"the emulator died, with exit status {child.returncode}")
    vars(results).update(vars(Results.model_validate_json(found)))


def _serve_parent() -> None:
    site, seed, overrides = json.loads(sys.stdin.readline())
    stop, parent = Event(), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a plugin prints is not an answer

    def answer(line: str) -> None:
        with suppress(BrokenPipeError):
            print(line, file=parent, flush=True)

    def follow() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent closes the pipe, or dies
        stop.set()

    Thread(target=follow, daemon=True).start()
    try:
        results = emulate(
            site, seed=seed, overrides=overrides, stop=stop, ready=lambda _: answer("[]")
        )
    except InputError as error:
        answer(json.dumps(error.problems))
        sys.exit(2)
    else:
        answer(results.model_dump_json())


if __name__ == "__main__":
    _serve_parent()
