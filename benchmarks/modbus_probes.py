"""A site plugin with the Modbus benchmarks' instruments."""

import struct
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from wakegrid.controller.api import options
from wakegrid.controller.api.hookspecs import hookimpl
from wakegrid.field_adapters.modbus.emulator.device import EmulatedDevice
from wakegrid.plugins.learners.q_learning import NetworkMultiScaleQ
from wakegrid.sim_backends.wind.plant.floris_plant import FlorisPlant

RECEIPT = np.dtype([("device", "<i4"), ("time_s", "<f8"), ("raw", "<i2"), ("held", "<i2")])


class LoggedPlant(FlorisPlant):
    """For the emulator: appends each command that a device accepts to `log`, as a RECEIPT."""

    class Options(FlorisPlant.Options):
        log: str

    def __init__(self, options: Any, setup: Any) -> None:
        super().__init__(options, setup)
        log, numbers = Path(options.log).open("ab", buffering=0), count()  # noqa: SIM115
        create, accept = EmulatedDevice.__init__, EmulatedDevice.written

        def numbered(device: Any, *arguments: Any) -> None:
            create(device, *arguments)
            device.number = next(numbers)

        def logged(device: Any, address: int, words: list[int], time_s: float) -> Any:
            if address == device.wire_map.command.address:
                held = device.registers["holding", address]
                log.write(struct.pack("<idHH", device.number, time_s, words[0], held))
            return accept(device, address, words, time_s)

        EmulatedDevice.__init__, EmulatedDevice.written = numbered, logged


class LoneTurbines:
    """For the emulator: turbines without wakes, so that its time goes into Modbus."""

    Options = options.Options
    signals = ("power_w", "yaw_offset_deg", "wind_speed_ms", "wind_direction_deg")
    command, simulated = "yaw_offset_cmd_deg", True

    def __init__(self, options: Any, setup: Any) -> None:
        self._offsets = np.zeros(len(setup.agents))

    def read(self) -> tuple[float, np.ndarray]:
        power_w = 1.75e6 * np.cos(np.radians(self._offsets)) ** 1.88
        return 0.0, np.array(np.broadcast_arrays(power_w, self._offsets, 8.0, 270.0))

    def write(self, command: np.ndarray) -> None:
        self._offsets = command.copy()


class NoisyTurbines(LoneTurbines):
    """Devices in memory, for a run that does not wait for Modbus."""

    simulated = False

    def __init__(self, options: Any, setup: Any) -> None:
        super().__init__(options, setup)
        self._rng, self._time_s = setup.rng("noise"), 0.0

    def read(self) -> tuple[float, np.ndarray]:
        readings, self._time_s = super().read()[1], self._time_s + 1
        return self._time_s, readings * self._rng.normal(1, 0.01, readings.shape)


class AuditedLearner(NetworkMultiScaleQ):
    """Appends to `log`, for each step, every agent's updates so far and the reward it was shown."""

    class Options(NetworkMultiScaleQ.Options):
        log: str

    def __init__(self, options: Any, setup: Any) -> None:
        super().__init__(options, setup)
        self._log = Path(options.log).open("wb")  # noqa: SIM115

    def act(self, observation: Any) -> np.ndarray:
        actions = super().act(observation)
        updates = sum(self.preferences(each)[1].sum(axis=1) for each in self.contexts())
        self._log.write(np.array([updates, observation.reward]).tobytes())
        return actions

    def close(self) -> None:
        self._log.close()


class Signature:
    """Puts the step's number in each command's hundredths, so that no neighbour can pass for it."""

    Options = options.Options

    def __init__(self, options: Any, setup: Any) -> None:
        pass

    def limit(self, step: Any) -> None:
        whole = step.command.round()
        step.command[:] = whole - np.copysign(0.01 * (1 + step.index % 40), whole)


@hookimpl
def register_plants(register: Any) -> None:
    register("logged_floris", LoggedPlant)
    register("lone_turbines", LoneTurbines)
    register("noisy_turbines", NoisyTurbines)


@hookimpl
def register_learners(register: Any) -> None:
    register("audited", AuditedLearner)


@hookimpl
def register_guards(register: Any) -> None:
    register("signature", Signature)
