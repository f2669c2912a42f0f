"""Limits as turbine makers set them: in the loop, in a learner's plan and in exports."""

import numpy as np
import pandas as pd
import pytest

from wakegrid.controller import InputError, calibrate, export
from wakegrid.plugins.wind import OffsetLimit
from wakegrid.plugins.wind.task.offset_limits import OffsetLimits
from wakegrid.sim_backends.wind.model.farm import load_farm

NAMES, RATED_MS = ("T01", "T02", "T03"), 11.4
GUARDS = """
import threading

import numpy as np

from wakegrid.controller import Advice, Saved, hookimpl
from wakegrid.plugins.wind import OffsetLimit, steering_task


class Widening:
    def __init__(self, options, setup): ...

    def limit(self, step):
        step.command[:] = np.where(step.index % 7, 3 * step.command + 9, np.nan)


class Capping:
    def __init__(self, options, setup):
        self.task, self.calls = setup.task, 0

    def inspect(self, step, trip):
        self.at_night = 1 <= step.time_s / 3600 % 24 < 2

    def limit(self, step):
        self.calls += 1
        if self.task.direction_deg > 180 and self.at_night:
            step.command[0] = np.clip(step.command[0], -10, 10)


class Smoothing:
    def __init__(self, options, setup):
        self.level = np.zeros(3)

    def limit(self, step):
        self.level += 0.2 * (np.nan_to_num(step.command).clip(-99, 99) - self.level)
        step.command[:] = self.level


class Declaring:
    def __init__(self, options, setup):
        self.lock = threading.Lock()  # which cannot be copied
        steering_task(setup).add_offset_limits([OffsetLimit(turbines=["T02"], max_offset_deg=7)])

    def limit(self, step): ...


class Table(Saved):
    actions = "setpoint"

    def __init__(self, options, setup): ...

    def act(self, observation):
        return np.zeros(3)

    def adopt(self, prior): ...

    def offset_table(self):
        return np.array([[90, 8, 25, 25, -25], [270, 8, 25, -25, 25], [270, 12, 25, 25, 25]])


class Calibrating:
    def __init__(self, options, setup): ...

    def advise(self, step): ...

    def calibrate(self, history):
        return Advice()


@hookimpl
def register_learners(register):
    register("table", Table)


@hookimpl
def register_advisors(register):
    register("calibrating", Calibrating)


@hookimpl
def register_guards(register):
    for guard in (Widening, Capping, Smoothing, Declaring):
        register(guard.__name__.lower(), guard)
"""


CAPPED_TABLE = [[25, 7, -25], [10, -7, 25], [0, 0, 0]]


@pytest.fixture
def guarded_site(site, tmp_path):
    """A site with some of those guards."""
    (tmp_path / "limit_guards.py").write_text(GUARDS)

    def write(kinds, **keys):
        return site(plugins=["limit_guards.py"], guards=[{"kind": kind} for kind in kinds], **keys)

    return write


@pytest.fixture
def guarded(guarded_site, loop_of):
    def build(kinds, limits=None, **keys):
        return loop_of(guarded_site(kinds, **keys), {"task.offset_limits": limits})

    return build


def random_limits(rng):
    return [
        {
            "turbines": rng.choice(NAMES, 2, replace=False).tolist(),
            "min_offset_deg": -int(rng.integers(30)),
            "max_offset_deg": int(rng.integers(30)),
            "from_deg": (start := int(rng.integers(360))),
            "to_deg": (start + int(rng.integers(1, 360))) % 360,
            "from_ms": (slowest := int(rng.integers(10))),
            "to_ms": slowest + int(rng.integers(1, 8)),
        }
        for _ in range(5)
    ]


def allowed(limits, direction, speeds):
    """Lowest and highest offsets, worked out entry by entry."""
    found = []
    for name, speed in zip(NAMES, speeds, strict=True):
        low, high = (-25, 25) if speed <= RATED_MS else (0, 0)
        for each in limits:
            after, before = direction >= each["from_deg"], direction <= each["to_deg"]
            inside = after and before if each["from_deg"] < each["to_deg"] else after or before
            if name in each["turbines"] and inside and each["from_ms"] <= speed <= each["to_ms"]:
                low, high = max(low, each["min_offset_deg"]), min(high, each["max_offset_deg"])
        found.append((low, high))
    return np.transpose(found)


def exported(loop):
    parts = loop.parts
    return parts.guarded(parts.task.policy_table(parts.learner))[1]


def test_bounds_are_the_tightest_of_the_entries_that_apply(farm_file):
    rng, farm = np.random.default_rng(0), load_farm(farm_file())
    for _ in range(30):
        given, limits = random_limits(rng), OffsetLimits(farm, 25)
        limits.add([OffsetLimit(**each) for each in given])
        for direction, *speeds in rng.integers(0, [360, 14, 14, 14], (30, 4)).tolist():
            found = limits.bounds(direction, np.array(speeds, float))
            np.testing.assert_array_equal(found, allowed(given, direction, speeds))


