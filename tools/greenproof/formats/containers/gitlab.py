"""The images of a GitLab pipeline, after local includes, `extends`, `!reference` and variables."""

import itertools
import re
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.containers.yaml_files import yaml_files
from greenproof.formats.traced import Traced, fill, scalar
from greenproof.formats.yaml_tree import Node, load_yaml

MAX_DEPTH = 11  # of `extends` and of `!reference`
MAX_INCLUDES = 150
MAX_MATRIX = 200
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "image", "services", "cache", "spec"}
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+)\s*\]\]|\$\[\[.*?\]\]")
# The dependency proxy serves Docker Hub's images.
_PROXIES = ("CI_DEPENDENCY_PROXY_GROUP_IMAGE_PREFIX", "CI_DEPENDENCY_PROXY_DIRECT_GROUP_IMAGE_PREFIX")

Layers = list[Node]  # mappings of which later ones override earlier ones


class JobImage(Struct, frozen=True):
    image: Traced
    node: Node
    job: str  # `default` for what all jobs inherit
    alias: str


def _listed(node: Node | None) -> list[Node]:
    return [] if node is None or node.is_null else node.items if isinstance(node.value, list) else [node]


def _last(layers: Layers, *keys: str) -> Node | None:
    return next((found for layer in reversed(layers) if (found := layer.get(*keys))), None)


