"""Nothing outside a learner's declared neighbourhood may change what an agent does.

Two copies of the learner are shown the same observations, but for the agents outside one agent's
neighbourhood. The plant is left out, because through it every agent reaches every other. Both get
the same shared features, and the same consensus.
"""

import math
import warnings
from contextlib import closing
from dataclasses import replace
from numbers import Integral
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
LINE_AGENTS = 16  # and the most agents that are watched for a shorter time
LOST_SHARE = 0.05


def examine_independence(bench: Bench, decisions: int) -> None:
    """On the site's graph, and on a line, where a leak has room to pass from agent to agent."""
    with bench.problems.attempt("showing it other agents' observations"):
        setup, pool = _record(bench.site, bench.steps)
        tested = _examine(bench, "the site's graph", setup, pool, decisions)
        spaces, obstacle = setup.task.spaces, f"a line of {LINE_AGENTS} is too short"
        task = stand_in(line("command", LINE_AGENTS, spaces.features, spaces.shared))
        in_line = replace(bench.site, task=task, plant=stand_in(RandomReadings))
        try:
            setup, pool = _record(in_line, bench.steps)
            tested |= _examine(bench, "a line", setup, pool, decisions)
        except Exception as error:  # the learner need not fit that task
            obstacle = f"it does not run on the kit's line ({error})"
        if not tested:
            warnings.warn(
                f"{bench.problems.subject}: a leak along the graph would go unseen, because no "
                f"agent of the site is just beyond another's neighbourhood, and {obstacle}; "
                "pass a larger `site`",
                stacklevel=1,
            )


def _examine(
    bench: Bench, graph: str, setup: Setup, pool: list[Observation], decisions: int
) -> bool:
    """Returns False if a claim stays untested, for want of an agent just beyond its reach."""
    order = np.random.default_rng(SEED).integers(len(pool), size=decisions).tolist()

    def decide(shown: list[Observation], agents: list[int], length: int) -> np.ndarray:
        learner = build(bench.site.learner, setup, Learner)
        with closing(LearnerHooks(learner)):
            return np.array([learner.act(shown[index])[agents] for index in order[:length]])

    with closing(LearnerHooks(build(bench.site.learner, setup, Learner))) as declared:
        if (hops := declared.hops) is None or not bench.problems.require(
            isinstance(hops, Integral) and hops >= 0,
            f"neighbourhood_hops must be a whole number from 0, or None, not {hops!r}",
        ):
            return True
        if declared.consensus:
            for seen in pool:
                seen.consensus = declared.consensus(seen).copy()
    edges = pool[0].graph if declared.graph is None else declared.graph
    count, near = len(setup.agents), within_hops(edges, hops)
    lengths = dict.fromkeys((0, count // 2, count - 1), decisions)
    for agent in range(0, count, math.ceil(count / LINE_AGENTS)):
        lengths.setdefault(agent, math.ceil(decisions / LINE_AGENTS))
    watched = [agent for agent in lengths if len(near[agent]) < count]
    for agent, usual in zip(watched, decide(pool, watched, decisions).T, strict=True):
        outside = ~np.isin(np.arange(count), near[agent])
        disturbed = decide(_disturbed(pool, outside, setup), [agent], lengths[agent])[:, 0]
        alike = np.isclose(usual[: len(disturbed)], disturbed, rtol=0, atol=0, equal_nan=True)
        bench.problems.when = f"{setup.agents[agent]} on {graph}, from decision {alike.argmin()}"
        if not bench.problems.require(
            alike.all(),
            f"what an agent does depends on agents more than {hops} hops away, or that no path "
            "reaches; keep them out, or declare the `neighbourhood_hops` that holds, or None",
        ):
            break
    further = within_hops(edges, hops + 1)
    return any(len(further[agent]) > len(near[agent]) for agent in watched)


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
    """Those agents show what they did at another time, with noisy rewards and lost steps."""
    rng, spaces, found = np.random.default_rng(SEED), setup.task.spaces, []
    own = np.outer([name not in spaces.shared for name in spaces.features], outside).astype(bool)
    for seen, index in zip(pool, rng.permutation(len(pool)), strict=True):
        found.append(mixed := seen.copy())
        np.copyto(mixed.raw, pool[index].raw, where=own)
        for name in ("readings", "state", "action", "setpoint", "valid", "reward"):
            np.copyto(getattr(mixed, name), getattr(pool[index], name), where=outside)
        mixed.reward[outside] += rng.normal(size=outside.sum())
        mixed.valid[outside] &= rng.random(outside.sum()) > LOST_SHARE
    return found
