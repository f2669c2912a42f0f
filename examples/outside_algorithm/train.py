"""Trains SciPy's differential evolution on a site, through the PettingZoo interface alone.

The policy is one constant set-point for each agent. Usage: python train.py SITE
"""

import sys

import numpy as np
from scipy.optimize import differential_evolution

from wakegrid.controller import parallel_env


def train(site: str, generations: int = 15) -> dict[str, float]:
    env = parallel_env(
        site, actions="setpoint", hops=0, max_cycles=10**9, overrides={"task.reward": "power"}
    )
    env.reset(seed=0)

    def loss(setpoints: np.ndarray) -> float:
        actions = dict(zip(env.agents, setpoints, strict=True))
        while True:  # the guards ration yaw travel, so wait until the turbines are there
            observations, rewards, *_ = env.step(actions)
            if all(abs(observations[name][0] - actions[name]) < 0.01 for name in env.agents):
                return -sum(rewards.values())

    bounds = [(space.low[0], space.high[0]) for space in map(env.action_space, env.agents)]
    found = differential_evolution(
        loss, bounds, maxiter=generations, popsize=5, polish=False, seed=0
    )
    return dict(zip(env.agents, found.x.round(1).tolist(), strict=True)) | {
        "reward": -float(found.fun)
    }


if __name__ == "__main__":
    print(train(sys.argv[1]))
