"""The tabular actor-critic on the line of eight: J and its gap to the optimum, by k."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble

SITE = Path(__file__).parents[1] / "examples" / "line_of_eight" / "site.yaml"
PICTURE = Path(__file__).parents[1] / "docs" / "line-of-eight.svg"
NODES, DISCOUNT, SEEDS = 8, 0.7, 3
STEPS = (150_000,) * 4 + (450_000,) * 4  # by k: a larger table takes longer to fill
STATES = np.array(list(product((0, 1), repeat=NODES)))


def exact_value(push: np.ndarray) -> float:
    """J, where `push[node, state]` is the chance of action 1."""
    on = push[np.arange(NODES), STATES]
    on[:, 1:-1] *= np.where(STATES[:, 2:], 1.0, 0.8)
    on[:, 0] = STATES[:, 1]
    moves = np.where(STATES[None], on[:, None], 1 - on[:, None]).prod(axis=2)
    return np.linalg.solve(np.eye(len(STATES)) - DISCOUNT * moves, STATES[:, 0] / NODES)[-1]


def learned_value(hops: int, seed: int) -> float:
    site = controller.load_site(SITE, {"learner.hops": hops})
    loop = Loop(assemble(site, controller.Setup(1, seed)), lambda *_: None)
    for _ in range(STEPS[hops]):
        loop.cycle()
    logits, _ = loop.parts.learner.preferences(0)
    return exact_value(1 / (1 + np.exp(logits[:, :, 0] - logits[:, :, 1])))


def main() -> None:
    best = exact_value(np.ones((NODES, 2)))
    values = np.array([[learned_value(k, seed) for seed in range(SEEDS)] for k in range(NODES)])
    rows = [
        [str(k), f"{each.mean():.4f} ± {each.std():.4f}", f"{best - each.mean():.4f}"]
        for k, each in enumerate(values)
    ]
    print_table(["k", "J", f"Gap to {best:.6f}"], rows)
    figure = Figure((5, 3), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(range(NODES), best - values.mean(axis=1), "o-")
    axes.set(xlabel="k, in hops", ylabel="Gap to the optimal J")
    figure.savefig(PICTURE, metadata={"Date": None, "Creator": None})
    print(f"Drew {PICTURE.name}", file=sys.stderr)
