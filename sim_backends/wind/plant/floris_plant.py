"""The `floris` plant."""

from wakegrid.controller import Results, Setup
from wakegrid.sim_backends.wind.model.wakes import wakes_for, why_not_compiled
from wakegrid.sim_backends.wind.plant.options import FlorisOptions
from wakegrid.sim_backends.wind.plant.wind_plant import WindPlant, true_farm

_YAW_BLIND = {"simple", "simple-derating", "awc", "peak-shaving"}


class FlorisPlant(WindPlant):
    """A wind farm in FLORIS's physics."""

    Options = FlorisOptions

    def __init__(self, options: FlorisOptions, setup: Setup) -> None:
        super().__init__(options, setup, wakes_for(true_farm(options, setup)))
        setup.log.info("wake_engine", engine=self.wakes.engine, reason=why_not_compiled(self.farm))

    def describe(self, results: Results) -> None:
        super().describe(results)
        reason = why_not_compiled(self.farm)
        results.notes.append(
            f"Wakes run in FLORIS itself, which is far slower, because {reason}."
            if reason
            else "Wakes run on the compiled path."
        )
        if blind := {each.operation_model for each in self.farm.core.farm.turbine_map} & _YAW_BLIND:
            results.notes.append(
                f"The operation model {min(blind)} loses no power to yaw, so it overstates the "
                "gain from steering; cosine-loss does not."
            )
