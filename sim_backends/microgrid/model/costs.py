"""Each DG's cost with that of its meters, from readings."""

import numpy as np

from wakegrid.controller import Floats, Floats2, Floats3, hooks
from wakegrid.controller.numerics import kernel
from wakegrid.sim_backends.microgrid.model.meters import MeterPlaces
from wakegrid.sim_backends.microgrid.model.network import REACTIVE, SOURCE, VOLTAGE
from wakegrid.sim_backends.microgrid.model.task import Metered, VoltageTask


def meter_costs(task: VoltageTask, voltage: np.ndarray) -> np.ndarray:
    return task.meter_cost(voltage) if hooks.offers(task, Metered) else np.zeros(voltage.shape)


def source_row(task: VoltageTask) -> int:
    """A feeder's DG has no voltage but its bus's."""
    return SOURCE if task.network.islanded else VOLTAGE


def mean_costs(task: VoltageTask, meters: MeterPlaces, readings: Floats3) -> Floats:
    """By step: the mean over the DGs that were read, or NaN."""
    source = source_row(task)
    costs = task.cost(readings[:, VOLTAGE], readings[:, REACTIVE], readings[:, source])
    if len(meters.rows):
        costs = costs.copy()
        metered = meter_costs(task, readings[:, meters.rows, meters.agents])
        np.add.at(costs.T, meters.agents, metered.T)
    return _means(np.ascontiguousarray(costs, float), readings, source)


@kernel
def _means(costs: Floats2, readings: Floats3, source: int) -> Floats:
    found = np.empty(len(costs))
    for row, now in enumerate(readings):
        total, count = 0.0, 0
        for agent in range(costs.shape[1]):
            known = not np.isnan(now[VOLTAGE, agent] + now[REACTIVE, agent] + now[source, agent])
            total += costs[row, agent] if known else 0.0
            count += known
        found[row] = total / count
    return found
