"""Every turbine's critic and compass, in arrays, and what passes between them and the advisor."""

import math
from typing import NamedTuple

import numpy as np

from wakegrid.controller import Bools, Change, Floats, Floats2, Ints, Saved, State
from wakegrid.controller.api.change import renumbered
from wakegrid.controller.numerics import Records, field_rows, wrapped
from wakegrid.plugins.wind.local import alarms, compass, kalman, kernels, parameters as p
from wakegrid.plugins.wind.local.compass import Compasses
from wakegrid.plugins.wind.local.consensus import Vote, calm_weather
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.evidence import PROFILE_BINS, Evidence, Memory
from wakegrid.plugins.wind.local.flow import Flow, Rotor, Wake, Wind, fill_harmonics
from wakegrid.plugins.wind.local.kalman import Beliefs
from wakegrid.plugins.wind.local.layout import MOST_SOURCES, Layout
from wakegrid.plugins.wind.local.noise import fresh_noise

SHARED = slice(len(p.SHARED))
_BY_TURBINE_FIRST = ("mean", "covariance", "compass_mean", "compass_covariance", "alarm_sums")
_BY_TURBINE_LAST = ("memories", "noises", "compass_noises", "first_north_deg", "profiles")
_BY_PAIR = ("pair_base", "pair_links", "pair_covariance")
_OF_THE_FARM = ("pooled_mean", "pooled_covariance", "weather")
SAME_PLACE_M, SAME_BEARING_DEG = 10.0, 0.5  # within these, an edit has left a pair as it was


class Belief(NamedTuple):
    """In the parameters that the farm shares."""

    mean: Floats
    covariance: Floats2


