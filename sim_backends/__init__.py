"""Simulated plants."""

from wakegrid.controller.hookspecs import Register, hookimpl


@hookimpl
def register_plants(register: Register) -> None:
    register("microgrid", "wakegrid.sim_backends.microgrid.plant:MicrogridPlant")
    register("floris", "wakegrid.sim_backends.wind.plant:FlorisPlant")