def test_an_unknown_wind_gets_the_tightest_bounds(farm_file):
    limits = OffsetLimits(load_farm(farm_file()), 25)
    limits.add([OffsetLimit(max_offset_deg=4, from_deg=10, to_deg=20)])
    found = limits.bounds(np.nan, np.array([8, np.nan, 8]))
    np.testing.assert_array_equal(found, [[-4, 0, -4], [4, 0, 4]])


@pytest.mark.parametrize("kinds", [["widening"], ["smoothing"]])
def test_no_learner_or_guard_gets_past_the_limits(guarded, kinds):
    rng = np.random.default_rng(1)
    limits = random_limits(rng)
    wind = {"markov": {"directions_deg": [5, 95, 185, 275], "speeds_ms": [6, 9, 13], "stay": 0.7}}
    loop = guarded(kinds, limits, wind=wind, learner={"kind": "hold"}, period_s=600)
    loop.parts.learner.act = lambda _: rng.choice([-40, 40, np.nan, np.inf], 3)
    step, at_a_limit = loop.step, 0
    for _ in range(400):
        loop.cycle()
        low, high = allowed(limits, step["wind_direction_deg"][0], step["wind_speed_ms"])
        assert ((low <= step.command) & (step.command <= high)).all()
        at_a_limit += ((step.command == high) & (high > 0) & (high < 25)).sum()
    assert at_a_limit > 3 and loop.failure is None


def test_a_task_that_fails_to_confine_ends_in_the_safe_law(guarded):
    loop = guarded([], learner={"kind": "hold"})
    loop.parts.learner.act = lambda _: np.full(3, 10.0)
    loop.cycle()
    loop.parts.task._limits = None
    loop.cycle()
    assert isinstance(loop.failure, AttributeError) and not loop.step.command.any()


def test_the_lookup_table_takes_the_side_that_is_left_and_exports_within_limits(guarded):
    limits = [
        {"max_offset_deg": 0, "min_offset_deg": -20, "from_deg": 180, "to_deg": 360},
        {"max_offset_deg": 5, "from_ms": 10},
    ]
    rows = exported(guarded([], limits, learner={"kind": "lookup_table"}))
    direction, speed, offsets = rows[:, 0], rows[:, 1], rows[:, 2:]
    assert offsets[(direction == 270) & (speed == 8)][0, 0] < -19
    assert offsets[(direction == 90) & (speed == 8)][0, 2] > 20
    assert offsets[direction >= 180].max() == 0 and np.abs(offsets[speed >= 10]).max() == 5
    assert not offsets[speed > RATED_MS].any()


def test_exports_keep_to_the_caps_of_guards_and_not_to_their_filters(guarded):
    loop = guarded(["smoothing", "capping", "declaring"], learner={"kind": "table"})
    assert exported(loop)[:, 2:].tolist() == CAPPED_TABLE
    assert loop.parts.guards[-2].calls == 0 and loop.parts.task.direction_deg == 270
    assert loop.parts.task.offset_bounds(0, np.full(3, 8.0))[1].tolist() == [25, 7, 25]


def test_a_calibration_exports_within_the_caps_of_guards(guarded_site, tmp_path, monkeypatch):
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    parts = {"learner": {"kind": "table"}, "advisors": [{"kind": "calibrating"}]}
    calibrate(guarded_site(["capping", "declaring"], **parts), "unread.csv", out=tmp_path / "out")
    table = pd.read_csv(export(tmp_path / "out", tmp_path / "table.csv"))
    assert table[list(NAMES)].to_numpy().tolist() == CAPPED_TABLE


def test_a_q_learner_exports_within_the_limits_and_the_caps(guarded):
    loop = guarded(["capping"], [{"turbines": ["T02"], "max_offset_deg": 12.5}])
    for _ in range(1000):
        loop.cycle()
    rows = exported(loop)
    assert loop.step.command[0] > 20  # by day
    assert rows[rows[:, 2:].any(axis=1)].tolist() == [[270, 8, 10, 12.5, 0]]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"turbines": ["T4"], "max_offset_deg": 5}, "entry 1 of offset_limits names .*'T4'"),
        ({"from_ms": 9}, "limits nothing"),
        ({"min_offset_deg": 5}, "min_offset_deg: should be less than or equal to 0"),
        ({"max_offset_deg": 5, "from_ms": 9, "to_ms": 4}, "must be above from_ms"),
        ({"max_offset_deg": 5, "from_deg": 9, "to_deg": 9}, "no width"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(site, loop_of, farm_file, entry, cause):
    task = {"kind": "wake_steering", "farm": farm_file().name, "offset_limits": [entry]}
    with pytest.raises(InputError, match=rf"site0\.yaml.*{cause}"):
        loop_of(site(task=task))
