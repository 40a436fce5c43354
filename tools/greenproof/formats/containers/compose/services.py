"""A stack's services after interpolation, `include`, `extends` and merging. Only what names an image."""

import functools
import posixpath
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project
from greenproof.formats.containers.compose.dotenv import parse_dotenv
from greenproof.formats.containers.compose.files import Stack, beside, default_stack
from greenproof.formats.containers.variables import BadTemplate, expand
from greenproof.formats.traced import Traced, scalar, source_of
from greenproof.formats.yaml_tree import Node, load_yaml

MAX_DEPTH = 32  # of `include`, and of `extends`
MAX_FILE_READS = 2_000  # in one stack, as includes can multiply

Variables = Callable[[], dict[str, Traced]]  # a `.env` is read only when a value needs it
Fields = dict[str, Any]  # the leaves are Traced, and None stands for `!reset`


class Service(Struct, frozen=True):
    name: str
    place: Place
    folder: str  # the project directory
    fields: Fields  # image, pull_policy, pre_start, volumes, and build with its context from the root


class Resolved(Struct):
    name: str = ""
    services: list[Service] = []
    included: set[str] = set()
    extended: set[tuple[str, str]] = set()  # file and service


class _Override(dict[str, Any]):
    """A mapping that replaces the earlier one, where others are merged into it."""


def _merge(base: Any, over: Any) -> Any:
    if not isinstance(over, dict) or not isinstance(base, dict) or isinstance(over, _Override):
        return over
    return base | {key: _merge(base.get(key), value) for key, value in over.items()}


def _tagged(node: Node, fields: Fields) -> Fields | None:
    return None if node.tag == "!reset" else _Override(fields) if node.tag == "!override" else fields


def _without_resets(fields: Fields) -> Fields:
    return {k: _without_resets(v) if isinstance(v, dict) else v for k, v in fields.items() if v is not None}


def _listed(node: Node | None) -> list[Node]:
    return [] if node is None else [node] if node.text else node.items


def is_remote(path: str) -> bool:
    return "://" in path or path.startswith("git@")


class _Reader:
    """Turns one project's YAML into fields."""

    def __init__(self, project: Project, folder: str, variables: Variables) -> None:
        self.project, self.folder, self.variables = project, folder, variables

    def value(self, node: Node) -> Traced:
        if not isinstance(node.value, str):
            raise Unjudged("Compose expects text here", node.place)
        try:
            return expand(scalar(self.project, node), lambda name: self.variables().get(name))
        except BadTemplate as error:
            raise Unjudged(str(error), node.place) from None

    def file(self, node: Node, folder: str) -> str:
        value = self.value(node)
        path = self.project.relative(self.project.root / folder / value.without_unset().text)
        if is_remote(value.text):
            raise Unjudged(f"{value.text} is remote, and `check` uses no network", node.place, "keep a copy")
        if not self.project.is_file(path):
            named = value.text if value.gaps else path
            raise Unjudged(f"{named} is missing", node.place, "check it out, or correct the path")
        return path

    def _scalars(self, node: Node, *keys: str) -> Fields:
        written = {key: node.entries[key] for key in keys if key in node.entries}
        return {k: None if v.tag == "!reset" else self.value(v) for k, v in written.items()}

    def _assignments(self, node: Node) -> Fields | None:
        """A mapping, or a list of `NAME=value`. A name alone takes the variable's value."""
        fields = self._scalars(node, *node.entries)
        bare = [name for name, value in node.entries.items() if value.is_null and value.tag != "!reset"]
        for item in map(self.value, node.items):
            name, equals, _ = item.text.partition("=")
            fields[name] = item.cut(len(name) + 1)
            bare += [] if equals else [name]
        return _tagged(node, fields | {name: self.variables().get(name) for name in bare})

    def _build(self, node: Node, folder: str) -> Fields | None:
        if node.tag == "!reset" or node.is_null:
            return None
        fields = self._scalars(node, "context", "dockerfile")
        if node.text:
            fields["context"] = self.value(node)
        if context := fields.get("context"):
            fields["context"] = context.text if is_remote(context.text) else beside(folder, context.text)
        if inline := node.get("dockerfile_inline"):
            fields["dockerfile_inline"] = None if inline.tag == "!reset" else self.value(inline)
        for key in node.entries.keys() & {"args", "additional_contexts"}:
            fields[key] = self._assignments(node.entries[key])
        if tags := node.get("tags"):
            fields["tags"] = _tagged(tags, {tag.text: tag for tag in map(self.value, tags.items)})
        return _tagged(node, fields)

    def service(self, node: Node, folder: str) -> Fields:
        fields = self._scalars(node, "image", "pull_policy")
        if build := node.get("build"):
            fields["build"] = self._build(build, folder)
        if hooks := node.get("pre_start"):
            images = (hook.entries["image"] for hook in hooks.items if hook.text_at("image"))
            fields["pre_start"] = _tagged(hooks, {str(image.place): self.value(image) for image in images})
        if volumes := node.get("volumes"):
            mounts = (v for v in volumes.items if v.text_at("type") == "image" and v.text_at("source"))
            sources = {v.text_at("target") or "": self.value(v.entries["source"]) for v in mounts}
            fields["volumes"] = _tagged(volumes, sources)
        return fields


