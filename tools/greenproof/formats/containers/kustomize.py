"""The containers that a kustomization deploys, after its patches and `images`."""

import posixpath
import re

from msgspec.structs import replace

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project
from greenproof.formats.containers.kubernetes import Container, containers, containers_in
from greenproof.formats.containers.reference import split_reference
from greenproof.formats.traced import Traced, locate, place_at, scalar, source_of
from greenproof.formats.yaml_tree import Node, load_yaml, parse_yaml

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MAX_DEPTH = 32
_IMAGE_POINTER = re.compile(r".*/(\w*ontainers/\d+)/image")


def _listed(document: Node, *keys: str) -> list[Node]:
    return [item for key in keys if (node := document.get(key)) for item in node.items]


def _renamed(project: Project, container: Container, rule: Node) -> Container:
    """By an entry of `images`."""
    name, tag, _ = split_reference(container.image.text)
    if rule.text_at("name") not in (name, name + tag):
        return container
    new_name, new_tag, new_digest = (
        scalar(project, rule.get(key)) for key in ("newName", "newTag", "digest")
    )
    parts = ((":", new_tag), ("@", new_digest))
    version = [part.stand_in(mark, "implied") + part for mark, part in parts if part.text]
    named = new_name if new_name.text else container.image.cut(0, len(name))
    return replace(container, image=Traced.join([named, *(version or [container.image.cut(len(name))])]))


def _is_replaced(old: Container, new: Container) -> bool:
    is_same = old.name == new.name if new.name else old.position == new.position
    return is_same and old.resource == new.resource


class Kustomize:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.parts: set[str] = set()  # files that a kustomization takes in
        self._built: dict[str, list[Container]] = {}

    def _file(self, folder: str, named: str | None) -> str | None:
        path = posixpath.normpath(posixpath.join(folder, named or "?"))
        return next(
            filter(self.project.is_file, (path, *(f"{path}/{name}" for name in KUSTOMIZATIONS))), None
        )

    def _patch(self, folder: str, entry: Node) -> list[Container]:
        """The images that it sets, as a part of a manifest or as JSON Patch, inline or from a file."""
        inline = entry.get("patch") or entry

        def trace(node: Node) -> tuple[Traced, Place]:
            if path:
                return scalar(self.project, node), node.place
            source = source_of(self.project, inline.path)
            image = locate(node.text or "", inline.path, source, inline.start, inline.end)
            return image, place_at(self.project, image.pieces[0])

        if path := self._file(folder, (entry.get("path") or entry).text):
            self.parts.add(path)
            documents = load_yaml(self.project, path, merge_keys=True)
        else:
            documents = parse_yaml(inline.path, inline.text or "")
        found = [container for document in documents for container in containers_in(document, trace)]
        for operation in (item for document in documents for item in document.items):
            pointer, value = _IMAGE_POINTER.fullmatch(operation.text_at("path") or ""), operation.get("value")
            if pointer and value and value.text and operation.text_at("op") != "test":
                found.append(Container("", "", pointer[1], *trace(value), is_pulled=True))
        target = entry.text_at("target", "name")
        return [replace(container, resource=target or container.resource) for container in found]

    def _apply(self, path: str, document: Node, depth: int) -> list[Container]:
        folder, found = posixpath.dirname(path), list[Container]()
        for entry in _listed(document, "resources", "bases", "components"):
            if part := self._file(folder, entry.text):
                self.parts.add(part)
                found += self.build(part, depth + 1)
        for entry in _listed(document, "patchesStrategicMerge", "patches", "patchesJson6902"):
            for new in self._patch(folder, entry):
                found = [*(old for old in found if not _is_replaced(old, new)), new]
        for rule in _listed(document, "images"):
            name = rule.text_at("name") or ""
            found = [_renamed(self.project, c, rule) if c.image.text.startswith(name) else c for c in found]
        return list(dict.fromkeys(found))

    def build(self, path: str, depth: int = 0) -> list[Container]:
        if posixpath.basename(path) not in KUSTOMIZATIONS:
            return containers(self.project, path)
        if depth > MAX_DEPTH:
            raise Unjudged(f"kustomizations form a cycle, or are nested deeper than {MAX_DEPTH}", Place(path))
        if path not in self._built:
            documents = load_yaml(self.project, path, merge_keys=True)
            self._built[path] = self._apply(path, documents[0], depth) if documents else []
        return self._built[path]
