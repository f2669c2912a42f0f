"""The compiled path against FLORIS itself, and FLORIS's traps."""

from pathlib import Path

import floris
import numpy as np
import pytest
import yaml

from wakegrid.controller import InputError, run
from wakegrid.sim_backends.wind.farm import load_farm
from wakegrid.sim_backends.wind.gch import CompiledWakes
from wakegrid.sim_backends.wind.wakes import FlorisWakes, wakes_for

WIND = np.array([[270.0, 8.0, 0.06]])
SWITCHES = ("secondary_steering", "yaw_added_recovery", "transverse_velocities")
engines = pytest.mark.parametrize("engine", [CompiledWakes, FlorisWakes])


def custom_turbine():
    file = Path(floris.__file__).parent / "turbine_library" / "nrel_5MW.yaml"
    turbine = yaml.safe_load(file.read_text())
    turbine.update(turbine_type="custom", hub_height=70.0, rotor_diameter=80.0, TSR=7.0)
    table = turbine["power_thrust_table"]
    table.update(power=[0.4 * kw for kw in table["power"]], cosine_loss_exponent_yaw=2.3)
    return turbine


def reference(model, direction, speed, turbulence, yaw):
    """FLORIS's powers, at the next direction where rounding hides no turbine's own vortices."""
    for _ in range(500):
        model.set(
            wind_directions=[direction], wind_speeds=[speed], turbulence_intensities=[turbulence]
        )
        x = model.core.grid.x_sorted
        if (x - x.mean(axis=(2, 3), keepdims=True) >= 0).all():
            model.set(yaw_angles=yaw)
            model.run()
            return direction, model.get_turbine_powers()
        direction += 1e-9
    pytest.fail("no direction is free of FLORIS's rounding noise")


@pytest.mark.parametrize("seed", range(16))
def test_compiled_path_matches_floris(farm_file, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 9))
    places = np.array(divmod(rng.permutation(9)[:count], 3)) * 800.0
    places += rng.uniform(-150, 150, places.shape) + (seed % 3 == 0) * np.array([[4e5], [6e6]])
    types = ["nrel_5MW", custom_turbine(), "iea_10MW"][: 1 + seed % 4]
    path = farm_file(
        *places,
        farm={"turbine_type": [types[each] for each in rng.integers(len(types), size=count)]},
        flow_field={
            "reference_wind_height": 90.0,
            "wind_veer": rng.uniform(-8, 8) * (seed % 2),
            "wind_shear": rng.uniform(0.05, 0.25),
            "air_density": rng.uniform(1.1, 1.3),
        },
        solver={"turbine_grid_points": (3, 3, 1, 3, 2)[seed % 5]},
        wake={f"enable_{name}": seed > 7 or bool(seed >> i & 1) for i, name in enumerate(SWITCHES)},
    )
    wakes, model = wakes_for(load_farm(path)), floris.FlorisModel(path)
    assert wakes.engine == "compiled"
    for _ in range(3):
        direction, speed, turbulence = rng.uniform([0, 4, 0.03], [360, 16, 0.15])
        yaw = rng.uniform(-30, 30, (1, count)) * (rng.random(count) < 0.8)
        direction, expected = reference(model, direction, speed, turbulence, yaw)
        found = wakes.powers(np.array([[direction, speed, turbulence]]), yaw)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-3)


def test_an_uncovered_model_runs_in_floris_and_says_so(farm_file, site, tmp_path):
    models = floris.FlorisModel.get_defaults()["wake"]["model_strings"]
    path = farm_file(wake={"model_strings": models | {"combination_model": "fls"}})
    model = floris.FlorisModel(path)
    model.run()
    found = wakes_for(load_farm(path)).powers(WIND, np.zeros((1, 3)))
    np.testing.assert_allclose(found, model.get_turbine_powers(), rtol=1e-12)
    done = run(site(path), steps=3, out=tmp_path / "run")
    assert done.summary["engine"] == "floris"
    assert "combination_model is fls" in (done.folder / "report.html").read_text("utf-8")


@engines
def test_integer_offsets_have_floris_sign_and_do_not_persist(farm_file, engine):
    wakes = engine(load_farm(farm_file((0, 630), (0, 63))))
    found = [wakes.powers(WIND, np.array([[yaw, 0]]))[0, 1] for yaw in (20, 0, -20)]
    assert found == pytest.approx([1.475e6, 1.027e6, 0.759e6], abs=1e3)


@engines
def test_nan_direction_is_refused_and_calm_gives_zero(farm_file, engine):
    wakes, yaw = engine(load_farm(farm_file())), np.zeros((1, 3))
    with pytest.raises(ValueError, match="direction"):
        wakes.powers(WIND * [np.nan, 1, 1], yaw)
    assert wakes.powers(WIND * [1, 0, 1], yaw).tolist() == [[0, 0, 0]]


@engines
def test_stops_and_limits_take_effect(farm_file, engine):
    wakes, power = engine(load_farm(farm_file())), np.zeros(3)
    free = wakes.powers(WIND, np.zeros((1, 3)))[0, 0]
    wakes.solve(*WIND[0], np.zeros(3), power, np.zeros(3), np.array([0, np.inf, 1e5]))
    assert power == pytest.approx([0, free, 1e5], rel=1e-3, abs=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"flow_field": {"turbulence_intensities": [6.0]}}, "fraction"),
        ({"x": (0, 630, 630)}, "T0[23] and T0[23] are 0 m apart"),
        ({"x": (7.80, 7.81, 7.82), "y": (55.5,) * 3}, "latitudes"),
    ],
)
def test_farms_that_floris_would_run_wrongly_are_refused(farm_file, changes, message):
    with pytest.raises(InputError, match=message):
        load_farm(farm_file(**changes))
