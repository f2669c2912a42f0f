"""The twin: GCH with a few free parameters, and the sensors' errors."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import floris
import numpy as np

from wakegrid.controller import Change, Floats, Floats2
from wakegrid.sim_backends.wind.model.farm import Farm
from wakegrid.sim_backends.wind.model.gch import CompiledWakes, unsupported_reason
from wakegrid.sim_backends.wind.model.scatter import mean_powers

# Each parameter is a departure from the farm file; this is how far it is thought to be able to go.
WIDTHS = {
    "north error, °": 5.0,
    "turbulence, log factor": 0.5,
    "turbulence by speed, exponent": 0.4,
    "direction spread, log factor": 0.6,
    "wake growth, log factor": 0.35,
    "near-wake decay, log factor": 0.5,
    "added turbulence, log factor": 0.6,
    "deflection, share": 0.35,
    "deflection's growth, log factor": 0.5,
    "secondary steering, share": 0.5,
    "yaw-added recovery, share": 0.6,
}
NORTH, TURBULENCE, BY_SPEED, SPREAD, GROWTH, CORE, ADDED, DEFLECTION, PATH, STEERING, RECOVERY = (
    range(11)
)
SPREAD_DEG, VANE_WIDTH_DEG, YAW_LOSS_WIDTH = 2.5, 3.0, 0.3


@dataclass(frozen=True)
class Calibration:
    """Each `_error` is a standard error."""

    wake: Floats  # in the order of WIDTHS
    wake_error: Floats
    vane_deg: Floats  # true offset = reported + this
    vane_error: Floats
    relative_north_deg: Floats  # of each turbine, from the mean of all
    relative_north_error: Floats
    yaw_loss: float = 0.0  # added to the cosine's exponent
    yaw_loss_error: float = YAW_LOSS_WIDTH
    change_deg: float = 0.0  # how far the direction usually turns from one sample to the next
    samples: int = 0

    @classmethod
    def nominal(cls, turbines: int) -> "Calibration":
        widths, zeros = np.array(list(WIDTHS.values())), np.zeros(turbines)
        return cls(0 * widths, widths, zeros, zeros + VANE_WIDTH_DEG, zeros, zeros + widths[NORTH])

    def carried(self, change: Change, nominal: "Calibration") -> "Calibration":
        """For an edited farm, in which a new turbine is `nominal`."""
        names = ("vane_deg", "vane_error", "relative_north_deg", "relative_north_error")
        own: dict[str, Any] = {
            name: change.by_agent(getattr(self, name), getattr(nominal, name)) for name in names
        }
        return replace(self, **own)


class Twin:
    """Not for use from two threads at once."""

    def __init__(self, farm: Farm) -> None:
        self.farm = farm
        self.wakes = CompiledWakes(_with_default_wakes(farm) if unsupported_reason(farm) else farm)
        self._model = np.array(self.wakes.model)
        self.yaw_loss = self.wakes.rotors["yaw_loss"].copy()
        self._typical_ms = 0.7 * np.median(farm.rated_speed_ms)

    def tune(self, found: Calibration) -> None:
        model, factor, share = self._model.copy(), np.exp(found.wake), 1 + found.wake
        for name in ("alpha", "beta", "deflection_alpha", "deflection_beta"):
            model[name] *= factor[CORE]
        for name in ("ka", "kb", "deflection_ka", "deflection_kb"):
            model[name] *= factor[GROWTH]
        for name in ("deflection_ka", "deflection_kb"):
            model[name] *= factor[PATH]
        model["dm"] *= share[DEFLECTION]
        model["ti_constant"] *= factor[ADDED]
        model["secondary_steering"] *= share[STEERING]
        model["yaw_added_recovery"] *= max(share[RECOVERY], 0.0)
        self.wakes.retune(model, self.yaw_loss + found.yaw_loss)

    def turbulence(self, found: Calibration, speed_ms: Floats) -> Floats:
        level = max(self.farm.turbulence_intensity, 0.03) * np.exp(found.wake[TURBULENCE])
        return np.minimum(level * (speed_ms / self._typical_ms) ** found.wake[BY_SPEED], 0.5)

    def powers(
        self,
        found: Calibration,
        direction_deg: Floats,
        speed_ms: Floats,
        offset_deg: Floats2,
        rotor_ms: Floats2 | None = None,
    ) -> Floats2:
        """For directions and offsets as the site measures them."""
        self.tune(found)
        true_deg = direction_deg - found.wake[NORTH]
        winds = np.column_stack([true_deg, speed_ms, self.turbulence(found, speed_ms)])
        offset_deg = offset_deg + found.vane_deg
        return mean_powers(self.wakes, winds, offset_deg, spread_deg(found), 0.0, rotor_ms)


def spread_deg(found: Calibration) -> float:
    return min(SPREAD_DEG * float(np.exp(found.wake[SPREAD])), 10.0)


def _with_default_wakes(farm: Farm) -> Farm:
    config, defaults = copy.deepcopy(farm.config), floris.FlorisModel.get_defaults()
    config |= {"wake": defaults["wake"], "solver": defaults["solver"]}
    return replace(farm, config=config, core=floris.FlorisModel(config).core)
