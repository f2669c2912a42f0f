"""Searches for the best yaw offsets in a wake model."""
