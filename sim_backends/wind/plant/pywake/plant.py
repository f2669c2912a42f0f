"""The `pywake` plant."""

from wakegrid.controller import Results, Setup
from wakegrid.controller.errors import require
from wakegrid.sim_backends.wind.plant.pywake.options import PyWakeOptions
from wakegrid.sim_backends.wind.plant.wind_plant import WindPlant, true_farm


class PyWakePlant(WindPlant):
    """A wind farm on terrain, in any of PyWake's sites and wake models."""

    Options = PyWakeOptions

    def __init__(self, options: PyWakeOptions, setup: Setup) -> None:
        require("py_wake", "pywake")
        from wakegrid.sim_backends.wind.plant.pywake.wakes import PyWakeWakes

        wakes = PyWakeWakes(true_farm(options, setup), options)
        super().__init__(options, setup, wakes, terrain=wakes)
        self._model = wakes.model
        setup.log.info("wake_engine", engine=wakes.engine, model=type(wakes.model).__name__)

    def describe(self, results: Results) -> None:
        super().describe(results)
        model = self._model
        results.notes.append(f"Wakes run in PyWake, as {type(model).__name__}.")
        if not vars(model).get("deflectionModel"):
            results.notes.append(
                "This wake model has no deflectionModel, so an offset may only weaken a wake, "
                "and not move it."
            )
