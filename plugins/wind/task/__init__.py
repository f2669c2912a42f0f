"""The `wake_steering` task."""
