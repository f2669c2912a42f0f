"""`plugins`: what is installed."""

import inspect

from wakegrid.controller.api import Grid, Results
from wakegrid.controller.site.registry import PART_ROLES, Registry


def plugins() -> Results:
    """Every registered kind with its source, and a note for each plugin that is broken."""
    registry, results, rows = Registry(), Results(title="Plugins"), []
    results.notes += [f"{name} failed to load: {why}" for name, why in registry.broken.items()]
    for role, kinds in registry.entries.items():
        for kind, entries in sorted(kinds.items()):
            try:
                about = ""
                if role in PART_ROLES:
                    about = (inspect.getdoc(registry.factory(role, kind)) or "").partition("\n")[0]
                else:
                    registry.path(role, kind)
            except LookupError as error:
                about = "broken: see below"
                results.notes.append(error.args[0])
            rows.append([role, kind, entries[0].source, about])
    results.tables.append(Grid(title="Plugins", columns=["Role", "Kind", "From", ""], rows=rows))
    return results
