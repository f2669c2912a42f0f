"""What files call a wind's speed and direction."""

SPEED = ("wind_speed_ms", "wind_speed", "speed_ms", "speed", "ws")
DIRECTION = ("wind_direction_deg", "wind_direction", "direction_deg", "direction", "wd")
MAX_SPEED_MS = 70.0  # the 50-year gust of IEC 61400-1's class I
