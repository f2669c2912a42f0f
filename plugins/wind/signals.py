"""What wake steering reads from each turbine, and their rows in the readings."""

from wakegrid.controller import Floats, Signal
from wakegrid.sim_backends.wind.model.winds import MAX_SPEED_MS

POWER, OFFSET, SPEED, DIRECTION, STATUS, LIMIT, HEADING, TURBULENCE = range(8)


def turbine_signals(rated_power_w: Floats) -> tuple[Signal, ...]:
    return (
        Signal("power_w", "W", -0.1 * rated_power_w, 1.5 * rated_power_w),
        Signal("yaw_offset_deg", "°", -180, 180),
        Signal("wind_speed_ms", "m/s", 0, 1.5 * MAX_SPEED_MS),
        Signal("wind_direction_deg", "°", -180, 360),
        Signal("status", "", optional=True),
        Signal("power_limit_w", "W", 0, optional=True),
        Signal("heading_deg", "°", -1080, 1080, optional=True),
        Signal("turbulence_intensity", "", 0, 2, optional=True),
    )
