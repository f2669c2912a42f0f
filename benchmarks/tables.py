"""Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print(flush=True)


def spread(figure: Mapping[str, float], digits: int = 1) -> str:
    """A figure of a comparison, as mean ± standard deviation."""
    return f"{figure['mean']:.{digits}f} ± {figure['std']:.{digits}f}"
