"""A site's meters: where their readings go, and what is said of them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wakegrid.controller import Floats, Floats2, Grid, Results
from wakegrid.field_adapters.modbus.polled import Meter
from wakegrid.field_adapters.modbus.roster import ListedMeter

LOWEST_PU, HIGHEST_PU = 0.8, 1.2  # ours: beyond these, a wrong scale is likelier than the reading
MOST_NAMED = 5


class Meters:
    def __init__(
        self,
        listed: Sequence[ListedMeter],
        devices: Sequence[Meter],
        signals: Sequence[str],
        agents: Sequence[str],
        faults: Mapping[int, str],
    ) -> None:
        """`faults` is the fleet's, in which the meters are numbered after the agents."""
        self._listed, self._devices, self._agents, self._faults = listed, devices, agents, faults
        self.places = [each.place for each in listed]
        self._rows = [signals.index(each.signal) for each in self.places]
        self._columns = [each.agent for each in self.places]
        self._voltages = np.full(len(listed), np.nan)

    def fill_in(self, voltages: Floats, readings: Floats2) -> None:
        """Each is a signal of its agent, in place of any that the agent's own map has."""
        readings[self._rows, self._columns] = self._voltages = voltages

    def _fault(self, number: int) -> str | None:
        return self._faults.get(len(self._agents) + number)

    def faults(self) -> list[str]:
        causes = ((each.name, self._fault(number)) for number, each in enumerate(self.places))
        return [f"{name}: {cause}" for name, cause in causes if cause]

    def problems(self) -> list[str]:
        """Of the last readings."""
        found = self.faults()
        for number, (each, voltage) in enumerate(zip(self._listed, self._voltages, strict=True)):
            if math.isnan(voltage) and not self._fault(number):
                found.append(f"{each.place.name}: voltage_pu is missing")
            elif voltage < LOWEST_PU or voltage > HIGHEST_PU:
                found.append(
                    f"{each.place.name}: voltage_pu reads {voltage:.4g}; check its map, and that "
                    f"its nominal_voltage_v is {each.options.nominal_voltage_v:g}"
                )
        return found

    def describe(self, results: Results) -> None:
        rows = [
            [
                place.name,
                str(place.bus),
                f"{options.label} unit {options.unit}",
                device.wire_map.remark or options.map,
                f"{place.signal} of {self._agents[place.agent]}",
                "missing" if math.isnan(voltage) else f"{voltage:.5g} pu",
            ]
            for (options, _, place), device, voltage in zip(
                self._listed, self._devices, self._voltages, strict=True
            )
        ]
        if rows:
            columns = ["meter", "bus", "address", "map", "signal", "reading"]
            results.tables.append(Grid(title="Meters", columns=columns, rows=rows))

    def glance(self, results: Results) -> None:
        if faults := self.faults():
            count = f"{len(faults)} of {len(self.places)} meters"
            results.headlines.append(f"{count} cannot be read, such as {faults[0]}.")

    def report(self, results: Results) -> None:
        if self.places:
            self.glance(results)
            results.figures["meters_at_fault"] = len(faults := self.faults())
            results.notes += [f"{each}." for each in faults[1:MOST_NAMED]]
