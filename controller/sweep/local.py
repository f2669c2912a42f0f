"""Runs trials on this machine's cores."""

import multiprocessing
import os
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from threading import Thread
from typing import Any

from wakegrid.controller.api import RunError
from wakegrid.controller.sweep.trial import Trial, run_trial


def run_locally(
    site: Path, trials: Sequence[Trial], jobs: int | None
) -> Generator[tuple[Trial, Any]]:
    jobs = min(jobs or os.process_cpu_count() or 1, len(trials))
    if jobs <= 1:
        yield from ((trial, run_trial(site, trial)) for trial in trials)
        return
    # Linux's default, a fork server, would keep the first sweep's environment, and so its `~`.
    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), initializer=_follow_parent
    )
    try:
        futures = {pool.submit(run_trial, site, trial): trial for trial in trials}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    except BrokenProcessPool:
        raise RunError(
            "a worker process died; repeat the command with the same --out to continue"
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _follow_parent() -> None:
    """End this worker when the sweep's process ends, however that happens."""
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    Thread(target=wait, daemon=True).start()
