"""Runs trials on a Dask cluster that shares no folder with this machine."""

import pickle
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from wakegrid.controller.api import InputError, RunError
from wakegrid.controller.errors import require
from wakegrid.controller.sweep.bundle import pack
from wakegrid.controller.sweep.trial import Trial

if TYPE_CHECKING:
    from distributed import Client

CONNECT_S = 10.0
LOOK_UP_S = 0.5


def connect(address: str) -> Client:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise InputError(
            f"--cluster {address}: cannot reach a Dask scheduler there ({error}); "
            "an address looks like tcp://HOST:8786"
        ) from None


def run_on_cluster(
    client: Client, site: Path, trials: Sequence[Trial], idle: Callable[[int], None]
) -> Generator[tuple[Trial, Any]]:
    """Calls `idle` with the number of workers while no result arrives."""
    distributed = require("distributed", "dask")
    finished: SimpleQueue[Any] = SimpleQueue()
    try:
        futures = _submit(client, site, trials)
        for future in futures:
            future.add_done_callback(finished.put)
        while futures:
            try:
                future = finished.get(timeout=LOOK_UP_S)
            except Empty:
                if client.status != "running":
                    raise ConnectionError from None
                idle(len(client.nthreads()))
                continue
            trial = futures.pop(future)
            result = future.result()
            if isinstance(result, str):
                raise InputError(result)
            yield trial, result
    except distributed.KilledWorker:
        raise RunError(
            f"{trial.label}, seed {trial.seed}: every worker that tried this trial died; "
            "is there enough memory?"
        ) from None
    except OSError, CancelledError:
        raise RunError(
            "the Dask scheduler was lost; repeat the command with the same --out to continue"
        ) from None


def _submit(client: Client, site: Path, trials: Sequence[Trial]) -> dict[Any, Trial]:
    # Nested, and given only built-in types, so that it unpickles where Wakegrid is missing.
    def work(job: bytes, bundle: dict, wanted: str) -> object:
        from importlib import import_module, metadata

        worker = import_module("distributed").get_worker()
        try:
            if (found := metadata.version("wakegrid")) != wanted:
                return f"worker {worker.address} has Wakegrid {found}; install {wanted} there"
            remote = import_module("wakegrid.controller.sweep.remote")
        except ImportError as error:
            return f"worker {worker.address} lacks Wakegrid ({error}); install {wanted} there"
        result = remote.run_shipped(job, bundle, worker.local_directory)
        return f"on worker {worker.address}: {result}" if isinstance(result, str) else result

    name, wanted = uuid4().hex, version("wakegrid")
    variants = {trial.label: trial.names for trial in trials}
    try:
        files = pack(path for names in variants.values() for path in names.values())
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # A task, where scattered data would be lost with the last worker that holds it.
        bundle = client.submit(pickle.loads, pickle.dumps(files), key=f"files-{name}")
        futures = client.map(
            work,
            [pickle.dumps((str(site), trial)) for trial in trials],
            key=[f"trial-{name}-{index:06}" for index in range(len(trials))],
            bundle=bundle,
            wanted=wanted,
        )
    return dict(zip(futures, trials, strict=True))
