"""Voltage control: a set-point per distributed generator, to hold the voltage."""
