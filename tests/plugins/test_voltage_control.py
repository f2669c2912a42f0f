from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandapower as pp
import pandas as pd
import pytest
import yaml

from wakegrid.controller import InputError, Observation, Setup, Spaces, check, init, run
from wakegrid.controller.api.step import Response
from wakegrid.plugins.learners.actor_critic.learner import ScalableActorCritic
from wakegrid.plugins.voltage import laws
from wakegrid.sim_backends.microgrid.model import feeder
from wakegrid.sim_backends.microgrid.plant import baselines

OK, HOLD, SAFE, OUT = Response


@pytest.fixture(autouse=True)
def few_optima(monkeypatch):
    monkeypatch.setattr(baselines, "OPTIMUM_WORK", 2 * 12**2)


@pytest.fixture
def island(tmp_path):
    """The starter's site: twelve DGs of 100 kVA on a ring with two spurs."""
    return init("microgrid", tmp_path / "island")


@pytest.fixture
def pair(tmp_path, monkeypatch, loop_of):
    """A loop on a feeder with DGs of 50 and 100 kVA at 40 kW, whose learner asks for `wanted`."""
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_buses(net, 3, 0.4)[0])
    for bus in (1, 2):
        pp.create_line(net, bus - 1, bus, 0.05, "NAYY 4x150 SE")
        pp.create_sgen(net, bus, 0.04, sn_mva=0.05 * bus)
    monkeypatch.setattr(feeder, "open_network", lambda _: net)
    task = {"kind": "voltage_control", "network": "pair", "setpoints": [-1, 1, 21]}
    data = {"task": task, "plant": {"kind": "microgrid"}, "period_s": 10}
    (tmp_path / "pair.yaml").write_text(yaml.safe_dump(data))

    def build(wanted=None, learner="hold", **overrides):
        loop = loop_of(tmp_path / "pair.yaml", {"learner.kind": learner} | overrides)
        if wanted is not None:
            loop.parts.learner.act = lambda _: np.full(2, wanted, float)
        return loop

    return build


def sense(loop, **given):
    """Read the plant, and replace the first DGs' readings."""
    loop.sense()
    for signal, values in given.items():
        loop.step[signal][: len(values)] = values
    return loop.step


def advance(loop, **given):
    sense(loop, **given)
    loop.decide()
    loop.send()
    loop.step.index += 1
    return loop.step


@pytest.mark.parametrize(
    ("constants", "costs"),
    [
        ({}, [0, 0.25, 1, 4 + 0.04]),
        ({"deadband_pu": 0, "voltage_scale_pu": 0.01, "effort_weight": 2}, [4, 0.5, 25, 49.08]),
    ],
)
def test_the_default_reward_by_hand(island, loop_of, constants, costs):
    loop = loop_of(island, {f"task.{key}": value for key, value in constants.items()})
    step = sense(loop, voltage_pu=[1.02, 1, 1.05, 0.93], reactive_power_var=[0, 5e4, 0, -2e4])
    assert -loop.parts.task.observe(step).reward[:4] == pytest.approx(costs)


def test_powernets_reward_and_steps_by_hand(island, loop_of):
    loop = loop_of(island, {"task.reward": "powernet"})
    step = sense(loop, source_voltage_pu=[1, 0.97, 1.04, 0.9, 1.2, 0.79, 1.26])
    rewards = [0.05, 0.02, 0.01, -0.1, -0.2, -10, -10]
    assert loop.parts.task.observe(step).reward[:7] == pytest.approx(rewards)
    assert 480 * loop.parts.task.levels[0] == pytest.approx(np.arange(490, 536, 5))


def test_the_volt_var_curve():
    voltage = np.array([0.85, 0.92, 0.95, 0.98, 1, 1.02, 1.05, 1.08, 1.2, np.nan])
    found = laws.volt_var(voltage, np.full(10, 7.0), np.full(10, 100.0), smoothing=1)
    assert found == pytest.approx([44, 44, 22, 0, 0, 0, -22, -44, -44, 0])


def test_volt_var_goes_half_the_way_each_step(pair):
    loop = pair(learner="volt_var")
    sent = [advance(loop, voltage_pu=[1.08, 0.95]).command.copy() for _ in range(2)]
    np.testing.assert_allclose(sent, [[-11e3, 11e3], [-16.5e3, 16.5e3]])


def test_the_integrator_removes_the_droops_sag(island, tmp_path):
    held, integrated = (
        run(island, steps=100, out=tmp_path / kind, overrides={"learner.kind": kind}).summary
        for kind in ("hold", "integrator")
    )
    assert integrated["final_mean_deviation_pu"] < held["final_mean_deviation_pu"] / 3


@pytest.mark.parametrize("sign", [1, -1])
def test_each_dg_has_its_own_reactive_limit(pair, sign):
    assert advance(pair(sign * 1e9)).command == pytest.approx([sign * 30e3, sign * 91_651.5])


def test_an_overloaded_dg_in_an_island_steps_towards_less_reactive_power(island, loop_of):
    loop = loop_of(island, {"learner.kind": "hold", "period_s": 1, "task.rate_per_s": 1})
    loop.parts.learner.act = lambda _: np.full(12, 510 / 480)
    advance(loop)
    step = advance(loop, active_power_w=[8e4] * 3, reactive_power_var=[61e3, -61e3, 59e3])
    assert 480 * step.command[:3] == pytest.approx([505, 515, 510])


