"""The loop, its limits, and the drivers for simulators and for devices."""
