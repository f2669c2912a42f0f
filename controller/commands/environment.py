"""A simulated site as a PettingZoo parallel environment, with its guards on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from wakegrid.controller.api import Floats, Floats2, InputError, Ints, Observation, Setup, State
from wakegrid.controller.api.neighbourhoods import Rewards
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.site_file import load_site
from wakegrid.controller.store import checkpoint
from wakegrid.controller.sweep.bundle import checksum, noting

EPISODE_STEPS = 1000


class SiteEnv(ParallelEnv):
    """One step is one decision. An agent sees the task's features, with zero for a missing one."""

    metadata: ClassVar[dict[str, Any]] = {"name": "wakegrid_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self, site: Path, discrete: bool, hops: int, max_cycles: int | None, overrides: State
    ) -> None:
        self._arguments = site.absolute(), discrete, hops, max_cycles, overrides
        fixed = {"learner": {"kind": "hold"}, "advisors": [], "observers": []}
        self._discrete, self._rewards, self._seed, self._cycles = discrete, Rewards(hops), -1, 0
        with noting() as files:
            self._site = load_site(site, overrides | fixed)
            self._loop = self._build(0)
        self._checksums = {file: checksum(file) for file in files.values()}
        task, command, step = self._loop.parts.task, self._loop.parts.command, self._loop.step
        self.possible_agents, self.features = list(task.agents), task.spaces.features
        self.signals, self.agents = step.signals, list[str]()
        self.max_cycles = max_cycles or self._site.settings.episode_steps or EPISODE_STEPS
        self.state_space = spaces.Box(-np.inf, np.inf, step.readings.shape, np.float64)
        self.observation_spaces = {
            name: spaces.Box(-np.inf, np.inf, (len(self.features),)) for name in task.agents
        }
        self.action_spaces = {
            name: spaces.Discrete(task.spaces.actions)
            if discrete
            else spaces.Box(low, high, (1,), np.float64)
            for name, low, high in zip(task.agents, command.low, command.high, strict=True)
        }

    def _build(self, seed: int) -> Loop:
        parts = assemble(self._site, Setup(self._site.settings.period_s, seed))
        if not parts.plant.simulated:
            parts.close()
            raise InputError(f"{self._site.plant.where}: an environment needs a simulated plant")
        return Loop(parts, lambda *_: None)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[dict, dict]:
        """Starts the site afresh. Without a seed, it takes the one after the last."""
        if seed is not None and seed < 0:
            raise ValueError(f"a seed is at least 0, not {seed}")
        self._seed = self._seed + 1 if seed is None else seed
        self.close()
        self._loop, self._cycles = self._build(self._seed), 0
        self.agents = self.possible_agents[:]
        return self._shown(self._next_decision())

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        agents = self.agents
        if not agents:
            raise RuntimeError("the episode is over, or has not begun: call reset")
        self._loop.take(self._checked(actions), discrete=self._discrete)
        self._finish_cycle()
        seen = self._next_decision()
        rewards = self._rewards.of(seen.reward, seen.graph)
        rewards[np.isnan(rewards)] = 0.0
        self._cycles += 1
        over = self._cycles >= self.max_cycles
        observations, infos = self._shown(seen)
        if over:
            self.agents = []
        terminated, truncated = dict.fromkeys(agents, False), dict.fromkeys(agents, over)
        by_name = dict(zip(agents, rewards.tolist(), strict=True))
        return observations, by_name, terminated, truncated, infos

    def _checked(self, actions: Mapping[str, Any]) -> Ints | Floats:
        """A set-point out of range is left to the loop's limits."""
        try:
            chosen = np.array([actions[n] for n in self.agents], float).reshape(len(self.agents))
        except (KeyError, ValueError) as error:
            raise ValueError(f"each agent needs one number as its action: {error!r}") from None
        if not self._discrete:
            return chosen
        count = self._loop.parts.task.spaces.actions
        if (wrong := chosen != chosen.round().clip(0, count - 1)).any():
            name = self.agents[wrong.argmax()]
            raise ValueError(f"{name}: an action is from 0 to {count - 1}, not {actions[name]}")
        return chosen.astype(np.int64)

    def _next_decision(self) -> Observation:
        while True:
            self._loop.sense()
            if (seen := self._loop.perceive()) is not None:
                return seen
            self._finish_cycle()

    def _finish_cycle(self) -> None:
        self._loop.build_command()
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

    def state(self) -> Floats2:
        """The plant's readings, by signal and agent, with zero for a missing one."""
        return np.nan_to_num(self._loop.step.readings)

    def __getstate__(self) -> State:
        """A copy is built anew and restored, as pickling would part arrays from their views."""
        loop = checkpoint.pack(self._loop.state() | {"readings": self._loop.step.readings})
        own = {name: each for name, each in vars(self).items() if name not in ("_site", "_loop")}
        return own | {"_loop": loop, "_rewards": Rewards(self._rewards.hops)}

    def __setstate__(self, state: State) -> None:
        SiteEnv.__init__(self, *state["_arguments"])
        self.close()
        if edited := self._checksums.items() - state["_checksums"].items():
            raise InputError(f"{min(edited)[0]}: changed since this environment was made")
        saved = checkpoint.unpack(state["_loop"])
        self.__dict__.update(state, _loop=self._build(max(state["_seed"], 0)))
        self._loop.restore(saved)
        self._loop.step.readings[:] = saved["readings"]

    def close(self) -> None:
        self._loop.parts.close()
