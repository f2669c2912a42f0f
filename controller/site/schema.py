"""`schema`: the site file as a JSON Schema, with the options of every installed kind."""

from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from wakegrid.controller.api import Options
from wakegrid.controller.site.registry import PART_ROLES, Registry
from wakegrid.controller.site.resolved_hooks import ClassHooks
from wakegrid.controller.site.site_file import Settings, load_site

BLOCKS = {"task": "task", "plant": "plant", "emulator": "plant", "learner": "learner"}
LISTS = {"guards": "guard", "advisors": "advisor", "observers": "observer"}


def schema(site: str | Path | None = None) -> dict[str, Any]:
    """With a site, its own plugin files count too."""
    registry = load_site(site).registry if site else Registry()
    factories = {
        (role, kind): factory
        for role in PART_ROLES
        for kind, factory in registry.factories(role).items()
    }
    models = {key: ClassHooks(factory).options for key, factory in factories.items()}
    every: list[type[Options]] = [Settings, *models.values()]
    links, whole = models_json_schema([(each, "validation") for each in every])

    def described(model: type[Options]) -> dict[str, Any]:
        return dict(whole["$defs"][links[model, "validation"]["$ref"].rpartition("/")[2]])

    def block(role: str) -> dict[str, Any]:
        kinds = [kind for each, kind in models if each == role]
        cases = []
        for kind in kinds:
            options: dict[str, Any] = described(models[role, kind]) | {"title": kind}
            options["description"] = (factories[role, kind].__doc__ or "").partition("\n")[0]
            options["properties"] = {"kind": {"const": kind}, **options["properties"]}
            is_kind = {"kind": {"const": kind}}
            chosen = {"type": "object", "properties": is_kind, "required": ["kind"]}
            cases.append({"if": chosen, "then": options})
        named = {"kind": {"type": "string", "examples": kinds}}  # a site may bring other kinds
        return {"properties": named, "required": ["kind"]} | ({"allOf": cases} if cases else {})

    top: dict[str, Any] = described(Settings) | {"title": "Wakegrid site file"}
    keys = top["properties"] = dict(top["properties"])
    for key, role in BLOCKS.items():
        keys[key] = keys[key] | block(role)
    for case in keys["emulator"]["allOf"]:  # the emulator's own keys stand beside its plant's
        case["then"]["additionalProperties"] = True
    for key, role in LISTS.items():
        keys[key] = keys[key] | {"items": {"type": "object"} | block(role)}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, **whole}
