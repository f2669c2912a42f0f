"""Compiled code: its decorators, records, angles and random streams. This imports numba."""
# ruff: noqa: F401

from wakegrid.controller.numerics.angles import wrapped
from wakegrid.controller.numerics.compiled import in_place, inline, jit, jit_in_place, kernel
from wakegrid.controller.numerics.records import Record, Records, field_rows
from wakegrid.controller.numerics.streams import agent_streams, choose, uniform
