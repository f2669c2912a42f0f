"""Finds a SunSpec device's points by walking its chain of models, and makes its map of them."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from wakegrid.field_adapters.modbus.link import Fault, Illegal
from wakegrid.field_adapters.modbus.register_map import MAX_READ, RegisterMap
from wakegrid.field_adapters.modbus.settings import DeviceOptions
from wakegrid.field_adapters.modbus.wire_map import ReadMap, Span, WireMap

BASES, MARKER, END, MAX_MODELS = (40000, 0, 50000), [0x5375, 0x6E53], 0xFFFF, 200
READINGS, CONTROLS, RATINGS = (701, 103, 102, 101, 113, 112, 111), (704, 123), (702, 121, 120)
METERS = (203, 204, 202, 201, 213, 214, 212, 211, *READINGS)  # a meter's own models come first
SPLIT_PHASE = (102, 112, 202, 212)
COMMAND = "reactive_power_cmd_var"
LINE_TO_LINE = ("LLV", "PPV", "VL1L2", "PPVphAB", "PhVphAB")  # the means of the phases first
LINE_TO_NEUTRAL = ("LNV", "PhV", "VL1", "PhVphA")
# Fronius's Modbus manual: a new set-point takes effect only when the enable is written again.
LATCHING_MAKERS = ("fronius",)
_TYPES = {"enum16": "uint16", "sunssf": "int16"}

Read = Callable[[Span], Awaitable[list[int]]]


class Unfit(Fault):
    """The device answers, and has nothing that can be commanded."""


@dataclass(frozen=True)
class Mode:
    """One way to give reactive power. Without ratings it is in var, and otherwise in per cent."""

    symbol: str
    point: str
    injecting: tuple[str, ...] = ()  # the points that can say what 100 % is, best first
    absorbing: tuple[str, ...] = ()


_WATTS = ("WMax", "WMaxRtg", "WRtg")
_VOLT_AMPERES = ("VAMax", "VAMaxRtg")
_INJECTING = ("VarMaxInj", "VarMaxInjRtg", "VArMaxQ1", "VArRtgQ1")
_ABSORBING = ("VarMaxAbs", "VarMaxAbsRtg", "VArMaxQ4", "VArRtgQ4")


@dataclass(frozen=True)
class Control:
    """The names that a control model gives to its reactive-power points."""

    enable: str
    mode: str
    timer: str
    modes: tuple[Mode, ...]


_CONTROLS = {
    704: Control(
        "VarSetEna",
        "VarSetMod",
        "VarSetRvrtTms",
        (
            Mode("VARS", "VarSet"),
            Mode("VA_MAX_PCT", "VarSetPct", _VOLT_AMPERES, _VOLT_AMPERES),
            Mode("W_MAX_PCT", "VarSetPct", _WATTS, _WATTS),
            Mode("VAR_MAX_PCT", "VarSetPct", _INJECTING, _ABSORBING),
        ),
    ),
    123: Control(
        "VArPct_Ena",
        "VArPct_Mod",
        "VArPct_RvrtTms",
        (
            Mode("WMax", "VArWMaxPct", _WATTS, _WATTS),
            Mode("VArMax", "VArMaxPct", _INJECTING, _ABSORBING),
        ),
    ),
}


@cache
def _definition(model_id: int) -> tuple[dict[str, tuple[int, dict[str, Any]]], int]:
    """By name, each top-level point's offset and definition; and the model's length."""
    from sunspec2 import device, mdef

    path = Path(device.models_dir, "json", mdef.to_json_filename(model_id))
    group, points, offset = mdef.from_json_file(str(path))["group"], {}, 0
    for point in group["points"]:
        points[point["name"]] = (offset, point)
        offset += point["size"]
    offset += sum(point["size"] for inner in group.get("groups", ()) for point in inner["points"])
    return points, offset - 2


@dataclass(frozen=True)
class Model:
    id: int
    address: int
    words: list[int]  # from its id on

    def raw(self, name: str) -> Any:  # noqa: ANN401
        """None for a point that the model lacks, or that the device does not implement."""
        from sunspec2 import mb

        offset, point = _definition(self.id)[0].get(name, (math.inf, {"size": 0}))
        if offset + point["size"] > len(self.words):
            return None
        words, info = self.words[int(offset) :][: point["size"]], mb.point_type_info[point["type"]]
        value = info.data_to(b"".join(word.to_bytes(2, "big") for word in words))
        return value if info.is_impl(value) else None

    def value(self, name: str) -> float | None:
        if (raw := self.raw(name)) is None:
            return None
        factor = self._point(name).get("sf")
        exponent = self.raw(factor) if factor else 0
        return None if exponent is None or abs(exponent) > 10 else raw * 10.0**exponent

    def symbol(self, name: str, symbol: str) -> int:
        return next(
            each["value"] for each in self._point(name)["symbols"] if each["name"] == symbol
        )

    def place(self, name: str) -> dict[str, Any]:
        """As a register map gives a point."""
        point = self._point(name)
        found = {"address": self._address(name), "type": _TYPES.get(point["type"], point["type"])}
        return found | ({"scale_factor": self._address(point["sf"])} if "sf" in point else {})

    def constant(self, name: str, value: int, **keys: bool) -> dict[str, Any]:
        kind = "uint32" if self._point(name)["size"] == 2 else "uint16"
        return {"address": self._address(name), "type": kind, "value": value, **keys}

    def span(self, places: list[dict[str, Any]]) -> Span:
        """From the model's id, so that each poll shows that it is still there."""
        ends = [each["address"] + int(each["type"][-2:]) // 16 for each in places]
        ends += [each["scale_factor"] + 1 for each in places if "scale_factor" in each]
        return Span("holding", self.address, max(ends) - self.address)

    def _point(self, name: str) -> dict[str, Any]:
        return _definition(self.id)[0][name][1]

    def _address(self, name: str) -> int:
        return self.address + _definition(self.id)[0][name][0]


async def discover(read: Read, template: RegisterMap, device: DeviceOptions) -> WireMap:
    """`template` gives what a device does not: the reversion time, and how it is spoken to."""
    ids, models = await _walk(read, template, (1, *READINGS, *CONTROLS, *RATINGS))
    meter = next((models[each] for each in READINGS if each in models), None)
    if meter is None or not models.keys() & CONTROLS:
        raise Unfit(
            f"its SunSpec models are {', '.join(map(str, ids)) or 'none'}; it needs one of 701, "
            "101 to 103 or 111 to 113, and 704 or 123, at their published lengths"
        )
    assert device.nominal_voltage_v and template.revert_after_s
    signals = {
        "active_power_w": meter.place("W"),
        "reactive_power_var": meter.place("Var" if meter.id == 701 else "VAr"),
        "voltage_pu": _voltage(meter, device.nominal_voltage_v),
    }
    choices = [
        (models[each], *choice)
        for each in CONTROLS
        if each in models
        for choice in _modes(models[each], models, device.rating_va)
    ]
    if not choices:
        raise (Fault if meter.value("W") is None else Unfit)(
            "it implements no reactive-power set-point with its enable, mode and scale factor: "
            "neither VarSet nor VarSetPct in model 704, nor VArWMaxPct or VArMaxPct in 123"
        )
    timed = [each for each in choices if each[0].raw(_CONTROLS[each[0].id].timer) is not None]
    model, mode, scaling, remark = (timed or choices)[0]
    command = model.place(mode.point) | scaling
    maker = str(models[1].raw("Mn") or "").lower() if 1 in models else ""
    enables = _enables(model, mode, round(template.revert_after_s), maker)
    found = template.model_dump() | {
        "signals": signals,
        "commands": {COMMAND: command},
        "enable": enables,
        "discover": None,
        "revert_after_s": template.revert_after_s if timed else None,
    }
    meter_span, model_span = meter.span(list(signals.values())), model.span([command, *enables])
    blocks = {meter_span: meter.id, model_span: model.id}
    remark = f"model {meter.id}, and {mode.point} in model {model.id}{remark}"
    wire_map = WireMap(RegisterMap.model_validate(found), blocks, remark)
    wire_map.may_withhold_vars = _may_withhold_vars(model)
    return wire_map


def _may_withhold_vars(model: Model) -> bool:
    """The priority is its owner's to set: it costs energy, and no timer would set it back."""
    priority = model.raw("VarSetPri")
    return priority is not None and priority != model.symbol("VarSetPri", "REACTIVE")


async def discover_meter(read: Read, template: RegisterMap, device: DeviceOptions) -> ReadMap:
    ids, models = await _walk(read, template, METERS)
    meter = next((models[each] for each in METERS if each in models), None)
    if meter is None:
        raise Unfit(
            f"its SunSpec models are {', '.join(map(str, ids)) or 'none'}; a meter needs one of "
            "201 to 204, 211 to 214, 701, 101 to 103 or 111 to 113, at its published length"
        )
    assert device.nominal_voltage_v
    signals = {"voltage_pu": _voltage(meter, device.nominal_voltage_v)}
    if meter.value("Hz"):  # it flickers, and so shows that a steady voltage is not frozen
        signals["frequency_hz"] = meter.place("Hz")
    found = RegisterMap.model_validate(template.model_dump() | {"signals": signals})
    return ReadMap(found, {meter.span(list(signals.values())): meter.id}, f"model {meter.id}")


async def _walk(
    read: Read, template: RegisterMap, wanted: tuple[int, ...]
) -> tuple[list[int], dict[int, Model]]:
    """The ids in the chain, and the first of each model that is wanted."""
    most = min(template.max_registers, MAX_READ)
    ids: list[int] = []
    models: dict[int, Model] = {}
    address = await _find_marker(read) + len(MARKER)
    while len(ids) < MAX_MODELS and address < 0xFFFF:
        try:
            model_id, length = await read(Span("holding", address, 2))
        except Illegal:  # some devices have no end marker
            break
        if model_id in (END, 0) or address + 2 + length > 0x10000:
            break
        ids.append(model_id)
        if model_id in wanted and model_id not in models:
            published = _definition(model_id)[1]
            # A shorter model is a draft or a vendor's own, with its points in other places.
            if length >= published - (model_id in (1, 120)):  # these two end in a pad
                words, count = [], 2 + min(length, published)
                for start in range(0, count, most):
                    words += await read(Span("holding", address + start, min(most, count - start)))
                models[model_id] = Model(model_id, address, words)
        address += 2 + length
    return ids, models


async def _find_marker(read: Read) -> int:
    for base in BASES:
        try:
            if await read(Span("holding", base, len(MARKER))) == MARKER:
                return base
        except Illegal:
            continue
    raise Unfit("it has no SunSpec marker at 40000, 0 or 50000; check its unit, or give it a map")


def _voltage(meter: Model, nominal_v: float) -> dict[str, Any]:
    name = next((each for each in (*LINE_TO_LINE, *LINE_TO_NEUTRAL) if meter.value(each)), None)
    if name is None:
        raise Fault(f"it shows no voltage in model {meter.id}, as when it sleeps")
    factor = 1.0
    if name in LINE_TO_NEUTRAL:  # the nominal voltage may be of either kind, and they are far apart
        split = meter.id in SPLIT_PHASE or meter.raw("ACType") == 1
        between_lines, volts = 2.0 if split else math.sqrt(3), meter.value(name) or 0.0
        factor = min(factor, between_lines, key=lambda each: abs(each * volts - nominal_v))
    return meter.place(name) | {"scale": factor / nominal_v}


def _modes(
    model: Model, models: dict[int, Model], rating_va: float | None
) -> list[tuple[Mode, dict[str, float], str]]:
    """The modes that can be used, best first, each with its point's scale and a remark."""
    control, ranked = _CONTROLS[model.id], []
    present = model.raw(control.mode)
    if model.raw(control.enable) is None or (present is None and model.id == 704):
        return []
    for mode in control.modes:
        if model.value(mode.point) is None:
            continue
        if not mode.injecting:
            return [(mode, {}, "")]
        up, down = (_rating(models, names) for names in (mode.injecting, mode.absorbing))
        remark = ""
        if guessed := up is None:  # no rating is above the apparent power, so this errs low
            up, remark = rating_va, ", though it does not say so itself; set `rating_va` if wrong"
        down = up if down is None else down
        if up and down is not None:
            scaling = {"scale": up / 100, "min": -down, "max": up}
            scaling |= {"scale_below_zero": down / 100} if down else {}
            # Some devices cannot change their mode, so the one that is set comes first.
            other = present != model.symbol(control.mode, mode.symbol)
            rank = (not down, guessed and model.id == 704, other, guessed)
            ranked.append((rank, (mode, scaling, f", with 100 % as {up:,.0f} var{remark}")))
    return [choice for _, choice in sorted(ranked, key=lambda each: each[0])]


def _rating(models: dict[int, Model], names: tuple[str, ...]) -> float | None:
    values = (models[each].value(name) for each in RATINGS if each in models for name in names)
    return next((abs(value) for value in values if value is not None), None)


def _enables(model: Model, mode: Mode, revert_after_s: int, maker: str) -> list[dict[str, Any]]:
    """Revert to zero and disable, after the timer; then the mode, and the enable last of all."""
    control = _CONTROLS[model.id]
    settings = {f"{mode.point}Rvrt": 0, "VarSetEnaRvrt": 0, control.timer: revert_after_s}
    found = [
        model.constant(name, value, setting=True)
        for name, value in settings.items()
        if model.raw(name) is not None
    ]
    if model.raw(control.mode) is not None:
        found.append(model.constant(control.mode, model.symbol(control.mode, mode.symbol)))
    found.append(model.constant(control.enable, 1, latches=maker.startswith(LATCHING_MAKERS)))
    return found
