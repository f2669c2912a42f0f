"""Draws the README's picture from a run of the wind demo."""

from pathlib import Path

from benchmarks import cases
from wakegrid import controller
from wakegrid.controller.reporting.drawing import draw

PICTURE = Path(__file__).parents[1] / "docs" / "demo.svg"


def main() -> None:
    with cases.scratch() as folder:
        results = controller.demo("wind", out=folder / "run").results
    PICTURE.write_text(draw(results.maps[0]), encoding="utf-8")
    print(results.headlines[0])
