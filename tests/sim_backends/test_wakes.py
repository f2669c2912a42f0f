"""The compiled path against FLORIS itself, and FLORIS's traps."""

import os
import subprocess
import sys
from pathlib import Path

import floris
import numpy as np
import pytest
import yaml

from wakegrid.controller import InputError, run
from wakegrid.sim_backends.wind.model.empirical import EmpiricalWakes
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.model.gch import CompiledWakes
from wakegrid.sim_backends.wind.model.wakes import FlorisWakes, wakes_for, why_not_compiled

WIND = np.array([[270.0, 8.0, 0.06]])
SWITCHES = ("secondary_steering", "yaw_added_recovery", "transverse_velocities")
engines = pytest.mark.parametrize("engine", [CompiledWakes, FlorisWakes])


def custom_turbine():
    file = Path(floris.__file__).parent / "turbine_library" / "nrel_5MW.yaml"
    turbine = yaml.safe_load(file.read_text())
    turbine.update(turbine_type="custom", hub_height=70.0, rotor_diameter=80.0, TSR=7.0)
    table = turbine["power_thrust_table"]
    table.update(power=[0.4 * kw for kw in table["power"]], cosine_loss_exponent_yaw=2.3)
    # With mixed tilts, FLORIS gives NaN where the most tilted type's thrust coefficient nears 1.
    table.update(
        ref_tilt=9.0, thrust_coefficient=[min(ct, 0.95) for ct in table["thrust_coefficient"]]
    )
    return turbine


def random_farm(farm_file, rng, seed, wake):
    count = int(rng.integers(2, 9))
    places = np.array(divmod(rng.permutation(9)[:count], 3)) * 800.0
    places += rng.uniform(-150, 150, places.shape) + (seed % 3 == 0) * np.array([[4e5], [6e6]])
    types = ["nrel_5MW", custom_turbine(), "iea_10MW"][: 1 + seed % 4]
    return farm_file(
        *places,
        farm={"turbine_type": [types[each] for each in rng.integers(len(types), size=count)]},
        flow_field={
            "reference_wind_height": 90.0,
            "wind_veer": rng.uniform(-8, 8) * (seed % 2),
            "wind_shear": rng.uniform(0.05, 0.25),
            "air_density": rng.uniform(1.1, 1.3),
        },
        solver={"turbine_grid_points": (3, 3, 1, 3, 2)[seed % 5]},
        wake=wake,
    )


def empirical_wake(rng, corners=1):
    """A `wake` block for the empirical Gauss model, with random parameters."""
    velocity = {
        "wake_expansion_rates": rng.uniform(0.004, 0.04, corners + 1).tolist(),
        "breakpoints_D": np.sort(rng.uniform(3, 14, corners)).tolist(),
        "sigma_0_D": rng.uniform(0.25, 0.4),
        "smoothing_length_D": rng.uniform(1, 6),
        "mixing_gain_velocity": rng.uniform(0, 3),
    }
    deflection = {
        "horizontal_deflection_gain_D": rng.uniform(1, 4),
        "vertical_deflection_gain_D": rng.uniform(0, 4) if corners % 2 else -1,
        "deflection_rate": rng.uniform(10, 30),
        "mixing_gain_deflection": rng.uniform(0, 5),
        "yaw_added_mixing_gain": rng.uniform(0, 0.5),
    }
    return {
        "model_strings": {
            "velocity_model": "empirical_gauss",
            "deflection_model": "empirical_gauss",
            "turbulence_model": "wake_induced_mixing",
            "combination_model": "sosfs",
        },
        "enable_secondary_steering": False,
        "enable_transverse_velocities": False,
        "enable_yaw_added_recovery": rng.random() < 0.7,
        "wake_velocity_parameters": {"empirical_gauss": velocity},
        "wake_deflection_parameters": {"empirical_gauss": deflection},
        "wake_turbulence_parameters": {
            "wake_induced_mixing": {"atmospheric_ti_gain": rng.uniform(0, 0.1)}
        },
    }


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
    wake = {f"enable_{name}": seed > 7 or bool(seed >> i & 1) for i, name in enumerate(SWITCHES)}
    path = random_farm(farm_file, rng, seed, wake)
    wakes, model = wakes_for(load_farm(path)), floris.FlorisModel(path)
    assert wakes.engine == "compiled"
    count = len(wakes.farm.names)
    for _ in range(3):
        direction, speed, turbulence = rng.uniform([0, 4, 0.03], [360, 16, 0.15])
        yaw = rng.uniform(-30, 30, (1, count)) * (rng.random(count) < 0.8)
        direction, expected = reference(model, direction, speed, turbulence, yaw)
        found = wakes.powers(np.array([[direction, speed, turbulence]]), yaw)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_empirical_gauss_matches_floris(farm_file, seed):
    rng = np.random.default_rng(seed)
    farm = load_farm(random_farm(farm_file, rng, seed, empirical_wake(rng, seed % 3)))
    wakes, slow, count = wakes_for(farm), FlorisWakes(farm), len(farm.names)
    assert isinstance(wakes, EmpiricalWakes)
    winds = rng.uniform([0, 3, 0.03], [360, 16, 0.15], (60, 3))
    winds[:2, 1] = 0, 30
    limits = rng.choice([0, 1e6, np.inf, np.inf], count)
    for limit, free in ((None, rng.random(count) < 0.8), (limits, np.isinf(limits))):
        yaw = rng.uniform(-30, 30, (len(winds), count)) * free
        speeds, expected_speeds = np.empty((2, *yaw.shape))
        expected = slow.powers(winds, yaw, expected_speeds, limit)
        found = wakes.powers(winds, yaw, speeds, limit)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-3)
        np.testing.assert_allclose(speeds, expected_speeds, rtol=1e-6)
        total = wakes.solve(*winds[5], yaw[5], found[0], speeds[0], limit)
        assert total == pytest.approx(expected[5].sum(), rel=1e-6)
    with pytest.raises(ValueError, match="direction"):
        wakes.powers(winds * [np.nan, 1, 1], yaw)


def test_active_wake_mixing_runs_in_floris(farm_file):
    wake = empirical_wake(np.random.default_rng(0)) | {"enable_active_wake_mixing": True}
    farm = load_farm(farm_file(wake=wake))
    assert (wakes_for(farm).engine, why_not_compiled(farm)) == (
        "floris",
        "it has active wake mixing",
    )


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


SOLVE = """
import sys, pathlib, numpy as np
from wakegrid.sim_backends.wind.model import farm, gch
wakes, rng = gch.CompiledWakes(farm.load_farm(pathlib.Path(sys.argv[1]))), np.random.default_rng(0)
powers = np.zeros((20_000, 3))
for row in powers:
    wakes.solve(rng.choice([266.0, 274.0]), 9.0, 0.06, rng.uniform(-25, 25, 3), row, np.zeros(3))
sys.stdout.buffer.write(powers.tobytes())
"""


def test_a_solve_rounds_alike_whichever_kernels_were_cached(farm_file, tmp_path):
    command = [sys.executable, "-c", SOLVE, farm_file()]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    fresh = subprocess.check_output(command, env=cold)
    next(tmp_path.rglob("gch_kernel.solve-*.nbi")).unlink()
    assert len(fresh) == 480_000 and hash(fresh) == hash(subprocess.check_output(command, env=cold))


def test_offsets_of_the_wrong_shape_never_reach_the_gch_kernel(farm_file):
    wakes = wakes_for(load_farm(farm_file()))
    with pytest.raises(ValueError, match="a row for each wind"):
        wakes.powers(np.array([[270, 8, 0.06]] * 2), np.zeros((1, 3)))
