"""Nothing outside a learner's declared neighbourhood may change what an agent does.

Two copies of the learner are shown the same observations, but for the agents outside one agent's
neighbourhood. The plant is left out, because through it every agent reaches every other.
"""

from contextlib import closing, suppress
from dataclasses import replace
from statistics import mode

import numpy as np

from wakegrid.controller.api import Bools, Learner, Observation, Setup, within_hops
from wakegrid.controller.conformance.bench import SEED, Bench
from wakegrid.controller.conformance.stand_ins import RandomActions, RandomReadings, line, stand_in
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble, build
from wakegrid.controller.site.resolved_hooks import LearnerHooks
from wakegrid.controller.site.site_file import Site

DECISIONS = 15_000  # a tabular critic learns alone for 10,000, and then makes 50 updates
LINE_AGENTS = 16


def examine_independence(bench: Bench, decisions: int) -> None:
    """On the site's graph, and on a line, where a leak has room to pass from agent to agent."""
    with bench.problems.attempt("showing it other agents' observations"):
        _examine(bench.site, bench, decisions)
    with suppress(Exception):  # the learner need not fit that task
        task, plant = stand_in(line("command", LINE_AGENTS)), stand_in(RandomReadings)
        _examine(replace(bench.site, task=task, plant=plant), bench, decisions)


def _examine(site: Site, bench: Bench, decisions: int) -> None:
    setup, pool = _record(site, bench.steps)
    order = np.random.default_rng(SEED).integers(len(pool), size=decisions).tolist()

    def decide(observations: list[Observation], agents: list[int]) -> np.ndarray:
        learner = build(site.learner, setup, Learner)
        with closing(LearnerHooks(learner)):
            return np.array([learner.act(observations[index])[agents] for index in order])

    with closing(LearnerHooks(build(site.learner, setup, Learner))) as declared:
        if (hops := declared.hops) is None:
            return
    count, near = len(setup.agents), within_hops(pool[0].graph, hops)
    watched = [agent for agent in sorted({0, count // 2, count - 1}) if len(near[agent]) < count]
    for agent, usual in zip(watched, decide(pool, watched).T, strict=True):
        outside = ~np.isin(np.arange(count), near[agent])
        disturbed = decide(_disturbed(pool, outside, setup), [agent])[:, 0]
        if not bench.problems.require(
            np.array_equal(usual, disturbed, equal_nan=True),
            f"what an agent does depends on agents more than {hops} hops away; keep them out, or "
            "declare a larger `neighbourhood_hops`, or None",
        ):
            return


def _record(site: Site, steps: int) -> tuple[Setup, list[Observation]]:
    """What the task shows under random actions, in its commonest context."""
    site = replace(site, learner=stand_in(RandomActions), guards=(), advisors=(), observers=())
    found = []
    with closing(assemble(site, Setup(site.settings.period_s, SEED))) as parts:
        loop = Loop(parts, lambda *_: None)
        for loop.step.index in range(steps):
            loop.sense()
            if (seen := loop.perceive()) is not None:
                found.append(seen.copy())
                loop.take(parts.learner.act(seen), discrete=True)
            loop.build_command()
            loop.send()
    context = mode(seen.context for seen in found)
    return parts.setup, [seen for seen in found if seen.context == context]


def _disturbed(pool: list[Observation], outside: Bools, setup: Setup) -> list[Observation]:
    """Those agents show what they did at another time, with noise on their rewards."""
    rng, spaces, found = np.random.default_rng(SEED), setup.task.spaces, []
    own = np.outer([name not in spaces.shared for name in spaces.features], outside).astype(bool)
    for seen, index in zip(pool, rng.permutation(len(pool)), strict=True):
        found.append(mixed := seen.copy())
        np.copyto(mixed.raw, pool[index].raw, where=own)
        for name in ("state", "action", "setpoint", "valid", "reward"):
            np.copyto(getattr(mixed, name), getattr(pool[index], name), where=outside)
        mixed.reward[outside] += rng.normal(size=outside.sum())
    return found
