"""Every reader gives the clean file's result, or names the file, the place and the cause."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from wakegrid import plugins
from wakegrid.controller import Setup
from wakegrid.controller.errors import InputError
from wakegrid.plugins.wind.learners.table_file import read_offsets
from wakegrid.plugins.wind.twin.scada import ScadaOptions, read_scada
from wakegrid.sim_backends.microgrid.model.island import Island
from wakegrid.sim_backends.microgrid.model.pandapower_file import open_network
from wakegrid.sim_backends.microgrid.plant.profiles import Profile, ProfileOptions
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.plant.inflow import Series, WindOptions

STARTER = Path(plugins.__file__).parent / "voltage" / "starter"
RAD = math.pi / 180


def layout(path):
    farm = load_farm(path, "nrel_5MW")
    return [farm.x_m, farm.y_m]


def series(path):
    return Series(WindOptions(series=path), 0.06, 300).winds(np.arange(5))


def scada(path):
    one = path.with_name("one.csv")
    one.write_text("x,y\n0,0\n")
    return np.append(*read_scada(path, load_farm(one, "nrel_5MW"), ScadaOptions()))


def profile(path):
    factors = Profile(ProfileOptions(profile=path), ["L1", "L2"], "loads", Setup(300))
    return [factors.at(step) for step in range(5)]


def lookup(path):
    return np.append(*read_offsets(path, ["T1"], 25, None))


# A column: its clean name, its values, a plain name, another unit, and the factor into that.
TIME = ("time_s", [0, 600, 1200], "Time", "min", 1 / 60)
SPEED = ("wind_speed_ms", [8.5, 9, 7.25], "Wind speed", "km/h", 3.6)
DIRECTION = ("wind_direction_deg", [260, 270, 280], "Wind direction", "rad", RAD)
TURBULENCE = ("ti", [0.06, 0.08, 0.1], "TI", "%", 100)
POWER = ("power_w", [1.7e6, 2.1e6, 1.2e6], "Active power", "MW", 1e-6)
TABLES = {
    layout: [
        ("x_m", [0, 630.5, 1260], "X", "km", 1e-3),
        ("y_m", [0, 0, 381], "Y", "ft", 1 / 0.3048),
    ],
    series: [TIME, SPEED, DIRECTION, TURBULENCE],
    scada: [TIME, POWER, SPEED, DIRECTION, TURBULENCE],
    profile: [TIME, ("L1", [0.5, 1, 0.1], "L1", "%", 100), ("L2", [1, 1, 0.9], "L2", "pu", 1)],
    lookup: [
        DIRECTION,
        ("wind_speed_ms", [8, 8, 8], "Wind speed", "knots", 3600 / 1852),
        ("T1", [-25, 12.5, 0], "T1", "rad", RAD),
    ],
}


def text(columns, header=None):
    """The clean file, or with `header` one in the other units."""
    names = [header.format(each[2], each[3]) if header else each[0] for each in columns]
    heads = zip(*(name.split("\n") for name in names), strict=True)
    rows = zip(*(np.multiply(each[1], each[4] if header else 1) for each in columns), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in (*heads, *rows))


@pytest.fixture
def saved(tmp_path):
    def write(content, name="file.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("header", [None, "{} ({})", "{} [{}]", "{}_{}", "{}\n{}", "{}\n[{}]"])
@pytest.mark.parametrize("read", TABLES)
def test_a_spreadsheet_in_other_units_gives_the_clean_result(saved, read, header):
    clean = read(saved(text(TABLES[read])))
    other = text(TABLES[read], header).replace(",", ";").replace(".", ",").upper()
    other = f"\ufeffExport\n\n{other}\n".replace("\n", "\r\n")
    np.testing.assert_allclose(read(saved(other)), clean, atol=1e-6)


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (series, "time,ws,wd\n0,8,4.712\n60,8,4.8", "line 1, wd: .* radians"),
        (series, "time,ws,wd\ns,Bft,deg\n0,4,270", "line 1, ws: the unit 'bft'"),
        (series, "time,ws,wd,ti\n0,8,270,6\n60,8,270,", "line 2, ti: .* fraction"),
        (series, "time,ws,wd\ns,m/s,deg", "line 1: there are no rows"),
        (series, "time,ws,wd\n1710288000000,8,270", "line 2, time: .* milliseconds"),
        (series, "time,ws,wd\n2024031323,8,270\n2024031400,8,270", "line 2, time: .* a date"),
        (scada, "time,power,ws,wd\n0,1700,8,4.712", "line 1, wd: .* radians"),
        (scada, "time,Power (%),ws,wd\n0,200,8,270", r"Power \(%\): the unit '%'"),
        (scada, "time,power,power_limit %,ws,wd\n0,1700,80,8,270", "limit %: the unit '%'"),
        (profile, "time,factor [kW]\n0,3", "line 1, .* the unit 'kw'"),
        (lookup, "wd,ws,T1\n4.712,8,20", "line 1, wd: .* radians"),
        (lookup, "wd,ws,T1\n270,8,0.349", "line 1, T1: .* radians"),
        (layout, "x,y\n500,6000\n500.6,6000\n501.2,6000", "kilometres"),
    ],
)
def test_a_doubtful_unit_is_refused(saved, read, content, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read(saved(content))


def test_small_angles_pass_with_their_unit_and_a_minimum_is_no_unit(saved):
    winds = series(saved("time,ws_min,ws_kmh,wd (deg)\n0,1,36,4.712"))
    np.testing.assert_allclose(winds[0], [4.712, 10, 0.06])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("_v: 480", "_v: 0.48", "nominal_voltage_v: .* not kV"),
        ("_hz: 60", "_hz: 377", "nominal_frequency_hz: .* Hz"),
        ("_va: 100000", "_va: 100", "rating_va: .* not kVA"),
        ("_w: 1.0e-04", "_w: 0.1", "mp_rad_s_per_w: .* per kW"),
        ("_var: 0.0012", "_var: 1.2", "nq_v_per_var: .* per kvar"),
        ("x_ohm: 0.13", "x_ohm: 130", "x_ohm: .* milliohms"),
    ],
)
def test_an_island_in_other_units_is_refused(saved, old, new, message):
    path = saved((STARTER / "network.yaml").read_text().replace(old, new), "network.yaml")
    with pytest.raises(InputError, match=rf"network.yaml, line \d+, .*{message}"):
        Island(path)


@pytest.mark.parametrize(
    ("power", "thrust", "message"), [(5e3, 0.8, "W for windIO"), (5e6, 80, "fraction")]
)
def test_a_turbine_in_other_units_is_refused(saved, power, thrust, message):
    performance = {
        "power_curve": {"power_wind_speeds": [3, 12, 25], "power_values": [0, power, power]},
        "Ct_curve": {"Ct_wind_speeds": [3, 25], "Ct_values": [thrust, thrust]},
    }
    turbine = {"performance": performance, "hub_height": 90, "rotor_diameter": 126}
    farm = {"layouts": [{"coordinates": {"x": [0], "y": [0]}}], "turbines": turbine}
    with pytest.raises(InputError, match=message):
        load_farm(saved(yaml.safe_dump(farm), "farm.yaml"))


@pytest.mark.parametrize(("key", "value"), [("air_density", 1225), ("wind_shear", 12)])
def test_a_flow_field_in_other_units_is_refused(farm_file, key, value):
    with pytest.raises(InputError, match=f"flow_field.{key}"):
        load_farm(farm_file(flow_field={key: value}))


def test_a_floris_file_needs_no_description_but_real_numbers_and_spaces(farm_file, saved):
    config = yaml.safe_load(farm_file().read_text())
    del config["description"]
    assert len(load_farm(saved(yaml.safe_dump(config), "farm.yaml")).names) == 3
    with pytest.raises(InputError, match=r"line \d+, flow_field.air_density: '1,225' is text"):
        load_farm(farm_file(flow_field={"air_density": "1,225"}))
    with pytest.raises(InputError, match="line 1: a non-breaking space"):
        load_farm(saved("name:\xa0Farm: north", "farm.yaml"))


def test_a_feeder_in_other_units_is_refused(tmp_path):
    pandapower = pytest.importorskip("pandapower")
    net = pandapower.create_empty_network()
    pandapower.create_buses(net, 3, [0.4, 0.4, 20_000])
    pandapower.create_ext_grid(net, 0, vm_pu=102)
    pandapower.create_line(net, 0, 1, 0.1, "NAYY 4x50 SE")
    pandapower.create_load(net, 1, p_mw=30)
    pandapower.create_sgen(net, 1, p_mw=0.01, sn_mva=12)
    pandapower.to_json(net, tmp_path / "net.json")
    with pytest.raises(InputError, match=r"(?s)bus 2, vn_kv.*vm_pu.*load 0, p_mw.*sgen 0, sn_mva"):
        open_network(tmp_path / "net.json")


def test_check_lists_every_unknown_trip(saved, command):
    site = yaml.safe_load((STARTER / "site.yaml").read_text())
    site["task"]["network"] = str(STARTER / "network.yaml")
    site["plant"]["trips"] = [{"line": "1-99"}, {"line": "2-1"}, {"dg": "DG77"}]
    code, printed = command("check", saved(yaml.safe_dump(site), "site.yaml"))
    assert code == 2
    assert "trips[0]: there is no line 1-99" in printed and "trips[2]: there is no DG" in printed
