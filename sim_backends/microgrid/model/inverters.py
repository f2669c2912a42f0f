"""What a feeder's inverters make of the power on offer and of their commands."""

import numpy as np

from wakegrid.controller import Floats, Floats2
from wakegrid.controller.numerics import Record, Records, in_place
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE, available_var, spare_var


class Inverter(Record):
    power_w: float  # at a generation factor of 1
    rating_va: float
    assured_var: float
    connected: bool


@in_place
def dispatch(
    inverters: Records[Inverter], command: Floats, generation: Floats, readings: Floats2
) -> float:
    """Fill the rows of power, and return the watts curtailed for reactive power.

    An inverter keeps within its rating, and curtails for its assured vars.
    """
    curtailed_w = 0.0
    for i, inverter in enumerate(inverters):
        rating_va = inverter.rating_va
        offered = np.minimum(inverter.power_w * generation[i], rating_va) * inverter.connected
        most = available_var(rating_va, inverter.assured_var, offered) * inverter.connected
        reactive = np.minimum(np.maximum(command[i], -most), most)
        active = np.minimum(offered, spare_var(rating_va, reactive))
        readings[ACTIVE, i], readings[REACTIVE, i] = active, reactive
        curtailed_w += offered - active
    return curtailed_w
