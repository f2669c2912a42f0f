"""Arrays, compiled code, angles, graphs and random streams."""
