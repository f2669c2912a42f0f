"""Opens a pandapower network without running anything that the file names."""

import inspect
import json
import warnings
from pathlib import Path
from typing import Any

from wakegrid.controller.errors import InputError, require, suggest

MAX_BYTES = 200 * 2**20
_ALLOWED = {
    "pandapower.auxiliary": {"pandapowerNet"},
    "pandas.core.frame": {"DataFrame"},
    "pandas.core.series": {"Series"},
    "pandas": {"DataFrame", "Series"},
    "builtins": {"tuple", "set", "frozenset", "complex"},
    "numpy": {"array", "bool", "bool_", "float32", "float64", "int32", "int64", "uint32", "uint64"},
}


def open_network(source: Path | str) -> Any:
    """A JSON file, or the name of one of pandapower's own networks."""
    pandapower = require("pandapower", "grid")
    with warnings.catch_warnings(action="ignore"):
        if isinstance(source, str):
            return _built_in(require("pandapower.networks", "grid"), source)
        if source.stat().st_size > MAX_BYTES:
            raise InputError(f"{source}: larger than the limit of {MAX_BYTES // 2**20} MB")
        try:
            text = source.read_text(encoding="utf-8-sig")
            _screen(json.loads(text), source)
            net = pandapower.from_json_string(text, convert=True)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{source}: not a pandapower network in JSON: {error}") from None
    if not isinstance(net, pandapower.pandapowerNet):
        raise InputError(f"{source}: not a pandapower network; save it with pandapower.to_json")
    return net


def _built_in(networks: Any, name: str) -> Any:
    makers: dict[str, Any] = {
        key: maker
        for key, maker in vars(networks).items()
        if inspect.isfunction(maker)
        and maker.__module__.startswith("pandapower.networks")
        and all(
            each.default is not each.empty or each.kind is each.VAR_KEYWORD
            for each in inspect.signature(maker).parameters.values()
        )
    }
    makers["cigre_mv"] = lambda: networks.create_cigre_network_mv(with_der="pv_wind")
    if name not in makers:
        raise InputError(
            f"{name}: not a .yaml or .json file, or a pandapower network; {suggest(name, makers)}"
        )
    return makers[name]()


def _screen(node: Any, path: Path) -> None:
    """pandapower imports the modules that a file names, also inside JSON that is stored as text."""
    if isinstance(node, dict):
        if "_module" in node:
            module, kind = str(node["_module"]), str(node.get("_class"))
            if kind not in _ALLOWED.get(module, ()):
                raise InputError(
                    f"{path}: it holds a {module}.{kind} object, which is not modelled and is not "
                    "opened; remove controllers, characteristics and other objects"
                )
            if module.startswith("pandas") and isinstance(node.get("_object"), str):
                json.loads(node["_object"])  # not the path of another file
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            if isinstance(item, dict | list | str):
                _screen(item, path)
    elif (
        isinstance(node, str)
        and node.lstrip().startswith(("{", "["))
        and ("_module" in node or "\\u" in node)
    ):
        _screen(json.loads(node), path)
