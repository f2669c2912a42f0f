"""Sensors that jump, as after maintenance: an alarm lets the estimate move, and a move is told."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from wakegrid.controller import Change, Floats2, Results, Saved, Setup, State
from wakegrid.plugins.wind.local import parameters as p
from wakegrid.plugins.wind.local.alarms import COMPASS, JUMPS, POWER, RAISED, VANE, WAKES
from wakegrid.plugins.wind.local.compass import RELATIVE_NORTH
from wakegrid.plugins.wind.local.critics import Critics

DAY_S = 86_400.0
WATCHED_S = 14 * DAY_S  # after an alarm
SEARCHED_S = 4 * DAY_S  # for north, before alarms all over the farm are put down to other sensors
LONG_AGO_S = 1e12
KNOWN, TOLD = 0.3, 0.6  # of the jump looked for: an estimate's largest error; the least change
MOST_KEPT, MOST_SHOWN = 100, 5
SENSORS = ("north", "vane", "power", "north")
EVERY_TURBINE = "every turbine"


class Jump(TypedDict):
    day: float  # of learning
    turbine: str
    sensor: str
    change: float  # of its error: in degrees, or for power in per cent


class Estimates(NamedTuple):
    """By turbine and sensor. Where the wakes lie is the farm's, and the same for all."""

    values: Floats2
    errors: Floats2


def estimates(critics: Critics) -> Estimates:
    mean, covariance = critics.mean, critics.covariance
    values, variances = np.zeros((2, len(mean), len(JUMPS)))
    values[:, COMPASS] = critics.compass_mean[:, RELATIVE_NORTH]
    variances[:, COMPASS] = critics.compass_covariance[:, RELATIVE_NORTH, RELATIVE_NORTH]
    for sensor, parameter in ((VANE, p.VANE), (POWER, p.LEVEL)):
        values[:, sensor] = mean[:, parameter]
        variances[:, sensor] = covariance[:, parameter, parameter]
    levels = values[:, POWER]  # only against the others': the free stream takes up what all share
    levels -= (levels.sum() - levels) / max(len(levels) - 1, 1)
    values[:, WAKES] = critics.north_deg
    variances[:, WAKES] = covariance[:, p.NORTH, p.NORTH].mean()
    return Estimates(values, np.sqrt(variances))


class Jumps(Saved):
    saved = ("before", "alarmed_s", "last_alarm_s", "widespread_s", "found")

    def __init__(self, critics: Critics, setup: Setup) -> None:
        self._critics, self._log = critics, setup.log
        self._turbines: Sequence[str] = setup.agents
        # Where a known sensor is watched: its estimate before the alarm, and the alarm's time.
        self.before, self.alarmed_s = np.full((2, len(setup.agents), len(JUMPS)), np.nan)
        self.last_alarm_s = np.full(len(setup.agents), -LONG_AGO_S)  # by turbine
        self.widespread_s = -LONG_AGO_S  # when half of them last had alarms within a day
        self.found: list[Jump] = []

    def answer_alarms(self, age_s: float) -> None:
        """A vane and a power sensor are hard to tell apart at first, so either frees both."""
        critics = self._critics
        raised = critics.alarm_sums.max(axis=2) > RAISED
        raised[:, [VANE, POWER]] = raised[:, [VANE, POWER]].any(axis=1, keepdims=True)
        critics.alarm_sums[raised] = 0.0
        self.last_alarm_s[raised.any(axis=1)] = age_s
        alarmed = np.count_nonzero(age_s - self.last_alarm_s < DAY_S)
        if alarmed >= max(2, len(raised) / 2) and age_s - self.widespread_s > SEARCHED_S:
            self.widespread_s, critics.profiles[:] = age_s, 0.0  # north may have jumped far
        now, watched = estimates(critics), raised.copy()
        watched[:, WAKES] = False
        watched[0, WAKES] = raised[:, WAKES].any()
        watched &= np.isnan(self.before) & (now.errors < KNOWN * JUMPS)
        self.before[watched], self.alarmed_s[watched] = now.values[watched], age_s
        freed, added = raised * JUMPS**2, np.zeros_like(critics.mean)
        added[:, [p.VANE, p.LEVEL, p.OWN_NORTH]] = freed[:, [VANE, POWER, WAKES]]
        critics.compass_covariance[:, RELATIVE_NORTH, RELATIVE_NORTH] += 10 * freed[:, COMPASS]
        critics.loosen(added)

    def review(self, age_s: float) -> None:
        if np.isnan(self.before).all() or age_s - self.widespread_s < SEARCHED_S:
            return
        now = estimates(self._critics)
        change = now.values - self.before
        jumped = (np.abs(change) > TOLD * JUMPS) & (now.errors < KNOWN * JUMPS)
        change[:, POWER] = 100 * np.expm1(3 * change[:, POWER])
        for turbine, sensor in np.argwhere(jumped):
            name = EVERY_TURBINE if sensor == WAKES else self._turbines[turbine]
            self.tell(
                self.alarmed_s[turbine, sensor], name, SENSORS[sensor], change[turbine, sensor]
            )
        self.before[age_s - self.alarmed_s > WATCHED_S] = np.nan

    def tell(self, age_s: float, turbine: str, sensor: str, change: float) -> None:
        """Of a jump that has been told, only the size is brought up to date."""
        day, change = round(float(age_s) / DAY_S, 2), round(float(change), 1)
        jump = Jump(day=day, turbine=turbine, sensor=sensor, change=change)
        for known in self.found:
            if known | {"change": jump["change"]} == jump:
                known["change"] = jump["change"]
                return
        self.found = [*self.found, jump][-MOST_KEPT:]
        self._log.warning("sensor_jumped", **jump)

    def stop_watching(self) -> None:
        self.before[:] = np.nan

    def report(self, results: Results) -> None:
        results.figures["sensor_jumps"] = self.found
        for jump in self.found[-MOST_SHOWN:]:
            unit = " %" if jump["sensor"] == SENSORS[POWER] else "°"
            results.headlines.append(
                f"The {jump['sensor']} error of {jump['turbine']} jumped by "
                f"{jump['change']:+.1f}{unit}, seen on day {int(jump['day']) + 1} of learning. "
                "The learners now allow for it."
            )

    def carry_over(self, state: State, change: Change) -> None:
        self.found = state["found"]
