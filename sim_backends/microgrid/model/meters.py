"""Voltage meters at buses without a DG. Each one's reading is a signal of the nearest DG."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Ints, Options
from wakegrid.sim_backends.microgrid.model.network import Network

MOST_PER_GENERATOR = 200  # ours: each is a column of the run's record


class MeterOptions(Options):
    bus: int
    name: str | None = None
    """Left out: M and the bus, such as M17."""


class Meter(NamedTuple):
    name: str
    bus: int
    agent: int  # the nearest DG
    signal: str  # which of that DG's signals holds the reading
    nominal_voltage_v: float


def place_meters(wanted: Sequence[MeterOptions], network: Network) -> tuple[Meter, ...]:
    found, counts = list[Meter](), Counter[int]()
    for index, each in enumerate(wanted):
        if each.bus not in network.buses:
            raise ValueError(f"meters[{index}]: there is no bus {each.bus} in service")
        if (agent := network.nearest_generator.get(each.bus)) is None:
            raise ValueError(f"meters[{index}]: no line joins bus {each.bus} to a DG")
        counts[agent] += 1
        if counts[agent] > MOST_PER_GENERATOR:
            raise ValueError(
                f"meters: more than {MOST_PER_GENERATOR} are nearest to {network.names[agent]}"
            )
        signal = f"meter_{counts[agent]}_voltage_pu"
        volts = network.nominal_v_at(each.bus)
        found.append(Meter(each.name or f"M{each.bus}", each.bus, agent, signal, volts))
    name, count = Counter([*network.names, *(each.name for each in found)]).most_common(1)[0]
    if count > 1:
        raise ValueError(f"meters: the name {name} is used twice")
    return tuple(found)


def meter_signals(meters: Sequence[Meter]) -> tuple[str, ...]:
    """They follow the DGs' own signals. A DG with fewer meters has no reading in the rest."""
    return tuple(dict.fromkeys(each.signal for each in meters))


class MeterPlaces(NamedTuple):
    """By meter. `readings[rows, agents]` are their readings."""

    rows: Ints
    agents: Ints
    buses: Ints  # places in `Network.bus_numbers`


def meter_places(meters: Sequence[Meter], signals: Sequence[str], network: Network) -> MeterPlaces:
    return MeterPlaces(
        np.array([signals.index(each.signal) for each in meters], dtype=np.int64),
        np.array([each.agent for each in meters], dtype=np.int64),
        network.bus_rows([each.bus for each in meters]),
    )
