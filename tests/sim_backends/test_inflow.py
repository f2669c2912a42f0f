import numpy as np
import pytest

from wakegrid.controller import Results, Setup
from wakegrid.sim_backends.wind.plant.inflow import WindOptions, inflow_for


def test_markov_wind_stays_as_often_as_asked_and_moves_to_neighbours():
    chain = {"directions_deg": [260, 270, 280], "speeds_ms": [8], "stay": 0.9}
    inflow = inflow_for(WindOptions(markov=chain), 0.06, Setup(60))
    moves = np.diff([inflow.at(step)[0] for step in range(10_000)])
    assert set(moves) == {-10, 0, 10}
    assert np.mean(moves == 0) == pytest.approx(0.9, abs=0.015)


def test_a_series_turns_through_north_and_keeps_its_gaps(site, loop_of, tmp_path):
    rows = "0,6,350\n120,8,10\n240,8,10\n360,8,10\n1200,8,10\n"
    (tmp_path / "wind.csv").write_text("time_s,wind_speed_ms,wind_direction_deg\n" + rows)
    plant = loop_of(site(wind={"series": "wind.csv"})).parts.plant
    assert plant.steps == 21
    assert plant.inflow.at(1) == pytest.approx([0, 7, 0.06])
    gaps = [step for step in range(21) if np.isnan(plant.read()[1]).all()]
    assert gaps == list(range(7, 20))


def test_an_ideal_plant_in_a_series_is_judged_against_greedy(site, loop_of, tmp_path):
    (tmp_path / "wind.csv").write_text(
        "time_s,wind_speed_ms,wind_direction_deg\n0,8,260\n1800,9,280\n"
    )
    loop = loop_of(site(wind={"series": "wind.csv"}, learner={"kind": "hold"}))
    for _ in range(20):
        loop.cycle()
    loop.parts.plant.glance(loop.step, live := Results())
    loop.parts.plant.report(final := Results())
    assert (
        live.figures["run_gain_pct"] == final.figures["run_gain_pct"] == pytest.approx(0, abs=1e-6)
    )
