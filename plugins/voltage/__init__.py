"""Voltage control: a set-point per distributed generator. These names are for plugins."""

from wakegrid.sim_backends.microgrid.model.task import VoltageTask, voltage_task

__all__ = ["VoltageTask", "voltage_task"]
