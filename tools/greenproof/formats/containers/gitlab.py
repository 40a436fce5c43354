"""A GitLab pipeline's jobs, after local includes, `extends`, `!reference` and variables."""

import itertools
import math
import re
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.containers.reference import HUB
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.containers.yaml_files import yaml_files
from greenproof.formats.traced import MAX_LENGTH, Traced, fill, scalar
from greenproof.formats.yaml_tree import Node, load_yaml

MAX_DEPTH = 11  # of `extends` and of `!reference`
MAX_INCLUDES = 150
MAX_MATRIX = 200
MAX_WAYS = 5_000  # in which one job can run
MAX_LOOKUPS = 50  # variables that one value is made of
_STAGES = ("build", "test", "deploy")
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "image", "services", "cache", "spec"}
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+)\s*\]\]|\$\[\[.*?\]\]")
# The dependency proxy serves Docker Hub's images.
PROXIES = ("CI_DEPENDENCY_PROXY_GROUP_IMAGE_PREFIX", "CI_DEPENDENCY_PROXY_DIRECT_GROUP_IMAGE_PREFIX")

Layers = list[Node]  # mappings of which later ones override earlier ones
Variables = dict[str, Node]


class Inclusion(Struct, frozen=True):
    path: str
    inputs: dict[str, Node] = {}
    variables: Variables = {}  # those of the job that triggers it as a child pipeline, which win


class JobImage(Struct, frozen=True):
    image: Traced
    node: Node
    alias: str


def _listed(node: Node | None) -> list[Node]:
    return [] if node is None or node.is_null else node.items if isinstance(node.value, list) else [node]


def _last(layers: Layers, *keys: str) -> Node | None:
    return next((found for layer in reversed(layers) if (found := layer.get(*keys))), None)


def _inputs(entry: Node) -> dict[str, Node]:
    inputs = entry.get("inputs")
    return inputs.entries if inputs else {}


