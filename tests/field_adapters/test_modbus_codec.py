"""Properties of the codec, over seeded random points."""

import math
import random
from typing import get_args

import pytest

from wakegrid.field_adapters.modbus.codec import Codec, exponent_of
from wakegrid.field_adapters.modbus.register_map import Point, RegisterMap, Type

MAP = RegisterMap.model_validate(
    {"signals": {"a": {"address": 0}}, "commands": {"b": {"address": 9}}}
)


@pytest.mark.parametrize("kind", get_args(Type))
def test_random_points(kind):
    rng, sent = random.Random(kind), 0
    for _ in range(1000):
        low, high = sorted(round(rng.uniform(-400, 400), rng.randrange(4)) for _ in range(2))
        high = rng.choice([high, high, low + 0.01])
        orders = {
            key: rng.choice(["high_first", "low_first"]) for key in ("word_order", "byte_order")
        }
        free = Point(
            address=0,
            type=kind,
            scale=rng.choice([1, -1, 0.01, -0.1, 7]),
            offset=rng.choice([0, -0.3, 100]),
            **orders,
        )
        codec = Codec(free.model_copy(update={"min": low, "max": high}), MAP)
        exponent = rng.randint(-2, 1)
        noise = [
            rng.choice([0, 0x7F80, 0x8000, 0xFFFF, rng.getrandbits(16)]) for _ in range(free.words)
        ]
        for factor in (exponent, exponent_of(rng.getrandbits(16))):
            read = codec.decode(noise, factor)
            assert math.isnan(read) or low - 1e-3 <= read <= high + 1e-3
        assert math.isnan(codec.decode(codec.sentinel()))
        for value in (math.nan, math.inf, low - 1, high + 1):
            with pytest.raises(ValueError, match="range"):
                codec.encode(value, exponent)
        for value in (low, high, rng.uniform(low, high)):
            try:
                words = codec.encode(value, exponent)
            except ValueError:
                continue
            sent += 1
            assert words != codec.sentinel()
            assert low - 1e-9 <= Codec(free, MAP).decode(words, exponent) <= high + 1e-9
            assert abs(codec.decode(words, exponent) - value) <= codec.resolution(exponent) + 1e-4
    assert sent > 800


@pytest.mark.parametrize(("kind", "value"), [("uint16", -1), ("uint16", 65535), ("int16", -32768)])
def test_a_value_that_does_not_fit_is_refused(kind, value):
    with pytest.raises(ValueError, match="does not fit"):
        Codec(Point(address=0, type=kind), MAP).encode(value)
