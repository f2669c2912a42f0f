"""The options of `wake_steering`."""

from typing import Literal

from pydantic import Field

from wakegrid.controller import InputFile, Options
from wakegrid.controller.api.options import DecimalMark
from wakegrid.plugins.wind.interface import MAX_OFFSET_DEG, OffsetLimit
from wakegrid.sim_backends.wind.model.wake_cone import REACH_D


class WakeSteeringOptions(Options):
    farm: InputFile
    """A FLORIS v4 input file, or a CSV layout with x_m, y_m and, if wanted, name."""
    turbine: str | None = None
    """For a CSV layout: a turbine in FLORIS's library, or a turbine file."""
    decimal: DecimalMark = None
    max_offset_deg: float = Field(25, ge=0.1, le=MAX_OFFSET_DEG)
    offset_limits: list[OffsetLimit] | None = None
    """Tighter limits, for each turbine and side, by wind speed and by sector."""
    yaw_rate_deg_s: float = Field(0.3, gt=0, le=10)
    """No command changes faster than this."""
    step_deg: float = Field(1, ge=0.1, le=45)
    """What one discrete action moves."""
    reward: Literal["power_change", "power"] = "power_change"
    recall_offsets: bool = True
    """In a new wind bin, go back to the offsets last used there. False is the paper's rule."""
    settle_s: float | None = Field(None, ge=0, le=604_800)
    """The wait after a decision. Left out: the time to turn one step."""
    average_s: float = Field(0, ge=0, le=604_800)
    """The time that readings are averaged over, after that wait; at least one period."""
    direction_bin_deg: float = Field(2, ge=0.5, le=90)
    speed_bin_ms: float = Field(2, ge=0.25, le=50)
    wake_reach_d: float = Field(REACH_D, gt=0, le=1000)
    """How far the wake graph's edges reach, in rotor diameters."""
    heading_filter_s: float = Field(120, ge=0, le=3600)
    """For a turbine that takes a heading: the time constant of the filter on its direction."""
    heading_deadband_deg: float = Field(5, ge=0, le=20)
    """How far that direction turns before such a turbine is turned after it."""
