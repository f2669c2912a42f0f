"""A trial as a cluster's worker runs it, from the files that came with it."""

import pickle
from typing import Any

from wakegrid.controller.api import InputError, RunError
from wakegrid.controller.sweep.bundle import Bundle, below, unpacked
from wakegrid.controller.sweep.trial import run_trial


def run_shipped(job: bytes, bundle: Bundle, scratch: str) -> dict[str, Any] | str:
    """The result, or what went wrong, in terms of the client's paths."""
    site, trial = pickle.loads(job)
    with unpacked(bundle, trial.names, scratch) as root:
        try:
            return run_trial(below(root, site), trial)
        except (InputError, RunError) as error:
            cause = str(error)
        except (Exception, SystemExit) as error:
            cause = f"{trial.label}, seed {trial.seed}: {type(error).__name__}: {error}"
        return cause.replace(str(root), "")
