import itertools
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from wakegrid.controller import (
    Advice,
    InputError,
    Limiter,
    Response,
    Saved,
    conformance,
    hooks,
    init,
    within_hops,
)
from wakegrid.controller.conformance import ConformanceError
from wakegrid.controller.conformance.bench import MIN_STEPS
from wakegrid.controller.site.registry import Registry
from wakegrid.field_adapters.modbus.claims import free_ports
from wakegrid.field_adapters.modbus.conformance import emulated
from wakegrid.plugins.learners.actor_critic.learner import ScalableActorCritic
from wakegrid.plugins.learners.q_learning import MultiScaleQ, NetworkMultiScaleQ
from wakegrid.plugins.wind import wind_task

LINE = Path(__file__).parents[2] / "examples" / "line_of_eight"
Line, KeepFirstOn = map(runpy.run_path(str(LINE / "line.py")).get, ("Line", "KeepFirstOn"))
BUILT_IN = [
    (role, kind)
    for role, kinds in Registry().entries.items()
    for kind, entries in kinds.items()
    if role != "starter" and entries[0].source.startswith("wakegrid.")
]
GENERATORS = [{"bus": bus, "p_mw": 0.3, "sn_mva": 0.5} for bus in (13, 32)]


def problems(role, *arguments, **keywords):
    try:
        getattr(conformance, f"check_{role}")(*arguments, **keywords)
    except ConformanceError as error:
        assert all(each in str(error) for each in error.problems)
        return error.problems
    return ()


@pytest.mark.parametrize(("role", "kind"), [each for each in BUILT_IN if each[1] != "modbus"])
@pytest.mark.filterwarnings("error:.*would go unseen")
def test_built_ins_conform(role, kind, site, farm_file):
    path, shorter = None, {}
    if kind in ("volt_var", "feedback_optimisation", "sunspec"):
        task = {"kind": "voltage_control", "network": "case33bw", "generators": GENERATORS}
        path = site(task=task, plant={"kind": "microgrid"})
    elif kind == "pywake":
        path = site(plant={"kind": kind, "wind": {"speed_ms": 8, "direction_deg": 270}})
        shorter = {"steps": MIN_STEPS}
    elif kind == "adaptive_table":  # the ends of this row are six hops apart
        path = site(farm_file(x=range(0, 14_000, 2000), y=[0] * 7), learner={"kind": "hold"})
    elif kind in ("twin", "lookup_table"):
        path = site(learner={"kind": "adaptive_table" if kind == "twin" else "hold"})
    found = problems(role, kind, site=path, **shorter)
    assert not found


def test_the_modbus_plant_conforms_and_other_parts_are_kept_from_devices(tmp_path):
    path = init("modbus", tmp_path)
    data = yaml.safe_load(path.read_text())
    for device, port in zip(data["plant"]["devices"], free_ports(3), strict=True):
        device["port"] = port
    path.write_text(yaml.safe_dump(data))
    with emulated(path, {}):
        conformance.check_plant("modbus", site=path)
        with pytest.raises(InputError, match="commands no devices"):
            conformance.check_learner("hold", site=path)


def test_a_task_and_a_plant_from_another_field_need_no_site():
    conformance.check_task(KeepFirstOn, {"nodes": 5})
    conformance.check_plant(Line)


class Part(Saved):
    actions = "discrete"

    def __init__(self, options, setup):
        self.setup, self.total = setup, 0.0


def part(base=Part, **members):
    return type("Broken", (base,), members)


def all_of(value):
    return np.full(8, value)


