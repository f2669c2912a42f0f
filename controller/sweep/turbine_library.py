"""The files that FLORIS opens by itself, which no reader of ours would otherwise see."""

from contextlib import suppress
from pathlib import Path

from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs.text_file import input_path
from wakegrid.controller.inputs.yaml_file import Document, read_yaml


def follow_library(document: Document) -> None:
    """Look up the files that a FLORIS input uses in its library, and point it at that library."""
    farm = document.data.get("farm")
    if not isinstance(farm, dict) or not farm.get("turbine_library_path"):
        return
    library = input_path(document.path.parent / str(farm["turbine_library_path"]))
    farm["turbine_library_path"] = str(library)
    types = farm.get("turbine_type")
    types = types if isinstance(types, list) else []
    turbines = [each for each in types if isinstance(each, dict)]
    for name in {each for each in types if isinstance(each, str)}:
        with suppress(InputError, ValueError):  # one of FLORIS's own, or FLORIS will complain
            turbines.append(read_yaml((library / name).with_suffix(".yaml"), includes=True).data)
    for turbine in turbines:
        _follow_tables(library, turbine)


def _follow_tables(library: Path, block: dict[str, object]) -> None:
    for key, value in block.items():
        if isinstance(value, dict):
            _follow_tables(library, value)
        elif key.endswith("_data_file") and isinstance(value, str):
            input_path(library / value)
