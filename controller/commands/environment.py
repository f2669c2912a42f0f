"""A simulated site as a PettingZoo parallel environment, with its guards on."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from wakegrid.controller.api.setup import Setup
from wakegrid.controller.api.step import Observation
from wakegrid.controller.errors import InputError, require
from wakegrid.controller.numerics.graph import Rewards
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.site_file import load_site

if TYPE_CHECKING:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv
else:
    ParallelEnv = require("pettingzoo", "pettingzoo").ParallelEnv
    spaces = require("gymnasium.spaces", "pettingzoo")

EPISODE_STEPS = 1000


class SiteEnv(ParallelEnv):
    """One step is one decision. An agent sees the task's features, with zero for a missing one."""

    metadata: ClassVar[dict[str, Any]] = {"name": "wakegrid_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        site: str | Path,
        *,
        actions: Literal["discrete", "setpoint"] = "discrete",
        hops: int = 1,
        max_cycles: int | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        """An agent's reward is the sum of the local ones within `hops` of it."""
        if actions not in ("discrete", "setpoint") or hops < 0:
            raise InputError("actions is 'discrete' or 'setpoint', and hops is at least 0")
        fixed = {"learner": {"kind": "hold"}, "advisors": [], "observers": []}
        self._site = load_site(site, {**(overrides or {}), **fixed})
        self._discrete, self._rewards, self._seed = actions == "discrete", Rewards(hops), -1
        self._loop = self._build(0)
        task, command = self._loop.parts.task, self._loop.parts.command
        self.possible_agents, self.features = list(task.agents), task.spaces.features
        self.agents: list[str] = []
        self.max_cycles = max_cycles or self._site.settings.episode_steps or EPISODE_STEPS
        self.observation_spaces = {
            name: spaces.Box(-np.inf, np.inf, (len(self.features),)) for name in task.agents
        }
        self.action_spaces = {
            name: spaces.Discrete(task.spaces.actions)
            if self._discrete
            else spaces.Box(low, high, (1,), np.float64)
            for name, low, high in zip(task.agents, command.low, command.high, strict=True)
        }

    def _build(self, seed: int) -> Loop:
        parts = assemble(self._site, Setup(self._site.settings.period_s, seed))
        if not parts.plant.simulated:
            parts.close()
            raise InputError(f"{self._site.plant.where}: an environment needs a simulated plant")
        return Loop(parts, lambda *_: None)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        """Starts the site afresh. Without a seed, it takes the one after the last."""
        self._seed = self._seed + 1 if seed is None else seed
        self.close()
        self._loop, self._cycles = self._build(self._seed), 0
        self.agents = self.possible_agents[:]
        return self._shown(self._next_decision())

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        agents = self.agents
        if not agents:
            raise RuntimeError("the episode is over, or has not begun: call reset")
        chosen = np.array([actions[name] for name in agents], np.int64 if self._discrete else float)
        self._finish_cycle(chosen.reshape(len(agents)))
        seen = self._next_decision()
        rewards = self._rewards.of(seen.reward, seen.graph)
        rewards[np.isnan(rewards)] = 0.0
        self._cycles += 1
        over = self._cycles >= self.max_cycles
        observations, infos = self._shown(seen)
        if over:
            self.agents = []
        by_name = dict(zip(agents, rewards.tolist(), strict=True))
        return (
            observations,
            by_name,
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, over),
            infos,
        )

    def _next_decision(self) -> Observation:
        while True:
            self._loop.sense()
            if (seen := self._loop.perceive()) is not None:
                return seen
            self._finish_cycle(None)

    def _finish_cycle(self, decision: Any) -> None:
        self._loop.build_command(decision, discrete=self._discrete)
        self._loop.send()
        self._loop.step.index += 1

    def _shown(self, seen: Observation) -> tuple[dict, dict]:
        features = seen.raw.T.astype(np.float32, order="C")
        features[np.isnan(features)] = 0.0
        details = zip(
            self.agents, seen.state.tolist(), seen.action.tolist(), seen.valid.tolist(), strict=True
        )
        infos = {
            name: {"state": state, "context": seen.context, "applied": action, "valid": valid}
            for name, state, action, valid in details
        }
        return dict(zip(self.agents, features, strict=True)), infos

    def state(self) -> np.ndarray:
        """The plant's readings, by signal and agent; NaN where missing."""
        return self._loop.step.readings.copy()

    @property
    def signals(self) -> tuple[str, ...]:
        return self._loop.step.signals

    def close(self) -> None:
        self._loop.parts.close()


parallel_env = SiteEnv
