"""Finds the site in which a plugin is tried."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from wakegrid.controller.api import InputError, Options, Setup
from wakegrid.controller.api.hookspecs import Factory
from wakegrid.controller.api.options import validate
from wakegrid.controller.api.step import UnknownName
from wakegrid.controller.conformance.bench import Bench
from wakegrid.controller.conformance.problems import ConformanceError, Problems
from wakegrid.controller.inputs.yaml_file import read_yaml
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.registry import Registry
from wakegrid.controller.site.resolved_hooks import ClassHooks
from wakegrid.controller.site.site_file import Part, Site, load_site

Plugin = type | str
Given = Mapping[str, Any] | None
SiteFile = str | Path | None
Arrange = Callable[[Site, Part], Site]
"""Puts the plugin into a site."""


def site_files(site: SiteFile) -> list[Path]:
    """Without a site, the built-in starters that need no devices."""
    if site is not None:
        return [Path(site)]
    starters = (entries[0] for entries in Registry().entries["starter"].values())
    files = (Path(str(each.target), "site.yaml") for each in starters if each.is_built_in)
    return [file for file in files if "emulator" not in read_yaml(file).data]


def examine_in_a_site(
    role: str,
    plugin: Plugin,
    options: Given,
    site: SiteFile,
    steps: int,
    examine: Callable[[Bench], object],
    *ways: Arrange,
) -> None:
    """In the first arrangement in which the plugin starts, and finds the signals that it reads."""
    subject = f"The {role} {plugin if isinstance(plugin, str) else plugin.__name__}"
    refusals: list[str] = []
    for arrange, file in product(ways, site_files(site)):
        loaded, problems = load_site(file), Problems(subject)
        try:
            arranged = arrange(loaded, _part(role, plugin, options, loaded, own=bool(site)))
            with closing(assemble(arranged, Setup(loaded.settings.period_s))) as parts:
                simulated = parts.plant.simulated
        except InputError as error:
            refusals += error.problems
            continue
        if role != "plant" and not simulated:
            refuse_devices(file)
        examine(Bench(arranged, problems, role, steps))
        if site or not isinstance(problems.cause, UnknownName):
            return problems.conclude()
        refusals.append(f"{arranged.task.kind}: {problems.cause}")
    raise not_started(subject, refusals, site)


def refuse_devices(file: Path) -> NoReturn:
    raise InputError(f"{file}: the kit commands no devices; give a site with a simulated plant")


def not_started(subject: str, refusals: Iterable[str], site: SiteFile) -> ConformanceError:
    hint = [] if site else ["it was tried in the starter sites; if it needs another, pass `site`"]
    problems = (f"it does not start: {each}" for each in dict.fromkeys(refusals))
    return ConformanceError(subject, [*problems, *hint])


def _part(role: str, plugin: Plugin, options: Given, site: Site, *, own: bool) -> Part:
    try:
        factory: Factory = (
            site.registry.factory(role, plugin) if isinstance(plugin, str) else plugin
        )
    except LookupError as error:
        raise InputError(error.args[0]) from None
    name, model = factory.__name__, ClassHooks(factory).options
    if not (isinstance(model, type) and issubclass(model, Options)):
        raise InputError("its Options must subclass wakegrid.controller.Options")
    # A site's plugin file is imported afresh, so its classes are known only by name.
    listed = next((each for each in site.parts_of(role) if each.factory.__name__ == name), None)
    if options is None and listed:
        options = listed.options.model_dump(exclude_unset=True, by_alias=True)
    folder = site.document.path.parent if own else Path()
    document = replace(site.document, path=folder / "options")
    checked = validate(model, dict(options or {}), document)
    return Part(listed.kind if listed else name, factory, checked, f"as the {role}")


def last(parts: tuple[Part, ...], part: Part) -> tuple[Part, ...]:
    return (*(each for each in parts if each.kind != part.kind), part)
