"""One random stream per agent, usable inside compiled code.

SplitMix64 (Steele, Lea and Flood 2014). A stream depends on the seed and the agent's name alone,
so an agent draws the same numbers whichever other agents run beside it.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from wakegrid.controller.arrays import Floats, Streams
from wakegrid.controller.numerics.compiled import inline


def agent_streams(seed: int, agents: Sequence[str]) -> Streams:
    digests = (hashlib.sha256(f"{seed}/{agent}".encode()).digest() for agent in agents)
    return np.array([int.from_bytes(digest[:8], "little") for digest in digests], dtype=np.uint64)


@inline
def uniform(streams: Streams, agent: int) -> float:
    streams[agent] += np.uint64(0x9E3779B97F4A7C15)
    z = streams[agent]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@inline
def choose(probabilities: Floats, draw: float) -> int:
    """The index that a uniform `draw` selects."""
    for index in range(len(probabilities) - 1):
        draw -= probabilities[index]
        if draw < 0:
            return index
    return len(probabilities) - 1
