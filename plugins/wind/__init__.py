"""Wake steering: a yaw offset per turbine, for the farm's power."""
