"""A twin of the farm, calibrated from its own measurements."""
