"""A simulated plant behind emulated devices, stepped in time."""

import math
from collections.abc import Sequence

import numpy as np

from wakegrid.controller import Plant, Setup
from wakegrid.field_adapters.modbus.emulator.device import EmulatedDevice, EmulatedSensor
from wakegrid.field_adapters.modbus.emulator.settings import FaultOptions
from wakegrid.field_adapters.modbus.roster import METERED, ListedMeter


class World:
    def __init__(
        self,
        plant: Plant,
        devices: list[EmulatedDevice],
        faults: list[FaultOptions],
        setup: Setup,
        step_s: float,
        meters: Sequence[ListedMeter] = (),
    ) -> None:
        self.plant, self.devices, self._step_s = plant, devices, step_s
        self.served = [*devices, *(EmulatedSensor(each.read_map) for each in meters)]
        self._meters = [each.place for each in meters]
        names = [*setup.agents, *(each.name for each in self._meters)]
        self._faults = [(fault, np.isin(names, fault.devices or names)) for fault in faults]
        self._struck_until = np.zeros((len(faults), len(names)))
        self._periods, self._rng = step_s / setup.period_s, setup.rng("faults")
        self.tick = 0
        self._shown = [-1] * len(names)
        self._read()

    @property
    def time_s(self) -> float:
        return self.tick * self._step_s

    def advance(self) -> None:
        self.tick += 1
        signals = list(self.plant.signals)
        directions = [math.nan] * len(self.devices)
        if "wind_direction_deg" in signals:
            directions = self._readings[signals.index("wind_direction_deg")].tolist()
        pairs = zip(self.devices, directions, strict=True)
        self.plant.write(np.array([device.setpoint(self.time_s, each) for device, each in pairs]))
        self._read()

    def advance_on_heartbeats(self) -> None:
        """Lockstep: move on once every device that can hear has had its heartbeat."""
        if all(device.had_heartbeat or device.deaf for device in self.devices):
            for device in self.devices:
                device.left_behind = not device.had_heartbeat
            self.advance()

    def refresh(self, index: int) -> None:
        """Registers are filled when they are asked for."""
        self.served[index].left_behind = False
        if self._shown[index] != self.tick:
            self._shown[index] = self.tick
            known = {name: value for name, value in self._signals(index).items() if value == value}
            self.served[index].show(known, self.time_s)

    def _signals(self, index: int) -> dict[str, float]:
        """The meters are numbered after the agents' devices."""
        if index < len(self.devices):
            return dict(zip(self.plant.signals, self._readings[:, index].tolist(), strict=True))
        meter = self._meters[index - len(self.devices)]
        return {METERED: self._signals(meter.agent)[meter.signal]}

    def _read(self) -> None:
        self._readings = self.plant.read()[1]
        for device in self.devices:
            device.had_heartbeat = False
        for each in self.served:
            each.fault = None
        for (fault, chosen), until in zip(self._faults, self._struck_until, strict=True):
            on = chosen & (fault.from_s <= self.time_s < fault.until_s)
            if fault.chance:
                struck = on & (self._rng.random(len(on)) < fault.chance * self._periods)
                until[struck] = self.time_s + max(fault.lasts_s, self._step_s)
                on = until > self.time_s
            for index in np.flatnonzero(on):
                self.served[index].fault = fault.kind
