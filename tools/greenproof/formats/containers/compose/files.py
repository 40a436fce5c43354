"""Which compose files a project has, and which of them Compose merges."""

import contextlib
import posixpath
import re
from collections import defaultdict

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.containers.compose.dotenv import parse_dotenv
from greenproof.formats.containers.names import (
    COMPOSE_NAMES,
    OVERRIDE_NAMES,
    has_compose_name,
    is_default_compose_name,
)
from greenproof.formats.containers.yaml_files import (
    documents_with,
    has_template_syntax,
    is_template,
    yaml_files,
)
from greenproof.formats.traced import source_of
from greenproof.formats.yaml_tree import Node, load_yaml

Stack = tuple[str, ...]  # files that are merged in this order, as by `-f a -f b`

_TOP_KEYS = {"version", "name", "include", "services", "volumes", "networks", "secrets", "configs", "models"}
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|ico|avif)$", re.IGNORECASE)


def beside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _looks_like_compose(document: Node) -> bool:
    services = document.entries["services"].entries.values() if "services" in document.entries else ()
    return (
        all(key in _TOP_KEYS or key.startswith("x-") for key in document.entries)
        and any(service.entries.keys() & {"image", "build", "extends"} for service in services)
        and not any(_PICTURE.search(service.text_at("image") or "") for service in services)
    )


def _is_unrendered(project: Project, path: str) -> bool:
    """Such as `compose.j2.yml`. A file that Compose loads by itself is never taken for one."""
    try:
        if not is_default_compose_name(path) or "templates/" in path:
            load_yaml(project, path, merge_keys=True)
    except Unjudged:
        with contextlib.suppress(Unjudged):
            return has_template_syntax(project, path)
    return False


def _is_compose(project: Project, path: str) -> bool:
    if f"/{posixpath.dirname(path)}".endswith("/.github/workflows"):
        return False
    # Ansible tasks are often named after the tool that they run.
    if has_compose_name(path) and not re.search(r"(?:^|/)(?:tasks|handlers|playbooks)/[^/]*$", path):
        return not is_template(project, path) and not _is_unrendered(project, path)
    try:
        return any(map(_looks_like_compose, documents_with(project, path, b"services")))
    except Unjudged:
        return False


def _first(project: Project, folder: str, names: tuple[str, ...]) -> Stack:
    paths = (beside(folder, name) for name in names)
    return next(((path,) for path in paths if project.is_file(path)), ())


def default_stack(project: Project, folder: str) -> Stack:
    """What a plain `docker compose` reads in the folder."""
    dotenv = beside(folder, ".env")
    if project.is_file(dotenv) and b"COMPOSE_FILE" in project.data(dotenv):
        variables = {k: v.text for k, v in parse_dotenv(dotenv, source_of(project, dotenv), {}).items()}
        if listed := variables.get("COMPOSE_FILE"):
            separator = variables.get("COMPOSE_PATH_SEPARATOR") or ":"
            return tuple(beside(folder, path) for path in listed.split(separator))
    base = _first(project, folder, COMPOSE_NAMES)
    return base and base + _first(project, folder, OVERRIDE_NAMES)


def _nearest_stack(project: Project) -> Stack:
    """Compose looks in parent folders too, which is where a monorepo keeps its file."""
    for folder in (project.root, *project.root.parents):
        if (stack := default_stack(project, project.relative(folder))) or folder == project.top:
            return stack
    return ()


@once
def own_stacks(project: Project) -> list[Stack]:
    """Each folder's default stack, then every other compose file by itself."""
    files = [path for path in yaml_files(project) if _is_compose(project, path)]
    folders = sorted({posixpath.dirname(p) for p in files if posixpath.basename(p) in COMPOSE_NAMES} - {""})
    stacks = [s for s in (_nearest_stack(project), *(default_stack(project, f) for f in folders)) if s]
    merged = {path for stack in stacks for path in stack}
    return stacks + [(path,) for path in files if path not in merged]


def canonical_stacks(project: Project, setting: list[str] | None) -> list[Stack]:
    """For a value of `images.compose`. A listed override is merged into the listed file beside it."""
    if setting is None:
        return own_stacks(project)
    stacks: dict[str, list[str]] = defaultdict(list)
    for path in dict.fromkeys(project.relative(project.root / path) for path in setting):
        folder, name = posixpath.split(path)
        base = _first(project, folder, COMPOSE_NAMES) if name in OVERRIDE_NAMES else ()
        stacks[base[0] if base and base[0] in stacks else path].append(path)
    return [tuple(stack) for stack in stacks.values()]


def canonical_files(project: Project, setting: list[str] | None) -> list[str]:
    """Sorted. A listed file is named even when it is missing."""
    return sorted({path for stack in canonical_stacks(project, setting) for path in stack})
