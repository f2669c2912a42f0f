"""The guard that fits any task, and what the others share."""
