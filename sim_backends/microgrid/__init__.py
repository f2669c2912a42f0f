"""Microgrids and feeders: a steady-state AC power flow."""
