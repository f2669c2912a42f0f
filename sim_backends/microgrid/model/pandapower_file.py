"""Opens a pandapower network without running anything that the file names."""

import inspect
import json
import random
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wakegrid.controller import InputError
from wakegrid.controller.errors import require, suggest
from wakegrid.controller.inputs.text_file import input_path, open_text

if TYPE_CHECKING:
    from pandapower import pandapowerNet

# Our own bounds, each well beyond a real distribution network.
MAX_BYTES = 200 * 2**20
MAX_KV, MAX_PU = 1200, 2
MAX_OVERLOAD = 10  # of all the lines at a bus, by one load or generator
SIMBENCH_CODE = re.compile(r"\d+-[\w.-]*sw")  # such as 1-MVLV-urban-5.303-0-sw
_OTHER_FORMATS = {  # that pandapower can save in, by their first bytes
    b"\x80": "a pickle, which can run code and so is never opened",
    b"PK\x03\x04": "an Excel workbook or another zip file",
    b"SQLite format": "an SQLite database",
}
_ALLOWED = {
    "pandapower.auxiliary": {"pandapowerNet"},
    "pandas.core.frame": {"DataFrame"},
    "pandas.core.series": {"Series"},
    "pandas": {"DataFrame", "Series", "Index"},
    # pandapower fills these with the file's numbers. `taps` makes new controllers from them.
    "pandapower.control.controller.trafo.DiscreteTapControl": {"DiscreteTapControl"},
    "pandapower.control.controller.trafo.ContinuousTapControl": {"ContinuousTapControl"},
    "pandapower.control.controller.const_control": {"ConstControl"},
    "pandapower.timeseries.data_sources.frame_data": {"DFData"},
    "pandapower.control.util.characteristic": {
        "Characteristic",
        "SplineCharacteristic",
        "LogSplineCharacteristic",
    },
    "builtins": {"tuple", "set", "frozenset", "complex"},
    "numpy": {"array", "bool", "bool_", "float32", "float64", "int32", "int64", "uint32", "uint64"},
}


def open_network(source: Path | str) -> pandapowerNet:
    """A JSON file, a SimBench code, or the name of one of pandapower's own networks."""
    pandapower = require("pandapower", "grid")
    with warnings.catch_warnings(action="ignore"):
        if isinstance(source, str) and SIMBENCH_CODE.fullmatch(source):
            return _simbench(source)
        if isinstance(source, str):
            return _built_in(source)
        _refuse_other_formats(source)
        with open_text(source, MAX_BYTES) as file:
            text = file.read()
        try:
            data = json.loads(text)
            if _drop_output_writer(data):
                text = json.dumps(data)
            _screen(data, source)
            net = pandapower.from_json_string(text, convert=True)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{source}: not a pandapower network in JSON: {error}") from None
    if not isinstance(net, pandapower.pandapowerNet):
        raise InputError(f"{source}: not a pandapower network; save it with pandapower.to_json")
    if problems := list(_wrong_units(net)):
        raise InputError(*(f"{source}, {problem}" for problem in problems))
    return net


def _refuse_other_formats(path: Path) -> None:
    with suppress(OSError):  # `open_text` says what is wrong with it
        if not (found := input_path(path)).is_file():
            return
        with found.open("rb") as file:
            first = file.read(16)
        for signature, what in _OTHER_FORMATS.items():
            if first.startswith(signature):
                raise InputError(
                    f"{path}: this is {what}; save the network with pandapower.to_json"
                )


def _wrong_units(net: pandapowerNet) -> Iterator[str]:
    """The first figure in each column that only a slip of unit explains."""
    for bus, kv in net.bus.vn_kv[net.bus.vn_kv > MAX_KV].head(1).items():
        yield f"bus {bus}, vn_kv: {kv:g} is not possible; it is in kV, not V"
    for grid, pu in net.ext_grid.vm_pu[net.ext_grid.vm_pu > MAX_PU].head(1).items():
        yield f"ext_grid {grid}, vm_pu: {pu:g} is not possible; it is per unit, so 102 % is 1.02"
    ends = net.line.assign(ka=net.line.max_i_ka * net.line.parallel)
    ends = ends.melt("ka", ["from_bus", "to_bus"], value_name="bus")
    mva = 3**0.5 * net.bus.vn_kv * ends.groupby("bus").ka.sum()
    ties = net.switch[net.switch.et == "b"]
    otherwise_fed = {*ties.bus, *ties.element, *net.ext_grid.bus, *net.gen.bus}
    for table in (net.trafo, net.trafo3w, net.impedance):
        otherwise_fed.update(table.filter(like="_bus").to_numpy().ravel())
    mva = mva[(mva > 0) & ~mva.index.isin(otherwise_fed)]
    for kind, column, unit in (
        ("load", "p_mw", "MW"),
        ("load", "q_mvar", "Mvar"),
        ("sgen", "p_mw", "MW"),
        ("sgen", "sn_mva", "MVA"),
    ):
        table = net[kind][net[kind].in_service.astype(bool)]
        sizes = table[column].astype(float).abs() * (table.scaling if kind == "load" else 1)
        for index in table.index[sizes > MAX_OVERLOAD * table.bus.map(mva)][:1]:
            yield (
                f"{kind} {index}, {column}: {table[column][index]:g} is far more than the lines at "
                f"its bus carry ({mva[table.bus[index]]:.3g} MVA); it is in {unit}, not k{unit[1:]}"
            )


def _simbench(code: str) -> pandapowerNet:
    simbench = require("simbench", "simbench")
    if code not in (codes := simbench.collect_all_simbench_codes()):
        raise InputError(f"{code}: not a SimBench code; {suggest(code, codes)}")
    return simbench.get_simbench_net(code)


def built_in_networks() -> dict[str, Callable[[], pandapowerNet]]:
    """Those of pandapower's that need no arguments, by name."""
    networks = require("pandapower.networks", "grid")
    makers: dict[str, Callable[[], pandapowerNet]] = {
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
    return makers


def _built_in(name: str) -> pandapowerNet:
    if name not in (makers := built_in_networks()):
        raise InputError(
            f"{name}: not a .yaml or .json file, a SimBench code or a pandapower network; "
            f"{suggest(name, makers)}"
        )
    drawn = random.getstate()
    random.seed(0)  # Kerber's networks draw their cables, and a name must always mean one network
    try:
        return makers[name]()
    finally:
        random.setstate(drawn)


def _drop_output_writer(data: object) -> bool:
    """pandapower's time series leave one in a network, and it has no part in a power flow."""
    tables = data.get("_object") if isinstance(data, dict) else None
    return isinstance(tables, dict) and tables.pop("output_writer", None) is not None


def _screen(node: object, path: Path) -> None:
    """pandapower imports the modules that a file names, also inside JSON that is stored as text."""
    if isinstance(node, dict):
        if "_module" in node:
            module, kind = str(node["_module"]), str(node.get("_class"))
            if kind not in _ALLOWED.get(module, ()):
                raise InputError(
                    f"{path}: it holds a {module}.{kind} object, which is not modelled and is not "
                    "opened; remove every object but tap controllers and characteristics"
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
