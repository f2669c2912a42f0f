"""Every turbine's actor, in arrays: when a better offset is worth a move."""

import numpy as np

from wakegrid.controller import Floats, Saved
from wakegrid.controller.numerics import Records, in_place
from wakegrid.plugins.wind.local import kernels
from wakegrid.plugins.wind.local.actor import NODES, Outlook, Plans
from wakegrid.plugins.wind.local.consensus import SAMPLE_S
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.flow import Wind
from wakegrid.plugins.wind.local.layout import Turbine

# Prices are in a turbine's rated power for ten minutes.
START_PRICE, DEGREE_PRICE = 3e-4, 1e-5
REGRET_LASTS_S = 3600.0
ROUNDS = 1


class Actors(Saved):
    saved = ("aim_deg", "regret")

    def __init__(self, critics: Critics, period_s: float, least_move_deg: float) -> None:
        self._critics, self._period_s, self._least_move_deg = critics, period_s, least_move_deg
        turbines, pairs = len(critics.layout.turbines), len(critics.layout.pairs)
        self._outlooks = Outlook.array(turbines)
        by_node = (np.zeros((rows, len(NODES))) for rows in (pairs, turbines, turbines))
        self._plans = tuple(Plans(self._outlooks, *by_node))
        self.aim_deg, self.regret = np.zeros((2, turbines))

    def decide(self, winds: Records[Wind], low_deg: Floats, high_deg: Floats) -> Floats:
        """In the flow that the critics have just learned from."""
        self._plan(winds, self.aim_deg, low_deg, high_deg, DEGREE_PRICE, ROUNDS)
        turbines, period_s = self._critics.layout.turbines, self._period_s
        _move(
            self._outlooks,
            turbines,
            period_s,
            self._least_move_deg,
            START_PRICE,
            self.aim_deg,
            self.regret,
        )
        return self.aim_deg

    def forget_recent(self) -> None:
        self.aim_deg[:] = self.regret[:] = 0.0

    def from_rest(self, winds: Records[Wind], low_deg: Floats, high_deg: Floats) -> Floats:
        """The offsets that they would go to from zero, in a flow that is traced at zero."""
        self._plan(winds, 0 * low_deg, low_deg, high_deg, DEGREE_PRICE / 2, ROUNDS + 2)
        return self._outlooks["best_deg"]

    def _plan(
        self,
        winds: Records[Wind],
        aim_deg: Floats,
        low_deg: Floats,
        high_deg: Floats,
        price: float,
        rounds: int,
    ) -> None:
        _start(self._outlooks, aim_deg, low_deg, high_deg)
        kernels.plan(self._critics.arrays, self._plans, winds, price, rounds)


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
