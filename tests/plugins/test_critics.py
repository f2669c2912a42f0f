"""The critic's slopes and its filter, against plain arithmetic."""

import numpy as np
import pytest

from wakegrid.controller import Change, Meanings
from wakegrid.plugins.wind.local import critic, parameters as p
from wakegrid.plugins.wind.local.critic import Slopes
from wakegrid.plugins.wind.local.critics import Critics
from wakegrid.plugins.wind.local.layout import MOST_SOURCES, layout_of
from wakegrid.sim_backends.wind.model.farm import load_farm

SIZE, PAIR_SIZE = len(p.PARAMETERS), len(p.OF_A_PAIR)


def shown(critics, rng):
    """Lets them learn from one sample. Returns its consensus."""
    count = len(critics.mean)
    readings = np.full((8, count), np.nan)
    readings[:4] = rng.uniform([1e6, -20, 7, 270], [1.8e6, 20, 8, 274], (count, 4)).T
    readings[7] = 0.1
    winds = critics.agree(readings, 272.0, 8.0, 600.0, 0.0)
    critics.learn(readings, np.ones(count, bool), winds, 600.0, 0.0)
    return winds[0]


def joint(critics, turbine, pair):
    """The mean and covariance of a turbine's parameters and one pair's together."""
    links = np.vstack([np.eye(SIZE), critics.pair_links[pair]])
    covariance = links @ critics.covariance[turbine] @ links.T
    covariance[SIZE:, SIZE:] += critics.pair_covariance[pair]
    return links @ critics.mean[turbine] + np.r_[
        np.zeros(SIZE), critics.pair_base[pair]
    ], covariance


@pytest.fixture
def learned(farm_file):
    critics, rng = Critics(layout_of(load_farm(farm_file()))), np.random.default_rng(0)
    return critics, [shown(critics, rng) for _ in range(5)][-1]


def test_the_slopes_are_those_of_the_prediction(learned):
    critics, wind = learned
    critics.pair_links[:] = 0.0
    slopes = Slopes(np.zeros(SIZE), np.zeros((MOST_SOURCES, PAIR_SIZE)), np.zeros(SIZE))

    def predicted(values, place, change):
        values[place] += change
        found = critic.predict(critics.layout, wind, critics.flow, critics.beliefs, 2, slopes)
        values[place] -= change
        return found

    def measured(values):
        changes = [
            predicted(values, n, 1e-6) - predicted(values, n, -1e-6) for n in range(len(values))
        ]
        return pytest.approx(np.array(changes) / 2e-6, abs=1e-6)

    wake = critics.flow.wakes[critics.flow.rotors[2]["first_wake"]]
    own, of_pair = measured(critics.mean[2]), measured(critics.pair_base[wake["pair"]])
    assert slopes.own == own and slopes.pairs[0] == of_pair and slopes.own[: p.SPEED_UP].all()


def test_with_one_wake_a_sample_changes_the_joint_belief_as_a_whole_filter_would(learned):
    """Its precision grows by one outer product, and its mean moves along the gain for that."""
    critics, _ = learned
    pair = critics.flow.wakes[critics.flow.rotors[1]["first_wake"]]["pair"]
    mean, covariance = joint(critics, 1, pair)
    shown(critics, np.random.default_rng(1))
    new_mean, new_covariance = joint(critics, 1, pair)
    sizes, axes = np.linalg.eigh(covariance - new_covariance)
    assert np.abs(sizes[:-1]).max() < 1e-9 * sizes[-1]
    moved = new_mean - mean
    assert abs(moved @ axes[:, -1]) == pytest.approx(np.linalg.norm(moved))


def test_loosening_a_turbine_leaves_what_is_known_of_its_pairs(learned):
    critics, _ = learned
    pair = critics.flow.wakes[critics.flow.rotors[1]["first_wake"]]["pair"]
    (mean, covariance), added = joint(critics, 1, pair), p.variances(p.PARAMETERS)
    critics.loosen(added)
    assert joint(critics, 1, pair)[0] == pytest.approx(mean)
    assert joint(critics, 1, pair)[1] == pytest.approx(covariance + np.diag([*added, 0, 0, 0]))


def test_pooling_counts_each_turbine_s_evidence_once(learned):
    critics, _ = learned
    first = critics.pooled()
    assert first.covariance[p.NORTH, p.NORTH] < critics.covariance[:, p.NORTH, p.NORTH].min()
    critics.share(first, 0.0)
    assert critics.pooled().mean == pytest.approx(first.mean)
    assert critics.pooled().covariance == pytest.approx(first.covariance)


def test_an_edit_keeps_the_pairs_that_have_not_moved(learned, farm_file):
    critics, _ = learned
    edited = Critics(layout_of(load_farm(farm_file(x=(630, 0, 1500, -600), y=(0, 0, 0, 0)))))
    same = Meanings([], [], [])
    edited.carry_over(critics.state(), Change("abc", "bacd", same, same, True, 1.0))

    def base(of, source, receiver):
        pairs = of.layout.pairs
        return of.pair_base[(pairs["source"] == source) & (pairs["receiver"] == receiver)][0]

    assert base(edited, 1, 0).all() and (base(edited, 1, 0) == base(critics, 0, 1)).all()
    assert base(critics, 1, 2).all() and not base(edited, 0, 2).any()
    assert (edited.mean[:3] == critics.mean[[1, 0, 2]]).all()


def test_a_checkpoint_s_pairs_may_be_in_another_order(learned):
    critics, _ = learned
    state, other = critics.state(), Critics(critics.layout)
    state |= {name: state[name][::-1] for name in ("pair_base", "pair_links", "pair_covariance")}
    other.restore(state | {"pairs": {name: each[::-1] for name, each in state["pairs"].items()}})
    assert all(map(np.array_equal, other.beliefs, critics.beliefs, strict=True))
