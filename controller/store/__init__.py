"""The run folder: steps, checkpoints and events."""
