"""The `voltage_control` task."""
