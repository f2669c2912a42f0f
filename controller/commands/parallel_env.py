"""`parallel_env`, which can be imported where PettingZoo is not installed."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from wakegrid.controller.api import InputError
from wakegrid.controller.errors import require

if TYPE_CHECKING:
    from wakegrid.controller.commands.environment import SiteEnv


def parallel_env(
    site: str | Path,
    *,
    actions: Literal["discrete", "setpoint"] = "discrete",
    hops: int = 1,
    max_cycles: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    render_mode: None = None,
) -> SiteEnv:
    """A simulated site. An agent's reward is the sum of the local ones within `hops` of it."""
    require("pettingzoo", "pettingzoo")
    from wakegrid.controller.commands.environment import SiteEnv

    if actions not in ("discrete", "setpoint"):
        raise InputError(f"actions is 'discrete' or 'setpoint', not {actions!r}")
    if hops < 0 or hops % 1:
        raise InputError(f"hops is a whole number from 0, not {hops}")
    if max_cycles is not None and max_cycles < 1:
        raise InputError(f"max_cycles is at least 1, not {max_cycles}")
    if render_mode is not None:
        raise InputError(
            f"this environment draws nothing; render_mode is None, not {render_mode!r}"
        )
    return SiteEnv(Path(site), actions == "discrete", hops, max_cycles, dict(overrides or {}))
