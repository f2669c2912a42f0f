"""Every turbine's actor, in arrays: when a better offset is worth a move, and the table of them."""

import numpy as np

from wakegrid.controller import Floats, Floats2, Saved
from wakegrid.controller.numerics import Records, in_place
from wakegrid.plugins.wind.interface import SteeringTask
from wakegrid.plugins.wind.local import kernels, parameters as p
from wakegrid.plugins.wind.local.actor import NODES, Outlook, Plans
from wakegrid.plugins.wind.local.consensus import SAMPLE_S
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.flow import Wind
from wakegrid.plugins.wind.local.layout import Turbine
from wakegrid.plugins.wind.task import policy
from wakegrid.sim_backends.wind.search.offset_table import DIRECTIONS_DEG

# Prices are in a turbine's rated power for ten minutes.
START_PRICE, DEGREE_PRICE = 6e-4, 1e-5
REGRET_LASTS_S = 3600.0
ROUNDS, TABLE_ROUNDS = 2, 3
TABLE_UNCERTAINTY_DEG = 3.0


class Actors(Saved):
    saved = ("aim_deg", "regret")

    def __init__(self, critics: Critics, task: SteeringTask, least_move_deg: float) -> None:
        self._critics, self._task, self._least_move_deg = critics, task, least_move_deg
        turbines, pairs = len(critics.layout.turbines), len(critics.layout.pairs)
        self._outlooks = Outlook.array(turbines)
        by_node = (np.zeros((rows, len(NODES))) for rows in (pairs, turbines, turbines))
        self._plans = tuple(Plans(self._outlooks, *by_node))
        self.aim_deg, self.regret = np.zeros((2, turbines))

    def decide(self, winds: Records[Wind], low_deg: Floats, high_deg: Floats) -> Floats:
        """In the flow that the critics have just learned from."""
        _start(self._outlooks, self.aim_deg, low_deg, high_deg)
        kernels.plan(self._critics.arrays, self._plans, winds, DEGREE_PRICE, ROUNDS)
        turbines, period_s = self._critics.layout.turbines, self._task.decision_s
        _move(self._outlooks, turbines, period_s, self._least_move_deg, START_PRICE, self.aim_deg, self.regret)
        return self.aim_deg

    def table(self, turbulence: float, reported: float) -> Floats2:
        """Rows of direction, speed and the offset that each would take from rest."""
        critics, count = self._critics, len(self.aim_deg)
        speeds_ms = np.arange(policy.TOP_SPEED_MS + 1.0)
        offsets = np.zeros((len(DIRECTIONS_DEG), len(speeds_ms), count))
        north_deg = (critics.mean[:, p.NORTH] + critics.mean[:, p.OWN_NORTH]).mean()
        winds = Wind.array(
            1, north_deg=north_deg, uncertainty_deg=TABLE_UNCERTAINTY_DEG, turbulence=turbulence, reported=reported
        )
        farm, shares, rest = self._task.farm, np.zeros(count), np.zeros(count)
        steered = (speeds_ms > 0.25 * farm.rated_speed_ms.min()) & (speeds_ms <= farm.rated_speed_ms.max())
        for row, direction_deg in enumerate(DIRECTIONS_DEG):
            for column in np.flatnonzero(steered):
                winds["direction_deg"], winds["speed_ms"] = direction_deg, speeds_ms[column]
                critics.unsteered(winds, shares)
                bounds = self._task.offset_bounds(direction_deg, np.full(count, speeds_ms[column]))
                _start(self._outlooks, rest, *bounds)
                kernels.plan(critics.arrays, self._plans, winds, DEGREE_PRICE / 2, TABLE_ROUNDS)
                offsets[row, column] = self._outlooks["best_deg"]
        return policy.rows_of(DIRECTIONS_DEG, speeds_ms, offsets)


@in_place
def _start(outlooks: Records[Outlook], aim_deg: Floats, low_deg: Floats, high_deg: Floats) -> None:
    for turbine, outlook in enumerate(outlooks):
        outlook.aim_deg = aim_deg[turbine]
        outlook.low_deg, outlook.high_deg = low_deg[turbine], high_deg[turbine]


@in_place
def _move(
    outlooks: Records[Outlook],
    turbines: Records[Turbine],
    period_s: float,
    least_move_deg: float,
    start_price: float,
    aim_deg: Floats,
    regret: Floats,
) -> None:
    """A turbine moves once staying put has cost it the price of a start."""
    kept, share = np.exp(-period_s / REGRET_LASTS_S), min(period_s / SAMPLE_S, 1.0)
    for turbine, outlook in enumerate(outlooks):
        loss = outlook.gain_w / turbines[turbine].rated_w
        forced, aim_deg[turbine] = outlook.aim_deg != aim_deg[turbine], outlook.aim_deg
        far = abs(outlook.best_deg - outlook.aim_deg) >= least_move_deg
        if forced or (far and regret[turbine] + loss > start_price):
            aim_deg[turbine], regret[turbine] = outlook.best_deg, 0.0
        else:
            regret[turbine] = kept * regret[turbine] + far * share * loss
