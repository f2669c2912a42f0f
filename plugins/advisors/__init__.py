"""Site-wide work off the control loop."""
