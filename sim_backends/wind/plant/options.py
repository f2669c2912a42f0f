"""The `plant:` block of a simulated wind farm."""

from pydantic import Field

from wakegrid.controller import InputFile, Options
from wakegrid.sim_backends.wind.plant.inflow import WindOptions
from wakegrid.sim_backends.wind.plant.outages import OutageOptions
from wakegrid.sim_backends.wind.plant.sensors import SensorOptions
from wakegrid.sim_backends.wind.plant.yaw_drive import YawControllerOptions


class WindPlantOptions(Options):
    wind: WindOptions
    farm: InputFile | None = None
    """The true farm, if it differs from the one that the task believes in."""
    turbine: str | None = None
    """The turbine type, if `farm` is a CSV layout."""
    sensors: SensorOptions | None = None
    """Left out: exact readings."""
    yaw_controller: YawControllerOptions | None = None
    """Left out: a turbine takes its commanded offset at once."""
    wake_travel: bool = False
    """Whether an offset reaches a turbine downwind only after distance / wind speed."""
    outages: list[OutageOptions] = Field(default_factory=list)
    """Stops and curtailment."""


class FlorisOptions(WindPlantOptions):
    pass  # FLORIS's own settings are in the farm file
