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
START_PRICE, DEGREE_PRICE = 2e-4, 5e-6
REGRET_LASTS_S = 4 * 3600.0
ROUNDS_FROM_REST = 3


class Actors(Saved):
    saved = ("aim_deg", "regret")

    def __init__(self, critics: Critics, period_s: float, least_move_deg: float = 0.0) -> None:
        self._critics = critics
        turbines, pairs = len(critics.layout.turbines), len(critics.layout.pairs)
        self._outlooks = Outlook.array(turbines)
        by_node = (np.zeros((rows, len(NODES))) for rows in (pairs, turbines, turbines))
        self._plans = tuple(Plans(self._outlooks, *by_node))
        self._moving = (self._outlooks, critics.layout.turbines, period_s, least_move_deg)
        self.aim_deg, self.regret = np.zeros((2, turbines))

    def decide(self, winds: Records[Wind], low_deg: Floats, high_deg: Floats) -> Floats:
        """In the flow that the critics have just learned from."""
        _start(self._outlooks, self.aim_deg, low_deg, high_deg)
        kernels.plan(self._critics.arrays, self._plans, winds, DEGREE_PRICE, 1)
        _move(*self._moving, self.aim_deg, self.regret)
        return self.aim_deg

    def forget_recent(self) -> None:
        self.aim_deg[:] = self.regret[:] = 0.0

    def from_rest(self, winds: Records[Wind], low_deg: Floats, high_deg: Floats) -> Floats:
        """The offsets that they would go to from zero, in a flow that is traced at zero."""
        _start(self._outlooks, 0 * low_deg, low_deg, high_deg)
        price = DEGREE_PRICE / 2  # as the way there is no move
        kernels.plan(self._critics.arrays, self._plans, winds, price, ROUNDS_FROM_REST)
        return self._outlooks["best_deg"]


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
    aim_deg: Floats,
    regret: Floats,
) -> None:
    """A turbine moves once staying put has cost it the price of a start."""
    kept, share = np.exp(-period_s / REGRET_LASTS_S), min(period_s / SAMPLE_S, 1.0)
    for turbine, outlook in enumerate(outlooks):
        best_deg, loss = outlook.best_deg, outlook.gain_w / turbines[turbine].rated_w
        change_deg = best_deg - outlook.aim_deg
        if abs(change_deg) < least_move_deg:  # going past the best may still beat staying
            best_deg = outlook.aim_deg + np.sign(change_deg) * least_move_deg
            allowed = outlook.low_deg <= best_deg <= outlook.high_deg
            past = (least_move_deg - abs(change_deg)) / max(abs(change_deg), 1e-9)
            loss *= allowed * max(1 - past**2, 0.0)
        if outlook.aim_deg != aim_deg[turbine]:  # its bounds have moved it, so it starts anyway
            aim_deg[turbine], regret[turbine] = outlook.best_deg, 0.0
        elif loss > 0 and regret[turbine] + loss > START_PRICE:
            aim_deg[turbine], regret[turbine] = best_deg, 0.0
        else:
            regret[turbine] = kept * regret[turbine] + share * loss
