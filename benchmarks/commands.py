"""Times whole `wakegrid` commands, and reads their peak memory."""

import json
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import scratch

WAKEGRID = str(Path(sysconfig.get_path("scripts")) / "wakegrid")
# A child's peak starts from its parent's, so a small process stands between us and the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def measure(*command: object) -> Cost:
    words, start = [str(word) for word in command], time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", PEAK, *words], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - start, int(done.stdout) / unit)


def step_cost(site: Path, steps: int) -> Cost:
    """One step of `wakegrid run`, by its `loop_seconds`, and the whole command's memory."""
    with scratch() as folder:
        cost = measure(WAKEGRID, "run", site, "--steps", steps, "--out", folder / "run")
        summary = json.loads((folder / "run" / "summary.json").read_text(encoding="utf-8"))
    return Cost(summary["loop_seconds"] / steps, cost.mebibytes)
