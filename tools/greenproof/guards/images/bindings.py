"""The `images.bind` setting, which ties a value to a compose service."""

import posixpath
from collections.abc import Iterator

from greenproof.core.finding import Finding
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.guards.images.found import Use
from greenproof.guards.images.inventory import Entry, Inventory


def _is_named(key: str, use: Use) -> bool:
    path, _, name = key.partition(":")
    return name in use.names and (
        posixpath.normpath(path) == use.site.path
        or f"/{use.site.path}".endswith(f"/.github/workflows/{path}")
    )


def bound_services(project: Project, entry: Entry) -> list[str]:
    bind = project.settings.images.bind
    return [service for key, service in bind.items() if any(_is_named(key, use) for use in entry.uses)]


def empty_bindings(project: Project, inventory: Inventory) -> Iterator[Finding]:
    if inventory.problems:  # what a binding names may be in a file that was not read
        return
    uses = [use for entry in inventory.entries for use in entry.uses]
    services = {name for entry in inventory.entries for name in entry.services}
    for key, service in project.settings.images.bind.items():
        if not any(_is_named(key, use) for use in uses):
            cause = f"`{key}` names no constant or service that holds an image"
            hint = did_you_mean(key, (f"{use.site.path}:{name}" for use in uses for name in use.names))
        elif service not in services:
            cause = f"`{key}` is bound to `{service}`, but compose pulls no image for a service of that name"
            hint = did_you_mean(service, services)
        else:
            continue
        place = project.setting_place("images", "bind", key)
        yield Finding("images/empty-binding", cause, place, hint or "correct or remove the binding", key)
