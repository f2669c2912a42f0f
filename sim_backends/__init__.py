"""Simulated plants."""

from wakegrid.controller.api.hookspecs import Register, hookimpl


@hookimpl
def register_plants(register: Register) -> None:
    register("microgrid", "wakegrid.sim_backends.microgrid.plant.microgrid_plant:MicrogridPlant")
    register("floris", "wakegrid.sim_backends.wind.plant.floris_plant:FlorisPlant")
    register("pywake", "wakegrid.sim_backends.wind.plant.pywake.plant:PyWakePlant")
