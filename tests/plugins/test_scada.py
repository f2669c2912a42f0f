"""SCADA history, long and wide."""

import numpy as np
import pytest
from pydantic import ValidationError

from wakegrid.controller import InputError
from wakegrid.plugins.wind.twin.scada import ScadaOptions, read_scada
from wakegrid.sim_backends.wind.model.farm import load_farm

NAN = np.nan
LONG = """Timestamp,Turbine,Power (kW),Wind speed (m/s),Wind direction (°),Nacelle position,Status
2024-03-13 00:10,T02,900.5,6.5,355,2,0
2024-03-13 00:00,T01,1700,8,5,345,1
2024-03-13 00:00,t02,,-999,4,4,
2024-03-13 00:10,T01,1800,8.1,356,356,1.0
"""
WIDE = """time,pow_000,pow_001,ws_000,ws_001,wd_000,wd_001,yaw_000,yaw_001,\
is_operation_normal_000,is_operation_normal_001
2024-03-13 00:10,1800,900.5,8.1,6.5,356,355,356,2,True,False
2024-03-13 00:00,1700,NaN,8,,5,4,345,4,True,
"""
NONE = [NAN, NAN]
EXPECTED = [
    [[1.7e6, NAN], [20, 0], [8, NAN], [5, 4], [1, NAN], NONE, [345, 4], NONE],
    [[1.8e6, 900.5e3], [0, -7], [8.1, 6.5], [356, 355], [1, 0], NONE, [356, 2], NONE],
]


@pytest.fixture
def read(tmp_path, farm_file):
    farm = load_farm(farm_file((0, 630), (0, 0)))

    def call(text, **options):
        (tmp_path / "scada.csv").write_text(text, encoding="utf-8")
        return read_scada(tmp_path / "scada.csv", farm, ScadaOptions(**options))

    return call


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (WIDE, {}),
        (LONG.replace(",", ";").replace(".", ","), {}),
        (LONG.replace("T0", "A").replace("t0", "A"), {"turbines": ["A1", "A2"]}),
        (LONG.replace("Turbine", "Unit"), {"columns": {"turbine": "Unit"}}),
        (WIDE.replace("True", "Run"), {"producing": ["run"]}),
        (
            WIDE.replace("pow_000,pow_001", "T01 P,T02 P").replace("ws_000,ws_001", "v1,v2"),
            {"columns": {"power_w": "{name} P", "wind_speed_ms": "v{number}"}},
        ),
    ],
)
def test_every_form_gives_the_same_readings(read, text, options):
    time_s, readings = read(text, **options)
    assert time_s.tolist() == [1710288000, 1710288600]
    np.testing.assert_allclose(readings, EXPECTED)


@pytest.mark.parametrize("power", [2e6, 2e3, 2])
def test_units_are_told_and_an_unknown_offset_stays_missing(read, power):
    rows = "".join(f"0,{name},{power},9,270,{2 * power},7.5\n" for name in ("T01", "T02"))
    _, readings = read("time_s,turbine,power,ws,wd,power_limit,ti\n" + rows)
    np.testing.assert_allclose(readings[0, :, 0], [2e6, NAN, 9, 270, NAN, 4e6, NAN, 0.075])


def test_a_column_named_yaw_can_be_an_offset(read):
    text = "time,turbine,power,ws,wd,yaw\n0,T01,2000,9,270,20\n0,T02,900,7,270,0\n"
    with pytest.raises(InputError, match="column yaw: these headings"):
        read(text)
    assert read(text, columns={"yaw_offset_deg": "yaw"})[1][0, 1].tolist() == [20, 0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG.replace("t02", "T002"), {}, "line 4, Turbine: .* 'T002'; did you mean 'T02'"),
        ("\n".join(LONG.splitlines()[::2][:2]), {}, "no rows for T02"),
        (LONG.replace("00:10,T02", "00:11,T02").replace(":00,t02", ":01,T02"), {}, "not share"),
        (LONG.replace("00:10,T01", "00:00,T01"), {}, "line 5.* also on line 3"),
        (LONG.replace("Turbine", "Unit"), {}, "columns.turbine"),
        (LONG.replace("Wind speed", "V"), {}, "columns.wind_speed_ms"),
        (LONG.replace("(kW)", "(W)"), {}, "cannot tell the unit"),
        (LONG, {"power_unit": "MW"}, "far above the rated power"),
        (LONG, {"turbines": ["A"]}, "needs 2 different names"),
        (LONG, {"columns": {"status": "Statos"}}, "did you mean 'Status'"),
        (WIDE.replace("ws_001", "other"), {}, "wind_speed_ms of T02 there is no column 'ws_001'"),
        (WIDE.replace("yaw_001", "pow_002"), {}, "pow_002: the farm has only 2"),
        (WIDE.replace("True", "Run"), {}, "option `producing`"),
        (WIDE.replace("8.1", "fast"), {}, "line 2, ws_000: 'fast'"),
    ],
)
def test_errors_name_file_place_and_cause(read, text, options, message):
    with pytest.raises(InputError, match=f"scada.csv.*{message}"):
        read(text, **options)


@pytest.mark.parametrize("columns", [{"power": "P"}, {"power_w": "P_{turbine}"}])
def test_a_wrong_mapping_is_refused(columns):
    with pytest.raises(ValidationError, match=r"did you mean 'power_w'|not a pattern"):
        ScadaOptions(columns=columns)
