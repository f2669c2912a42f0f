"""Values that have stood still for longer than their map allows."""

import math

from wakegrid.field_adapters.modbus.register_map import RegisterMap

_POWERS = ("power_w", "active_power_w")


class FrozenValues:
    """The last resort, for a whole site that freezes. The guards see one frozen device sooner."""

    def __init__(self, register_map: RegisterMap, period_s: float, idle_w: float) -> None:
        """A device that makes no more than `idle_w` has every reason to stand still."""
        self._map, self._idle_w = register_map, idle_w
        self._after_s = max(register_map.frozen_after_s, 3 * period_s)
        self._changed: dict[str, tuple[float, float]] = {}  # by signal: a value, and since when
        self.frozen = False

    def blank_frozen(self, values: dict[str, float], time_s: float) -> dict[str, float]:
        newest, shown = -math.inf, dict(values)
        for name, value in values.items():
            if math.isnan(value):
                continue
            if name not in self._changed or self._changed[name][0] != value:
                self._changed[name] = (value, time_s)
            since = self._changed[name][1]
            newest = max(newest, since)
            point = self._map.signals.get(name)
            if point and point.frozen_after_s and time_s - since > point.frozen_after_s:
                shown[name] = math.nan
        self.frozen = self._after_s < time_s - newest < math.inf and not any(
            values.get(name, math.nan) <= self._idle_w for name in _POWERS
        )
        return dict.fromkeys(values, math.nan) if self.frozen else shown