@pytest.mark.parametrize(
    ("voltage", "guards", "response", "sent"),
    [
        (1.09, [], OK, 1000),
        (1.11, [], SAFE, -11e3),
        (0.87, [], SAFE, 11e3),
        (1.09, [{"kind": "voltage", "high_pu": 1.06}], SAFE, -11e3),
    ],
)
def test_the_voltage_guard_hands_one_dg_to_volt_var(pair, voltage, guards, response, sent):
    step = advance(pair(1000, guards=guards), voltage_pu=[voltage])
    assert step.response.tolist() == [response, OK]
    assert step.command == pytest.approx([sent, 1000])


def test_a_blind_dg_on_a_feeder_holds_and_then_fades_to_zero(pair):
    loop = pair(8000)
    advance(loop)
    sent = [advance(loop, voltage_pu=[np.nan]).command[0] for _ in range(6)]
    assert sent == [8000, 8000, 8000, 4000, 2000, 1000]


def test_an_islands_safe_law_integrates_within_range_and_stays_when_blind(island, loop_of):
    loop = loop_of(island)
    step = sense(loop, voltage_pu=[0.98, 1.01, 0.5, 1.5, np.nan])
    step.previous[:] = 1.05
    expected = [1.07, 1.04, 535 / 480, 490 / 480, 1.05]
    assert loop.parts.task.safe_law(step)[:5] == pytest.approx(expected)


@pytest.mark.parametrize("critic", ["linear", "tabular"])
def test_a_seed_reproduces_and_a_resumed_run_equals_a_whole_one(island, tmp_path, critic):
    learner = {"critic": critic, "hops": int(critic == "linear"), "batch_steps": 20}
    overrides = {f"learner.{key}": value for key, value in learner.items()}
    overrides["plant.trips"] = [{"line": "3-4", "from_s": 2, "until_s": 5}]
    overrides["task.setpoints"] = [1.02, 1.11, 4]

    def steps(name, count, seed=1, **keys):
        done = run(island, steps=count, seed=seed, out=tmp_path / name, overrides=overrides, **keys)
        return pd.read_parquet(done.folder / "steps")

    whole, part = steps("whole", 150), steps("parts", 70)
    assert part.equals(whole[: len(part)]) and not part.equals(steps("other", 70, seed=2))
    pd.testing.assert_frame_equal(steps("parts", 150, resume=True), whole, check_exact=True)


def test_a_table_that_is_too_large_is_refused(island):
    with pytest.raises(InputError, match="critic: linear"):
        check(island, {"learner.critic": "tabular", "learner.hops": 2})


@pytest.mark.parametrize("critic", ["linear", "tabular"])
def test_an_agent_depends_on_its_neighbourhood_alone(critic):
    """With k = 1, it hears the critics one hop away, and they hear one hop further."""

    def first_agent(disturbed, steps=200 if critic == "linear" else 10_001):
        graph, spaces = nx.path_graph(6), Spaces(("x",), 2, 3)
        task = SimpleNamespace(agents=list("abcdef"), spaces=spaces)
        # A table is indexed by the neighbours' actions too, so there the policies change once.
        batch = 20 if critic == "linear" else steps
        options = ScalableActorCritic.Options(hops=1, critic=critic, batch_steps=batch)
        learner = ScalableActorCritic(options, Setup(1, task=task))
        seen, rng = Observation(6, spaces, graph), np.random.default_rng(0)
        seen.valid[:] = True
        for step in range(steps):
            seen.state[:], (seen.raw[0], seen.reward[:]) = (
                rng.integers(2, size=6),
                rng.normal(size=(2, 6)),
            )
            seen.state[disturbed] = 0
            seen.raw[0, disturbed] = seen.reward[disturbed] = 9 if step % 2 else np.nan
            learner.act(seen)
        return getattr(learner.parts[0], "weights" if critic == "linear" else "logits")[0].tolist()

    assert first_agent([]) == first_agent([3, 4, 5]) != first_agent([1])


@pytest.mark.parametrize("kind", ["lql", "mql", "network_mql"])
def test_the_q_learners_run_on_a_ring_and_say_what_is_not_covered(island, command, kind):
    code, printed = command("run", island, "--steps", 100, "--set", f"learner.kind={kind}")
    assert code == 0 and "were in band" in printed
    assert kind == "lql" or "guarantee does not cover" in " ".join(printed.split())


def test_actor_critic_holds_the_voltage_better_than_droop(island, tmp_path):
    scores = run(island, steps=10_000, out=tmp_path / "run").summary["baselines"]
    assert scores["optimum, sampled"]["cost"] <= scores["this run, sampled"]["cost"]
    assert scores["this run"]["cost"] < scores["hold"]["cost"] / 5


def test_actor_critic_steers_wakes(site, tmp_path):
    path = site(learner={"kind": "scalable_actor_critic"})
    assert run(path, steps=5000, out=tmp_path / "run").summary["gain_pct"] > 5


def test_init_writes_a_site_whose_check_shows_the_decay(command):
    assert command("init", "microgrid", "mine")[0] == 0
    code, printed = command("check", "mine/site.yaml")
    printed = " ".join(printed.split())
    assert code == 0 and "by hops: 1.00 at 0, 0." in printed and "suggests hops:" in printed


def test_the_demo_reports_the_network_and_the_baselines(command, tmp_path):
    assert command("demo", "microgrid", "--steps", 300)[0] == 0
    (page,) = (each.read_text() for each in tmp_path.rglob("report.html"))
    for title in ("The network", "Bus voltages", "Baselines", "integrator", "Influence by hop"):
        assert title in page
