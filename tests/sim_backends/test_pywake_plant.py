"""The `pywake` plant, against PyWake called directly."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray
from py_wake.deflection_models import JimenezWakeDeflection
from py_wake.examples.data.ParqueFicticio import ParqueFicticio_path
from py_wake.literature.gaussian_models import Niayifar_PorteAgel_2016
from py_wake.site import UniformSite, XRSite
from py_wake.site.distance import StraightDistance
from py_wake.wind_turbines import WindTurbine
from py_wake.wind_turbines.power_ct_functions import PowerCtTabular

from wakegrid.controller import Setup, load_site, run
from wakegrid.controller.errors import InputError
from wakegrid.controller.site.assembly import assemble

STEADY = {"speed_ms": 8, "direction_deg": 270}
JIMENEZ = {"deflectionModel": {"name": "JimenezWakeDeflection"}}
TURNING_DEG, SPEED_UP = np.array([6.0, -3, 0]), np.array([1.1, 1.0, 0.9])


@pytest.fixture
def site_of(site):
    def write(farm=None, period_s=60, **keys):
        block = {"kind": "pywake", "wind": STEADY} | keys
        return site(farm, plant=block, learner={"kind": "hold"}, period_s=period_s)

    return write


@pytest.fixture
def plant_of(site_of):
    def build(farm=None, period_s=60, **keys):
        return assemble(load_site(site_of(farm, period_s, **keys)), Setup(period_s)).plant

    return build


@pytest.fixture
def hill(tmp_path):
    """For the row of three. It turns and speeds up a wind from the west, and none from the east."""
    by_direction = np.array([0.5, 0, 0.5, 1])
    flow = {
        "Turning": (("i", "wd"), np.outer(TURNING_DEG, by_direction)),
        "Speedup": (("i", "wd"), 1 + np.outer(SPEED_UP - 1, by_direction)),
        "P": 1.0,
        "TI": 0.15,
    }
    grid = xarray.Dataset(flow, {"i": range(3), "wd": [0, 90, 180, 270]})
    grid.to_netcdf(tmp_path / "hill.nc")
    return XRSite(grid, distance=StraightDistance("WD_i"))


def reading(plant, command=0.0):
    plant.write(np.full(len(plant.farm.names), command, float))
    return dict(zip(plant.signals, plant.read()[1].copy(), strict=True))


def in_pywake(farm, site, yaw, wind=(270, 8), **inputs):
    """With PyWake's own turbine class and yaw model."""
    curve = farm.curves[0]
    table = PowerCtTabular(curve["wind_speed"], curve["power"], "kW", curve["thrust_coefficient"])
    model = Niayifar_PorteAgel_2016(
        site,
        WindTurbine("", farm.diameter_m[0], 90, table),
        deflectionModel=JimenezWakeDeflection(),
    )
    inputs = inputs or {"TI": 0.06}
    return model(farm.x_m, farm.y_m, wd=wind[0], ws=wind[1], yaw=yaw, tilt=0, **inputs).squeeze()


@pytest.mark.parametrize("direction_deg", [270, 263.4])
def test_each_turbine_meets_its_own_wind(plant_of, hill, direction_deg):
    wind = {"speed_ms": 8, "direction_deg": direction_deg}
    plant = plant_of(site={"file": "hill.nc"}, wind=wind, sensors={"north_bias_deg": 2})
    seen, true = (
        reading(plant, [20, -10, 5]),
        in_pywake(plant.farm, hill, [20, -10, 5], (direction_deg, 8)),
    )
    assert seen["power_w"] == pytest.approx(true.Power.values)
    assert seen["wind_speed_ms"] == pytest.approx(true.WS_eff.values)
    assert seen["wind_direction_deg"] == pytest.approx(true.WD.values + 2)
    straight = plant_of(site={"file": "hill.nc"}, wind=wind, distance={"name": "StraightDistance"})
    assert reading(straight, [20, -10, 5])["power_w"][1] != pytest.approx(seen["power_w"][1], 0.02)


def test_the_sites_own_turbulence(plant_of, hill):
    plant = plant_of(
        site={"file": "hill.nc"}, site_turbulence=True, sensors={"turbulence_noise": 0}
    )
    seen = reading(plant)
    assert seen["turbulence_intensity"] == pytest.approx([0.15] * 3)
    assert seen["power_w"] == pytest.approx(in_pywake(plant.farm, hill, 0, TI=0.15).Power.values)


