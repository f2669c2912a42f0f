"""Finds the site in which a plugin is tried."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from wakegrid.controller.api.options import Options, validate
from wakegrid.controller.api.setup import Setup
from wakegrid.controller.conformance.problems import ConformanceError
from wakegrid.controller.errors import InputError
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.registry import Registry
from wakegrid.controller.site.site_file import Part, Site, load_site

STARTERS = ("wind", "microgrid")

Plugin = type | str
Given = Mapping[str, Any] | None
SiteFile = str | Path | None
Arrange = Callable[[Site, Part], Site]
"""Puts the plugin into a site."""


def site_files(site: SiteFile) -> list[Path]:
    if site is not None:
        return [Path(site)]
    registry = Registry()
    return [registry.resolve("starter", name) / "site.yaml" for name in STARTERS]


def title(role: str, plugin: Plugin | Path) -> str:
    return f"The {role} {getattr(plugin, '__name__', plugin)}"


def fitting(role: str, plugin: Plugin, options: Given, site: SiteFile, *ways: Arrange) -> Site:
    """The first arrangement in which the plugin starts."""
    refusals: list[str] = []
    for arrange in ways:
        for file in site_files(site):
            loaded = load_site(file)
            try:
                arranged = arrange(loaded, _part(role, plugin, options, loaded, own=bool(site)))
                with closing(assemble(arranged, Setup(loaded.settings.period_s))) as parts:
                    simulated = parts.plant.simulated
            except InputError as error:
                refusals += error.problems
                continue
            if role != "plant" and not simulated:
                refuse_devices(file)
            return arranged
    raise not_started(title(role, plugin), refusals, site)


def refuse_devices(file: Path) -> NoReturn:
    raise InputError(f"{file}: the kit commands no devices; give a site with a simulated plant")


def not_started(subject: str, refusals: Iterable[str], site: SiteFile) -> ConformanceError:
    hint = [] if site else ["it was tried in the starter sites; if it needs another, pass `site`"]
    problems = (f"it does not start: {each}" for each in dict.fromkeys(refusals))
    return ConformanceError(subject, [*problems, *hint])


def _part(role: str, plugin: Plugin, options: Given, site: Site, *, own: bool) -> Part:
    try:
        factory = site.registry.resolve(role, plugin) if isinstance(plugin, str) else plugin
    except LookupError as error:
        raise InputError(error.args[0]) from None
    name = getattr(factory, "__name__", str(factory))
    model = getattr(factory, "Options", Options)
    if not (isinstance(model, type) and issubclass(model, Options)):
        raise InputError("its Options must subclass wakegrid.controller.Options")
    # A site's plugin file is imported afresh, so its classes are known only by name.
    blocks = getattr(site, f"{role}s", None) or [getattr(site, role, None)]
    listed = next((each for each in blocks if each and each.factory.__name__ == name), None)
    if options is None and listed:
        options = listed.options.model_dump(exclude_unset=True, by_alias=True)
    folder = site.document.path.parent if own else Path()
    document = replace(site.document, path=folder / "options")
    checked = validate(model, dict(options or {}), document)
    return Part(listed.kind if listed else name, factory, checked, f"as the {role}")


def last(parts: tuple[Part, ...], part: Part) -> tuple[Part, ...]:
    return (*(each for each in parts if each.kind != part.kind), part)
