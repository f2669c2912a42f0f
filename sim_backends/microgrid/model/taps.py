"""Transformers' taps, and their controllers.

A saved controller is never run. Its settings are checked, and a new one is made from them.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from wakegrid.controller import InputError

if TYPE_CHECKING:
    from pandapower import pandapowerNet
    from pandas import DataFrame, Series

TRANSFORMERS = ("trafo", "trafo3w")
PerUnit = Annotated[float, Field(gt=0, le=2)]


class _Settings(BaseModel):
    """The arguments of pandapower's tap controllers."""

    element: Literal["trafo", "trafo3w"]
    element_index: int
    side: Literal["hv", "mv", "lv"]
    tol: float = Field(gt=0)
    level: float | list[float]
    order: float


class _Discrete(_Settings):
    vm_lower_pu: PerUnit
    vm_upper_pu: PerUnit


class _Continuous(_Settings):
    vm_set_pu: PerUnit
    check_tap_bounds: bool


_CONTROLLERS: dict[str, type[_Settings]] = {
    "DiscreteTapControl": _Discrete,
    "ContinuousTapControl": _Continuous,
}


def rebuild_controllers(net: pandapowerNet, source: object) -> Iterator[str]:
    """Leave in `net.controller` a new controller for each controlled tap. Yields notes."""
    from pandapower import control

    saved, net["controller"] = net.controller, net.controller.iloc[:0].copy()
    if not (net.get("user_pf_options") or {}).get("run_control", True):
        if saved.in_service.any():
            yield "The network was saved with run_control off, so its controllers are not run."
        return
    feeding = 0
    for index, row in saved[saved.in_service.astype(bool)].iterrows():
        kind, where = type(row.object).__name__, f"{source}, controller {index}"
        if kind == "ConstControl":
            feeding += 1
            continue
        if kind not in _CONTROLLERS:
            raise InputError(f"{where}: Wakegrid runs no {kind}; take it out of service")
        for settings in _settings(_CONTROLLERS[kind], row, where):
            yield from _prepare_tap(net, settings, where)
            getattr(control, kind)(net, **settings.model_dump())
    if feeding:
        yield (
            f"The network's ConstControl ({feeding:,}) is not run. The plant's profiles set the "
            "loads and generation."
        )


def _settings(model: type[_Settings], row: Series, where: str) -> Iterator[_Settings]:
    """One for each transformer that the controller has."""
    saved: dict[str, Any] = vars(row.object) | {"order": row.order}
    names = [name for name in model.model_fields if name in saved and name != "level"]
    try:
        columns = np.broadcast_arrays(*(np.atleast_1d(saved[name]) for name in names))
        for values in zip(*(column.tolist() for column in columns), strict=True):
            yield model(**dict(zip(names, values, strict=True)), level=row.level)
    except ValidationError as error:
        problems = (f"{where}, {each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise InputError(*problems) from None
    except ValueError:
        raise InputError(f"{where}: its settings are lists of different lengths") from None


def _prepare_tap(net: pandapowerNet, settings: _Settings, where: str) -> Iterator[str]:
    table, index = net[settings.element], settings.element_index
    name = f"{settings.element} {index}"
    if index not in table.index or f"{settings.side}_bus" not in table:
        raise InputError(f"{where}: there is no {name} with an {settings.side} side")
    needed = table.loc[index, ["tap_side", "tap_neutral", "tap_min", "tap_max", "tap_step_percent"]]
    if missing := needed.index[needed.isna()].tolist():
        raise InputError(f"{where}: {name} has no {', '.join(missing)}")
    table["tap_pos"] = table.tap_pos.astype(float)
    if np.isnan(table.tap_pos[index]):
        table.loc[index, "tap_pos"] = table.tap_neutral[index]
    step_pu = abs(table.tap_step_percent[index]) / 100
    if isinstance(settings, _Discrete) and settings.vm_upper_pu - settings.vm_lower_pu < step_pu:
        yield (
            f"The controller of {name} has a band narrower than a step of the tap. Where the tap "
            "hunts, the step is slow and keeps the last position tried."
        )
    if _lacks_type(table)[index]:
        _assume_ratio(table, table.index == index)
        yield f"A controller moves the tap of {name}, so its missing tap_changer_type is Ratio."


def settle_untyped_taps(net: pandapowerNet, *, assume: bool) -> Iterator[str]:
    """pandapower ignores a tap without a `tap_changer_type`, and SimBench's have none."""
    for kind in TRANSFORMERS:
        table = net[kind]
        steps = table.tap_pos.astype(float) - table.tap_neutral.astype(float)
        shift_pct = (steps * table.tap_step_percent.astype(float)).abs()
        untyped = _lacks_type(table) & (shift_pct > 0) & table.in_service.astype(bool)
        if not untyped.any():
            continue
        listed = ", ".join(map(str, table.index[untyped][:5]))
        which = f"{kind} {listed}" + (
            f" and {more} more" if (more := untyped.sum() - 5) > 0 else ""
        )
        if assume:
            _assume_ratio(table, untyped)
            yield f"The tap_pos of {which} has no tap_changer_type, and is applied as Ratio."
        else:
            yield (
                f"The tap_pos of {which} has no tap_changer_type, so it is ignored, as pandapower "
                f"ignores it. It would move the voltage by up to {shift_pct[untyped].max():.3g} %; "
                "task.assume_tap_changers: true applies it."
            )


def _lacks_type(table: DataFrame) -> Series:
    """A tap that follows a table of characteristics needs none."""
    known = table.reindex(columns=["tap_changer_type", "tap_dependency_table"])
    typed = known.tap_changer_type.isin(["Ratio", "Symmetrical", "Ideal"])
    return ~typed & ~known.tap_dependency_table.isin([True])


def _assume_ratio(table: DataFrame, which: Series) -> None:
    types = table.reindex(columns=["tap_changer_type"]).tap_changer_type.astype(object)
    table["tap_changer_type"] = types.mask(which, "Ratio")
