"""Units in a table's header, or in a row below it."""

import re
from math import pi

# For each unit that a reader asks for: the spellings of others, and their sizes in it.
_SPELLINGS = {
    "m/s": {
        "m/s ms mps m/sec ms-1 ms^-1 ms⁻¹ meters/second metres/second": 1,
        "km/h kmh kph kmph km/hr kmh-1": 1 / 3.6,
        "kn kt kts knot knots": 1852 / 3600,
        "mph": 0.44704,
        "ft/s": 0.3048,
    },
    "deg": {"deg degs degree degrees ° º degn °n": 1, "rad radian radians": 180 / pi},
    "m": {"m meter meters metre metres": 1, "km": 1e3, "ft feet": 0.3048},
    "s": {
        "s sec secs second seconds": 1,
        "ms": 1e-3,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "day days": 86_400,
    },
    "W": {"w": 1, "kw": 1e3, "mw": 1e6},
    "fraction": {"fraction pu p.u. p.u": 1, "% pct percent": 0.01},
}
SIZES = {
    unit: {word: float(size) for words, size in sizes.items() for word in words.split()}
    for unit, sizes in _SPELLINGS.items()
}
_KNOWN = {word for sizes in SIZES.values() for word in sizes} | {"kwh", "mwh", "kva", "kvar"}


def plain_unit(text: str) -> str:
    """A unit as `SIZES` spells it; empty for the dash that stands for none."""
    return re.sub(r"[\s()\[\]]", "", text.casefold()).strip("-–")


def split_unit(name: str) -> tuple[str, str, bool]:
    """A column's name without its unit, the unit, and whether it is set apart, as by brackets."""
    match = re.fullmatch(r"(.+)(?:[(\[]([^()\[\]]+)[)\]]|(%))", name)
    if match and (unit := plain_unit(match[2] or match[3])) in _KNOWN:
        return match[1], unit, True
    match = re.fullmatch(r"(.+)[ _]([^ _]+)", name)
    if match and (unit := match[2].casefold()) in _KNOWN:
        minimum = unit == "min" and match[1].casefold() != "time"
        return (name, "", False) if minimum else (match[1], unit, False)
    return name, "", False


def is_units_row(cells: list[str]) -> bool:
    """Whether a row has a unit, and no number or date."""
    has_unit = any(plain_unit(cell) in _KNOWN for cell in cells)
    return has_unit and not any(re.match(r"[-+−.,]*\d", cell) for cell in cells)
