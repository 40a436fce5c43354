"""The images of Kubernetes manifests, as Kustomize rewrites them."""

import posixpath
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.containers.reference import split_reference
from greenproof.formats.containers.yaml_files import sniffed_documents
from greenproof.formats.traced import Traced, scalar
from greenproof.formats.yaml_tree import Node, load_yaml

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
MAX_DEPTH = 32
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_PARTS = ("resources", "bases", "components", "patches", "patchesStrategicMerge")


class Container(Struct, frozen=True):
    name: str
    image: Traced
    place: Place
    is_pulled: bool  # False under `imagePullPolicy: Never`


def _containers_below(project: Project, node: Node) -> Iterator[Container]:
    """At any depth, which covers pods, their controllers, lists and custom resources."""
    for key, value in node.entries.items():
        for item in value.items if key in (*_CONTAINER_LISTS, "volumes") else ():
            image = item.get("image", "reference") if key == "volumes" else item.get("image")
            if image and image.text and "{{" not in image.text:
                is_pulled = item.text_at("imagePullPolicy") != "Never"
                yield Container(item.text_at("name") or "", scalar(project, image), image.place, is_pulled)
    for child in (*node.entries.values(), *node.items):
        if not isinstance(child.value, str):
            yield from _containers_below(project, child)


@once
def containers(project: Project, path: str) -> list[Container]:
    """Empty for a file that is not a manifest."""
    manifests = (d for d in sniffed_documents(project, path, b"apiVersion") if d.text_at("kind"))
    return [container for manifest in manifests for container in _containers_below(project, manifest)]


def _rewritten(project: Project, container: Container, rule: Node) -> Container:
    name, tag, _ = split_reference(container.image.text)
    if rule.text_at("name") not in (name, name + tag):
        return container
    new_name, new_tag, new_digest = (
        scalar(project, rule.get(key)) for key in ("newName", "newTag", "digest")
    )
    version = [
        part.stand_in(mark, "implied") + part
        for mark, part in ((":", new_tag), ("@", new_digest))
        if part.text
    ]
    named = new_name if new_name.text else container.image.cut(0, len(name))
    image = Traced.join([named, *(version or [container.image.cut(len(name))])])
    return Container(container.name, image, container.place, container.is_pulled)


class Kustomize:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.parts: set[str] = set()  # files that a kustomization takes in
        self._built: dict[str, list[Container]] = {}

    def _file(self, folder: str, entry: Node) -> str | None:
        path = posixpath.normpath(posixpath.join(folder, (entry.get("path") or entry).text or "?"))
        return next(
            filter(self.project.is_file, (path, *(f"{path}/{name}" for name in KUSTOMIZATIONS))), None
        )

    def build(self, path: str, depth: int = 0) -> list[Container]:
        if posixpath.basename(path) not in KUSTOMIZATIONS:
            return containers(self.project, path)
        if depth > MAX_DEPTH:
            raise Unjudged(f"kustomizations form a cycle, or are nested deeper than {MAX_DEPTH}", Place(path))
        if path not in self._built:
            found: list[Container] = []
            for document in load_yaml(self.project, path, merge_keys=True)[:1]:
                entries = (item for key in _PARTS if (node := document.get(key)) for item in node.items)
                parts = [part for entry in entries if (part := self._file(posixpath.dirname(path), entry))]
                found = [container for part in parts for container in self.build(part, depth + 1)]
                self.parts.update(parts)
                for rule in images.items if (images := document.get("images")) else ():
                    found = [_rewritten(self.project, container, rule) for container in found]
            self._built[path] = list(dict.fromkeys(found))
        return self._built[path]
