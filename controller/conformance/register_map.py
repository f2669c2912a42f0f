"""A register map is checked by the plant that speaks its protocol."""

import pkgutil
from pathlib import Path

from wakegrid.controller.api import InputError
from wakegrid.controller.conformance.sites import SiteFile
from wakegrid.controller.site.registry import Registry
from wakegrid.controller.site.resolved_hooks import ClassHooks


def check_map(register_map: str | Path, *, site: SiteFile = None) -> None:
    """A map, by file or registered name, fits the task and carries its simulator's values."""
    checks = (ClassHooks(plant).map_check for plant in Registry().factories("plant").values())
    if (check := next(filter(None, checks), None)) is None:
        raise InputError("no plant that reads register maps is loaded; see `wakegrid plugins`")
    pkgutil.resolve_name(check)(register_map, site)