def test_parque_ficticio_touches_no_pickle(plant_of, farm_file, monkeypatch):
    monkeypatch.setattr("py_wake.site.wasp_grid_site.pickle", None)
    farm = farm_file([263655, 264022], [6506601, 6506124])
    wind = {"speed_ms": 7, "direction_deg": 327.3}
    for site in ({"name": "ParqueFicticioSite"}, {"wasp": ParqueFicticio_path}):
        plant = plant_of(farm, site=site, wind=wind)
        true = in_pywake(plant.farm, plant.wakes.site, [15, 0], (327.3, 7))
        assert reading(plant, [15, 0])["power_w"] == pytest.approx(true.Power.values)


def test_an_offset_has_the_sign_that_it_has_in_floris(plant_of, farm_file):
    farm = farm_file([0, 630], [0, 63])
    for kind in ("floris", "pywake"):
        plant = plant_of(farm, kind=kind)
        away, none, towards = (reading(plant, [each, 0])["power_w"][1] for each in (20, 0, -20))
        assert away > none > towards


def test_the_farm_files_turbines_and_yaw_loss(plant_of, farm_file):
    types = {"turbine_type": ["nrel_5MW", "iea_10MW"]}
    air = {"wind_shear": 0, "air_density": 1.1, "reference_wind_height": 90}
    abreast = farm_file([0, 0], [0, 2000], farm=types, flow_field=air)
    floris, pywake = plant_of(abreast, kind="floris"), plant_of(abreast, yaw_loss="farm_file")
    assert reading(pywake, 20)["power_w"] == pytest.approx(reading(floris, 20)["power_w"])


@pytest.mark.parametrize("model", [None, {"name": "Zong_PorteAgel_2020", "arguments": JIMENEZ}])
def test_a_stopped_turbine_has_no_wake_and_a_curtailed_one_less(plant_of, farm_file, model):
    outages = [
        {"turbines": ["T01"], "from_s": 60, "until_s": 120},
        {"turbines": ["T01"], "from_s": 120, "limit_w": 1e6},
    ]
    plant = plant_of(outages=outages, wake_model=model)
    free, stopped, curtailed = (reading(plant, [each, 0, 0])["power_w"] for each in (0, 20, 20))
    pair = reading(plant_of(farm_file([630, 1260], [0, 0]), wake_model=model))["power_w"]
    assert stopped == pytest.approx([0, *pair], rel=1e-4)
    assert curtailed[0] == 1e6 and free[1] < curtailed[1] < stopped[1]
    extremes = np.array([[0, 0, 0], [270, 3, 0.9], [270, 3, 0], [90, 40, 0.1]], float)
    power_w = plant.true_powers(extremes, [[0, 0, 0], [45, -80, 0], [0, 0, 0], [0, 0, 0]])
    assert np.isfinite(power_w).all() and not power_w[[0, 3]].any()


def test_turbulence_is_raised_where_a_model_has_no_solution(plant_of):
    arguments = {"turbulenceModel": {"name": "CrespoHernandez"}}
    plant = plant_of(wake_model={"name": "Blondel_Cathelain_2020", "arguments": arguments})
    smooth, raised, rougher = (plant.true_powers([[262, 10, each]], 0) for each in (0, 0.02, 0.025))
    assert (smooth == raised).all() and rougher[0, 1] != pytest.approx(raised[0, 1])


def test_a_drive_follows_its_own_turbines_wind(plant_of, hill):
    wind = {"markov": {"directions_deg": [255, 270], "speeds_ms": [8], "stay": 0}}
    plant = plant_of(site={"file": "hill.nc"}, wind=wind, yaw_controller={"deadband_deg": 30})
    before, after = reading(plant), reading(plant)
    assert after["heading_deg"] == pytest.approx(before["wind_direction_deg"])
    assert after["yaw_offset_deg"] == pytest.approx(15 + TURNING_DEG / 12)