class _Loader:
    def __init__(self, project: Project) -> None:
        self.project, self.reads = project, 0
        self.resolved = Resolved()
        self.origins: dict[str, tuple[Place, str]] = {}

    def variables(self, paths: list[str], outer: Variables) -> Variables:
        @functools.cache
        def read() -> dict[str, Traced]:
            found: dict[str, Traced] = {}
            for path in filter(self.project.is_file, paths):
                found |= parse_dotenv(path, source_of(self.project, path), found | outer())
            return found | outer()

        return read

    def _documents(self, path: str) -> list[Node]:
        documents = [d for d in load_yaml(self.project, path, merge_keys=True) if not d.is_null]
        for document in documents:
            services = document.get("services")
            nodes = [document, *([services, *services.entries.values()] if services else [])]
            for node in nodes:
                if not isinstance(node.value, dict) and not node.is_null and node.tag != "!reset":
                    raise Unjudged("Compose expects a mapping here", Place(path, node.line, node.column))
        return documents

    def files(self, stack: Stack, reader: _Reader, chain: tuple[str, ...]) -> Fields:
        services: Fields = {}
        for path in stack:
            self.reads += 1
            if self.reads > MAX_FILE_READS:
                raise Unjudged(f"includes read more than the limit of {MAX_FILE_READS:,} files", Place(path))
            for document in self._documents(path):
                for entry in _listed(document.get("include")):
                    services = _merge(services, self._include(entry, reader, (*chain, path)))
                if (name := document.get("name")) and not chain:
                    self.resolved.name = reader.value(name).text
                if node := document.get("services"):
                    services = _merge(services, _tagged(node, self._services(node, reader))) or {}
        return _without_resets(services)

    def _services(self, node: Node, reader: _Reader) -> Fields:
        for name, key in node.keys.items():
            self.origins.setdefault(name, (key.place, reader.folder))
        return {
            name: _tagged(service, self._extended(node, name, reader, reader.folder, ()))
            for name, service in node.entries.items()
        }

    def _include(self, entry: Node, reader: _Reader, chain: tuple[str, ...]) -> Fields:
        stack = tuple(reader.file(node, reader.folder) for node in _listed(entry.get("path") or entry))
        if not stack:
            raise Unjudged("an include needs a `path`", Place(entry.path, entry.line))
        _refuse_cycle("include", chain, stack, entry)
        self.resolved.included.update(stack)
        directory = entry.get("project_directory")
        folder = beside(reader.folder, reader.value(directory).text) if directory else _folder(stack)
        dotenvs = [reader.file(node, reader.folder) for node in _listed(entry.get("env_file"))]
        variables = self.variables(dotenvs or [beside(folder, ".env")], reader.variables)
        return self.files(stack, _Reader(self.project, folder, variables), chain)

    def _extended(self, services: Node, name: str, reader: _Reader, folder: str, chain: Stack) -> Fields:
        node = services.entries[name]
        own = reader.service(node, folder)
        extends = node.get("extends")
        if not extends or extends.tag == "!reset" or extends.is_null:
            return own
        parent, path = reader.value(extends.get("service") or extends).text, services.path
        candidates: list[Node | None] = [services]
        if file := extends.get("file"):
            path = reader.file(file, folder)
            folder, candidates = _folder((path,)), [d.get("services") for d in self._documents(path)]
            self.resolved.extended.add((path, parent))
        found = [candidate for candidate in candidates if candidate and parent in candidate.entries]
        if not found:
            raise Unjudged(f"{path} has no service `{parent}` to extend", Place(extends.path, extends.line))
        chain = (*chain, f"{services.path}:{name}")
        _refuse_cycle("extends", chain, (f"{path}:{parent}",), extends)
        merged: Fields = _merge(self._extended(found[-1], parent, reader, folder, chain), own)
        return merged


def _folder(stack: Stack) -> str:
    return posixpath.dirname(stack[0]) or "."


def _refuse_cycle(what: str, chain: Stack, following: Stack, node: Node) -> None:
    place = Place(node.path, node.line)
    if again := [link for link in following if link in chain]:
        raise Unjudged(f"`{what}` forms a cycle: {' -> '.join((*chain, again[0]))}", place)
    if len(chain) > MAX_DEPTH:
        raise Unjudged(f"`{what}` is nested deeper than the limit of {MAX_DEPTH}", place)


def resolve(project: Project, stack: Stack) -> Resolved:
    """Services of every profile. Variables come from `.env` files, never from the caller's environment."""
    loader, folder = _Loader(project), _folder(stack)
    # A `.env` that selects the files by COMPOSE_FILE also feeds them.
    selecting = [".env"] if folder != "." and default_stack(project, ".") == stack else []
    variables = loader.variables([beside(folder, ".env")], loader.variables(selecting, dict))
    services = loader.files(stack, _Reader(project, folder, variables), ())
    loader.resolved.services = [Service(name, *loader.origins[name], f) for name, f in services.items()]
    return loader.resolved
