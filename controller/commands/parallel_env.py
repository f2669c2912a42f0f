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
) -> "SiteEnv":
    """A simulated site. An agent's reward is the sum of the local ones within `hops` of it."""
    require("pettingzoo", "pettingzoo")
    from wakegrid.controller.commands.environment import SiteEnv

    if actions not in ("discrete", "setpoint") or hops < 0:
        raise InputError("actions is 'discrete' or 'setpoint', and hops is at least 0")
    if render_mode is not None:
        raise InputError(
            f"this environment draws nothing; render_mode is None, not {render_mode!r}"
        )
    return SiteEnv(Path(site), actions == "discrete", hops, max_cycles, dict(overrides or {}))
