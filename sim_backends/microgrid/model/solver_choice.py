"""Which of a network's saved options count, and what in it only pandapower can solve."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandapower import pandapowerNet

_COMPILED_ELEMENTS = {"bus", "line", "trafo", "trafo3w", "impedance", "shunt", "ward", "ext_grid"}
_COMPILED_ELEMENTS |= {"gen", "load", "sgen", "storage", "motor"}
_FACTS = ("svc", "ssc", "tcsc", "vsc", "vsc_stacked", "vsc_bipolar")
_PANDAPOWER_ELEMENTS = {"xward", "dcline", "asymmetric_load", "asymmetric_sgen", *_FACTS}
_PANDAPOWER_ELEMENTS |= {"bus_dc", "line_dc", "load_dc", "source_dc"}

# Options of pandapower's `runpp`. These shape its matrices or its first guess, for either solver.
_SHARED_OPTIONS = {"calculate_voltage_angles", "consider_line_temperature", "switch_rx_ratio"}
_SHARED_OPTIONS |= {"neglect_open_switch_branches", "trafo3w_losses", "trafo_loading", "delta_q"}
_SHARED_OPTIONS |= {"trafo_model", "voltage_depend_loads", "tdpf_delay_s", "tdpf_update_r_theta"}
_PANDAPOWER_OPTIONS = {
    "enforce_q_lims": "reactive limits",
    "enforce_p_lims": "limits on active power",
    "distributed_slack": "distributed slack",
    "tdpf": "lines that warm with their current",
}
# These choose a way to the solution, and not the solution. Both solvers use Newton's method.
_METHOD_OPTIONS = {"algorithm", "init", "init_vm_pu", "init_va_degree", "init_results", "numba"}
_METHOD_OPTIONS |= {"max_iteration", "tolerance_mva", "lightsim2grid", "recycle", "v_debug"}
_METHOD_OPTIONS |= {"only_v_results", "use_umfpack", "permc_spec", "check_connectivity"}


def keep_model_options(net: pandapowerNet) -> Iterator[str]:
    """Leave in `user_pf_options` only what shapes the solution. Yields notes on the rest."""
    saved = dict(net.get("user_pf_options") or {})
    kept = _SHARED_OPTIONS | _PANDAPOWER_OPTIONS.keys()
    net["user_pf_options"] = {key: value for key, value in saved.items() if key in kept}
    if saved.get("init") in ("flat", "dc"):
        net.user_pf_options["init"] = saved["init"]
    if saved.get("algorithm", "nr") != "nr":
        yield (
            f"The network was saved with the algorithm {saved['algorithm']}. Newton's method is "
            "used in its place, and solves the same equations."
        )
    if ignored := sorted(saved.keys() - kept - _METHOD_OPTIONS - {"run_control"}):
        yield f"These saved power flow options are not used: {', '.join(ignored)}."


def _in_service(net: pandapowerNet) -> dict[str, int]:
    """How many elements each table has in service, if it has any."""
    import pandas as pd

    tables = {kind: each for kind, each in net.items() if isinstance(each, pd.DataFrame)}
    counts = {kind: each.in_service.sum() for kind, each in tables.items() if "in_service" in each}
    return {kind: int(count) for kind, count in counts.items() if count and kind != "controller"}


def unknown_elements(net: pandapowerNet) -> dict[str, int]:
    """Those in service that neither solver knows, by table."""
    known = _COMPILED_ELEMENTS | _PANDAPOWER_ELEMENTS
    return {kind: count for kind, count in _in_service(net).items() if kind not in known}


def needs_pandapower(net: pandapowerNet) -> list[str]:
    """What the network has that the compiled solver does not cover."""
    options = net.user_pf_options
    reasons = [kind for kind in _in_service(net) if kind in _PANDAPOWER_ELEMENTS]
    shares = net.load[net.load.in_service].filter(like="const_").to_numpy(float)
    if shares.any() and options.get("voltage_depend_loads", True):
        reasons.append("voltage-dependent loads")
    reasons += [what for option, what in _PANDAPOWER_OPTIONS.items() if options.get(option)]
    return reasons if net.controller.empty else [*reasons, "tap controllers"]


def has_more_unknowns(net: pandapowerNet) -> bool:
    """Whether pandapower solves for more than the voltages: a slack's share, or a firing angle."""
    options = net.user_pf_options
    facts = any(net[table].in_service.any() for table in _FACTS)
    return bool(facts or options.get("distributed_slack") or options.get("tdpf"))