def count(self, by=1):
    self.total += by
    return all_of(int(self.total) % 7 // 4)


def observing(**values):
    def observe(self, step):
        seen = KeepFirstOn.observe(self, step)
        for name, value in values.items():
            setattr(seen, name, value.copy())
        return seen

    return part(KeepFirstOn, observe=observe)


def reading(change):
    return part(Line, read=lambda self: change(*Line.read(self)))


def hub(self, seen):
    """Only the third agent listens to all."""
    return (np.arange(len(seen.state)) == 2) * (seen.state.sum() % 2)


def stamp(results):
    results.figures["when"] = object()


TICKS = itertools.count()
BROKEN = [
    ("learner", part(), "lacks act"),
    ("learner", part(Options=dict), "must subclass"),
    ("learner", part(act=lambda *_: [0] * 8), "not list"),
    ("learner", part(act=lambda *_: all_of(0.0)), "int64, of shape (8,), not float64"),
    ("learner", part(act=lambda *_: all_of(2)), "actions from 0 to 1"),
    ("learner", part(act=lambda *_: all_of(2.0), actions="setpoint"), "command.high"),
    ("learner", part(act=lambda *_: all_of(np.nan), actions="setpoint"), "finite set-point"),
    ("learner", part(act=lambda *_: all_of(0.0), actions="real"), "not 'real'"),
    ("learner", part(act=lambda _, seen: all_of(int(seen.raw[0, 0]))), "every reading missing"),
    ("learner", part(act=lambda _, seen: seen.reward.fill(9) or all_of(0)), "observation.reward"),
    ("learner", part(act=lambda *_: all_of(next(TICKS) % 7 // 4)), "same seed"),
    ("learner", part(act=lambda self, _: count(self)), "resumed from a checkpoint"),
    ("learner", part(act=lambda *_: all_of(0), saved=("setup",)), "saving a checkpoint"),
    ("learner", part(act=lambda s, seen: count(s, seen.reward[1]), saved=("total",)), "learns"),
    ("learner", part(act=lambda *_: all_of(0), report=lambda _, r: stamp(r)), "reporting"),
    ("learner", part(act=lambda *_: all_of(0), neighbourhood_hops="1"), "whole number from 0"),
    ("learner", part(act=lambda _, o: all_of(int(o.valid.all())), neighbourhood_hops=1), "hops"),
    ("learner", part(act=hub, neighbourhood_hops=1), "on the site's graph, from decision"),
    ("guard", type("Typo", (Part, Limiter), {}), "inherits `limit` from a protocol"),
    ("guard", type("Order", (hooks.Stateful, Part), {"limit": print}), "first among the bases"),
    ("guard", part(limit=lambda *_: None, review=lambda _: None), "reporting raises TypeError"),
    ("guard", part(limit=lambda *_: None, glance=lambda _: None), "but 3 were given"),
    ("guard", part(limit=lambda *_: None, forget_recent=lambda _, x: x), "argument: 'x'"),
    ("plant", part(Line, simulated=False, held=lambda *_: None), "what held returns"),
    ("guard", part(), "both `inspect` and `limit`"),
    ("guard", part(inspect=lambda _, step, trip: step.command.fill(1)), "change step.command"),
    ("guard", part(inspect=lambda _, step, trip: step.readings.fill(1)), "only to NaN"),
    ("guard", part(inspect=lambda _, step, trip: trip([0], Response.HOLD, "x")), "the mask"),
    ("guard", part(inspect=lambda _, step, trip: trip(True, Response.OK, "x")), "HOLD, SAFE"),
    ("guard", part(limit=lambda _, step: step.command.clip(0, 0)), "in place"),
    ("guard", part(limit=lambda _, step: np.copyto(step.command, step["on"])), "finite"),
    ("advisor", part(advise=lambda *_: "stop"), "an Advice"),
    ("advisor", part(advise=lambda *_: Advice(prior=1)), "no `adopt`"),
    ("advisor", part(advise=lambda _, step: step.previous.fill(0)), "step.previous"),
    ("observer", part(on_step=lambda _, step: step.command.fill(0)), "step.command"),
    ("observer", part(on_step=lambda _, step: int(step["on"][0])), "ValueError"),
    ("observer", part(on_step=lambda s, _: s.setup.task.command.neutral.fill(1)), "differently"),
    ("task", part(KeepFirstOn, safe_law=lambda _, step: step["on"]), "safe_law must be finite"),
    ("task", part(KeepFirstOn, decode=lambda *_: None), "decode must fill"),
    ("task", part(KeepFirstOn, saved=("agents",), restore=lambda *_: 1 / 0), "resuming"),
    ("task", observing(state=all_of(2)), "observation.state"),
    ("task", observing(reward=all_of(np.nan)), "reward must be finite"),
    ("plant", reading(lambda time_s, on: (time_s, on[0])), "shape (1, 8)"),
    ("plant", reading(lambda time_s, on: (0.0, on)), "move forward"),
    ("plant", reading(lambda time_s, on: (time_s, on + np.inf)), "not infinite"),
    ("plant", part(Line, write=lambda _, command: command.fill(0)), "must not change"),
    ("plant", part(Line, saved=("on", "time_s")), "resumed from a checkpoint"),
    ("plant", part(Line, simulated=False), "without setup.write"),
]


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    path = Path(shutil.copytree(LINE, tmp_path_factory.mktemp("kit") / "line"), "site.yaml")
    path.write_text(path.read_text().replace("episode_steps: 12\n", ""))
    return path


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("role", "broken", "told"), BROKEN, ids=[each[2] for each in BROKEN])
def test_broken_plugins_are_caught(role, broken, told, line):
    assert told in "\n".join(problems(role, broken, site=line))


def test_sound_plugins_pass_and_all_faults_come_together(line):
    assert not problems("observer", part(on_step=lambda *_: None), site=line)
    assert not problems("learner", part(act=lambda s, _: count(s), saved=("total",)), site=line)
    broken = part(act=lambda self, seen: seen.reward.fill(9) or count(self) * 2)
    assert len(problems("learner", broken, site=line)) >= 2


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("address: 0, type: int32", "address: 0, type: int16", "power_w of"),
        ("min: -30", "min: 0", "does not span"),
        ("wind_speed_ms", "wind_speed", "lacks the signal wind_speed_ms"),
        ("address: 2,", "address: 1,", "share the register"),
    ],
)
def test_broken_maps_are_caught(old, new, told, tmp_path, site):
    path = tmp_path / "acme.yaml"
    path.write_text(Registry().path("map", "turbine").read_text().replace(old, new))
    assert told in "\n".join(problems("map", path, site=site()))


def test_a_voltage_guard_is_tried_on_the_microgrid():
    def high(_, step, trip):
        trip(step["voltage_pu"] > 1.02, Response.SAFE, "high")

    assert not problems("guard", part(inspect=high))
    broken = part(inspect=lambda _, step, trip: step["voltage_pu"].fill(1))
    assert "only to NaN" in problems("guard", broken)[0]
    misspelt = part(inspect=lambda _, step, trip: step["voltage"])
    assert "did you mean 'voltage_pu'?" in "\n".join(problems("guard", misspelt))


@pytest.mark.parametrize("kind", [kind for role, kind in BUILT_IN if role == "learner"])
def test_every_built_in_learner_declares_its_neighbourhood(kind, site, loop_of):
    keys = {"learner": {"kind": kind}}
    if kind in ("volt_var", "integrator", "feedback_optimisation"):
        task = {"kind": "voltage_control", "network": "case33bw", "generators": GENERATORS}
        keys |= {"task": task, "plant": {"kind": "microgrid"}}
    assert hooks.offers(loop_of(site(**keys)).parts.learner, hooks.Neighbourhood)


def claiming(base, hops):
    def build(self, options, setup):
        base.__init__(self, options, setup)
        self.neighbourhood_hops = hops

    return part(base, __init__=build)


@pytest.mark.parametrize(
    ("base", "options", "hops", "holds"),
    [
        (NetworkMultiScaleQ, {}, 1, True),
        (NetworkMultiScaleQ, {}, 0, False),
        (MultiScaleQ, {}, 3, False),
        (ScalableActorCritic, {"hops": 2}, 3, True),
        (ScalableActorCritic, {"hops": 2}, 2, False),
        (ScalableActorCritic, {"hops": 0, "critic": "tabular"}, 0, True),
        (ScalableActorCritic, {"hops": 1, "critic": "tabular"}, 2, False),
    ],
)
def test_a_neighbourhood_that_is_declared_too_small_is_caught(base, options, hops, holds, line):
    found = problems("learner", claiming(base, hops), options, site=line)
    assert [f"more than {hops} hops away" in each for each in found] == ([] if holds else [True])


def test_one_update_of_the_tabular_form_does_stay_within_2k_hops(line):
    tabular = claiming(ScalableActorCritic, 2)
    options = {"hops": 1, "critic": "tabular"}
    assert not problems("learner", tabular, options, site=line, decisions=10_199)


def summing(feature, hops, reach, build=lambda setup: None):
    """Declares `hops`, and acts on the sum of a feature within `reach`."""

    class Summing:
        actions, neighbourhood_hops, near = "discrete", hops, None

        def __init__(self, options, setup):
            build(setup)

        def act(self, seen):
            near = self.near = self.near or within_hops(seen.graph, reach)
            sums = np.add.reduceat(np.nan_to_num(seen[feature])[near.members], near.starts[:-1])
            return (sums * 50).astype(np.int64) % 2

    return Summing


@pytest.mark.filterwarnings("error:.*would go unseen")
@pytest.mark.parametrize(
    ("feature", "hops", "reach", "holds"),
    [
        ("relative_power", 1, 1, True),
        ("relative_power", 1, 2, False),
        ("relative_power", 2, 3, False),
        ("voltage_error_pu", 4, 5, False),
        ("wind_speed_ms", 1, 5, True),  # it is shared
    ],
)
def test_a_leak_through_a_named_feature_is_caught_beyond_the_starter(feature, hops, reach, holds):
    found = problems("learner", summing(feature, hops, reach), decisions=200)
    assert [f"more than {hops} hops away" in each for each in found] == ([] if holds else [True])


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (summing("relative_power", 1, 2, wind_task), "does not run on the kit's line"),
        (summing("relative_power", 15, 16), "a line of 16 is too short"),
    ],
)
def test_the_kit_warns_where_a_leak_has_no_room_to_show(learner, cause):
    with pytest.warns(UserWarning, match=f"would go unseen.*{cause}"):
        conformance.check_learner(learner, decisions=200)


def test_an_exception_is_placed_in_the_plugin_and_not_in_the_kit():
    (found,) = problems("guard", part(limit=lambda *_: None, describe=lambda _: ""))
    assert found.endswith("takes 1 positional argument but 2 were given")
    misspelt = part(limit=lambda _, step: step["power"])
    assert "in test_conformance.py:" in problems("guard", misspelt, site=LINE / "site.yaml")[0]