class Pipeline:
    """A file counts once. `repeats` lists its other inclusions, and `instead` picks one of those."""

    def __init__(self, project: Project, start: Inclusion, instead: Inclusion | None = None) -> None:
        self.project, self._instead, self._inherited = project, instead, start.variables
        self.documents: Layers = []
        self.inputs: dict[str, dict[str, Node | None]] = {}  # by file
        self.repeats: list[Inclusion] = []
        self._extended: dict[str, Layers] = {}
        self._read(start)
        self._definitions: dict[str, Layers] = {}
        for document in self.documents:
            for name, node in document.entries.items():
                self._definitions.setdefault(name, []).append(node)

    def _read(self, inclusion: Inclusion) -> None:
        path = inclusion.path
        if path in self.inputs:
            self.repeats += [inclusion] if inclusion.inputs else []
            return
        loaded = load_yaml(self.project, path, merge_keys=True, last_wins=True)
        documents = [document for document in loaded if not document.is_null]
        declared = _last(documents[:-1], "spec", "inputs")
        defaults = {name: node.get("default") for name, node in declared.entries.items()} if declared else {}
        chosen = self._instead if self._instead and self._instead.path == path else inclusion
        self.inputs[path] = {**defaults, **chosen.inputs}
        for document in documents[-1:]:
            if not isinstance(document.value, dict):
                raise Unjudged("a pipeline must be a mapping", Place(path, document.line))
            for included in self._included(document.get("include")):
                self._read(included)
            self.documents.append(document)

    def _included(self, entries: Node | None) -> Iterator[Inclusion]:
        for entry in _listed(entries):
            named = (entry.get("local") or entry).text
            if not named or "://" in named or "$" in named:
                continue
            if len(self.inputs) + len(self.repeats) > MAX_INCLUDES:
                raise Unjudged(f"includes more files than GitLab's limit of {MAX_INCLUDES}", entry.place)
            path = self.project.relative(self.project.top / named.lstrip("/"))
            if "*" in path:
                pattern = re.sub(r"\*\*(?!/)", "**/*", path)  # GitLab's `**.yml` reaches into folders
                paths = [file for file in yaml_files(self.project) if path_matches(file, pattern)]
            elif self.project.is_file(path):
                paths = [path]
            else:
                raise Unjudged(f"{path} is missing", Place(entry.path, entry.line), "correct the path")
            yield from (Inclusion(each, _inputs(entry)) for each in paths)

    def _layers(self, name: str, depth: int = 0) -> Layers:
        """A parent that is not here comes from a remote include."""
        if name not in self._extended:
            own = self._definitions.get(name, [])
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

    def _flattened(self, node: Node | None) -> list[Node]:
        """The entries of a list, and of the lists and references in it."""
        level = [node] if node else []
        for _ in range(MAX_DEPTH):
            followed = [each for entry in level if (each := self._followed(entry))]
            level = [
                item for each in followed for item in ([each] if each.tag == "!reference" else _listed(each))
            ]
            if len(level) > MAX_LENGTH:
                raise Unjudged(f"a list expands past the limit of {MAX_LENGTH:,} entries", level[0].place)
            if not any(entry.items for entry in level):
                break
        return [entry for entry in level if entry.value and not entry.is_null]

    def with_inputs(self, template: Traced) -> Traced:
        def value(match: re.Match[str]) -> Traced:
            field = template.cut(*match.span())
            given = self.inputs.get(field.pieces[0].path, {}).get(match[1])
            return scalar(self.project, given) if given else field.stand_in(match[0], "unknown")

        return fill(template, ((*match.span(), value(match)) for match in _INPUT.finditer(template.text)))

    def _text(self, node: Node) -> Traced:
        if isinstance(node.value, str):
            return self.with_inputs(scalar(self.project, node))
        shown = "!reference" if node.tag == "!reference" else "its value"
        return Traced.at(shown, node.path, node.start, "unknown")

    def expanded(self, node: Node, variables: Variables) -> Traced:
        known: dict[str, Traced | None] = {}

        def lookup(name: str) -> Traced | None:
            if name not in known:
                known[name] = Traced.at(HUB, node.path, node.start, "implied") if name in PROXIES else None
                if len(known) < MAX_LOOKUPS and name in variables:
                    known[name] = expand_or_unknown(self._text(variables[name]), lookup)
            return known[name]

        return expand_or_unknown(self._text(node), lookup)

    def _table(self, holders: Layers) -> Variables:
        tables = filter(None, (self._followed(holder.get("variables")) for holder in holders))
        written = {
            name: self._followed(node) or node for table in tables for name, node in table.entries.items()
        }
        return {name: node.get("value") or node for name, node in written.items()}

    def _by_rules(self, layers: Layers) -> list[Variables]:
        """A rule that matches can set variables. Perhaps none of those does."""
        rules = self._flattened(_last(layers, "rules"))
        tables = [self._table([rule]) for rule in rules if rule.text_at("when") != "never"]
        return [*filter(None, tables), *([{}] if not tables or not all(tables) else [])]

    def variables(self, job: str) -> list[Variables]:
        """A set for each way in which the job can run: by `rules`, and by `parallel: matrix`."""
        layers = self._layers(job)
        rows = _listed(self._followed(_last(layers, "parallel", "matrix")))
        every_leg = (
            dict(zip(row.entries, values, strict=True))
            for row in rows
            for values in itertools.product(*map(_listed, row.entries.values()))
        )
        legs = list(itertools.islice(every_leg, MAX_MATRIX + 1))
        if len(legs) > MAX_MATRIX:
            raise Unjudged(f"the matrix is larger than GitLab's limit of {MAX_MATRIX}", rows[0].place)
        shared, own = self._table(self.documents), self._table(layers)
        options = (self._by_rules(self._layers("workflow")), legs or [{}], self._by_rules(layers))
        if math.prod(map(len, options)) > MAX_WAYS:
            cause = f"rules and matrix give `{job}` more sets of variables than the limit of {MAX_WAYS:,}"
            raise Unjudged(cause, (layers or self.documents)[-1].place)
        ways = itertools.product(*options)
        return [shared | first | own | leg | last | self._inherited for first, leg, last in ways]

    def setting(self, job: str, key: str) -> list[Node]:
        """The entries of the job's own value, or of the default."""
        written = [layer.entries[key] for layer in self._layers(job) if key in layer.entries]
        if key == "image" and len(written) > 1 and written[-1].entries:
            written = [node for node in written if node.get("name")]  # mappings merge
        if written or job.startswith("."):
            return self._flattened(written[-1] if written else None)
        return self._flattened(_last(self.documents, "default", key) or _last(self.documents, key))

    def images(self, job: str) -> Iterator[JobImage]:
        entries = (*self.setting(job, "image"), *self.setting(job, "services"))
        ways = self.variables(job) if entries else []
        for entry in entries:
            if node := self._followed(entry.get("name")) if entry.entries else entry:
                for image in dict.fromkeys(self.expanded(node, variables) for variables in ways):
                    yield JobImage(image, node, entry.text_at("alias") or "")

    def _names(self) -> list[str]:
        return [
            name for name, nodes in self._definitions.items() if nodes[-1].entries and name not in _NOT_JOBS
        ]

    def jobs_by_stage(self) -> list[list[str]]:
        """In the order in which stages run. With no job here, `default` stands for those elsewhere."""
        declared = [node.text for node in self._flattened(_last(self.documents, "stages"))] or _STAGES
        stages: dict[str | None, list[str]] = {stage: [] for stage in (".pre", *declared, ".post")}
        for name in (name for name in self._names() if not name.startswith(".")):
            stage = _last(self._layers(name), "stage")
            stages.setdefault(stage.text if stage else "test", []).append(name)
        return [jobs for jobs in stages.values() if jobs] or [["default"]]

    def templates(self) -> list[str]:
        """What jobs elsewhere can take: hidden jobs that none here extends, and the defaults."""
        parents = {layer for name in self._names() for layer in self._layers(name)[:-1]}
        hidden = (name for name in self._names() if name.startswith("."))
        return [*(name for name in hidden if self._definitions[name][-1] not in parents), "default"]

    def jobs(self) -> list[str]:
        return [job for jobs in self.jobs_by_stage() for job in jobs]

    def children(self) -> Iterator[Inclusion]:
        """The pipelines that its jobs trigger from local files."""
        for job in self.jobs():
            for child in self._included(_last(self._layers(job), "trigger", "include")):
                yield from (Inclusion(child.path, child.inputs, given) for given in self.variables(job))
