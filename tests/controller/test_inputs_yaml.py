import pickle

import pytest
from hypothesis import given, settings, strategies as st

from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs import yaml_file
from wakegrid.controller.inputs.yaml_file import read_yaml


def write(folder, text, name="site.yaml"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-4", 1e-4), ("1E5", 1e5), ("-.5", -0.5), ("-.inf", -float("inf"))],
        *[("0100", 100), ("09", 9), ("0x8000", 32768), ("1_000", 1000), ("!!float 1", 1.0)],
        *[("true", True), ("FALSE", False), ("~", None), ("", None), ("'5'", "5")],
        *[(text, text) for text in ("1:30", "on", "no", "y", "2024-03-01", "10.0.0.1", "nan")],
    ],
)
def test_scalars(tmp_path, text, value):
    found = read_yaml(write(tmp_path, f"a: {text}")).data["a"]
    assert (found, type(found)) == (value, type(value))


def test_where_gives_the_line_of_the_deepest_key(tmp_path):
    path = write(tmp_path, "\ufeff---\r\nwind:\r\n  270: 8\r\ndevices:\r\n- {}\r\n- port: 1\r\n")
    document = read_yaml(path)
    assert document.data == {"wind": {"270": 8}, "devices": [{}, {"port": 1}]}
    assert document.where("wind", "270") == f"{path}, line 3, wind.270"
    assert document.where("devices", 1, "port") == f"{path}, line 6, devices[1].port"
    assert document.where("devices", 7, "port") == f"{path}, line 4, devices[7].port"
    assert document.where("absent") == f"{path}, absent"


def test_own_keys_win_over_merged_ones_and_earlier_over_later(tmp_path):
    path = write(tmp_path, "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert read_yaml(path).data["c"] == {"x": 3, "y": 1, "z": 2}


def test_the_earlier_mapping_wins_even_if_the_later_one_merged_it(tmp_path):
    path = write(tmp_path, "a: &a {x: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: [*a, *b]}")
    assert read_yaml(path).data["c"] == {"x": 1}


def test_a_later_anchor_takes_over_a_name(tmp_path):
    path = write(tmp_path, "a: [&x 1, *x, &x 2, *x]")
    assert read_yaml(path).data["a"] == [1, 1, 2, 2]


def test_a_document_keeps_its_lines_when_sent_to_a_worker(tmp_path):
    path = write(tmp_path, "a:\n  b: 1")
    assert pickle.loads(pickle.dumps(read_yaml(path))).where("a", "b") == f"{path}, line 2, a.b"


LAUGHS = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
ALIAS_CHAIN = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50))
REFUSED = {
    "line 3: duplicate key 'a', first on line 1": "a: 1\nb: 2\na: 3",
    "line 1: .*found a list": "- 1",
    "found an empty file": "# nothing",
    "line 1: a non-breaking space": "a:\xa01\nb: 2",
    "line 2: a tab": "a:\n\tb: 1",
    "line 2: not valid YAML.*from line 1": "a: [1\nb: 2",
    "line 2: not UTF-8": "a: 1\nb: Süd".encode("cp1252"),
    "line 1: remove the control character": "a: \x07",
    "tag '!!python/name:len' is not allowed": "a: !!python/name:len",
    "tag '!include' is not allowed": "a: !include b.yaml",
    "line 3: a second document": "a: 1\n---\nb: 2",
    "recursive": "a: &a [*a]",
    "has no anchor": "a: *b",
    "takes a mapping": "<<: 1",
    "key must be plain text": "[a]: 1",
    "line 1: nested deeper": "a: " + "[" * 40,
    "line 1: .*(nested deeper|nesting depth)": "a: " + "[" * 200_000,  # libyaml may stop first
    "line 2: .*(nested deeper|nesting depth)": "a:\n" + "- " * 200_000,
    "tag '!!int' is not allowed": "a: !!int x",
    "line 41: nested deeper": ALIAS_CHAIN,
    "more than 2,000,000": LAUGHS,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read_yaml(write(tmp_path, REFUSED[message]))


def test_unusable_paths(tmp_path, monkeypatch):
    monkeypatch.setattr(yaml_file, "MAX_BYTES", 3)
    cases = {"no such file": tmp_path / "a", "a folder": tmp_path, "limit": write(tmp_path, "a: 1")}
    for message, path in cases.items():
        with pytest.raises(InputError, match=message):
            read_yaml(path)


def test_includes_are_relative_to_the_including_file(tmp_path):
    path = write(tmp_path, "a: !include parts/farm.yaml\nb: !include parts/farm.yaml")
    write(tmp_path, "turbine: !include turbine.yaml", "parts/farm.yaml")
    turbine = write(tmp_path, "\nhub_m: 90", "parts/turbine.yaml")
    document = read_yaml(path, includes=True)
    assert document.data == {key: {"turbine": {"hub_m": 90}} for key in "ab"}
    assert document.where("b", "turbine", "hub_m") == f"{turbine}, line 2, b.turbine.hub_m"
    turbine.write_text("back: !include ../site.yaml")
    with pytest.raises(InputError, match=r"cycle: site.yaml -> farm.yaml -> turbine.yaml -> site"):
        read_yaml(path, includes=True)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"a1:-[]{},?|'\"\n\t #%!\\", ": ", "&a ", "*a", "<<", "---"])))
def test_any_text_gives_a_mapping_or_a_message(tmp_path_factory, pieces):
    path = write(tmp_path_factory.getbasetemp(), "".join(pieces))
    try:
        assert isinstance(read_yaml(path).data, dict)
    except InputError as error:
        assert str(error).startswith(f"{path}, line ")
