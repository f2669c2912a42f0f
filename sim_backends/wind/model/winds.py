"""A free-stream wind: its columns in an array of `winds`, and what files call them."""

DIRECTION, SPEED, TURBULENCE = range(3)  # in degrees, in m/s, and as a fraction
TRIAL_WIND = (270.0, 8.0, 0.06)  # any ordinary wind would do: it compiles or tries out a model
SPEED_COLUMNS = ("wind_speed_ms", "wind_speed", "speed_ms", "speed", "ws")
DIRECTION_COLUMNS = ("wind_direction_deg", "wind_direction", "direction_deg", "direction", "wd")
MAX_SPEED_MS = 70.0  # the 50-year gust of IEC 61400-1's class I