class Pipeline:
    def __init__(self, project: Project, path: str) -> None:
        self.project = project
        self.documents: Layers = []
        self.inputs: dict[str, dict[str, Node | None]] = {}  # by file
        self._extended: dict[str, Layers] = {}
        self._read(path, {})

    def _read(self, path: str, given: dict[str, Node]) -> None:
        documents = [
            document for document in load_yaml(self.project, path, merge_keys=True) if not document.is_null
        ]
        declared = (_last(documents, "spec", "inputs") if len(documents) > 1 else None) or None
        defaults = {name: node.get("default") for name, node in declared.entries.items()} if declared else {}
        self.inputs[path] = {**defaults, **given}
        for document in documents[-1:]:
            if not isinstance(document.value, dict):
                raise Unjudged("a pipeline must be a mapping", Place(path, document.line))
            for entry in _listed(document.get("include")):
                for included in self._local_files(entry):
                    if included not in self.inputs:
                        self._read(
                            included, (entry.get("inputs") or entry).entries if entry.get("inputs") else {}
                        )
            self.documents.append(document)

    def _local_files(self, entry: Node) -> list[str]:
        named = (entry.get("local") or entry).text
        if not named or "://" in named or "$" in named:
            return []
        if len(self.inputs) > MAX_INCLUDES:
            raise Unjudged(f"includes more files than GitLab's limit of {MAX_INCLUDES}", entry.place)
        path = self.project.relative(self.project.top / named.lstrip("/"))
        if "*" in path:
            return [file for file in yaml_files(self.project) if path_matches(file, path)]
        if not self.project.is_file(path):
            raise Unjudged(f"{path} is missing", Place(entry.path, entry.line), "correct the path")
        return [path]

    def _layers(self, name: str, depth: int = 0) -> Layers:
        """A parent that is not here comes from a remote include."""
        if name not in self._extended:
            own = [document.entries[name] for document in self.documents if name in document.entries]
            parents = _listed(_last(own, "extends"))
            if parents and depth >= MAX_DEPTH:
                raise Unjudged(f"`extends` is a cycle, or deeper than {MAX_DEPTH}", parents[0].place)
            inherited = [layer for parent in parents for layer in self._layers(parent.text or "", depth + 1)]
            self._extended[name] = list(dict.fromkeys([*inherited, *own][::-1]))[::-1]
        return self._extended[name]

    def _followed(self, node: Node | None) -> Node | None:
        for _ in range(MAX_DEPTH):
            if node is None or node.tag != "!reference":
                return node
            name, *keys = [item.text or "" for item in node.items] or [""]
            if (target := _last(self._layers(name), *keys)) is None:
                return node
            node = target
        raise Unjudged(f"`!reference` is a cycle, or deeper than {MAX_DEPTH}", node.place if node else None)

    def _text(self, node: Node) -> Traced:
        if not isinstance(node.value, str):
            return Traced.at(
                "!reference" if node.tag == "!reference" else "its value", node.path, node.start, "unknown"
            )
        template = scalar(self.project, node)

        def value(match: re.Match[str]) -> Traced:
            given = self.inputs[node.path].get(match[1])
            return (
                scalar(self.project, given)
                if given
                else template.cut(*match.span()).stand_in(match[0], "unknown")
            )

        return fill(template, ((*match.span(), value(match)) for match in _INPUT.finditer(template.text)))

    def _expanded(self, node: Node, variables: dict[str, Node]) -> Traced:
        known: dict[str, Traced | None] = {}

        def lookup(name: str) -> Traced | None:
            if name not in known:
                known[name] = (
                    Traced.at("docker.io", node.path, node.start, "implied") if name in _PROXIES else None
                )
                if len(known) < 50 and (written := self._followed(variables.get(name))):
                    known[name] = expand_or_unknown(self._text(written.get("value") or written), lookup)
            return known[name]

        return expand_or_unknown(self._text(node), lookup)

    def _variables(self, layers: Layers) -> list[dict[str, Node]]:
        """A set for each job of `parallel: matrix`."""
        tables = (self._followed(layer.get("variables")) for layer in (*self.documents, *layers))
        shared = {name: node for table in tables if table for name, node in table.entries.items()}
        rows = _listed(self._followed(_last(layers, "parallel", "matrix")))
        legs = (
            shared | dict(zip(row.entries, values, strict=True))
            for row in rows
            for values in itertools.product(*map(_listed, row.entries.values()))
        )
        found = list(itertools.islice(legs, MAX_MATRIX + 1))
        if len(found) > MAX_MATRIX:
            raise Unjudged(f"the matrix is larger than GitLab's limit of {MAX_MATRIX}", rows[0].place)
        return found or [shared]

    def _entries(self, node: Node | None, depth: int = 0) -> Iterator[Node]:
        node = self._followed(node)
        if node and node.items and node.tag != "!reference" and depth < 3:
            yield from (entry for item in node.items for entry in self._entries(item, depth + 1))
        elif node and node.value and not node.is_null:
            yield node

    def _job_images(self, job: str, layers: Layers) -> Iterator[JobImage]:
        for key in ("image", "services"):
            written = [layer.entries[key] for layer in layers if key in layer.entries]
            if key == "image" and len(written) > 1 and written[-1].entries:
                written = [node for node in written if node.get("name")]  # mappings merge
            inherited = (
                None
                if job.startswith(".")
                else _last(self.documents, "default", key) or _last(self.documents, key)
            )
            for entry in self._entries(written[-1] if written else inherited):
                node = self._followed(entry.get("name")) if entry.entries else entry
                for variables in self._variables(layers) if node else ():
                    assert node
                    yield JobImage(self._expanded(node, variables), node, job, entry.text_at("alias") or "")

    def images(self) -> Iterator[JobImage]:
        """Of each job, and what jobs elsewhere can take: defaults, and hidden jobs that none extends."""
        nodes = {name: node for document in self.documents for name, node in document.entries.items()}
        names = [name for name, node in nodes.items() if node.entries and name not in _NOT_JOBS]
        jobs = [name for name in names if not name.startswith(".")]
        parents = {layer for name in names for layer in self._layers(name)[:-1]}
        spare = [name for name in names if name.startswith(".") and nodes[name] not in parents]
        for name in jobs or ["default"]:
            yield from self._job_images(name, self._layers(name))
        for name in (*spare, "default"):
            yield from (each for each in self._job_images(name, self._layers(name)) if not each.image.gaps)
