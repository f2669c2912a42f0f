"""What a run found, as plain data, so that a report can be drawn without the run's plugins."""

from typing import Any

from pydantic import BaseModel, Field

Numbers = list[float | None]


class Line(BaseModel):
    label: str
    x: Numbers
    y: Numbers
    spread: Numbers | None = None  # half the height of a band around the line
    reference: bool = False  # a level to compare with, drawn dashed
    points: bool = False  # separate estimates, drawn with error bars


class Chart(BaseModel):
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    caption: str = ""
    log_y: bool = False


class Map(BaseModel):
    """Agents at their positions, coloured by a value."""

    title: str
    names: list[str]
    x: list[float]
    y: list[float]
    values: Numbers
    value_label: str
    centre: float | None = None  # the middle of a two-sided colour scale
    axis_unit: str | None = None  # None hides the axes
    edges: list[tuple[int, int]] = Field(default_factory=list)
    directed: bool = False
    wires: list[tuple[float, float, float, float]] = Field(default_factory=list)
    bars: list[tuple[float, float, float, float]] = Field(default_factory=list)  # drawn bold
    shades: list[list[tuple[float, float]]] = Field(default_factory=list)  # shaded polygons
    marked: list[int] = Field(default_factory=list)  # agents drawn with a ring
    caption: str = ""


class Grid(BaseModel):
    """A table."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


class Results(BaseModel):
    title: str = ""
    figures: dict[str, Any] = Field(default_factory=dict)  # these go into summary.json
    headlines: list[str] = Field(default_factory=list)  # the result in plain words
    notes: list[str] = Field(default_factory=list)
    charts: list[Chart] = Field(default_factory=list)
    maps: list[Map] = Field(default_factory=list)
    tables: list[Grid] = Field(default_factory=list)