class Critics(Saved):
    saved = (*_BY_TURBINE_FIRST, *_BY_TURBINE_LAST, *_BY_PAIR, *_OF_THE_FARM)

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        turbines, pairs = len(layout.turbines), len(layout.pairs)
        size, pair_size, compass_size = map(len, (p.PARAMETERS, p.OF_A_PAIR, compass.PARAMETERS))
        self.mean, self.covariance = np.zeros((turbines, size)), np.zeros((turbines, size, size))
        self.pair_base = np.zeros((pairs, pair_size))
        self.pair_links = np.zeros((pairs, pair_size, size))
        self.pair_covariance = np.zeros((pairs, pair_size, pair_size))
        self.beliefs = Beliefs(
            self.mean, self.covariance, self.pair_base, self.pair_links, self.pair_covariance
        )
        self.compass_mean = np.zeros((turbines, compass_size))
        self.compass_covariance = np.zeros((turbines, compass_size, compass_size))
        self.pooled_mean = np.zeros(SHARED.stop)
        self.pooled_covariance = np.zeros((SHARED.stop, SHARED.stop))
        self._memories = Memory.array(turbines, loading=1, counts=1)
        self._noises, compass_noises = fresh_noise(turbines), fresh_noise(turbines)
        self.noises, self.compass_noises = field_rows(self._noises), field_rows(compass_noises)
        self.first_north_deg = np.zeros(turbines)
        self._weather = calm_weather()
        self.memories, self.weather = field_rows(self._memories), field_rows(self._weather)
        self.profiles = np.zeros((2, PROFILE_BINS, turbines))
        self.alarm_sums = np.zeros((turbines, len(alarms.JUMPS), 2))
        self.flow = Flow(Rotor.array(turbines), Wake.array(pairs), np.zeros(len(p.HARMONICS)))
        evidence = Evidence(self._memories, self._noises, self.profiles, self.alarm_sums)
        slopes = Slopes(np.zeros(size), np.zeros((MOST_SOURCES, pair_size)), np.zeros(size))
        self.arrays = tuple(map(tuple, (layout, self.flow, self.beliefs, evidence, slopes)))
        self._compasses = tuple(
            Compasses(
                self.compass_mean,
                self.compass_covariance,
                compass_noises,
                self.first_north_deg,
                *np.zeros((2, compass_size)),
            )
        )
        self._winds, self._votes = Wind.array(1), Vote.array(turbines)
        self.start_afresh(0.0, p.SHARED[p.NORTH].width)

    @property
    def samples(self) -> Floats:
        """By turbine: the ten-minute samples that it has learned from."""
        return self._noises["samples"]

    @property
    def north_deg(self) -> float:
        """The farm's north error: the measured direction less the true one."""
        return float(np.mean(self.mean[:, p.NORTH] + self.mean[:, p.OWN_NORTH]))

    def usual_wind(self) -> Records[Wind]:
        """With the north and the turbulence of the site, and no direction or speed yet."""
        usual = self._weather["usual_turbulence"]
        turbulence = self.layout.physics["turbulence"] * np.exp(usual)
        reported = usual * self._weather["is_reported"]
        return Wind.array(1, north_deg=self.north_deg, turbulence=turbulence, reported=reported)

    def speed_ups(self, direction_deg: float) -> Floats:
        """Each turbine's wind with no wake, over the free stream."""
        fill_harmonics(direction_deg, self.flow.harmonics)
        return np.exp(self.mean[:, p.LEVEL] + self.mean[:, p.SPEED_UP :] @ self.flow.harmonics)

    def start_afresh(self, north_deg: float, north_width_deg: float) -> None:
        """Forget what the powers have taught, and doubt the compasses again."""
        variances = p.variances(p.PARAMETERS)
        variances[p.NORTH] = north_width_deg**2
        self.mean[:] = self.pair_base[:] = self.pair_links[:] = self.alarm_sums[:] = 0.0
        self.mean[:, p.NORTH], self.covariance[:] = north_deg, np.diag(variances)
        self.pair_covariance[:] = np.diag(p.variances(p.OF_A_PAIR))
        self.pooled_mean[:] = self.mean[0, SHARED]
        self.pooled_covariance[:] = self.covariance[0, SHARED, SHARED]
        self.compass_covariance[:] = np.diag(p.variances(compass.PARAMETERS))
        self.noises[:] = field_rows(fresh_noise(len(self.mean)))

    def agree(
        self, readings: Floats2, rough_deg: float, rough_ms: float, period_s: float, filter_s: float
    ) -> Records[Wind]:
        """The consensus, from a rough wind. No turbine's own state changes."""
        latest_deg = noise_deg2 = math.nan
        if not math.isnan(rough_deg + rough_ms):
            latest_deg, noise_deg2 = compass.agreed_deg(self._compasses, readings, rough_deg)
        if math.isnan(latest_deg):  # by the time that it is known again, it may be another wind
            self._winds["direction_deg"] = self._weather["direction_deg"] = math.nan
        else:
            share = -math.expm1(-period_s / filter_s) if filter_s else 1.0
            rough = latest_deg, noise_deg2, rough_ms
            outputs = self._votes, self._weather, self._winds
            kernels.agree(self.arrays, readings, *rough, period_s, share, *outputs)
        return self._winds

    @property
    def expected_shares(self) -> Floats:
        """Of the free stream at the last consensus: the wind that each power should show."""
        return np.exp(self._votes["predicted"])

    def learn(
        self,
        readings: Floats2,
        valid: Bools,
        winds: Records[Wind],
        period_s: float,
        settle_s: float,
        *,
        learning: bool = True,
    ) -> bool:
        """Returns whether an alarm is raised."""
        given = readings, valid, winds, period_s, settle_s, learning
        return kernels.learn(self.arrays, self._compasses, *given)

    def forget_recent(self) -> None:
        self._weather["direction_deg"], self._memories["stood_s"] = math.nan, 0.0

    def drift(self, share: float) -> None:
        """That share of the memory has passed. What the farm shares drifts when it is pooled."""
        added = share * p.drifts(p.PARAMETERS)
        added[SHARED] = 0.0
        self.loosen(added)
        self.pair_covariance += share * np.diag(p.drifts(p.OF_A_PAIR))
        self.compass_covariance += share * np.diag(p.drifts(compass.PARAMETERS))

    def loosen(self, added: np.ndarray) -> None:
        """`added` variances are by parameter, or by turbine and parameter."""
        by_turbine = np.broadcast_to(added, self.mean.shape)
        kalman.loosen(self.beliefs, self.layout.pairs["receiver"], by_turbine)

    def pooled(self) -> Belief:
        """The last pooled belief, with what each turbine has learned since."""
        before = np.linalg.inv(self.pooled_covariance)
        own = np.linalg.inv(self.covariance[:, SHARED, SHARED])
        covariance = np.linalg.inv(before + (own - before).sum(axis=0))
        pull = np.einsum("tab,tb->a", own, self.mean[:, SHARED] - self.pooled_mean)
        return Belief(self.pooled_mean + covariance @ pull, (covariance + covariance.T) / 2)

    def share(self, belief: Belief, drift_share: float) -> None:
        """Every turbine takes this belief, which then drifts for that share of the memory."""
        kalman.replace_leading(self.beliefs, *belief)
        added = np.zeros(len(p.PARAMETERS))
        added[SHARED] = drift_share * p.drifts(p.SHARED)
        self.loosen(added)
        self.pooled_mean[:] = belief.mean
        self.pooled_covariance[:] = belief.covariance + np.diag(added[SHARED])

    def unsteered(self, wind: Records[Wind], free_ms: Floats, shares: Floats) -> None:
        """The share of its `free_ms` that each keeps in the farm file's wakes, if none steers."""
        kernels.unsteered_winds(self.arrays, wind, free_ms, shares)

    def state(self) -> State:
        names = ("source", "receiver", "distance_m", "bearing_deg")
        return super().state() | {"pairs": {name: self.layout.pairs[name].copy() for name in names}}

    def restore(self, state: State) -> None:
        super().restore(state | self._todays_pairs(state, np.arange(len(self.mean))))

    def carry_over(self, state: State, change: Change) -> None:
        """A turbine keeps what it learned, but for the wakes of those that have moved."""
        kalman.replace_leading(self.beliefs, state["pooled_mean"], state["pooled_covariance"])
        found = {}
        for names, axis in ((_BY_TURBINE_FIRST, 0), (_BY_TURBINE_LAST, -1)):
            for name in names:
                found[name] = change.by_agent(state[name], getattr(self, name), axis)
        super().restore(state | found | self._todays_pairs(state, change.agents))

    def _todays_pairs(self, state: State, agents: Ints) -> State:
        """Pairs are known by their turbines, since equal distances leave their order open."""
        old, pairs = state["pairs"], self.layout.pairs
        if not len(old["source"]):
            return {name: getattr(self, name) for name in _BY_PAIR}
        numbers = {
            ends: n for n, ends in enumerate(zip(old["source"], old["receiver"], strict=True))
        }
        ends = zip(agents[pairs["source"]], agents[pairs["receiver"]], strict=True)
        before = np.array([numbers.get(each, -1) for each in ends], dtype=np.int64)
        turned_deg = wrapped(old["bearing_deg"][before] - pairs["bearing_deg"])
        before[
            (np.abs(old["distance_m"][before] - pairs["distance_m"]) > SAME_PLACE_M)
            | (np.abs(turned_deg) > SAME_BEARING_DEG)
        ] = -1
        return {name: renumbered(state[name], before, getattr(self, name), 0) for name in _BY_PAIR}
