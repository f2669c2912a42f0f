from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs import csv_cells
from wakegrid.controller.inputs.table import read_table

quick = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "wind.csv"

    def read(text, required=("a",), **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, required, **options)

    return read


def column(cells):
    return "a;b\n" + "".join(f"{cell};x\n" for cell in cells)


@pytest.mark.parametrize(
    ("text", "last_line"),
    [
        ("name,wind_speed_ms\nT1,8.5\nT2,9", 3),
        ("\ufeffsep=;\r\nName;Wind Speed (m/s)\r\nT1;8,5\r\n;\r\nT2;9\r\n", 5),
        ('A 5" title, here\n\nNAME\twind-speed [m/s]\t\t\nT1\t8.5\n\nT2\t9\t\t\t\n', 6),
        (" name | wind_speed_ms \r T1 | 8.5 \rname|wind_speed_ms\rT2|9\r", 4),
        ('"name", "wind_speed_ms","long\nnote"\n"T1" , "8,5","x,\n""y"""\nT2,9,\n', 5),
    ],
)
@pytest.mark.parametrize("block", [1, 2**22])
def test_spellings_of_one_table(read, monkeypatch, text, last_line, block):
    monkeypatch.setattr(csv_cells, "_BATCH_CHARACTERS", block)
    table = read(text, [["turbine", "name"], "wind_speed_ms"])
    assert (len(table), table.find("turbine", "name"), table.find("x")) == (2, "name", None)
    assert table.text("name") == ["T1", "T2"]
    assert table.numbers("wind_speed_ms").tolist() == [8.5, 9]
    assert table.where(1) == f"{table.path}, line {last_line}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n\n", "line 1: there are no rows"),
        ("title\naa,b\n1,2", "line 2: no column 'a'; did you mean 'aa'"),
        ("name,a\nT1,2\nTotal,2", "line 3: a row of totals"),
        ("a,A\n1,2", "columns 1 .* and 2 .* are duplicates"),
        ("a,b\n1,2\n\n3", "line 4: .* has 2 columns, but this row has 1"),
        ("a,b\n1,2,5", "line 2: .* this row has 3"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote .* is not closed"),
        ("a,b\n1,Süd".encode("cp1252"), "line 2: .*save the file as UTF-8"),
        ("a,b\n1,2".encode("utf-16-le"), "save the file as UTF-8"),
        pytest.param("a" + ",b" * 20_000, "more than 20,000 columns", id="wide"),
        (column(["1", "NA"]), "line 3, a: 'NA' is a missing value"),
        (column(["inf"]), "'inf' is not a finite number"),
        (column(["1e999"]), "'1e999' is not a finite number"),
        (column(["7", "1,234"]), "line 3, a: '1,234' could .*`decimal`"),
        (column(["1.234"]), "line 2, a: '1.234' could .*`decimal`"),
        (column(["1,5", "2.5"]), "line 3, a: '2.5' does not have the decimal mark ','"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers("a")


@pytest.mark.parametrize(
    ("text", "decimal", "values"),
    [
        (column(["1,234", "0,5"]), None, [1.234, 0.5]),
        (column(["1,234", "1,234,567.5"]), None, [1234, 1234567.5]),
        (column(["1.234,5", "−1\u202f000", "+1'000", "1,5E3"]), None, [1234.5, -1000, 1000, 1500]),
        (column(["1,234"]), ".", [1234]),
        (column(["1,234"]), ",", [1.234]),
        ("a,b\n1.234,x", None, [1.234]),
        ("a;b\n1.234;0,5", None, [1234]),
        ("a\n1,5\n2", None, [1.5, 2]),
        (column(["", "NA", "nan", "#N/A", "NULL", "1"]), None, [np.nan] * 5 + [1]),
    ],
)
def test_numbers(read, text, decimal, values):
    found = read(text, decimal=decimal).numbers("a", missing=True)
    np.testing.assert_array_equal(found, values)
    assert found.flags.writeable and found.flags.c_contiguous


def test_out_of_range_names_line_value_limit_and_hint(read):
    with pytest.raises(InputError, match="line 3, a: '90' is above the maximum of 60; use m/s"):
        read(column(["60", "90"])).numbers("a", low=0, high=60, hint="use m/s")


def test_numbered_columns_stay_apart(read):
    assert read("T1_11,T11_1\n1,2", ["t11-1"]).text("t11-1") == ["2"]


@pytest.mark.parametrize(
    "text",
    [
        *["1710340200", "2024-03-13 14:30", "2024-03-13T16:30:00+02:00", "20240313T143000Z"],
        *["2024/3/13 09:00 -0530", "13.03.2024 14:30:00,0", "3/13/24 2:30 PM", "13-Mar-24 14:30"],
        *["March 13th, 2024, 2:30 p.m.", "Wed, 13 Mar 2024 14:30:00 GMT"],
        *["2024. 3. 13. 14:30", "2024-Mar-13 14:30"],
    ],
)
def test_spellings_of_one_time(read, text):
    assert read(column([text])).times("a").tolist() == [1710340200]


def test_seconds_of_the_day_are_not_taken_for_day_numbers(read):
    assert read(column([45364, 45364.1, 45364.25])).times("a").tolist() == [
        45364,
        45364.1,
        45364.25,
    ]


def test_day_and_month_order(read):
    january_2, february_1 = 1704153600, 1706745600
    assert read(column(["01/02/2024", "13/02/2024"])).times("a")[0] == february_1
    assert read(column(["01/02/2024", "01/13/2024"])).times("a")[0] == january_2
    assert read(column(["01/02/2024"]), day_first=True).times("a")[0] == february_1
    assert read(column(["01/01/2024 24:00"])).times("a")[0] == january_2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3, a: '01/02/2024' .*`day_first`"),
        (["13/01/2024", "01/13/2024"], "line 3, a: .*day-first order"),
        (["2024-02-28", "2024-02-30"], "line 3, a: '2024-02-30' is not a date"),
        (["24-01-13"], "line 2, a: '24-01-13' is not a date"),
        (["March 2024"], "line 2, a: 'March 2024' is not a date"),
        (["45364", "45364.00694444"], "line 3, a: .*spreadsheet's day number"),
        (["2024-02-28", ""], "line 3, a: an empty cell is not a date"),
        (["2024-02-28 10:00 CET"], "line 2, a: .*offset"),
    ],
)
def test_refused_times(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(column(cells)).times("a")


def test_time_order(read):
    table = read("a,turbine,kw\n20,T1,5\n10,T2,6\n10,T1,7\n20,T1,5\n")
    rows, times = table.time_order("a", within=table.text("turbine"))
    assert (rows.tolist(), times.tolist()) == ([1, 2, 0], [10, 10, 20])
    with pytest.raises(InputError, match=r"line 4, a: '10' is also on line 3.*clock change.*UTC"):
        table.time_order("a")


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_numbers_survive_exactly(read, values, german):
    marks = str.maketrans(".,", ",.") if german else {}
    cells = [f"{value:,}".translate(marks) for value in [*values, 0.5]]
    assert read(column(cells)).numbers("a").tolist() == [*values, 0.5]


@quick
@given(
    st.lists(st.integers(0, 3 * 10**9), min_size=1),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%d/%m/%y %I:%M:%S %p"]),
)
def test_times_come_back_sorted_and_distinct(read, seconds, spelling):
    cells = [datetime.fromtimestamp(second, UTC).strftime(spelling) for second in seconds]
    assert read(column(cells), day_first=True).time_order("a")[1].tolist() == sorted(set(seconds))


@quick
@given(st.text('a1,;."\n -:/e'))
def test_any_text_gives_values_or_a_message(read, text):
    try:
        assert np.isfinite(read("a\n" + text).time_order("a")[1]).all()
    except InputError as error:
        assert "wind.csv, line " in str(error)
