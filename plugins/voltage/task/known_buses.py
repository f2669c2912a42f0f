"""The operators' figures where only readings are known, as on devices."""

import numpy as np

from wakegrid.controller import Block, Floats, Floats3, Portable, Results
from wakegrid.plugins.voltage import VoltageTask
from wakegrid.sim_backends.microgrid.model import tally_report
from wakegrid.sim_backends.microgrid.model.meters import Meter, meter_places
from wakegrid.sim_backends.microgrid.model.network import VOLTAGE
from wakegrid.sim_backends.microgrid.model.tally import BAND_PU, StepFacts, Tally
from wakegrid.sim_backends.microgrid.model.task import meters_of

MOST_NAMED = 20  # buses in a sentence


class KnownBuses(Portable):
    """Those of the DGs, and of the meters whose signals the plant offers."""

    saved = ("tally", "offered")

    def __init__(self, task: VoltageTask, period_s: float) -> None:
        self._task, self._signals = task, [signal.name for signal in task.signals]
        self.tally = Tally(len(task.agents), period_s, missing_is_dead=False)
        self.offered, self.unread = self._signals, frozenset[str]()

    def _meters(self) -> list[Meter]:
        offered = (each for each in meters_of(self._task) if each.signal in self.offered)
        return [each for each in offered if each.name not in self.unread]

    def _buses(self) -> list[int]:
        """One for each reading, so a bus may come twice."""
        return [*self._task.network.generator_buses, *(meter.bus for meter in self._meters())]

    def _voltages(self, readings: Floats3) -> np.ndarray:
        places = meter_places(self._meters(), self._signals, self._task.network)
        metered = readings[:, places.rows, places.agents]
        return np.ascontiguousarray(np.hstack([readings[:, VOLTAGE], metered]))

    def add(self, block: Block, readings: Floats3, costs: Floats) -> None:
        """`readings` are the block's, in the task's order of signals."""
        self.offered, steps = list(block.signals), block.first + np.arange(len(block))
        facts = StepFacts.array(len(block), step=steps, time_s=block.time_s, cost=costs)
        for name in ("losses_w", "curtailed_w", "line_pct", "transformer_pct"):
            facts[name] = np.nan
        self.tally.add(facts, readings, self._voltages(readings), np.array(self._buses()))

    def _words(self) -> str:
        known, total = len(set(self._buses())), len(self._task.network.bus_numbers)
        return f"the known buses ({known:,} of the network's {total:,})"

    def report(self, results: Results) -> None:
        tally_report.report(self.tally, results, self._words())
        buses, total = sorted(set(self._buses())), len(self._task.network.bus_numbers)
        results.figures |= {"buses": total, "known_buses": len(buses), "known_bus_numbers": buses}
        named = ", ".join(map(str, buses[:MOST_NAMED])) + ", …" * (len(buses) > MOST_NAMED)
        results.notes.append(
            f"The known buses are now those with a DG or a meter: {named}."
            + f" The other {total - len(buses):,} may have been out of band." * (total > len(buses))
        )
        if unread := [each.name for each in meters_of(self._task) if each not in self._meters()]:
            results.notes.append(f"The plant offers no signal for the meters {', '.join(unread)}.")
        if unread_s := self.tally.totals["blank_s"] + self.tally.totals["partial_s"]:
            results.notes.append(
                f"A DG or a meter was unread for {tally_report.amount(unread_s / 60)} min, which "
                "counts as out of band."
            )

    def glance(self, readings: Floats3, results: Results) -> None:
        """Of one step. Of several readings at a bus, the worst counts, and then a missing one."""
        voltages = self._voltages(readings)[0]
        order = np.argsort(-np.nan_to_num(np.abs(voltages - 1), nan=BAND_PU))
        _, first = np.unique(np.array(self._buses())[order], return_index=True)
        tally_report.glance(self.tally, results, self._words(), voltages[order[first]])
