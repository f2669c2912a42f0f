"""The `floris` plant: the true wind, yaw drives, sensors and outages."""
