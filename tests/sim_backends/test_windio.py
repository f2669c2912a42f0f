from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from wakegrid.controller import InputError
from wakegrid.sim_backends.wind.model.farm import load_farm
from wakegrid.sim_backends.wind.model.wakes import wakes_for

EXAMPLES = Path(find_spec("windIO").origin).parent / "examples" / "plant"


def test_a_system_file_gives_its_farm_and_a_cubic_power_curve():
    farm = load_farm(EXAMPLES / "wind_energy_system/IEA37_case_study_1_2_wind_energy_system.yaml")
    winds = np.array([[270, 7, 0.06], [270, 15, 0.06]])
    power_w = wakes_for(farm).powers(winds, np.zeros((2, 16))).max(axis=1)
    assert power_w == pytest.approx([3.35e6 * (3 / 5.8) ** 3, 3.35e6], rel=0.03)


def test_mixed_types_keep_their_names_and_sizes():
    farm = load_farm(EXAMPLES / "plant_wind_farm/multiple_types.yaml")
    assert farm.names[:2] == ("WT01", "WT02")
    assert farm.diameter_m[:2].tolist() == [240, 198]
    assert farm.rated_power_w[:2] == pytest.approx([15e6, 10e6], rel=0.1)


def test_a_fault_is_named_with_its_line(tmp_path):
    text = (EXAMPLES / "plant_wind_farm/IEA37_case_study_1_2_wind_farm.yaml").read_text("utf-8")
    (tmp_path / "farm.yaml").write_text(text.replace("rated_power", "power"))
    with pytest.raises(InputError, match=r"line \d+, turbines.performance: needs a power_curve"):
        load_farm(tmp_path / "farm.yaml")
