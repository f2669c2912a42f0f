import json
import pickle
import runpy
from pathlib import Path

import cloudpickle
import jsonschema
import numpy as np
import pytest
import yaml
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import parallel_to_aec

from wakegrid.controller import InputError, init, parallel_env, schema

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("actions", ["discrete", "setpoint"])
@pytest.mark.parametrize("kind", ["wind", "microgrid", "line"])
def test_every_simulated_site_is_a_parallel_env(kind, actions, tmp_path):
    path = ROOT / "examples/line_of_eight/site.yaml" if kind == "line" else init(kind, tmp_path)
    parallel_api_test(parallel_env(path, actions=actions), num_cycles=30)
    parallel_seed_test(lambda: parallel_env(path, actions=actions, max_cycles=10))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["wind", "microgrid"])
def test_the_state_is_in_its_space(kind, tmp_path):
    path = init(kind, tmp_path)
    state_test(parallel_to_aec(parallel_env(path)), parallel_env(path, render_mode=None))
    with pytest.raises(InputError, match="draws nothing"):
        parallel_env(path, render_mode="human")


@pytest.mark.parametrize("kind", ["wind", "microgrid", "line"])
def test_a_copy_goes_on_as_the_original(kind, tmp_path):
    path = ROOT / "examples/line_of_eight/site.yaml" if kind == "line" else init(kind, tmp_path)

    def play(env, seed):
        rng, count = np.random.default_rng(seed), env.action_space(env.agents[0]).n
        steps = (env.step({name: rng.integers(count) for name in env.agents}) for _ in range(40))
        return [(observations, rewards, infos) for observations, rewards, *_, infos in steps]

    env = pickle.loads(cloudpickle.dumps(parallel_env(path, max_cycles=100)))
    env.reset(seed=3)
    play(env, 0)
    copy = pickle.loads(cloudpickle.dumps(env))
    np.testing.assert_equal(copy.state(), env.state())
    np.testing.assert_equal(play(copy, 1), play(env, 1))


@pytest.mark.parametrize("action", [-1, 10, 0.5, np.nan])
def test_an_action_outside_the_space_is_refused(action, tmp_path):
    env = parallel_env(init("microgrid", tmp_path))
    env.reset()
    before = env.state()
    with pytest.raises(ValueError, match=f"{env.agents[1]}: an action is from 0 to 9"):
        env.step(dict.fromkeys(env.agents, 0) | {env.agents[1]: action})
    np.testing.assert_equal(env.state(), before)


def test_a_copy_refuses_an_edited_file(site, farm_file):
    pickled = pickle.dumps(parallel_env(site(farm := farm_file())))
    farm.write_text(farm.read_text().replace("630", "640"))
    with pytest.raises(InputError, match=f"{farm.name}: changed since"):
        pickle.loads(pickled)


@pytest.mark.parametrize("wrong", [{"actions": "any"}, {"hops": 1.5}, {"max_cycles": 0}])
def test_a_wrong_argument_is_named(wrong, site):
    ((name, value),) = wrong.items()
    with pytest.raises(InputError, match=f"{name} is .*, not .?{value}"):
        parallel_env(site(), **wrong)


def test_an_agent_without_an_action_is_named(site):
    (env := parallel_env(site())).reset()
    with pytest.raises(ValueError, match=r"needs one number.*T02"):
        env.step({"T01": 0})


def test_guards_stay_on_and_a_decision_spans_its_window(site):
    env = parallel_env(site(period_s=10), actions="setpoint", overrides={"task.settle_s": 30})
    env.reset()
    observations, *_ = env.step(dict.fromkeys(env.agents, 90.0))
    assert observations["T01"][0] == pytest.approx(3 * 10 * 0.3)


def test_devices_are_refused(tmp_path):
    with pytest.raises(InputError, match="needs a simulated plant"):
        parallel_env(init("modbus", tmp_path))


def test_the_outside_algorithm_learns_to_steer(site):
    found = runpy.run_path(str(ROOT / "examples/outside_algorithm/train.py"))["train"](site(), 5)
    assert abs(found["T01"]) > 15
    assert found["reward"] > 0.15


def test_the_published_schema_is_current_and_knows_each_kinds_options(tmp_path):
    published = json.loads((ROOT / "docs/site.schema.json").read_text("utf-8"))
    for key in ("task", "plant", "learner"):
        ours, theirs = (each["properties"][key]["allOf"] for each in (schema(), published))
        keys = [[list(case["then"]["properties"]) for case in each] for each in (ours, theirs)]
        assert keys[0] == keys[1], "run: wakegrid schema > docs/site.schema.json"
    for kind in ("wind", "microgrid", "modbus"):
        data = yaml.safe_load(init(kind, tmp_path / kind).read_text("utf-8"))
        jsonschema.validate(data, published)
    with pytest.raises(jsonschema.ValidationError, match="max_ofset"):
        jsonschema.validate(data | {"task": data["task"] | {"max_ofset": 1}}, published)
