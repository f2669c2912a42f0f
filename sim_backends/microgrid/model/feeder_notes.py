"""What a run says about the parts of a pandapower network that it does not take at face value."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wakegrid.sim_backends.microgrid.model.own_profiles import DAY_S, name_profiles
from wakegrid.sim_backends.microgrid.model.pandapower_case import Elements

if TYPE_CHECKING:
    from pandas import DataFrame


def element_notes(elements: Elements) -> Iterator[str]:
    generators, own = elements.generators, elements.own_profiles
    if own:
        yield (
            f"The network carries {own.loads.duration_s / DAY_S:g} days of profiles. The microgrid "
            "plant runs them, except where its options replace them."
        )
    scaling = generators.scaling.to_numpy(float)
    if scaled := np.count_nonzero(scaling != 1):
        low, high = scaling[scaling != 1].min(), scaling[scaling != 1].max()
        yield (
            f"A scaling of {low:g}{f' to {high:g}' if high > low else ''} is saved for "
            f"{_count(scaled, 'DG')}. It multiplies p_mw only if the plant has no `generation`."
        )
    if reactive := np.count_nonzero(generators.q_mvar.to_numpy(float)):
        yield f"The commands replace the q_mvar that is saved for {_count(reactive, 'DG')}."
    offered_w = 1e6 * generators.p_mw.to_numpy(float) * scaling
    if over := np.count_nonzero(offered_w > elements.rating_va * (1 + 1e-9)):
        yield f"The p_mw of {_count(over, 'DG')} is above the rating, and is cut to it."
    if unrated := len(elements.plants["sgen"]):
        yield (
            f"No agent commands the {_count(unrated, 'static generator')} with neither a rating "
            "nor a power to take one from."
        )
    storage = elements.storage[~name_profiles(elements.storage)] if own else elements.storage
    if steady := np.count_nonzero(power_mw := (storage.p_mw * storage.scaling).to_numpy(float)):
        yield (
            f"The network has no profile for {_count(steady, 'storage unit')}. The saved "
            f"{abs(power_mw.sum()):.3g} MW of {'charge' if power_mw.sum() > 0 else 'discharge'} "
            "goes on around the clock, as in pandapower, unless the plant has `storage`; "
            "storage: {scale: 0} stops it."
        )
    enforced = elements.net.user_pf_options.get("enforce_q_lims")
    if not enforced and (limited := with_reactive_limits(elements.plants["gen"])):
        yield (
            f"The reactive limits of {limited:,} gen are not enforced, as pandapower does not by "
            "default; task.enforce_q_lims: true enforces them."
        )
    if enforced and (limited := with_reactive_limits(generators)):
        yield f"The reactive limits that are saved for {_count(limited, 'DG')} cut the commands."


def with_reactive_limits(table: DataFrame) -> int:
    limits = table.reindex(columns=["min_q_mvar", "max_q_mvar", "id_q_capability_characteristic"])
    return int(limits.notna().any(axis=1).sum())


def _count(number: int | np.integer, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
