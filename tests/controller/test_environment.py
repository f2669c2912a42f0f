import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml
from pettingzoo.test import parallel_api_test, parallel_seed_test

from wakegrid.controller import InputError, init, parallel_env, schema

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("actions", ["discrete", "setpoint"])
@pytest.mark.parametrize("kind", ["wind", "microgrid", "line"])
def test_every_simulated_site_is_a_parallel_env(kind, actions, tmp_path):
    path = ROOT / "examples/line_of_eight/site.yaml" if kind == "line" else init(kind, tmp_path)
    parallel_api_test(parallel_env(path, actions=actions), num_cycles=30)
    parallel_seed_test(lambda: parallel_env(path, actions=actions, max_cycles=10))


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