def test_a_site_and_a_model_from_a_python_file(plant_of, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from py_wake.site import UniformSite\n"
        "from py_wake.literature.gaussian_models import Niayifar_PorteAgel_2016\n"
        "class Gusty(UniformSite):\n"
        "    def _local_wind(self, wind, bins=None):\n"
        "        wind = super()._local_wind(wind, bins)\n"
        "        wind['WS_ilk'] = wind['WS_ilk'] + 1\n"
        "        return wind\n"
        "def model(site, turbines, deflectionModel):\n"
        "    return Niayifar_PorteAgel_2016(site, turbines, deflectionModel=deflectionModel)\n"
    )
    plant = plant_of(
        site={"file": "mine.py", "name": "Gusty"},
        wake_model={"file": "mine.py", "name": "model", "arguments": JIMENEZ},
        wind={"speed_ms": 6, "direction_deg": 270},
    )
    true = in_pywake(plant.farm, UniformSite(), [20, 0, 0], (270, 7))
    assert reading(plant, [20, 0, 0])["power_w"] == pytest.approx(true.Power.values)


def test_a_resumed_run_equals_a_whole_one(site_of, hill, tmp_path, monkeypatch):
    monkeypatch.setattr("wakegrid.controller.runtime.publish.write_report", lambda *_: None)
    deficit = {"name": "NOJDeficit", "arguments": {"ct2a": {"name": "ct2a_mom1d"}}}
    path = site_of(
        site={"file": "hill.nc"},
        wake_model={"name": "PropagateDownwind", "arguments": {"wake_deficitModel": deficit}},
        wind={"markov": {"directions_deg": [266, 272], "speeds_ms": [8], "stay": 0.5}},
        sensors={"vane_bias_deg": 2, "power_noise": 0.06},
        yaw_controller={},
        wake_travel=True,
        outages=[{"per_month": 5000, "lasts_s": 120}],
    )
    run(path, steps=8, out=tmp_path / "parts")
    parts = run(path, steps=20, out=tmp_path / "parts", resume=True)
    whole = run(path, steps=20, out=tmp_path / "whole")
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(each.folder / "steps") for each in (parts, whole))
    )
    assert whole.summary["engine"] == "pywake" and whole.summary["run_gain_pct"] == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"site": {"name": "Hornsrev1"}}, "site: PyWake has no class .* 'Hornsrev1Site'"),
        ({"site": {"name": "LinearSum"}}, "not a PyWake site"),
        ({"site": {"file": "site.pkl"}}, "site.pkl is a pickle"),
        ({"site": {"file": "text.nc"}}, "text.nc is not a site in NetCDF"),
        ({"site": {"file": "small.nc"}}, r"T03 in .*farm0.yaml has x = 1,260 m, .* 0 to 1,000 m"),
        ({"site": {"file": "holed.nc"}}, "no wind where T03 stands"),
        ({"site": {"wasp": "."}}, "not a folder with WAsP's .grd files"),
        ({"site": {}}, "give one form only"),
        ({"site": {"file": "bad.py"}}, "needs the `name`"),
        ({"site": {"file": "bad.py", "name": "site"}}, "bad.py: ZeroDivisionError"),
        (
            {"site": {"name": "Hornsrev1Site", "arguments": {"ti": None}}, "site_turbulence": True},
            "no turbulence",
        ),
        ({"wake_model": {"name": "Jensen_1983", "arguments": {"K": 1}}}, "did you mean 'k'"),
        ({"wake_model": {"name": "Bastankhah_PorteAgel_2014"}}, "wake_model: .*argument: 'k'"),
        ({"wake_model": {"name": "NOJDeficit"}}, "wake_deficitModel of PropagateDownwind"),
        ({"wake_model": {"name": "Fuga", "arguments": {"LUT_path": {"file": "no.nc"}}}}, "no file"),
        ({"distance": {"name": "LinearSum"}}, "distance: LinearSum is not a distance"),
    ],
)
def test_bad_options(plant_of, tmp_path, keys, message):
    for name in ("site.pkl", "text.nc", "bad.py"):
        (tmp_path / name).write_text("1 / 0")
    for name, last_m, speed_up in (("small.nc", 1000, 1), ("holed.nc", 1400, np.nan)):
        flow = {"Speedup": ("x", [1.0, 1.0, speed_up]), "P": 1.0}
        xarray.Dataset(flow, {"x": [0, last_m / 2, last_m]}).to_netcdf(tmp_path / name)
    with pytest.raises(InputError, match=f"site0.yaml, line .*{message}"):
        plant_of(**keys)


def test_without_pywake(plant_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "py_wake", None)
    with pytest.raises(InputError, match=r'pip install ".\[pywake\]"'):
        plant_of()
