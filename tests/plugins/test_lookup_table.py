import pytest

from wakegrid.controller import InputError, Observation

HEADER = "wind_direction_deg,wind_speed_ms,T01,T02,T03\n"


def follow(site, loop_of, tmp_path, text, directions):
    (tmp_path / "table.csv").write_text(text)
    parts = loop_of(
        site(learner={"kind": "lookup_table", "table": "table.csv", "filter_s": 0})
    ).parts
    seen, commands = Observation(3, parts.task.spaces, parts.task.graph), []
    for seen.raw[1] in directions:
        seen.raw[2] = 8
        commands.append(parts.learner.act(seen)[0])
    return commands


def test_a_table_changes_side_only_past_its_hysteresis(site, loop_of, tmp_path):
    rows = "".join(f"{d},8,{20 if d >= 270 else -20},0,0\n" for d in range(260, 281))
    found = follow(site, loop_of, tmp_path, HEADER + rows, [272, 269, 267, 270, 272, 300])
    assert found == [20, 20, -20, -20, 20, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("270,8,50,0,0\n", "line 2, T01.*steered further"),
        ("270,8,1,0,0\n272,9,1,0,0\n", "no row for 270° at 9 m/s"),
        ("0,8,1,0,0\n360,8,2,0,0\n", "line 3: an earlier row"),
    ],
)
def test_a_bad_table_is_refused(site, loop_of, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        follow(site, loop_of, tmp_path, HEADER + rows, [])
