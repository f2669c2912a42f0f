"""What lies between the network and the controller: noise and delay."""

import zlib
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from wakegrid.controller import Floats, Floats2, Options, Saved, Setup
from wakegrid.sim_backends.microgrid.model.network import ACTIVE, REACTIVE

MOST_LATE_VALUES = 10_000_000  # ours: 80 MB, in memory and in each checkpoint
CHUNK_VALUES = 8192  # of one signal's noise, drawn at once


class NoiseOptions(Options):
    """Standard deviations of Gaussian noise, drawn anew for each reading."""

    voltage_pu: float = Field(default=0, ge=0, le=0.1)
    """On every voltage, the meters' too."""
    power_share: float = Field(default=0, ge=0, le=0.5)
    """On active and reactive power, as a share of the DG's rating."""


class SensorsOptions(Options):
    noise: NoiseOptions = NoiseOptions()
    delay_steps: int = Field(default=0, ge=0, le=1000)
    """All readings arrive this many steps late."""


class Sensors(Saved):
    saved = ("on_the_way", "started")

    def __init__(
        self, options: SensorsOptions, signals: Sequence[str], rating_va: Floats, setup: Setup
    ) -> None:
        shape = (len(signals), len(rating_va))
        self._spread = np.zeros(shape)
        self._spread[[name.endswith("voltage_pu") for name in signals]] = options.noise.voltage_pu
        self._spread[[ACTIVE, REACTIVE]] = options.noise.power_share * rating_va
        self._noisy, self._key = self._spread.any(), [setup.seed, zlib.crc32(b"noise")]
        self._length, self._first = max(1, CHUNK_VALUES // len(rating_va)), -1
        self._noise = np.zeros((0, *shape))
        if options.delay_steps * self._spread.size > MOST_LATE_VALUES:
            most = MOST_LATE_VALUES // self._spread.size
            raise ValueError(f"delay_steps: with this many DGs and meters, the most is {most}")
        self.on_the_way, self.started = np.zeros((options.delay_steps, *shape)), False
        self._readings = np.zeros(shape)

    def read(self, step: int, truth: Floats2) -> Floats2:
        """The first step stands for those before it. The array is reused."""
        readings, delay = self._readings, len(self.on_the_way)
        if delay:
            if not self.started:
                self.on_the_way[:], self.started = truth, True
            readings[...] = self.on_the_way[step % delay]
            self.on_the_way[step % delay] = truth
        else:
            readings[...] = truth
        if self._noisy:
            readings += self._noise_at(step)
        return readings

    def _noise_at(self, step: int) -> Floats2:
        """Drawn signal by signal, so that a meter does not change the DGs' noise."""
        first = step - step % self._length
        if first != self._first:
            signals, count = self._spread.shape
            rng = np.random.default_rng([*self._key, first])
            draws = rng.standard_normal((signals, self._length, count))
            self._first, self._noise = first, draws.swapaxes(0, 1) * self._spread
        return self._noise[step - first]
